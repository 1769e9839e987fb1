alias Sample = f32;
override width = 64u;

@group(0) @binding(0) var<storage, read_write> samples: array<Sample>;

@compute @workgroup_size(width)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    samples[id.x] *= 2;
}
