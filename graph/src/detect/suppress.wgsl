// Rounds of non-maximum suppression. A workgroup takes one row of the state, which has a key for each box and then the
// list of those that have been kept. Only one invocation touches each word of it.
struct Params { rows: u32, boxes: u32, places: u32, first: u32, end: u32 }

// The limit of overlap, and then each box's least corner, greatest corner and class.
@group(0) @binding(0) var<storage> table: array<f32>;
@group(0) @binding(1) var<storage> before: array<i32>;
@group(0) @binding(2) var<storage, read_write> state: array<i32>;
var<immediate> p: Params;

const SIZE = 64u;
const DROPPED = i32(-2147483648);

// The best key that each invocation has seen, and its box.
var<workgroup> bests: array<vec2i, SIZE>;

fn corner(box: u32, which: u32) -> vec2f {
    return vec2f(table[1u + box * 5u + which * 2u], table[2u + box * 5u + which * 2u]);
}

fn area(box: u32) -> f32 {
    let size = corner(box, 1u) - corner(box, 0u);
    return size.x * size.y;
}

fn overlaps(a: u32, b: u32) -> bool {
    let size = max(min(corner(a, 1u), corner(b, 1u)) - max(corner(a, 0u), corner(b, 0u)), vec2f());
    let common_area = size.x * size.y;
    return table[5u + a * 5u] == table[5u + b * 5u]
        && common_area > 0.0
        && common_area / (area(a) + area(b) - common_area) > table[0];
}

fn better(a: vec2i, b: vec2i) -> vec2i {
    return select(a, b, b.x > a.x || (b.x == a.x && b.y < a.y));
}

@compute @workgroup_size(SIZE)
fn suppress(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) me: u32) {
    let row = group.x * (p.boxes + p.places);
    var own = vec2i(DROPPED, -1);
    for (var n = me; n < p.boxes + p.places; n += SIZE) {
        state[row + n] = before[row + n];
        if n < p.boxes {
            own = better(own, vec2i(before[row + n], i32(n)));
        }
    }
    for (var place = p.first; place < p.end; place++) {
        bests[me] = own;
        for (var half = SIZE / 2u; half > 0u; half /= 2u) {
            workgroupBarrier();
            if me < half {
                bests[me] = better(bests[me], bests[me + half]);
            }
        }
        let best = workgroupUniformLoad(&bests[0]).y;
        if best < 0 {
            return;
        }
        if (p.boxes + place) % SIZE == me {
            state[row + p.boxes + place] = best;
        }
        own = vec2i(DROPPED, -1);
        for (var n = me; n < p.boxes; n += SIZE) {
            let key = state[row + n];
            if key == DROPPED {
                continue;
            }
            if n == u32(best) || overlaps(u32(best), n) {
                state[row + n] = DROPPED;
            } else {
                own = better(own, vec2i(key, i32(n)));
            }
        }
    }
}
