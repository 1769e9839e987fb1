
// Elements of f16, two to a word, for devices without that type. Sums are f32.
@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage> b: array<u32>;
@group(0) @binding(2) var<storage> bias: array<u32>;
@group(0) @binding(3) var<storage, read_write> c: array<atomic<u32>>;

fn half_of(word: u32, at: u32) -> f32 { return unpack2x16float(word >> (at * 16u)).x; }
fn a_at(at: u32) -> f32 { return half_of(a[at >> 1u], at); }
fn b_at(at: u32) -> f32 { return half_of(b[at >> 1u], at); }
fn bias_at(at: u32) -> f32 { return select(0.0, half_of(bias[at >> 1u], at), p.has_bias != 0u); }

// The other half of the word may be another invocation's.
fn store(at: u32, value: f32) {
    atomicAnd(&c[at >> 1u], 0xffff0000u >> (at * 16u));
    atomicOr(&c[at >> 1u], pack2x16float(vec2(value, 0.0)) << (at * 16u));
}
