
// Feeds the wide product from operands in any layout. Each invocation fetches a 4×4 block of one of them.
const COLUMNS = 128u;
const PITCH = 32u + COLUMNS / 4u;

alias Held = mat4x4f;

// Where an invocation finds its block of each stage, in vectors, and where that goes in a stage.
struct Feed { is_a: bool, at: u32, line: u32, step: u32, along_k: bool, slot: u32, starts_empty: bool }

fn feed_of(corner: Corner, me: u32) -> Feed {
    // Eight neighbours' blocks lie in different banks.
    let side = me % 8u + me / 16u * 8u;
    let k = me / 8u % 2u * 4u;
    let is_a = side < 32u;
    var strides = p.b;
    if is_a {
        strides = p.a;
    }
    let first = corner.matrix * strides.matrix + select(corner.column + 4u * (side - 32u), corner.row + 4u * side, is_a) * strides.side;
    // If `k` is not a multiple of DEPTH, the first stage starts early.
    let early = p.k % DEPTH;
    let at = first / 4u + (k / 4u - early / 4u) * strides.k;
    return Feed(is_a, at, max(strides.side, strides.k) / 4u, strides.k * (DEPTH / 4u), strides.k == 1u, k * PITCH + side, k < early);
}

fn fetch(feed: Feed, stage: u32) -> Held {
    let at = feed.at + stage * feed.step + vec4(0u, 1u, 2u, 3u) * feed.line;
    var block = mat4x4f();
    if feed.is_a {
        block = mat4x4(a[at.x], a[at.y], a[at.z], a[at.w]);
    } else {
        block = mat4x4(b[at.x], b[at.y], b[at.z], b[at.w]);
    }
    return block;
}

fn put(feed: Feed, stage: u32, block: Held) {
    let at = stage % 2u * STAGE + min(feed.slot, 5u * PITCH - 1u);
    let turned = transpose(block);
    tiles[at] = select(block[0], turned[0], feed.along_k);
    tiles[at + PITCH] = select(block[1], turned[1], feed.along_k);
    tiles[at + 2u * PITCH] = select(block[2], turned[2], feed.along_k);
    tiles[at + 3u * PITCH] = select(block[3], turned[3], feed.along_k);
}
