
// A workgroup makes one row, in three passes over it: for its greatest element, for the sum, and to write it.
alias Sum = f32;
const BATCH = 16u;
fn batch(k: u32) -> Sum { return terms_16(k); }

var<private> row_start: u32;
var<private> row_pass: u32;
// The result of each pass.
var<private> found: vec3f;

fn join(left: Sum, right: Sum) -> Sum {
    return select(left + right, max(left, right), row_pass == 0u);
}

fn term(k: u32) -> Sum {
    var value = x[row_start + k];
    if row_pass > 0u {
        value = exp(value - found.x);
    }
    if row_pass == 2u {
        y[row_start + k] = value / found.y;
    }
    return value;
}

@compute @workgroup_size(LANES)
fn softmax_long(place: Place) {
    if group_of(place) >= p.lines.count {
        return;
    }
    row_start = group_of(place) * p.lines.len;
    neutral = x[row_start];
    for (row_pass = 0u; row_pass < 3u; row_pass++) {
        found[row_pass] = join_terms(p.lines.len, place.me);
        neutral = 0.0;
    }
}
