// Surrounds a tensor with one value.
struct Params {
    // Along each axis, the last first.
    extents: vec4u, before: vec4u, old_extents: vec4u,
    len: u32, value: i32,
}

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

fn element(index: u32) -> i32 {
    let old = position(index, p.extents) - p.before;
    if any(old >= p.old_extents) {
        return p.value;
    }
    let at = ((old.w * p.old_extents.z + old.z) * p.old_extents.y + old.y) * p.old_extents.x + old.x;
    return byte_of(x[at / 4u], at);
}
