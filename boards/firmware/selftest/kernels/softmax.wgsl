// A softmax over each row of 16, with a tree of sums in workgroup memory.

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;

var<workgroup> sums: array<f32, 16>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) i: u32) {
    let weight = exp(input[id.x]);
    sums[i] = weight;
    for (var half = 8u; half > 0; half /= 2) {
        workgroupBarrier();
        if i < half {
            sums[i] += sums[i + half];
        }
    }
    workgroupBarrier();
    output[id.x] = weight / sums[0];
}
