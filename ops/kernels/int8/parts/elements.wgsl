
// An invocation makes one word of `y`, from four calls of `element`.
fn invocation(place: Place) {
    let word = group_of(place) * 64u + place.me;
    if word * 4u >= p.len {
        return;
    }
    var packed = 0u;
    for (var index = word * 4u; index < min(word * 4u + 4u, p.len); index++) {
        packed |= u32(element(index) & 255) << ((index & 3u) * 8u);
    }
    y[word] = packed;
}
