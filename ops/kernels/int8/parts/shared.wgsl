
// This takes the slot of `y`. The other bytes of a word may be another workgroup's.
@group(0) @binding(3) var<storage, read_write> shared_y: array<atomic<u32>>;

fn store_bytes(word: u32, mask: u32, bytes: u32) {
    atomicAnd(&shared_y[word], ~mask);
    atomicOr(&shared_y[word], bytes & mask);
}

fn store_byte(index: u32, value: i32) {
    store_bytes(index / 4u, 255u << (index % 4u * 8u), u32(value) << (index % 4u * 8u));
}
