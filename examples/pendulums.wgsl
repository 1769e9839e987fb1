// Double pendulums with arms of 1 m and equal weights. A state is both angles, then both rates.
@group(0) @binding(0) var<storage, read_write> states: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> pixels: array<atomic<u32>>;
var<immediate> size: vec2u;

const GRAVITY = 9.81;
const STEP = 0.01;
const TAU = 6.2831853;

fn change(s: vec4f) -> vec4f {
    let along = cos(s.x - s.y);
    let across = sin(s.x - s.y);
    let upper = -s.w * s.w * across - 2.0 * GRAVITY * sin(s.x);
    let lower = s.z * s.z * across - GRAVITY * sin(s.y);
    return vec4(s.zw, vec2(upper - along * lower, 2.0 * lower - along * upper) / (2.0 - along * along));
}

// The greatest colour wins a pixel, so the picture does not depend on who draws first.
fn draw_arm(start: vec2f, end: vec2f, colour: vec3f) {
    for (var n = 1; n <= 12; n++) {
        let at = vec2u(vec2f(size) / 2.0 + mix(start, end, f32(n) / 12.0) * f32(size.y) / 4.2);
        atomicMax(&pixels[at.y * size.x + at.x], pack4x8unorm(vec4(colour * select(0.3, 1.0, n == 12), f32(n) / 12.0)));
    }
}

@compute @workgroup_size(64)
fn swing(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&states) {
        return;
    }
    var s = states[id.x];
    for (var n = 0; n < 3; n++) {
        // Runge and Kutta's method.
        let a = change(s);
        let b = change(s + a * (STEP / 2.0));
        let c = change(s + b * (STEP / 2.0));
        s += (a + 2.0 * (b + c) + change(s + c * STEP)) / 6.0 * STEP;
    }
    states[id.x] = vec4(s.xy % TAU, s.zw);

    let colour = 0.5 + 0.5 * cos(TAU * f32(id.x) / f32(arrayLength(&states)) + vec3(0.0, 2.1, 4.2));
    let elbow = vec2(sin(s.x), cos(s.x));
    draw_arm(vec2f(), elbow, colour);
    draw_arm(elbow, elbow + vec2(sin(s.y), cos(s.y)), colour);
}
