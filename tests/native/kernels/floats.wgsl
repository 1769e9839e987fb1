// Every primitive on floats.
@group(0) @binding(0) var<storage> numbers: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(8, 2)
fn floats(@builtin(global_invocation_id) id: vec3u) {
    let x = numbers[id.x];
    let y = numbers[id.y];
    let unit = clamp(x, -0.9, 0.9);
    let results = array(
        x + y, x - y, x * y, x / y, x % y, -x, abs(x), min(x, y), max(x, y), floor(x), ceil(x), trunc(x), round(x),
        sqrt(abs(x)), inverseSqrt(abs(x)), exp(unit * 9), exp2(unit * 9), log(abs(x)), log2(abs(x)), sin(x), cos(x),
        tan(unit), asin(unit), acos(unit), atan(x), sinh(unit), cosh(unit), tanh(x), asinh(x), acosh(abs(x) + 1),
        atanh(unit), pow(abs(x), clamp(y, -2, 2)), pow(unit, 2), atan2(y, x), length(vec2(x, y)), fma(unit, 0.5, 3),
        f32(i32(x)), f32(u32(x)), f32(x < y) + 2 * f32(x <= y) + 4 * f32(x == y) + 8 * f32(x != y),
        bitcast<f32>(bitcast<u32>(x) ^ 0x80000000), x, numbers[id.x ^ 1],
    );
    for (var n = 0u; n < 42; n++) {
        out[(id.y * 16 + id.x) * 42 + n] = results[n];
    }
}
