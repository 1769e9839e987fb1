// Depthwise convolution, with any depth multiplier.
//
// A quad of weights has four channels' biases, multipliers and shifts, and then a word of theirs for each tap.
// The bias takes away the input's zero point, so a tap in the padding reads that zero point.
@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage> weights: array<i32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;

fn four(at: u32) -> vec4i {
    return vec4i(weights[at], weights[at + 1u], weights[at + 2u], weights[at + 3u]);
}

fn quad(corner: Corner, number: u32) -> vec4i {
    let head = p.weights_at + number * (12u + p.rows * p.columns);
    // The input channels of a quad are at most three apart, so one word holds them all.
    let sources = (number * 4u + vec4u(0u, 1u, 2u, 3u)) / (p.out_channels / p.channels);
    let shifts = 24u - (sources - sources.x) * 8u;
    var sums = four(head);
    for (var row = 0u; row < p.rows; row++) {
        let down = corner.y + row * p.dilation_y;
        for (var column = 0u; column < p.columns; column++) {
            let across = corner.x + column * p.dilation_x;
            var values = vec4i(p.in_zero);
            if down < p.height && across < p.width {
                let word = word_at(((corner.picture + down) * p.width + across) * p.channels + sources.x);
                values = vec4i(vec4u(word) << shifts) >> vec4u(24u);
            }
            sums += values * bytes_of(u32(weights[head + 12u + row * p.columns + column]));
        }
    }
    return requantise(sums, four(head + 4u), four(head + 8u));
}
