
// A workgroup makes one row, in three passes over it: for its mean, for its variance, and to write it.
alias Sum = f32;
const BATCH = 16u;
fn batch(k: u32) -> Sum { return terms_16(k); }

var<private> row_start: u32;
var<private> row_pass: u32;
// The row's first element, and after the first pass its mean.
var<private> centre: f32;
var<private> row_gain: f32;

fn term(k: u32) -> Sum {
    let apart = x[row_start + k] - centre;
    if row_pass == 2u {
        y[row_start + k] = apart * row_gain * scale[k] + shift[k];
    }
    return select(apart * apart, apart, row_pass == 0u);
}

@compute @workgroup_size(LANES)
fn layer_norm_long(place: Place) {
    if group_of(place) >= p.lines.count {
        return;
    }
    row_start = group_of(place) * p.lines.len;
    centre = x[row_start];
    for (row_pass = 0u; row_pass < 3u; row_pass++) {
        let mean = join_terms(p.lines.len, place.me) / f32(p.lines.len);
        if row_pass == 0u {
            centre += mean;
        } else {
            row_gain = inverseSqrt(mean + p.epsilon);
        }
    }
}
