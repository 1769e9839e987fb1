// The product for any shape. A workgroup makes 64×64 of `c`, and an invocation 8×4.
const DEPTH = 16u;

// DEPTH rows of 64 from `a`, then the same from `b`.
var<workgroup> tiles: array<vec4f, 2u * DEPTH * 16u>;

@compute @workgroup_size(128)
fn matmul_tiled(place: Place) {
    let corner = corner_of(place, 64u, 64u);
    let x = place.me % 16u;
    let y = place.me / 16u;
    let first_a = corner.matrix * p.a.matrix + (corner.row + 4u * x) * p.a.side;
    let first_b = corner.matrix * p.b.matrix + (corner.column + 4u * x) * p.b.side;
    var upper = mat4x4f();
    var lower = mat4x4f();
    for (var start = 0u; start < p.k; start += DEPTH) {
        for (var k = 0u; k < DEPTH; k += 8u) {
            tiles[(k + y) * 16u + x] = fetch(true, first_a, start + k + y);
            tiles[(DEPTH + k + y) * 16u + x] = fetch(false, first_b, start + k + y);
        }
        workgroupBarrier();
        for (var k = 0u; k < DEPTH; k++) {
            let right = tiles[(DEPTH + k) * 16u + x];
            upper = outer(upper, tiles[k * 16u + 2u * y], right);
            lower = outer(lower, tiles[k * 16u + 2u * y + 1u], right);
        }
        workgroupBarrier();
    }
    let column = corner.column + 4u * x;
    let offset = biases(column);
    for (var row = corner.row + 8u * y; row < min(corner.row + 8u * y + 8u, p.m) && corner.matrix < p.matrices; row++) {
        store_row(corner.matrix, row, column, upper[0] + offset);
        // The rows move up, since an index that varies would take the sums out of registers.
        upper = mat4x4(upper[1], upper[2], upper[3], lower[0]);
        lower = mat4x4(lower[1], lower[2], lower[3], lower[3]);
    }
}
