// Three ways to multiply square matrices whose side is a multiple of 32.
override n: u32;

@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

fn dot_product(row: u32, column: u32) {
    var sum = 0.0;
    for (var k = 0u; k < n; k++) {
        sum += a[row * n + k] * b[k * n + column];
    }
    c[row * n + column] = sum;
}

// Neighbouring invocations take neighbouring rows, so their loads lie far apart.
@compute @workgroup_size(32, 4)
fn naive(@builtin(global_invocation_id) id: vec3u) {
    dot_product(id.x, id.y);
}

// With neighbouring columns, one trip to memory serves them all.
@compute @workgroup_size(32, 4)
fn coalesced(@builtin(global_invocation_id) id: vec3u) {
    dot_product(id.y, id.x);
}

var<workgroup> tile_a: array<array<f32, 32>, 32>;
var<workgroup> tile_b: array<array<f32, 32>, 32>;

// A workgroup loads each number once, into tiles, and an invocation uses each number of `b` for eight sums.
@compute @workgroup_size(32, 4)
fn tiled(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) me: vec3u) {
    let corner = group.xy * 32u;
    var sums: array<f32, 8>;
    for (var start = 0u; start < n; start += 32u) {
        for (var row = me.y; row < 32u; row += 4u) {
            tile_a[row][me.x] = a[(corner.y + row) * n + start + me.x];
            tile_b[row][me.x] = b[(start + row) * n + corner.x + me.x];
        }
        workgroupBarrier();
        for (var k = 0u; k < 32u; k++) {
            for (var i = 0u; i < 8u; i++) {
                sums[i] += tile_a[me.y * 8u + i][k] * tile_b[k][me.x];
            }
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 8u; i++) {
        c[(corner.y + me.y * 8u + i) * n + corner.x + me.x] = sums[i];
    }
}
