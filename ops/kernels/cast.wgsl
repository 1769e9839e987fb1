// Converts between element types in integers alone, so that it is exact on a fixed-point device too.
// A float has a width of `exponent`. Anything else has none, and `fraction` bits after its point.
struct Type { bits: u32, is_signed: u32, exponent: u32, fraction: u32 }
struct Params { len: u32, old: Type, wanted: Type }
// `digits` × 2^`scale`.
struct Number { negative: bool, nan: bool, digits: u32, scale: i32 }

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
var<immediate> p: Params;

fn ones(count: u32) -> u32 {
    return 0xffffffffu >> (32u - count);
}

fn decode(raw: u32, t: Type) -> Number {
    let negative = t.is_signed != 0u && raw >> (t.bits - 1u) != 0u;
    if t.exponent == 0u {
        return Number(negative, false, select(raw, (0u - raw) & ones(t.bits), negative), -i32(t.fraction));
    }
    let exponent = (raw >> t.fraction) & ones(t.exponent);
    let fraction = raw & ones(t.fraction);
    if exponent == ones(t.exponent) {
        // Infinity is a number too large for every type.
        return Number(negative, fraction != 0u, 1u, 200);
    }
    let scale = i32(max(exponent, 1u)) - i32(ones(t.exponent - 1u) + t.fraction);
    return Number(negative, false, fraction | (min(exponent, 1u) << t.fraction), scale);
}

// `digits` × 2^`by`, saturating, and rounded towards 0 or else to the nearest, with ties to even.
fn shifted(digits: u32, by: i32, nearest: bool) -> u32 {
    if digits == 0u || by < -32 {
        return 0u;
    }
    if by >= 0 {
        return select(0xffffffffu, digits << u32(by), u32(by) <= countLeadingZeros(digits));
    }
    let kept = (digits >> 1u) >> u32(-1 - by);
    let lost = digits << u32(32 + by);
    return kept + u32(nearest && lost > 0x80000000u - (kept & 1u));
}

fn encode(n: Number, t: Type) -> u32 {
    if t.exponent == 0u {
        let most = select(ones(t.bits) * u32(!n.negative), ones(t.bits - 1u) + u32(n.negative), t.is_signed != 0u);
        let size = min(shifted(n.digits, n.scale + i32(t.fraction), t.fraction != 0u), most * u32(!n.nan));
        return select(size, 0u - size, n.negative) & ones(t.bits);
    }
    let bias = i32(ones(t.exponent - 1u));
    let power = clamp(i32(firstLeadingBit(n.digits)) + n.scale, 1 - bias, bias + 1);
    let digits = min(shifted(n.digits, n.scale + i32(t.fraction) - power, true), 2u << t.fraction);
    // The leading digit adds 1 to the exponent, and so does a carry out of the rounding.
    let size = min((u32(power + bias - 1) << t.fraction) + digits, ones(t.exponent) << t.fraction);
    return select(size, 0u, n.digits == 0u) | (u32(n.nan) << (t.fraction - 1u)) | (u32(n.negative) << (t.bits - 1u));
}

// An invocation makes one word.
@compute @workgroup_size(128)
fn convert(place: Place) {
    let at = group_of(place) * 128u + place.me;
    let each = 32u / p.wanted.bits;
    if at * each >= p.len {
        return;
    }
    var word = 0u;
    for (var i = at * each; i < min(at * each + each, p.len); i++) {
        let raw = (x[i / (32u / p.old.bits)] >> (i * p.old.bits)) & ones(p.old.bits);
        word |= encode(decode(raw, p.old), p.wanted) << (i * p.wanted.bits);
    }
    y[at] = word;
}
