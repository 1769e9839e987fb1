// Eight transcendental functions of each value.

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<array<f32, 8>>;

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let x = input[id.x];
    let size = abs(x) + 0.5;
    output[id.x] = array(sin(x), cos(x), exp(x), tanh(x), atan2(x, 0.75), log(size), sqrt(size), pow(size, 1.5));
}
