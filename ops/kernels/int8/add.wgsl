// The sum of two tensors that may broadcast, each brought to a common scale first.
struct Params {
    // Of the result, the last axis first, with the bytes that a step along each takes in either operand.
    extents: vec4u, a_strides: vec4u, b_strides: vec4u,
    len: u32,
    // Each operand's first byte in its binding.
    a_at: u32, b_at: u32,
    a_zero: i32, a_multiplier: i32, a_shift: i32,
    b_zero: i32, b_multiplier: i32, b_shift: i32,
    out_zero: i32, out_multiplier: i32, out_shift: i32,
    low: i32, high: i32,
}

@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

fn element(index: u32) -> i32 {
    var steps = vec4u(index, 0u, 0u, 0u);
    if p.extents.x != p.len {
        steps = position(index, p.extents);
    }
    let i = p.a_at + dot(steps, p.a_strides);
    let j = p.b_at + dot(steps, p.b_strides);
    let sum = rescale((byte_of(a[i / 4u], i) - p.a_zero) << 20u, p.a_multiplier, p.a_shift)
        + rescale((byte_of(b[j / 4u], j) - p.b_zero) << 20u, p.b_multiplier, p.b_shift);
    return clamp(rescale(sum, p.out_multiplier, p.out_shift) + p.out_zero, p.low, p.high);
}
