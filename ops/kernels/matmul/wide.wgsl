// The f32 product for GPUs with many registers, where rows are multiples of 4 long. A workgroup makes 128×128
// of `c`, and an invocation 16×8. Every load, from a buffer or from a tile, is made a step before it is used.
const DEPTH = 8u;
// An operand's tile, in vectors: DEPTH rows of 128.
const TILE = DEPTH * 32u;

@group(0) @binding(0) var<storage> a: array<vec4f>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage> bias: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> c: array<vec4f>;

// Two stages, each with a tile of `a` and one of `b`.
var<workgroup> tiles: array<vec4f, 4u * TILE>;
var<private> sums: array<mat4x4f, 8>;

// Where an invocation finds its 4×4 block of each stage, in vectors, and the block's first k in a stage.
struct Feed { is_a: bool, at: u32, line: u32, step: u32, along_k: bool, k: u32 }

fn feed_of(is_a: bool, strides: Strides, matrix: u32, side: u32, k: u32) -> Feed {
    let at = matrix * strides.matrix + side * strides.side + k * strides.k;
    return Feed(is_a, at / 4u, max(strides.side, strides.k) / 4u, strides.k * (DEPTH / 4u), strides.k == 1u, k);
}

// Rows and columns past the edge hold anything, and reach only sums that are never stored.
fn fetch(feed: Feed, stage: u32) -> mat4x4f {
    let at = feed.at + stage * feed.step + vec4(0u, 1u, 2u, 3u) * feed.line;
    var block = mat4x4f();
    if feed.is_a {
        block = mat4x4(a[at.x], a[at.y], a[at.z], a[at.w]);
    } else {
        block = mat4x4(b[at.x], b[at.y], b[at.z], b[at.w]);
    }
    return block;
}

fn put(slot: u32, feed: Feed, stage: u32, block: mat4x4f) {
    let at = stage % 2u * 2u * TILE + slot;
    let turned = transpose(block);
    tiles[at] = select(block[0], turned[0], feed.along_k);
    tiles[at + 32u] = select(block[1], turned[1], feed.along_k);
    tiles[at + 64u] = select(block[2], turned[2], feed.along_k);
    tiles[at + 96u] = select(block[3], turned[3], feed.along_k);
    if stage * DEPTH + feed.k >= p.k {
        tiles[at] = vec4f();
        tiles[at + 32u] = vec4f();
        tiles[at + 64u] = vec4f();
        tiles[at + 96u] = vec4f();
    }
}

// What an invocation multiplies for one k.
struct Factors { rows: mat4x4f, left: vec4f, right: vec4f }

fn factors(stage: u32, k: u32, x: u32, y: u32) -> Factors {
    let i = stage % 2u * 2u * TILE + y + k * 32u;
    let j = stage % 2u * 2u * TILE + TILE + x + k * 32u;
    return Factors(mat4x4(tiles[i], tiles[i + 16u], tiles[i + 8u], tiles[i + 24u]), tiles[j], tiles[j + 16u]);
}

// Multiplies `now`, and hands on `next`, whose loads overlap with that.
fn multiply(now: Factors, next: Factors) -> Factors {
    sums[0] = outer(sums[0], now.rows[0], now.left);
    sums[1] = outer(sums[1], now.rows[0], now.right);
    sums[2] = outer(sums[2], now.rows[1], now.left);
    sums[3] = outer(sums[3], now.rows[1], now.right);
    sums[4] = outer(sums[4], now.rows[2], now.left);
    sums[5] = outer(sums[5], now.rows[2], now.right);
    sums[6] = outer(sums[6], now.rows[3], now.left);
    sums[7] = outer(sums[7], now.rows[3], now.right);
    return next;
}

fn finish(corner: Corner, x: u32, y: u32, block: mat4x4f) {
    let column = corner.column / 4u + x;
    if column < p.n / 4u && corner.matrix < p.matrices {
        let offset = select(vec4f(), bias[column], p.has_bias != 0u);
        var rows = block;
        for (var row = corner.row + 4u * y; row < min(corner.row + 4u * y + 4u, p.m); row++) {
            c[(corner.matrix * p.m + row) * (p.n / 4u) + column] = activate(rows[0] + offset, p.activation);
            rows = mat4x4(rows[1], rows[2], rows[3], rows[3]);
        }
    }
}

@compute @workgroup_size(128)
fn matmul_wide(place: Place) {
    let corner = corner_of(place, 128u);
    let me = place.me;
    // Half of the invocations fetch from each operand. Eight neighbours' blocks lie in different banks.
    let side = me % 8u + me % 64u / 16u * 8u;
    let k = me / 8u % 2u * 4u;
    var feed = feed_of(false, p.b, corner.matrix, corner.column + 4u * side, k);
    if me < 64u {
        feed = feed_of(true, p.a, corner.matrix, corner.row + 4u * side, k);
    }
    let slot = select(TILE, 0u, me < 64u) + k * 32u + side;
    let x = me % 8u + me / 32u % 2u * 8u;
    let y = me % 32u / 8u + me / 64u * 4u;

    put(slot, feed, 0u, fetch(feed, 0u));
    workgroupBarrier();
    var now = factors(0u, 0u, x, y);
    for (var stage = 0u; stage * DEPTH < p.k; stage++) {
        let block = fetch(feed, stage + 1u);
        // Written out, since drivers do not unroll a loop this long.
        now = multiply(now, factors(stage, 1u, x, y));
        now = multiply(now, factors(stage, 2u, x, y));
        now = multiply(now, factors(stage, 3u, x, y));
        now = multiply(now, factors(stage, 4u, x, y));
        now = multiply(now, factors(stage, 5u, x, y));
        now = multiply(now, factors(stage, 6u, x, y));
        now = multiply(now, factors(stage, 7u, x, y));
        put(slot, feed, stage + 1u, block);
        workgroupBarrier();
        now = multiply(now, factors(stage + 1u, 0u, x, y));
    }
    finish(corner, x, y, sums[0]);
    finish(corner, x + 16u, y, sums[1]);
    finish(corner, x, y + 16u, sums[2]);
    finish(corner, x + 16u, y + 16u, sums[3]);
    finish(corner, x, y + 8u, sums[4]);
    finish(corner, x + 16u, y + 8u, sums[5]);
    finish(corner, x, y + 24u, sums[6]);
    finish(corner, x + 16u, y + 24u, sums[7]);
}
