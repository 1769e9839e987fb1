
// A workgroup makes one number.
alias Sum = vec2f;
const BATCH = 4u;
fn batch(k: u32) -> Sum { return terms_4(k); }

var<private> first_number: u32;
var<private> frequency: u32;

fn term(k: u32) -> Sum {
    // k × frequency mod span, a byte of k at a time. All three are at most 2^24, so no product overflows.
    let span = p.done * p.radix;
    let parts = vec3(k >> 16u, (k >> 8u) & 255u, k & 255u) * frequency % span;
    let upper = (parts.x * 256u % span + parts.y) % span;
    return times(x[first_number + k * (p.len / p.radix)], twiddle((upper * 256u % span + parts.z) % span));
}

@compute @workgroup_size(LANES)
fn fft_long(place: Place) {
    let at = group_of(place);
    if at >= p.outputs {
        return;
    }
    let span = p.done * p.radix;
    let along = at % p.len;
    frequency = along % span;
    first_number = at - along + along / span * p.done + frequency % p.done;
    let sum = join_terms(p.radix, place.me);
    if place.me == 0u {
        y[at] = select(sum, sum / f32(p.radix), p.inverse != 0u);
    }
}
