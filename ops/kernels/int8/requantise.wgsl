// Bytes to bytes of another scale or sign, from a table of all 256.
struct Params { len: u32, table_at: u32 }

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage> weights: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

fn element(index: u32) -> i32 {
    let byte = u32(byte_of(x[index / 4u], index) & 255);
    return byte_of(weights[p.table_at + byte / 4u], byte);
}
