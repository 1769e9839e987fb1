// Bytes to the bits of floats, from a table of all 256.
struct Params { len: u32, table_at: u32 }

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage> weights: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

fn invocation(place: Place) {
    let index = group_of(place) * 64u + place.me;
    if index < p.len {
        y[index] = weights[p.table_at + u32(byte_of(x[index / 4u], index) & 255)];
    }
}
