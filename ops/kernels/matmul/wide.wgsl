// The f32 product for large GPUs, where rows are multiples of 4 long. A workgroup makes 128×128 of `c`, and an
// invocation 8 columns of 8 or 16 rows. The next tiles are fetched while these are multiplied.
const WIDTH = 128u;
const DEPTH = 8u;
const UNROLL = 8u;
const ACROSS = 8u;
const TALL = WIDTH == 128u;
// An operand's tile in vectors, and in blocks of 4×4.
const TILE = DEPTH * 32u;
const BLOCKS = TILE / 4u;

@group(0) @binding(0) var<storage> a: array<vec4f>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage> bias: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> c: array<vec4f>;

// Two stages, each with DEPTH rows of 128 from `a` and then from `b`.
var<workgroup> tiles: array<vec4f, 4u * TILE>;
var<private> sums: array<mat4x4f, 8>;

// Where an invocation's blocks are, in vectors.
struct Feed { at: u32, line: u32, step: u32, along_k: bool }

fn feed_of(strides: Strides, matrix: u32, side: u32, k: u32) -> Feed {
    let at = matrix * strides.matrix + side * strides.side + k * strides.k;
    return Feed(at / 4u, max(strides.side, strides.k) / 4u, strides.k * (DEPTH / 4u), strides.k == 1u);
}

// Rows and columns past the edge hold anything, and reach only sums that are never stored.
fn fetch(is_a: bool, feed: Feed, stage: u32, k: u32) -> mat4x4f {
    let at = feed.at + stage * feed.step + vec4(0u, 1u, 2u, 3u) * feed.line;
    var block = mat4x4f();
    if stage * DEPTH + k < p.k {
        if is_a {
            block = mat4x4(a[at.x], a[at.y], a[at.z], a[at.w]);
        } else {
            block = mat4x4(b[at.x], b[at.y], b[at.z], b[at.w]);
        }
    }
    return block;
}

fn put(at: u32, block: mat4x4f) {
    tiles[at] = block[0];
    tiles[at + 32u] = block[1];
    tiles[at + 64u] = block[2];
    tiles[at + 96u] = block[3];
}

fn place_block(at: u32, feed: Feed, block: mat4x4f) {
    if feed.along_k {
        put(at, transpose(block));
    } else {
        put(at, block);
    }
}

fn multiply(i: u32, j: u32) {
    let left = tiles[j];
    let right = tiles[j + 16u];
    sums[0] = outer(sums[0], tiles[i], left);
    sums[1] = outer(sums[1], tiles[i], right);
    sums[2] = outer(sums[2], tiles[i + 16u], left);
    sums[3] = outer(sums[3], tiles[i + 16u], right);
    if TALL {
        sums[4] = outer(sums[4], tiles[i + 8u], left);
        sums[5] = outer(sums[5], tiles[i + 8u], right);
        sums[6] = outer(sums[6], tiles[i + 24u], left);
        sums[7] = outer(sums[7], tiles[i + 24u], right);
    }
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

@compute @workgroup_size(WIDTH)
fn matmul_wide(place: Place) {
    let corner = corner_of(place, 128u);
    let me = place.me;
    // Eight neighbours fetch blocks side by side, which lie in different banks.
    let side = me % 8u + me % BLOCKS / (2u * DEPTH) * 8u;
    let k = me / 8u % (DEPTH / 4u) * 4u;
    let is_a = BLOCKS == WIDTH || me < BLOCKS;
    let other = feed_of(p.b, corner.matrix, corner.column + 4u * side, k);
    var feed = other;
    if is_a {
        feed = feed_of(p.a, corner.matrix, corner.row + 4u * side, k);
    }
    let slot = select(TILE, 0u, is_a) + k * 32u + side;
    let x = me % ACROSS + me / 32u % (16u / ACROSS) * ACROSS;
    let y = me % 32u / ACROSS + me / 32u / (16u / ACROSS) * (32u / ACROSS);

    place_block(slot, feed, fetch(is_a, feed, 0u, k));
    if BLOCKS == WIDTH { place_block(slot + TILE, other, fetch(false, other, 0u, k)); }
    for (var stage = 0u; stage * DEPTH < p.k; stage++) {
        workgroupBarrier();
        let next = fetch(is_a, feed, stage + 1u, k);
        var second = mat4x4f();
        if BLOCKS == WIDTH { second = fetch(false, other, stage + 1u, k); }
        let now = stage % 2u * 2u * TILE;
        let i = now + y;
        let j = now + TILE + x;
        multiply(i, j);
        multiply(i + 32u, j + 32u);
        multiply(i + 64u, j + 64u);
        multiply(i + 96u, j + 96u);
        multiply(i + 128u, j + 128u);
        multiply(i + 160u, j + 160u);
        multiply(i + 192u, j + 192u);
        multiply(i + 224u, j + 224u);
        if DEPTH == 16u {
            multiply(i + 256u, j + 256u);
            multiply(i + 288u, j + 288u);
            multiply(i + 320u, j + 320u);
            multiply(i + 352u, j + 352u);
            multiply(i + 384u, j + 384u);
            multiply(i + 416u, j + 416u);
            multiply(i + 448u, j + 448u);
            multiply(i + 480u, j + 480u);
        }
        let free = (stage + 1u) % 2u * 2u * TILE;
        place_block(free + slot, feed, next);
        if BLOCKS == WIDTH { place_block(free + slot + TILE, other, second); }
    }
    finish(corner, x, y, sums[0]);
    finish(corner, x + 16u, y, sums[1]);
    finish(corner, x, y + 16u, sums[2]);
    finish(corner, x + 16u, y + 16u, sums[3]);
    if TALL {
        finish(corner, x, y + 8u, sums[4]);
        finish(corner, x + 16u, y + 8u, sums[5]);
        finish(corner, x, y + 24u, sums[6]);
        finish(corner, x + 16u, y + 24u, sums[7]);
    }
}
