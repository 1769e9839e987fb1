// A causal FIR filter along each row. The first `history` samples of a row give no output.
struct Params { outputs: u32, len: u32, history: u32, taps: u32 }

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage> taps: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
var<immediate> p: Params;

@compute @workgroup_size(128)
fn fir(place: Place) {
    let at = group_of(place) * 128u + place.me;
    if at >= p.outputs {
        return;
    }
    let newest = at + (at / p.len + 1u) * p.history;
    let reach = min(p.taps, at % p.len + p.history + 1u);
    var sum = 0.0;
    for (var k = 0u; k < reach; k++) {
        sum = fma(taps[k], x[newest - k], sum);
    }
    y[at] = sum;
}
