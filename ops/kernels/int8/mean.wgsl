// The mean over any axes. The multiplier includes the division.
struct Params {
    // The axes that stay, and those that are summed, the last first.
    extents: vec4u, strides: vec4u, summed_extents: vec4u, summed_strides: vec4u,
    len: u32,
    // Takes away the input's zero point.
    bias: i32,
    multiplier: i32, shift: i32, out_zero: i32,
}

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

fn element(index: u32) -> i32 {
    let first = dot(position(index, p.extents), p.strides);
    var sum = p.bias;
    for (var plane = 0u; plane < p.summed_extents.z; plane++) {
        for (var row = 0u; row < p.summed_extents.y; row++) {
            let start = first + plane * p.summed_strides.z + row * p.summed_strides.y;
            for (var column = 0u; column < p.summed_extents.x; column++) {
                let at = start + column * p.summed_strides.x;
                sum += byte_of(x[at / 4u], at);
            }
        }
    }
    return clamp(rescale(sum, p.multiplier, p.shift) + p.out_zero, -128, 127);
}
