// c = a + b.
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;

@compute @workgroup_size(256)
fn add(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&c) {
        c[id.x] = a[id.x] + b[id.x];
    }
}
