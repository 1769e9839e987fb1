// The f32 product for GPUs with many registers, where rows are multiples of 4 long. A workgroup makes 128 rows and
// `COLUMNS` columns of `c`, and an invocation 8×16. Every load, from a buffer or from a tile, is made before it is needed.
//
// `blocks.wgsl` or `rows.wgsl` supplies `COLUMNS`, and the `Feed` that fills a stage. For each k a stage has `PITCH` vectors:
// 32 of `a`, and then those of `b`. Rows and columns past the edge hold anything, and reach only sums that are never stored.
const DEPTH = 8u;
const STAGE = DEPTH * PITCH;
// How far apart an invocation's vectors of a row of `c` are.
const APART = COLUMNS / 16u;

@group(0) @binding(0) var<storage> a: array<vec4f>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage> bias: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> c: array<vec4f>;

var<workgroup> tiles: array<vec4f, 2u * STAGE>;
// Blocks of 4×4, each as columns of `c`.
var<private> sums: array<mat4x4f, 8>;

// What an invocation multiplies for one k.
struct Factors { upper: vec4f, lower: vec4f, columns: mat4x4f }

fn factors(stage: u32, k: u32, x: u32, y: u32) -> Factors {
    // The remainders change nothing, but show that the indices are in range, so that none is clamped.
    let i = stage % 2u * STAGE + k % DEPTH * PITCH + y % 16u;
    let j = stage % 2u * STAGE + k % DEPTH * PITCH + 32u + x % APART;
    return Factors(tiles[i], tiles[i + 16u], mat4x4(tiles[j], tiles[j + APART], tiles[j + 2u * APART], tiles[j + 3u * APART]));
}

// Multiplies `now`, and hands on `next`, whose loads overlap with that.
fn multiply(now: Factors, next: Factors) -> Factors {
    sums[0] = outer(sums[0], now.columns[0], now.upper);
    sums[1] = outer(sums[1], now.columns[0], now.lower);
    sums[2] = outer(sums[2], now.columns[1], now.upper);
    sums[3] = outer(sums[3], now.columns[1], now.lower);
    sums[4] = outer(sums[4], now.columns[2], now.upper);
    sums[5] = outer(sums[5], now.columns[2], now.lower);
    sums[6] = outer(sums[6], now.columns[3], now.upper);
    sums[7] = outer(sums[7], now.columns[3], now.lower);
    return next;
}

fn finish(corner: Corner, x: u32, y: u32, block: mat4x4f) {
    let column = corner.column / 4u + x;
    if column < p.n / 4u && corner.matrix < p.matrices {
        let offset = select(vec4f(), bias[column], p.has_bias != 0u);
        var rows = transpose(block);
        for (var row = corner.row + 4u * y; row < min(corner.row + 4u * y + 4u, p.m); row++) {
            c[(corner.matrix * p.m + row) * (p.n / 4u) + column] = activate(rows[0] + offset, p.activation);
            rows = mat4x4(rows[1], rows[2], rows[3], rows[3]);
        }
    }
}

@compute @workgroup_size(COLUMNS)
fn matmul_wide(place: Place) {
    let corner = corner_of(place, 128u, COLUMNS);
    let feed = feed_of(corner, place.me);
    let x = place.me % 4u + place.me / 32u % (APART / 4u) * 4u;
    let y = place.me % 32u / 4u + place.me / (COLUMNS / 2u) * 8u;
    if !feed.starts_empty {
        put(feed, 0u, fetch(feed, 0u));
    }
    var held = fetch(feed, 1u);
    workgroupBarrier();
    var now = factors(0u, 0u, x, y);
    for (var stage = 0u; stage * DEPTH < p.k; stage++) {
        // Written out, since drivers do not unroll a loop this long.
        now = multiply(now, factors(stage, 1u, x, y));
        now = multiply(now, factors(stage, 2u, x, y));
        put(feed, stage + 1u, held);
        held = fetch(feed, stage + 2u);
        now = multiply(now, factors(stage, 3u, x, y));
        now = multiply(now, factors(stage, 4u, x, y));
        now = multiply(now, factors(stage, 5u, x, y));
        now = multiply(now, factors(stage, 6u, x, y));
        now = multiply(now, factors(stage, 7u, x, y));
        workgroupBarrier();
        now = multiply(now, factors(stage + 1u, 0u, x, y));
    }
    finish(corner, x, y, sums[0]);
    finish(corner, x, y + 16u, sums[1]);
    finish(corner, x + APART, y, sums[2]);
    finish(corner, x + APART, y + 16u, sums[3]);
    finish(corner, x + 2u * APART, y, sums[4]);
    finish(corner, x + 2u * APART, y + 16u, sums[5]);
    finish(corner, x + 3u * APART, y, sums[6]);
    finish(corner, x + 3u * APART, y + 16u, sums[7]);
}
