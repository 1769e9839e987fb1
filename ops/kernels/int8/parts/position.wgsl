
// The steps along four axes, the last first, that lead to the element at `index`.
fn position(index: u32, extents: vec4u) -> vec4u {
    let rows = index / extents.x;
    let planes = rows / extents.y;
    let blocks = planes / extents.z;
    return vec4u(index - rows * extents.x, rows - planes * extents.y, planes - blocks * extents.z, blocks);
}
