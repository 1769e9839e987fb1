// The sum of each 256 values, by a tree in workgroup memory.
@group(0) @binding(0) var<storage> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn reduce(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) me: u32,
    @builtin(workgroup_id) group: vec3u,
) {
    partial[me] = values[id.x];
    workgroupBarrier();
    for (var stride = 128u; stride > 0; stride /= 2) {
        if me < stride {
            partial[me] += partial[me + stride];
        }
        workgroupBarrier();
    }
    if me == 0 {
        sums[group.x] = partial[0];
    }
}
