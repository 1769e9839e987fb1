
// a × b / 2^31, with halves rounded up. The 64-bit product is built from 16-bit halves.
fn high_product(a: i32, b: i32) -> i32 {
    let a_low = a & 0xffff;
    let b_low = b & 0xffff;
    let a_high = a >> 16u;
    let b_high = b >> 16u;
    let first = a_high * b_low + i32((u32(a_low) * u32(b_low)) >> 16u);
    let second = a_low * b_high + (first & 0xffff);
    let high = a_high * b_high + (first >> 16u) + (second >> 16u);
    return (high << 1u) + ((((second >> 14u) & 3) + 1) >> 1u);
}

// value / 2^bits, with halves rounded away from zero.
fn shift_down(value: i32, bits: u32) -> i32 {
    let mask = i32((1u << bits) - 1u);
    return (value >> bits) + i32((value & mask) > (mask >> 1u) - (value >> 31u));
}

// value × multiplier × 2^(shift - 31), rounded twice as TFLite Micro does.
fn rescale(value: i32, multiplier: i32, shift: i32) -> i32 {
    return shift_down(high_product(value << u32(max(shift, 0)), multiplier), u32(max(-shift, 0)));
}
