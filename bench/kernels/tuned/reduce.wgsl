// The sum of each 256 values, by one invocation and with no barrier.
@group(0) @binding(0) var<storage> values: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

@compute @workgroup_size(64)
fn reduce(@builtin(global_invocation_id) id: vec3u) {
    var sum = vec4f();
    for (var step = 0u; step < 64; step += 4) {
        let at = id.x * 64 + step;
        sum += (values[at] + values[at + 1]) + (values[at + 2] + values[at + 3]);
    }
    sums[id.x] = (sum.x + sum.y) + (sum.z + sum.w);
}
