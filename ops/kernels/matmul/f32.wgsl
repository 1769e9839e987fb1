
// Elements of f32.
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;

fn a_at(at: u32) -> f32 { return a[at]; }
fn b_at(at: u32) -> f32 { return b[at]; }
fn bias_at(at: u32) -> f32 { return select(0.0, bias[at], p.has_bias != 0u); }
fn store(at: u32, value: f32) { c[at] = value; }
