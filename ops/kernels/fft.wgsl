// One pass of a Stockham FFT, of any radix: it joins `radix` transforms of length `done`. An invocation makes
// one number. Angles are 32-bit fractions of a turn, and `step` is 1 / (done × radix) of a turn in 64 bits.
struct Params { outputs: u32, len: u32, done: u32, radix: u32, step_high: u32, step_low: u32, inverse: u32 }

@group(0) @binding(0) var<storage> x: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec2f>;
var<immediate> p: Params;

// Cosine and sine, by Taylor's series within an eighth of a turn: WGSL's own may be wrong by 1 in 2,048.
fn turned(angle: u32) -> vec2f {
    let centred = angle + (1u << 29u);
    // Built from bits, since fixed point cannot hold the integer.
    let t = (bitcast<f32>(0x3f800000u | ((centred << 2u) >> 9u)) - 1.5) * 1.5707964;
    let q = t * t;
    let c = 1.0 - q * (0.5 - q * (0.041666668 - q * (0.0013888889 - q * 0.000024801588)));
    let s = t - t * q * (0.16666667 - q * (0.008333334 - q * (0.00019841270 - q * 0.0027557319 * 0.001)));
    let half = select(vec2(c, s), vec2(-s, c), (centred & (1u << 30u)) != 0u);
    return select(half, -half, centred >= 1u << 31u);
}

fn times(a: vec2f, b: vec2f) -> vec2f {
    return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// `count` steps, clockwise unless the transform is the inverse.
fn twiddle(count: u32) -> vec2f {
    let parts = vec2(count >> 16u, count & 0xffffu);
    let step = vec2(p.step_low >> 16u, p.step_low & 0xffffu);
    let angle = count * p.step_high + parts.x * step.x + ((parts.x * step.y) >> 16u) + ((parts.y * step.x) >> 16u);
    return turned(select(0u - angle, angle, p.inverse != 0u));
}

@compute @workgroup_size(128)
fn fft(place: Place) {
    let at = group_of(place) * 128u + place.me;
    if at >= p.outputs {
        return;
    }
    let span = p.done * p.radix;
    let along = at % p.len;
    let k = along % span;
    let first = at - along + along / span * p.done + k % p.done;
    let apart = p.len / p.radix;
    var sum = x[first];
    var count = 0u;
    for (var term = 1u; term < p.radix; term++) {
        count += k;
        count -= select(0u, span, count >= span);
        sum += times(x[first + term * apart], twiddle(count));
    }
    y[at] = select(sum, sum / f32(p.radix), p.inverse != 0u);
}
