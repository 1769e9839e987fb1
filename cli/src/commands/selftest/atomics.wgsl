// Each of 16 invocations adds 1, and all then read the total.

@group(0) @binding(0) var<storage, read_write> data: array<u32>;

var<workgroup> count: atomic<u32>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    atomicAdd(&count, 1u);
    workgroupBarrier();
    data[id.x] = atomicLoad(&count);
}
