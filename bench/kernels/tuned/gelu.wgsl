// y = GELU(x), in the tanh approximation, four elements to an invocation.
@group(0) @binding(0) var<storage> xs: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> ys: array<vec4f>;

@compute @workgroup_size(256)
fn gelu(@builtin(global_invocation_id) id: vec3u) {
    let x = xs[id.x];
    ys[id.x] = 0.5 * x * (1.0 + tanh(0.7978846 * (x + 0.044715 * x * x * x)));
}
