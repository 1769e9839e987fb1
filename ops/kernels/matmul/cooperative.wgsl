// The f16 product on 16×16 cooperative matrices with f32 sums, where rows are multiples of 4 long and `a` is not
// transposed. A workgroup makes 128×128 of `c`, and each of its eight subgroups of 32 makes 64×32.
enable f16;
enable wgpu_cooperative_matrix;

const TRANSPOSED_B = false;
const DEPTH = 32u;
// In vectors, the pitch of a tile with k along its rows and of one with k down them. The 2 spare spread the banks.
const SHORT = 10u;
const LONG = 34u;
const TILE = 128u * SHORT;
const STEP_B = select(LONG, 32u * SHORT, TRANSPOSED_B);

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;
alias Block = mat4x4<f16>;

@group(0) @binding(0) var<storage> a: array<vec4h>;
@group(0) @binding(1) var<storage> b: array<vec4h>;
@group(0) @binding(2) var<storage> bias: array<vec4h>;
@group(0) @binding(3) var<storage, read_write> c: array<vec4h>;

// A tile of `a`, then one of `b`.
var<workgroup> tiles: array<vec4h, 2u * TILE>;
// One matrix of sums for each subgroup, on its way out.
var<workgroup> results: array<vec4f, 8u * 64u>;

// Rows and columns past the edge hold anything, and reach only sums that are never stored.
fn fetch_a(corner: Corner, me: u32, start: u32) -> Block {
    let k = start + me % 8u * 4u;
    let at = (corner.matrix * p.a.matrix + (corner.row + me / 8u) * p.k + k) / 4u + vec4(0u, 8u, 16u, 24u) * p.k;
    return Block(a[at.x], a[at.y], a[at.z], a[at.w]);
}

fn fetch_b(corner: Corner, me: u32, start: u32) -> Block {
    let k = start + select(me / 32u, me % 8u, TRANSPOSED_B) * 4u;
    let first = select(k * p.n + corner.column + me % 32u * 4u, (corner.column + me / 8u) * p.k + k, TRANSPOSED_B);
    let at = (corner.matrix * p.b.matrix + first) / 4u + vec4(0u, 1u, 2u, 3u) * select(p.n / 4u, 8u * p.k, TRANSPOSED_B);
    return Block(b[at.x], b[at.y], b[at.z], b[at.w]);
}

fn put(at: u32, step: u32, block: Block) {
    tiles[at] = block[0];
    tiles[at + step] = block[1];
    tiles[at + 2u * step] = block[2];
    tiles[at + 3u * step] = block[3];
}

fn left(row: u32, k: u32) -> Left {
    return coopLoadT<Left>(&tiles[row * SHORT + k / 4u], SHORT);
}

fn right(column: u32, k: u32) -> Right {
    if TRANSPOSED_B {
        return coopLoad<Right>(&tiles[TILE + column * SHORT + k / 4u], SHORT);
    }
    return coopLoadT<Right>(&tiles[TILE + k * LONG + column / 4u], LONG);
}

fn finish(corner: Corner, top: u32, first_column: u32, subgroup: u32, lane: u32, sums: Sums) {
    coopStoreT(sums, &results[subgroup * 64u], 4u);
    workgroupBarrier();
    let column = (corner.column + first_column) / 4u + lane % 4u;
    for (var at = lane; at < 64u; at += 32u) {
        let row = corner.row + top + at / 4u;
        if row < p.m && column < p.n / 4u && corner.matrix < p.matrices {
            let sum = results[subgroup * 64u + at] + select(vec4f(), vec4f(bias[column]), p.has_bias != 0u);
            c[(corner.matrix * p.m + row) * (p.n / 4u) + column] = vec4h(activate(sum, p.activation));
        }
    }
    workgroupBarrier();
}

@compute @workgroup_size(256)
fn matmul_cooperative(place: Place, @builtin(subgroup_id) id: u32, @builtin(subgroup_invocation_id) lane: u32) {
    let corner = corner_of(place, 128u);
    let me = place.me;
    let subgroup = id % 8u;
    let y = subgroup / 4u * 64u;
    let x = subgroup % 4u * 32u;
    let slot_a = me / 8u * SHORT + me % 8u;
    let slot_b = TILE + select(me / 32u * 4u * LONG + me % 32u, slot_a, TRANSPOSED_B);
    var s0 = Sums(); var s1 = Sums(); var s2 = Sums(); var s3 = Sums();
    var s4 = Sums(); var s5 = Sums(); var s6 = Sums(); var s7 = Sums();
    var next_a = fetch_a(corner, me, 0u);
    var next_b = fetch_b(corner, me, 0u);
    for (var start = 0u; start < p.k; start += DEPTH) {
        put(slot_a, 32u * SHORT, next_a);
        put(slot_b, STEP_B, next_b);
        // What lies past the end of k is cleared here. A branch round the loads would halve the speed.
        if start + DEPTH > p.k {
            if start + me % 8u * 4u >= p.k { put(slot_a, 32u * SHORT, Block()); }
            if start + select(me / 32u, me % 8u, TRANSPOSED_B) * 4u >= p.k { put(slot_b, STEP_B, Block()); }
        }
        workgroupBarrier();
        next_a = fetch_a(corner, me, start + DEPTH);
        next_b = fetch_b(corner, me, start + DEPTH);
        for (var k = 0u; k < DEPTH; k += 16u) {
            let b0 = right(x, k);
            let b1 = right(x + 16u, k);
            let a0 = left(y, k);
            s0 = coopMultiplyAdd(a0, b0, s0);
            s1 = coopMultiplyAdd(a0, b1, s1);
            let a1 = left(y + 16u, k);
            s2 = coopMultiplyAdd(a1, b0, s2);
            s3 = coopMultiplyAdd(a1, b1, s3);
            let a2 = left(y + 32u, k);
            s4 = coopMultiplyAdd(a2, b0, s4);
            s5 = coopMultiplyAdd(a2, b1, s5);
            let a3 = left(y + 48u, k);
            s6 = coopMultiplyAdd(a3, b0, s6);
            s7 = coopMultiplyAdd(a3, b1, s7);
        }
        workgroupBarrier();
    }
    finish(corner, y, x, subgroup, lane, s0);
    finish(corner, y, x + 16u, subgroup, lane, s1);
    finish(corner, y + 16u, x, subgroup, lane, s2);
    finish(corner, y + 16u, x + 16u, subgroup, lane, s3);
    finish(corner, y + 32u, x, subgroup, lane, s4);
    finish(corner, y + 32u, x + 16u, subgroup, lane, s5);
    finish(corner, y + 48u, x, subgroup, lane, s6);
    finish(corner, y + 48u, x + 16u, subgroup, lane, s7);
}
