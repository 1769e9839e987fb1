// The product for a GPU with few registers. A workgroup makes 32×32 of `c`, and an invocation 4×4.
const DEPTH = 8u;

// DEPTH rows of 32 from `a`, then the same from `b`.
var<workgroup> tiles: array<vec4f, 2u * DEPTH * 8u>;

@compute @workgroup_size(64)
fn matmul_lean(place: Place) {
    let corner = corner_of(place, 32u, 32u);
    let x = place.me % 8u;
    let y = place.me / 8u;
    let first_a = corner.matrix * p.a.matrix + (corner.row + 4u * x) * p.a.side;
    let first_b = corner.matrix * p.b.matrix + (corner.column + 4u * x) * p.b.side;
    var sums = mat4x4f();
    for (var start = 0u; start < p.k; start += DEPTH) {
        tiles[place.me] = fetch(true, first_a, start + y);
        tiles[DEPTH * 8u + place.me] = fetch(false, first_b, start + y);
        workgroupBarrier();
        // With a constant bound a driver unrolls this, and holds all that it loads in registers.
        for (var k = 0u; k < min(DEPTH, p.k - start); k++) {
            sums = outer(sums, tiles[k * 8u + y], tiles[(DEPTH + k) * 8u + x]);
        }
        workgroupBarrier();
    }
    let column = corner.column + 4u * x;
    for (var row = corner.row + 4u * y; row < min(corner.row + 4u * y + 4u, p.m) && corner.matrix < p.matrices; row++) {
        store_row(corner.matrix, row, column, sums[0] + biases(column));
        // The rows move up, since an index that varies would take the sums out of registers.
        sums = mat4x4(sums[1], sums[2], sums[3], sums[3]);
    }
}

