// The f16 product on 16×16 cooperative matrices with f32 sums, where rows are multiples of 4 long and `a` is not
// transposed. A workgroup makes 128×256 of `c`, and each of its 16 subgroups of 32 makes 64×32.
enable f16;
enable wgpu_cooperative_matrix;

const TRANSPOSED_B = false;
const COLUMNS = 256u;
const SUBGROUPS = COLUMNS / 16u;
const DEPTH = 32u;
// In vectors, the pitch of a tile with k along its rows and of one with k down them. The 2 spare spread the banks.
const SHORT = 10u;
const LONG = COLUMNS / 4u + 2u;
const TILE = 128u * SHORT;
// How many rows with k along them the workgroup fetches at once.
const ROWS = COLUMNS / 4u;

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;
alias Block = mat4x4<f16>;

@group(0) @binding(0) var<storage> a: array<vec4h>;
@group(0) @binding(1) var<storage> b: array<vec4h>;
@group(0) @binding(2) var<storage> bias: array<vec4h>;
@group(0) @binding(3) var<storage, read_write> c: array<vec4h>;

// A tile of `a`, then one of `b`.
var<workgroup> tiles: array<vec4h, TILE + select(DEPTH * LONG, COLUMNS * SHORT, TRANSPOSED_B)>;
// One matrix of sums for each subgroup, on its way out.
var<workgroup> results: array<vec4f, SUBGROUPS * 64u>;

// Where an invocation finds its four vectors of a stage, and where they go in `tiles`.
struct Feed { k: u32, at: u32, apart: u32, step: u32, slot: u32, pitch: u32 }

// An operand whose rows run along k. `first` is the element at which the workgroup's first row starts.
fn along_k(first: u32, me: u32, tile: u32) -> Feed {
    return Feed(me % 8u * 4u, (first + me / 8u * p.k) / 4u + me % 8u, ROWS / 4u * p.k, 1u, tile + me / 8u * SHORT + me % 8u, ROWS * SHORT);
}

fn down_k(first: u32, me: u32, tile: u32) -> Feed {
    let k = me / ROWS * 4u;
    return Feed(k, (first + k * p.n) / 4u + me % ROWS, p.n / 4u, p.n, tile + k * LONG + me % ROWS, LONG);
}

// Rows and columns past the edge hold anything, and reach only sums that are never stored.
fn places(feed: Feed, start: i32) -> vec4u {
    return feed.at + u32(start >> 2u) * feed.step + vec4(0u, 1u, 2u, 3u) * feed.apart;
}

fn fetch_a(at: vec4u) -> Block {
    return Block(a[at.x], a[at.y], vec4h(), vec4h());
}

fn fetch_b(at: vec4u) -> Block {
    return Block(b[at.x], b[at.y], b[at.z], b[at.w]);
}

// An invocation has a whole block of `b`, and half of one of `a`.
fn put(feed: Feed, block: Block, is_whole: bool) {
    tiles[feed.slot] = block[0];
    tiles[feed.slot + feed.pitch] = block[1];
    if is_whole {
        tiles[feed.slot + 2u * feed.pitch] = block[2];
        tiles[feed.slot + 3u * feed.pitch] = block[3];
    }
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
    subgroupBarrier();
    let column = (corner.column + first_column) / 4u + lane % 4u;
    for (var at = lane; at < 64u; at += 32u) {
        let row = corner.row + top + at / 4u;
        if row < p.m && column < p.n / 4u && corner.matrix < p.matrices {
            let sum = results[subgroup * 64u + at] + select(vec4f(), vec4f(bias[column]), p.has_bias != 0u);
            c[(corner.matrix * p.m + row) * (p.n / 4u) + column] = vec4h(activate(sum, p.activation));
        }
    }
    subgroupBarrier();
}

@compute @workgroup_size(SUBGROUPS * 32u)
fn matmul_cooperative(place: Place, @builtin(subgroup_id) id: u32, @builtin(subgroup_invocation_id) lane: u32) {
    let corner = corner_of(place, 128u, COLUMNS);
    let subgroup = id % SUBGROUPS;
    let y = subgroup / (SUBGROUPS / 2u) * 64u;
    let x = subgroup % (SUBGROUPS / 2u) * 32u;
    let feed_a = along_k(corner.matrix * p.a.matrix + corner.row * p.k, place.me, 0u);
    let first_b = corner.matrix * p.b.matrix + corner.column * p.b.side;
    var feed_b = down_k(first_b, place.me, TILE);
    if TRANSPOSED_B {
        feed_b = along_k(first_b, place.me, TILE);
    }
    // If `k` is not a multiple of DEPTH, the first stage starts early, with the zeros that `tiles` starts with.
    let early = (DEPTH - p.k % DEPTH) % DEPTH;
    if feed_a.k >= early {
        put(feed_a, fetch_a(places(feed_a, -i32(early))), false);
    }
    if feed_b.k >= early {
        put(feed_b, fetch_b(places(feed_b, -i32(early))), true);
    }
    workgroupBarrier();
    var s0 = Sums(); var s1 = Sums(); var s2 = Sums(); var s3 = Sums();
    var s4 = Sums(); var s5 = Sums(); var s6 = Sums(); var s7 = Sums();
    var at_a = places(feed_a, i32(DEPTH - early));
    var at_b = places(feed_b, i32(DEPTH - early));
    for (var start = i32(DEPTH - early); start <= i32(p.k); start += i32(DEPTH)) {
        // These are used in the same iteration. If they were carried to the next, the driver would wait for them at once.
        let next_a = fetch_a(at_a);
        at_a += DEPTH / 4u * feed_a.step;
        let next_b = fetch_b(at_b);
        at_b += DEPTH / 4u * feed_b.step;
        // Written out, since a loop or a function is slower by a sixteenth.
        {
            let b0 = right(x, 0u); let b1 = right(x + 16u, 0u);
            let a0 = left(y, 0u); s0 = coopMultiplyAdd(a0, b0, s0); s1 = coopMultiplyAdd(a0, b1, s1);
            let a1 = left(y + 16u, 0u); s2 = coopMultiplyAdd(a1, b0, s2); s3 = coopMultiplyAdd(a1, b1, s3);
            let a2 = left(y + 32u, 0u); s4 = coopMultiplyAdd(a2, b0, s4); s5 = coopMultiplyAdd(a2, b1, s5);
            let a3 = left(y + 48u, 0u); s6 = coopMultiplyAdd(a3, b0, s6); s7 = coopMultiplyAdd(a3, b1, s7);
        }
        {
            let b0 = right(x, 16u); let b1 = right(x + 16u, 16u);
            let a0 = left(y, 16u); s0 = coopMultiplyAdd(a0, b0, s0); s1 = coopMultiplyAdd(a0, b1, s1);
            let a1 = left(y + 16u, 16u); s2 = coopMultiplyAdd(a1, b0, s2); s3 = coopMultiplyAdd(a1, b1, s3);
            let a2 = left(y + 32u, 16u); s4 = coopMultiplyAdd(a2, b0, s4); s5 = coopMultiplyAdd(a2, b1, s5);
            let a3 = left(y + 48u, 16u); s6 = coopMultiplyAdd(a3, b0, s6); s7 = coopMultiplyAdd(a3, b1, s7);
        }
        workgroupBarrier();
        put(feed_a, next_a, false);
        put(feed_b, next_b, true);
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
