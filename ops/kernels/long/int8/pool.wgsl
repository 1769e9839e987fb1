
// A workgroup makes one channel of one pixel.
const BATCH = 32u;
fn batch(k: u32) -> Sum { return terms_32(k); }

// The part of the window that is not padding.
var<private> first_byte: u32;
var<private> window_width: u32;

fn join(left: Sum, right: Sum) -> Sum {
    return select(left + right, max(left, right), GREATEST);
}

fn term(k: u32) -> Sum {
    let at = first_byte + (k + k / window_width * (p.width - window_width)) * p.channels;
    return byte_of(x[at / 4u], at);
}

fn long_invocation(place: Place) {
    let index = group_of(place);
    if index >= p.pixels * p.channels {
        return;
    }
    let corner = corner_of(index / p.channels);
    let start = vec2u(max(vec2i(vec2u(corner.x, corner.y)), vec2i(0)));
    let size = min(vec2u(corner.x + p.columns, corner.y + p.rows), vec2u(p.width, p.height)) - start;
    first_byte = ((corner.picture + start.y) * p.width + start.x) * p.channels + index % p.channels;
    window_width = size.x;
    neutral = select(0, -128, GREATEST);
    let count = size.x * size.y;
    let found = join_terms(count, place.me);
    let mean = sign(found) * i32((u32(abs(found)) + count / 2u) / count);
    if place.me == 0u {
        store_byte(index, clamp(select(mean, found, GREATEST), p.low, p.high));
    }
}
