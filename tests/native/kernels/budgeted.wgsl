// Two loops that end only when their parameter says so: one between barriers, and one round them.
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(1) var<uniform> ends: vec2u;

@compute @workgroup_size(32)
fn budgeted(@builtin(global_invocation_id) id: vec3u) {
    var n = 0u;
    for (; n != ends.x; n += 2) { out[id.x] += n; }
    for (var round = 0u; round != ends.y; round += 2) { workgroupBarrier(); }
    out[id.x] = n;
}
