// Replaces each value with the sum of its workgroup's.

@group(0) @binding(0) var<storage, read_write> data: array<u32>;

var<workgroup> sums: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) i: u32) {
    sums[i] = data[id.x];
    for (var half = 32u; half > 0; half /= 2) {
        workgroupBarrier();
        if i < half {
            sums[i] += sums[i + half];
        }
    }
    workgroupBarrier();
    data[id.x] = sums[0];
}
