// Every operation on numbers, with a uniform, an immediate block and an override.
override shift: f32;
struct Scale { unused: u32, gain: f32 }

@group(0) @binding(0) var<storage> x: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> y: array<array<f32, 37>>;
@group(0) @binding(5) var<storage, read_write> unused: array<i32>;
@group(1) @binding(0) var<uniform> scale: Scale;
var<immediate> bias: f32;

@compute @workgroup_size(2)
fn numbers(@builtin(global_invocation_id) id: vec3u) {
    let a = x[id.x].x;
    let b = x[id.x].y;
    let order = u32(a == b) + 2 * u32(a != b) + 4 * u32(a < b) + 8 * u32(a <= b);
    y[id.x] = array(
        a + b, a - b, a * b, a / b, b % a, a * scale.gain + bias, min(a, b), max(a, b), -a, abs(a - 0.5),
        floor(b), ceil(b), trunc(-b), round(b), sqrt(b), inverseSqrt(b), pow(a, b), atan2(a, b), length(vec2(a, b)),
        exp(a), exp2(a), log(b), log2(b), sin(b), cos(b), tan(a), asin(a), acos(a), atan(b),
        sinh(a), cosh(a), tanh(a), asinh(b), acosh(b + 1), atanh(a),
        f32(i32(-3 * b)) + f32(u32(b) + order) + shift,
        select(a, unpack2x16float(pack2x16float(vec2(0, b))).y, id.x > 1),
    );
}
