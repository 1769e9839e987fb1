
// Area sampling. A workgroup makes one word.
alias Sum = u32;
const BATCH = 16u;
fn batch(k: u32) -> Sum { return terms_16(k); }

var<private> area_start: vec2u;
var<private> area_width: u32;
var<private> area_channel: u32;

fn term(k: u32) -> Sum {
    return sample(area_start.x + k % area_width, area_start.y + k / area_width, area_channel);
}

@compute @workgroup_size(LANES)
fn resize_long(place: Place) {
    let first = group_of(place) * 4u;
    let len = p.wanted.x * p.wanted.y * p.channels;
    var word = 0u;
    for (var at = first; at < min(first + 4u, len); at++) {
        let pixel = vec2(at / p.channels % p.wanted.x, at / p.channels / p.wanted.x);
        area_start = pixel * p.old / p.wanted;
        let size = ((pixel + 1u) * p.old + p.wanted - 1u) / p.wanted - area_start;
        area_width = size.x;
        area_channel = at % p.channels;
        let count = size.x * size.y;
        word |= ((join_terms(count, place.me) + count / 2u) / count) << (at * 8u);
    }
    if first < len && place.me == 0u {
        resized[first / 4u] = word;
    }
}
