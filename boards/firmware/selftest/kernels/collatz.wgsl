// Steps to reach 1: integer arithmetic, in a loop that each invocation leaves at its own time.

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var n = u32(abs(input[id.x]) * 8.0) + 1;
    var steps = 0u;
    for (; n != 1; steps++) {
        if n % 2 == 0 {
            n /= 2;
        } else {
            n = 3 * n + 1;
        }
    }
    output[id.x] = steps;
}
