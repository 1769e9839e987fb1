// Edit this file and save it while the `live` example runs.
struct Frame { size: vec2u, seconds: f32, number: u32 }

@group(0) @binding(0) var<storage, read_write> pixels: array<u32>;
var<immediate> frame: Frame;

fn shade(p: vec2f, seconds: f32) -> vec3f {
    let drift = 0.6 * vec2(cos(seconds), sin(0.7 * seconds));
    let waves = sin(9.0 * distance(p, drift)) + sin(7.0 * distance(p, -drift));
    return 0.5 + 0.5 * cos(waves + seconds + vec3(0.0, 1.0, 2.0));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < frame.size) {
        let p = (2.0 * vec2f(id.xy) - vec2f(frame.size)) / f32(frame.size.y);
        pixels[id.y * frame.size.x + id.x] = pack4x8unorm(vec4(shade(p, frame.seconds), 1.0));
    }
}
