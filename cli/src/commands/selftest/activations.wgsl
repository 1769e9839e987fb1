// Activations as people write them, with no guard of their own against large arguments.

@group(0) @binding(0) var<storage, read_write> data: array<vec4<f32>>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let x = data[id.x].x;
    let gelu = 0.5 * x * (1.0 + tanh(0.7978846 * (x + 0.044715 * x * x * x)));
    let weights = exp(vec2(x, -x) - abs(x));
    data[id.x] = vec4(gelu, tanh(x), 1.0 / (1.0 + exp(-x)), weights.x / (weights.x + weights.y));
}
