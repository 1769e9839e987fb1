
// A workgroup makes one element.
const BATCH = 32u;
fn batch(k: u32) -> Sum { return terms_32(k); }

var<private> first_byte: u32;

fn term(k: u32) -> Sum {
    let rows = k / p.summed_extents.x;
    let planes = rows / p.summed_extents.y;
    let steps = vec3(k - rows * p.summed_extents.x, rows - planes * p.summed_extents.y, planes);
    let at = first_byte + dot(steps, p.summed_strides.xyz);
    return byte_of(x[at / 4u], at);
}

fn long_invocation(place: Place) {
    let index = group_of(place);
    if index >= p.len {
        return;
    }
    first_byte = dot(position(index, p.extents), p.strides);
    let sum = p.bias + join_terms(p.summed_extents.x * p.summed_extents.y * p.summed_extents.z, place.me);
    if place.me == 0u {
        store_byte(index, clamp(rescale(sum, p.multiplier, p.shift) + p.out_zero, -128, 127));
    }
}
