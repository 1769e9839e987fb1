// Parameters with every kind of padding, and names that Rust reserves.
struct Light { colour: vec3f, gain: f32, on: u32 }
struct Scene { count: u32, origin: vec3f, @size(20) bias: i32, turn: mat3x3f, lights: array<Light, 2>, flat: mat2x2f }
@group(1) @binding(0) var<storage, read_write> out: array<f32>;
@group(0) @binding(3) var<uniform> scene: Scene;
@group(0) @binding(1) var<storage> box: array<u32>;
var<immediate> dyn: vec2f;

@compute @workgroup_size(1)
fn padded() {
    let light = scene.lights[1];
    let all = array(
        f32(scene.count), scene.origin.z, f32(scene.bias), scene.turn[1].x, scene.turn[2].z, light.colour.y,
        light.gain, f32(light.on), scene.flat[1].x, f32(box[0] >> 8), dyn.y,
    );
    for (var n = 0; n < 11; n++) {
        out[n] = all[n];
    }
}
