
// Combines the values of a row's lanes, on any device.
fn across(value: f32, kind: u32, place: Place, share: Share) -> f32 {
    return tree(value, kind, share, p.lines.lanes);
}
