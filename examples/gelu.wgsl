@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(128)
fn gelu(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    if i < arrayLength(&y) {
        // Past 5 the curve is flat, and some drivers' tanh overflows to NaN.
        let v = clamp(x[i], -5.0, 5.0);
        y[i] = x[i] * (0.5 + 0.5 * tanh(0.7978845608 * (v + 0.044715 * v * v * v)));
    }
}
