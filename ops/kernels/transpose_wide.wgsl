// `transpose` for a large GPU, where both sides are multiples of 4. `rows` and `columns` count fours of elements.
// An invocation turns a block of 4×4 in its registers, and a workgroup has 16×16 blocks.
struct Params { rows: u32, columns: u32 }
const SIDE = 16u;

@group(0) @binding(0) var<storage> x: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4u>;
var<immediate> p: Params;

@compute @workgroup_size(SIDE * SIDE)
fn transposed(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) me: u32) {
    // Eight neighbours load a cache line together.
    let row = group.x * SIDE + me / 8u % SIDE;
    let column = group.y * SIDE + me % 8u + me / (8u * SIDE) * 8u;
    if row >= p.rows || column >= p.columns {
        return;
    }
    let steps = vec4(0u, 1u, 2u, 3u);
    let sources = ((group.z * p.rows + row) * 4u + steps) * p.columns + column;
    let targets = ((group.z * p.columns + column) * 4u + steps) * p.rows + row;
    let block = array(x[sources.x], x[sources.y], x[sources.z], x[sources.w]);
    y[targets.x] = vec4(block[0].x, block[1].x, block[2].x, block[3].x);
    y[targets.y] = vec4(block[0].y, block[1].y, block[2].y, block[3].y);
    y[targets.z] = vec4(block[0].z, block[1].z, block[2].z, block[3].z);
    y[targets.w] = vec4(block[0].w, block[1].w, block[2].w, block[3].w);
}
