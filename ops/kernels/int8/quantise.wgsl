// Floats to bytes, by their bits alone, since devices do not all divide alike.
//
// The table has the byte for NaN, and then the least float that reaches each level above the lowest.
struct Params { len: u32, table_at: u32, lowest: i32 }

@group(0) @binding(0) var<storage> x: array<i32>;
@group(0) @binding(1) var<storage> weights: array<i32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

fn element(index: u32) -> i32 {
    let bits = x[index];
    if (bits & 0x7fffffff) > 0x7f800000 {
        return weights[p.table_at];
    }
    // With the magnitude of negative floats flipped, floats are in the order of their bits.
    let rank = bits ^ ((bits >> 31u) & 0x7fffffff);
    var level = 0u;
    for (var step = 128u; step != 0u; step >>= 1u) {
        level += select(0u, step, rank >= weights[p.table_at + level + step]);
    }
    return p.lowest + i32(level);
}
