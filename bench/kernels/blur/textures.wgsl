// One pass of a separable blur through textures. `step` is (1, 0) for rows and (0, 1) for columns.
struct Pass { step: vec2i, size: vec2i }
@group(0) @binding(0) var given: texture_2d<f32>;
@group(0) @binding(1) var blurred: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(2) var<uniform> along: Pass;
const WEIGHTS = array(0.016, 0.054, 0.122, 0.194, 0.228, 0.194, 0.122, 0.054, 0.016);

@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(id.xy);
    if any(at >= along.size) { return; }
    var sum = vec4f();
    for (var tap = 0; tap < 9; tap++) {
        let near = clamp(at + (tap - 4) * along.step, vec2(0), along.size - 1);
        sum += WEIGHTS[tap] * textureLoad(given, near, 0);
    }
    textureStore(blurred, at, sum);
}
