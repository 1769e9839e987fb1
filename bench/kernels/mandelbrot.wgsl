// The iterations, up to 256, before each point of the square from (-2, -1.5) to (1, 1.5) escapes.
@group(0) @binding(0) var<storage, read_write> counts: array<u32>;

@compute @workgroup_size(16, 16)
fn mandelbrot(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let side = groups.x * 16;
    let c = vec2f(id.xy) * (3.0 / f32(side)) - vec2f(2.0, 1.5);
    var z = vec2f();
    var count = 0u;
    while count < 256 && dot(z, z) <= 4.0 {
        z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
        count++;
    }
    counts[id.y * side + id.x] = count;
}
