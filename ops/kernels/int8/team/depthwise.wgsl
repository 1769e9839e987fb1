
// A step is one tap.
fn step_count() -> u32 {
    return p.rows * p.columns;
}

fn head_of(number: u32) -> u32 {
    return p.weights_at + number * (12u + step_count());
}

// The quad's biases, multipliers or shifts.
fn heads(head: u32, n: u32) -> vec4i {
    return four(head + 4u * n);
}

fn step_sums(corner: Corner, head: u32, channel: u32, step: u32) -> vec4i {
    let sources = (channel + vec4u(0u, 1u, 2u, 3u)) / (p.out_channels / p.channels);
    let word = channels_of(under(corner, step), sources.x);
    let values = vec4i(vec4u(word) << (24u - (sources - sources.x) * 8u)) >> vec4u(24u);
    return values * bytes_of(u32(weights[head + 12u + step]));
}
