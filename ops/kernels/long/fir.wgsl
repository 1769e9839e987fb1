
// A workgroup makes one sample.
alias Sum = f32;
const BATCH = 8u;
fn batch(k: u32) -> Sum { return terms_8(k); }

var<private> newest_sample: u32;

fn term(k: u32) -> Sum {
    return taps[k] * x[newest_sample - k];
}

@compute @workgroup_size(LANES)
fn fir_long(place: Place) {
    let at = group_of(place);
    if at >= p.outputs {
        return;
    }
    newest_sample = at + (at / p.len + 1u) * p.history;
    let sum = join_terms(min(p.taps, at % p.len + p.history + 1u), place.me);
    if place.me == 0u {
        y[at] = sum;
    }
}
