// An update for the Cortex-M4's `gain` kernel, which that firmware is not built with: it cubes the signal.

@group(0) @binding(0) var<storage, read_write> signal: array<f32>;
@group(0) @binding(1) var<uniform> gain: f32;

@compute @workgroup_size(2)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    signal[id.x] *= signal[id.x] * signal[id.x] * gain;
}
