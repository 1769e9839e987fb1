// Amplifies a signal, and reverses each four samples.

@group(0) @binding(0) var<storage, read_write> signal: array<f32>;
@group(0) @binding(1) var<uniform> gain: f32;
var<workgroup> four: array<f32, 4>;

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) me: u32) {
    four[me] = signal[id.x] * gain;
    workgroupBarrier();
    signal[id.x] = four[3 - me];
}
