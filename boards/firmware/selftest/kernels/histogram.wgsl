// Counts values from -4 to 4 in eight bins: atomics in workgroup memory, then in the tensor.

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<atomic<u32>>;

var<workgroup> bins: array<atomic<u32>, 8>;

@compute @workgroup_size(8)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) i: u32) {
    atomicAdd(&bins[u32(input[id.x] + 4.0)], 1u);
    workgroupBarrier();
    atomicAdd(&output[i], atomicLoad(&bins[i]));
}
