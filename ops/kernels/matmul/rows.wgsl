
// Feeds the wide product where neither operand is transposed and `k` is a multiple of DEPTH. Each invocation fetches one
// vector of `a` and two of `b`. It is only for Vulkan, where a store to one lane of a vector leaves the others alone.
const COLUMNS = 256u;
// The spare vector spreads the banks.
const PITCH = 32u + COLUMNS / 4u + 1u;

alias Held = mat3x4f;

struct Feed { me: u32, a: u32, b: u32, starts_empty: bool }

fn feed_of(corner: Corner, me: u32) -> Feed {
    let first_a = corner.matrix * p.a.matrix + (corner.row + me / 2u) * p.k;
    let first_b = corner.matrix * p.b.matrix + me / 64u * p.n + corner.column;
    return Feed(me, first_a / 4u + me % 2u, first_b / 4u + me % 64u, false);
}

fn fetch(feed: Feed, stage: u32) -> Held {
    let at = feed.b + stage * (DEPTH / 4u) * p.n;
    return mat3x4(a[feed.a + stage * (DEPTH / 4u)], b[at], b[at + p.n]);
}

fn put(feed: Feed, stage: u32, held: Held) {
    let me = feed.me % COLUMNS;
    let i = stage % 2u * STAGE + me % 2u * 4u * PITCH + me / 8u;
    let j = stage % 2u * STAGE + me / 64u * PITCH + 32u + me % 64u;
    let lane = me / 2u % 4u;
    tiles[i][lane] = held[0].x;
    tiles[i + PITCH][lane] = held[0].y;
    tiles[i + 2u * PITCH][lane] = held[0].z;
    tiles[i + 3u * PITCH][lane] = held[0].w;
    tiles[j] = held[1];
    tiles[j + 4u * PITCH] = held[2];
}
