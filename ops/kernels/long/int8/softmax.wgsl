
// A workgroup makes one row, in three passes over its words: for its greatest byte, for the sum, and to write it.
const BATCH = 16u;
fn batch(k: u32) -> Sum { return terms_16(k); }

var<private> row_start: u32;
var<private> row_pass: u32;
// What this pass makes of each byte, from -128 up. None is negative.
var<workgroup> levels: array<i32, 256>;

fn join(left: Sum, right: Sum) -> Sum {
    return select(min(left + right, SWAMPED), max(left, right), row_pass == 0u);
}

fn term(k: u32) -> Sum {
    let word = row_start / 4u + k;
    let in_row = word * 4u + vec4(0u, 1u, 2u, 3u) - row_start < vec4(p.row);
    let at = bytes_of(x[word]) + 128;
    let made = select(vec4i(), vec4(levels[at.x], levels[at.y], levels[at.z], levels[at.w]), in_row);
    if row_pass == 2u {
        store_bytes(word, word_of(-vec4i(in_row)), word_of(made));
    }
    return join(join(made.x, made.y), join(made.z, made.w));
}

fn long_invocation(place: Place) {
    if group_of(place) >= p.len / p.row {
        return;
    }
    row_start = group_of(place) * p.row;
    // The result of each pass.
    var found = vec3i(0, 1, 0);
    for (row_pass = 0u; row_pass < 3u; row_pass++) {
        let spare = countLeadingZeros(u32(found.y));
        let scale = select(reciprocal(found.y << (spare - 1u)), 0, found.y == SWAMPED);
        for (var level = place.me; level < 256u; level += LANES) {
            let power = weights[p.table_at + u32(max(found.x - i32(level), 0))];
            let share = shift_down(high_product(scale, power), min(35u - spare, 31u));
            levels[level] = vec3(i32(level), shift_down(power, 12u), min(share, 255) ^ 128)[row_pass];
        }
        workgroupBarrier();
        found[row_pass] = join_terms((row_start % 4u + p.row + 3u) / 4u, place.me);
    }
}
