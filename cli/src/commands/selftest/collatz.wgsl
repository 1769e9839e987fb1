// Replaces each number with its Collatz steps to 1.

@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var steps = 0u;
    // The bound ends the loop if a faulty driver reads a 0.
    for (var n = data[id.x]; n != 1 && steps < 1000; steps++) {
        n = select(3 * n + 1, n / 2, n % 2 == 0);
    }
    data[id.x] = steps;
}
