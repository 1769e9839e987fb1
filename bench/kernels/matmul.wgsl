// c = a × b for square matrices that the grid covers, through 16×16 tiles in workgroup memory.
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

const TILE = 16u;
var<workgroup> tile_a: array<array<f32, TILE>, TILE>;
var<workgroup> tile_b: array<array<f32, TILE>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn matmul(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_id) me: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let n = groups.x * TILE;
    var sum = 0.0;
    for (var start = 0u; start < n; start += TILE) {
        tile_a[me.y][me.x] = a[id.y * n + start + me.x];
        tile_b[me.y][me.x] = b[(start + me.y) * n + id.x];
        workgroupBarrier();
        for (var k = 0u; k < TILE; k++) {
            sum += tile_a[me.y][k] * tile_b[k][me.x];
        }
        workgroupBarrier();
    }
    c[id.y * n + id.x] = sum;
}
