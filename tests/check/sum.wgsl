// sum.wgsl
@group(0) @binding(0) var<storage> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
var<workgroup> tile: array<f32, 8>;

@compute @workgroup_size(8)
fn sum(@builtin(global_invocation_id) id: vec3u) {
    let me = id.x % 8;
    if id.x < arrayLength(&values) { tile[me] = values[id.x]; }
    workgroupBarrier();
    for (var stride = 4u; stride > 0; stride /= 2) {
        if me < stride {
            tile[me] += tile[me + stride];
        }
        workgroupBarrier();
    }
    if me == 0 {
        sums[id.x / 8] = tile[0];
    }
}
