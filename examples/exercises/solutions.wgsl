// One answer to each kernel of `exercises.wgsl`.
@group(0) @binding(0) var<storage> a: array<i32>;
@group(0) @binding(1) var<storage> b: array<i32>;
@group(0) @binding(2) var<storage, read_write> out: array<i32>;
@group(0) @binding(3) var<storage, read_write> counts: array<atomic<i32>>;

var<workgroup> tile: array<i32, 128>;

@compute @workgroup_size(64)
fn map(@builtin(global_invocation_id) id: vec3u) {
    out[id.x] = 3 * a[id.x];
}

@compute @workgroup_size(64)
fn guard(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&out) {
        out[id.x] = a[id.x] - b[id.x];
    }
}

@compute @workgroup_size(8, 8)
fn table(@builtin(global_invocation_id) id: vec3u) {
    if id.y < 10u && id.x < 12u {
        out[id.y * 12u + id.x] = a[id.y] * b[id.x];
    }
}

@compute @workgroup_size(64)
fn reverse(@builtin(local_invocation_index) me: u32) {
    tile[me] = a[me];
    workgroupBarrier();
    out[me] = tile[63u - me];
}

@compute @workgroup_size(64)
fn histogram(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&counts[a[id.x]], 1);
}

@compute @workgroup_size(64)
fn sum(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) me: u32) {
    tile[me] = a[group.x * 64u + me];
    for (var half = 32u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if me < half {
            tile[me] += tile[me + half];
        }
    }
    if me == 0u {
        out[group.x] = tile[0];
    }
}

@compute @workgroup_size(64)
fn scan(@builtin(local_invocation_index) me: u32) {
    var total = a[me];
    for (var reach = 1u; reach < 64u; reach *= 2u) {
        tile[me] = total;
        workgroupBarrier();
        if me >= reach {
            total += tile[me - reach];
        }
        workgroupBarrier();
    }
    out[me] = total;
}

@compute @workgroup_size(8, 8)
fn product(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) me: vec3u) {
    var total = 0;
    for (var start = 0u; start < 16u; start += 8u) {
        tile[me.y * 8u + me.x] = a[id.y * 16u + start + me.x];
        tile[64u + me.y * 8u + me.x] = b[(start + me.y) * 16u + id.x];
        workgroupBarrier();
        for (var k = 0u; k < 8u; k++) {
            total += tile[me.y * 8u + k] * tile[64u + k * 8u + me.x];
        }
        workgroupBarrier();
    }
    out[id.y * 16u + id.x] = total;
}
