// Convolution, and fully connected layers as windows of one pixel.
//
// A quad of weights has four channels' biases, multipliers and shifts, and then their filters a word at a time.
// The bias takes away the input's zero point, so a tap in the padding reads that zero point.
@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage> weights: array<vec4i>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;

fn dots(word: u32, at: u32) -> vec4i {
    let w = vec4u(weights[at]);
    return vec4i(
        dot4I8Packed(word, w.x), dot4I8Packed(word, w.y), dot4I8Packed(word, w.z), dot4I8Packed(word, w.w),
    );
}

fn quad(corner: Corner, number: u32) -> vec4i {
    let head = p.weights_at / 4u + number * (3u + (p.rows * p.columns * p.channels + 3u) / 4u);
    let padding = u32(p.in_zero & 255) * 0x01010101u;
    var sums = weights[head];
    var at = head + 3u;
    // Bytes that do not yet fill a word, and how many bits they take.
    var held = 0u;
    var bits = 0u;
    for (var row = 0u; row < p.rows; row++) {
        let down = corner.y + row * p.dilation_y;
        for (var column = 0u; column < p.columns; column++) {
            let across = corner.x + column * p.dilation_x;
            let inside = down < p.height && across < p.width;
            let first = ((corner.picture + down) * p.width + across) * p.channels;
            for (var channel = 0u; channel < p.channels; channel += 4u) {
                var word = padding;
                if inside {
                    word = word_at(first + channel);
                }
                let fresh = min(p.channels - channel, 4u) * 8u;
                word &= 0xffffffffu >> (32u - fresh);
                held |= word << bits;
                if bits + fresh >= 32u {
                    sums += dots(held, at);
                    at++;
                    held = (word >> 1u) >> (31u - bits);
                }
                bits = (bits + fresh) & 31u;
            }
        }
    }
    if bits != 0u {
        sums += dots(held, at);
    }
    return requantise(sums, weights[head + 1u], weights[head + 2u]);
}
