
// The signed byte of `word` that an element at `index` is in.
fn byte_of(word: u32, index: u32) -> i32 {
    return i32(word << (24u - (index & 3u) * 8u)) >> 24u;
}

fn bytes_of(word: u32) -> vec4i {
    return vec4i(vec4u(word) << vec4u(24u, 16u, 8u, 0u)) >> vec4u(24u);
}

fn word_of(bytes: vec4i) -> u32 {
    let placed = vec4u(bytes & vec4i(255)) << vec4u(0u, 8u, 16u, 24u);
    return placed.x | placed.y | placed.z | placed.w;
}
