// Elements narrower than a word, in workgroups that share batches.
enable f16;
@group(0) @binding(0) var<storage, read_write> data: array<f16>;
@group(0) @binding(1) var<uniform> scale: vec2<f16>;

@compute @workgroup_size(3)
fn halves(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    if id.x % 5 != 0 {
        data[id.x] = data[id.x] * scale[id.x % 2] + f16(group.x);
    }
}
