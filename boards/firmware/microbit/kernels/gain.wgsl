// Amplifies a signal, and limits it softly.

@group(0) @binding(0) var<storage, read_write> signal: array<f32>;
@group(0) @binding(1) var<uniform> gain: f32;

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    signal[id.x] = tanh(signal[id.x] * gain);
}
