
// A step is one word of each filter.
fn step_count() -> u32 {
    return (p.rows * p.columns * p.channels + 3u) / 4u;
}

fn head_of(number: u32) -> u32 {
    return p.weights_at / 4u + number * (3u + step_count());
}

// The quad's biases, multipliers or shifts.
fn heads(head: u32, n: u32) -> vec4i {
    return weights[head + n];
}

fn step_sums(corner: Corner, head: u32, channel: u32, step: u32) -> vec4i {
    // Most layers have one tap, which takes no division to find.
    if p.rows * p.columns == 1u && p.channels % 4u == 0u {
        return dots(channels_of(under(corner, 0u), step * 4u), head + 3u + step);
    }
    var word = 0u;
    // A word's bytes may lie under several taps. Past the filter's end its weights are zero.
    for (var done = 0u; done < 4u; ) {
        let tap = (step * 4u + done) / p.channels;
        let first = step * 4u + done - tap * p.channels;
        let count = min(4u - done, p.channels - first);
        word |= (channels_of(under(corner, tap), first) & (0xffffffffu >> (32u - count * 8u))) << (done * 8u);
        done += count;
    }
    return dots(word, head + 3u + step);
}
