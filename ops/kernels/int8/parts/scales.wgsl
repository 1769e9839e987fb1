
fn requantise(sums: vec4i, multipliers: vec4i, shifts: vec4i) -> vec4i {
    return p.out_zero + vec4i(
        rescale(sums.x, multipliers.x, shifts.x),
        rescale(sums.y, multipliers.y, shifts.y),
        rescale(sums.z, multipliers.z, shifts.z),
        rescale(sums.w, multipliers.w, shifts.w),
    );
}
