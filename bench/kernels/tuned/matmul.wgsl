// c = a × b for square matrices, with no barrier. An invocation keeps 8×8 results in registers.
//
// A block of 4×4 holds its rows as a WGSL matrix's columns, so the factors change places.
@group(0) @binding(0) var<storage> a: array<vec4f>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;

fn block_of_a(at: u32, pitch: u32) -> mat4x4f {
    return mat4x4f(a[at], a[at + pitch], a[at + 2 * pitch], a[at + 3 * pitch]);
}

fn block_of_b(at: u32, pitch: u32) -> mat4x4f {
    return mat4x4f(b[at], b[at + pitch], b[at + 2 * pitch], b[at + 3 * pitch]);
}

fn store(at: u32, pitch: u32, block: mat4x4f) {
    c[at] = block[0];
    c[at + pitch] = block[1];
    c[at + 2 * pitch] = block[2];
    c[at + 3 * pitch] = block[3];
}

@compute @workgroup_size(16, 4)
fn matmul(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let pitch = groups.x * 32;
    let upper = id.y * 8 * pitch;
    let lower = upper + 4 * pitch;
    let left = id.x * 2;
    var upper_left = mat4x4f();
    var upper_right = mat4x4f();
    var lower_left = mat4x4f();
    var lower_right = mat4x4f();
    for (var k = 0u; k < pitch; k++) {
        let a0 = block_of_a(upper + k, pitch);
        let a1 = block_of_a(lower + k, pitch);
        let b0 = block_of_b(4 * k * pitch + left, pitch);
        let b1 = block_of_b(4 * k * pitch + left + 1, pitch);
        upper_left += b0 * a0;
        upper_right += b1 * a0;
        lower_left += b0 * a1;
        lower_right += b1 * a1;
    }
    store(upper + left, pitch, upper_left);
    store(upper + left + 1, pitch, upper_right);
    store(lower + left, pitch, lower_left);
    store(lower + left + 1, pitch, lower_right);
}
