//! Instructions on single floats. Tolerances are those of WGSL's accuracy table.

use std::f64::consts::PI;

use kernlet::f16;

use super::case::{B, Case, F, H, I, Tolerance, Type, U, between, each, test, ulp, whole};

/// Values that overflow fixed point, vanish in it, or barely fit.
const WIDE: Type = F.among(&[0.0, -0.0, 1.0, -3.25, 1e-9, -0.0003, 181.5, -32_767.5, 40_000.0, -1e15]);
const SPECIAL: Type = F.among(&[0.0, -0.0, 1.5, -2.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
const QUARTERS: Type = F.steps(-6.0, 6.0, 0.25);
const ANY: Type = between(-100.0, 100.0);
const POSITIVE: Type = between(0.000_244_140_625, 2000.0);
const UNIT: Type = between(-1.0, 1.0);
const ANGLE: Type = between(-3.140_625, 3.140_625);

/// Either neighbour of the true result.
const ROUNDED: Tolerance = |_, r| ulp(r);
/// The error of `sin` and of `cos`.
const SINE: f64 = 1.0 / 2048.0;

fn exponential(x: f64, r: f64) -> f64 {
    (3.0 + 2.0 * x.abs()) * ulp(r)
}

fn logarithm(x: f64, r: f64) -> f64 {
    if (0.5..=2.0).contains(&x) { (-21f64).exp2() } else { 3.0 * ulp(r) }
}

/// What `log(x)` inherits when `x` is itself `error` off.
fn logarithm_of(x: f64, error: f64) -> f64 {
    logarithm(x, x.ln()) + error / x
}

/// Splits a float as `frexp` does, by counting.
fn frexp(x: f64) -> (f64, f64) {
    let exponent = (-40..40).map(f64::from).find(|e| x != 0.0 && x.abs() < e.exp2()).unwrap_or(0.0);
    (x / exponent.exp2(), exponent)
}

/// A remainder's quotient may be rounded either way where it is all but whole.
fn remainder(a: f64, b: f64, round: fn(f64) -> f64) -> f64 {
    if a != 0.0 && a % b == 0.0 { f64::NAN } else { a - b * round(a / b) }
}

fn to_half(x: f64) -> f64 {
    f16::from_f64(x).to_f64()
}

#[rustfmt::skip]
pub fn arithmetic() -> Vec<Case> {
    vec![
        each("a + b | = | OpFAdd", [WIDE, WIDE], F, |[a, b]| a + b).within(ROUNDED),
        each("a - b | = | OpFSub", [ANY, ANY], F, |[a, b]| a - b),
        each("a * b | = | OpFMul", [WIDE, WIDE], F, |[a, b]| a * b).within(ROUNDED),
        each("a * b | = | OpFMul", [ANY, ANY], F, |[a, b]| a * b).within(ROUNDED),
        each("a / b | = | OpFDiv", [WIDE, WIDE], F, |[a, b]| a / b).within(|_, r| 2.5 * ulp(r)),
        each("a / b | = | OpFDiv", [ANY, ANY], F, |[a, b]| a / b).within(|_, r| 2.5 * ulp(r)),
        // Not in GLSL, since spirv-opt makes it another kernel: a product with 0.001, which has 7 bits in Q16.16.
        each("a / 1000.0 | - | -", [POSITIVE], F, |[a]| a / 1000.0).within(|_, r| 2.5 * ulp(r)),
        each("-a | = | OpFNegate", [ANY], F, |[a]| -a),
        each("a % b | - | OpFRem", [F, F], F, |[a, b]| remainder(a, b, f64::trunc)),
        each("- | mod | OpFMod", [F, F], F, |[a, b]| remainder(a, b, f64::floor)),
        each("abs | = | FAbs", [ANY], F, |[a]| a.abs()),
        each("sign | = | FSign", [QUARTERS], F, |[a]| if a == 0.0 { 0.0 } else { a.signum() }),
        each("floor | = | Floor", [QUARTERS], F, |[a]| a.floor()),
        each("floor | = | Floor", [WIDE], F, |[a]| a.floor()),
        each("ceil | = | Ceil", [QUARTERS], F, |[a]| a.ceil()),
        each("trunc | = | Trunc", [QUARTERS], F, |[a]| a.trunc()),
        each("round | roundEven | RoundEven", [QUARTERS], F, |[a]| a.round_ties_even()),
        each("- | round | Round", [F], F, |[a]| if a.fract().abs() == 0.5 { f64::NAN } else { a.round() }),
        each("fract | = | Fract", [ANY], F, |[a]| a - a.floor()),
        each("min | = | FMin", [ANY, ANY], F, |[a, b]| a.min(b)),
        each("max | = | FMax", [ANY, ANY], F, |[a, b]| a.max(b)),
        each("clamp | = | FClamp", [F, between(-3.0, 1.0), between(1.0, 3.0)], F, |[x, a, b]| x.clamp(a, b)),
        each("saturate | - | -", [F], F, |[a]| a.clamp(0.0, 1.0)),
        each("- | - | NMin", [SPECIAL, SPECIAL], F, |[a, b]| a.min(b)),
        each("- | - | NMax", [SPECIAL, SPECIAL], F, |[a, b]| a.max(b)),
        each("- | - | NClamp", [SPECIAL, between(-3.0, 1.0), between(1.0, 3.0)], F,
            |[x, a, b]| x.max(a).min(b)),
        each("mix | = | FMix", [F, F, F], F, |[a, b, t]| a * (1.0 - t) + b * t),
        each("step | = | Step", [QUARTERS, QUARTERS], F, |[edge, x]| (edge <= x).into()),
        each("fma | = | Fma", [F, F, F], F, |[a, b, c]| a * b + c),
        each("smoothstep | = | SmoothStep", [between(-3.0, 0.0), between(1.0, 3.0), F], F, |[low, high, x]| {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }).formula(|_, _| 8.0 * ulp(1.0)),
        each("radians | = | Radians", [between(-720.0, 720.0)], F, |[a]| a * PI / 180.0)
            .formula(|_, r| 3.0 * ulp(r)),
        each("degrees | = | Degrees", [ANY], F, |[a]| a * 180.0 / PI).formula(|_, r| 3.0 * ulp(r)),
        each("modf(a).fract | modf(a, s) | ModfStruct %AA; OpCompositeExtract %t 0", [ANY], F,
            |[a]| a.fract()),
        each("modf(a).whole | (modf(a, s), s) | ModfStruct %AA; OpCompositeExtract %t 1", [ANY], F,
            |[a]| a.trunc()),
        each("- | - | Modf a %V", [ANY], F, |[a]| a.fract()),
        each("- | - | Modf a %V; OpLoad %V", [ANY], F, |[a]| a.trunc()),
        each("frexp(a).fract | - | FrexpStruct %AI; OpCompositeExtract %t 0", [F], F, |[a]| frexp(a).0),
        each("frexp(a).exp | (frexp(a, s), s) | FrexpStruct %AI; OpCompositeExtract %t 1", [F], I,
            |[a]| frexp(a).1),
        each("- | - | Frexp %A a %V; OpLoad %V", [ANY], I, |[a]| frexp(a).1),
        each("ldexp | = | Ldexp", [F, I.steps(-12.0, 12.0, 1.0)], F, |[a, b]| a * b.exp2()),
        each("ldexp | = | Ldexp", [F, I.among(&[-100.0, -17.0, 14.0, 40.0, 120.0])], F, |[a, b]| a * b.exp2())
            .within(|_, _| 0.0),
        each("select(c, b, a) | mix(c, b, a) | OpSelect", [B, ANY, ANY], F,
            |[a, b, c]| if a == 1.0 { b } else { c }),
    ]
}

#[rustfmt::skip]
pub fn transcendental() -> Vec<Case> {
    vec![
        each("sqrt | = | Sqrt", [between(0.0, 2000.0)], F, |[a]| a.sqrt()).within(|_, r| 4.5 * ulp(r)),
        each("sqrt | = | Sqrt", [WIDE], F, |[a]| a.sqrt()).within(|_, r| 4.5 * ulp(r)),
        each("inverseSqrt | inversesqrt | InverseSqrt", [POSITIVE], F, |[a]| a.powf(-0.5))
            .within(|_, r| 2.0 * ulp(r)),
        each("exp | = | Exp", [between(-14.0, 14.0)], F, |[a]| a.exp()).within(|x, r| exponential(x[0], r)),
        each("exp2 | = | Exp2", [between(-20.0, 20.0)], F, |[a]| a.exp2())
            .within(|x, r| exponential(x[0], r)),
        each("log | = | Log", [POSITIVE], F, |[a]| a.ln()).within(|x, r| logarithm(x[0], r)),
        each("log | = | Log", [between(0.0, 3.0)], F, |[a]| a.ln()).within(|x, r| logarithm(x[0], r)),
        each("log2 | = | Log2", [POSITIVE], F, |[a]| a.log2()).within(|x, r| logarithm(x[0], r)),
        each("pow | = | Pow", [between(0.125, 20.0), between(-4.0, 4.0)], F, |[a, b]| a.powf(b))
            .within(|x, r| {
            let exponent = x[1].abs() * logarithm(x[0], x[0].log2()) + ulp(r.log2());
            exponential(r.log2(), r) + r * exponent
        }),
        each("sin | = | Sin", [ANGLE], F, |[a]| a.sin()).within(|_, _| SINE),
        each("cos | = | Cos", [ANGLE], F, |[a]| a.cos()).within(|_, _| SINE),
        each("tan | = | Tan", [ANGLE], F, |[a]| a.tan())
            .within(|x, r| SINE * (1.0 + r.abs()) / x[0].cos().abs()),
        each("asin | = | Asin", [UNIT], F, |[a]| a.asin()).within(|_, r| (4096.0 * ulp(r)).max(6.81e-5)),
        each("acos | = | Acos", [UNIT], F, |[a]| a.acos()).within(|_, r| (4096.0 * ulp(r)).max(6.77e-5)),
        each("atan | = | Atan", [between(-8.0, 8.0)], F, |[a]| a.atan()).within(|_, r| 4096.0 * ulp(r)),
        each("atan2 | atan | Atan2", [F, F], F, |[y, x]| if x * y == 0.0 { f64::NAN } else { y.atan2(x) })
            .within(|_, r| 4096.0 * ulp(r)),
        each("sinh | = | Sinh", [between(-12.0, 12.0)], F, |[a]| a.sinh())
            .within(|x, _| 2.0 * exponential(x[0], x[0].cosh())),
        each("cosh | = | Cosh", [between(-12.0, 12.0)], F, |[a]| a.cosh())
            .within(|x, r| 2.0 * exponential(x[0], r)),
        each("tanh | = | Tanh", [between(-5.0, 5.0)], F, |[a]| a.tanh()).within(|_, _| 1e-5),
        each("tanh | = | Tanh", [between(-80.0, 80.0)], F, |[a]| a.tanh()).within(|_, _| 1e-5),
        each("asinh | = | Asinh", [between(-30.0, 30.0)], F, |[a]| a.asinh())
            .within(|x, r| logarithm_of(r.exp(), 6.0 * ulp(x[0].hypot(1.0)))),
        each("acosh | = | Acosh", [between(1.0, 300.0)], F, |[a]| a.acosh())
            .within(|x, r| logarithm_of(r.exp(), 6.0 * ulp(x[0]) + ulp(x[0] * x[0]) / r.sinh().max(0.01))),
        each("atanh | = | Atanh", [UNIT], F, |[a]| a.atanh())
            .within(|_, r| logarithm_of((2.0 * r).exp(), 4.0 * ulp((2.0 * r).exp()))),
    ]
}

#[rustfmt::skip]
pub fn comparisons() -> Vec<Case> {
    fn unordered([a, b]: [f64; 2]) -> bool {
        a.is_nan() || b.is_nan()
    }
    vec![
        test("- | - | OpFOrdEqual", [SPECIAL; 2], |[a, b]| a == b),
        test("- | - | OpFOrdNotEqual", [SPECIAL; 2], |x| !unordered(x) && x[0] != x[1]),
        test("- | - | OpFOrdLessThan", [SPECIAL; 2], |[a, b]| a < b),
        test("- | - | OpFOrdLessThanEqual", [SPECIAL; 2], |[a, b]| a <= b),
        test("- | - | OpFOrdGreaterThan", [SPECIAL; 2], |[a, b]| a > b),
        test("- | - | OpFOrdGreaterThanEqual", [SPECIAL; 2], |[a, b]| a >= b),
        test("- | - | OpFUnordEqual", [SPECIAL; 2], |x| unordered(x) || x[0] == x[1]),
        test("- | - | OpFUnordNotEqual", [SPECIAL; 2], |[a, b]| a != b),
        test("- | - | OpFUnordLessThan", [SPECIAL; 2], |x| unordered(x) || x[0] < x[1]),
        test("- | - | OpFUnordLessThanEqual", [SPECIAL; 2], |x| unordered(x) || x[0] <= x[1]),
        test("- | - | OpFUnordGreaterThan", [SPECIAL; 2], |x| unordered(x) || x[0] > x[1]),
        test("- | - | OpFUnordGreaterThanEqual", [SPECIAL; 2], |x| unordered(x) || x[0] >= x[1]),
        test("- | isnan | OpIsNan", [SPECIAL], |[a]| a.is_nan()),
        test("- | isinf | OpIsInf", [SPECIAL], |[a]| a.is_infinite()),
        test("a == b | - | -", [QUARTERS; 2], |[a, b]| a == b),
        test("a != b | - | -", [QUARTERS; 2], |[a, b]| a != b),
        test("a < b | - | -", [QUARTERS; 2], |[a, b]| a < b),
        test("a >= b | - | -", [QUARTERS; 2], |[a, b]| a >= b),
        test("$R(a) | = | -", [QUARTERS], |[a]| a != 0.0),
    ]
}

/// Packs components as fractions of `scale`, from `low` to 1. A tie goes up.
fn pack(values: &[f64], low: f64, scale: f64) -> Vec<f64> {
    let span = (32.0 / values.len() as f64).exp2();
    let digit = |x: f64| (0.5 + x).floor().rem_euclid(span);
    vec![values.iter().rev().fold(0.0, |word, x| word * span + digit(x.clamp(low, 1.0) * scale))]
}

fn unpack(word: f64, count: i32, scale: f64) -> Vec<f64> {
    let span = (32.0 / f64::from(count)).exp2();
    let signed = |digit: f64| if digit > scale { digit - span } else { digit };
    (0..count).map(|k| (signed((word / span.powi(k)).floor() % span) / scale).max(-1.0)).collect()
}

#[rustfmt::skip]
pub fn conversions() -> Vec<Case> {
    const FAR: Type = F.among(&[0.75, -0.75, -1.0, 32_767.5, 2_147_483_520.0, 2_147_483_648.0, -3e9, 5e9, 1e30]);
    const HALVES: Type = U.among(&[0.0, 1_006_682_368.0, 3_221_238_101.0, 2_013_235_200.0, 67_142_656.0]);
    let (pair, four) = (F.steps(-1.25, 1.25, 1.0 / 256.0).vector(2), F.steps(-1.25, 1.25, 1.0 / 256.0).vector(4));
    let half_bits = |x: f64| f64::from(f16::from_f64(x).to_bits());
    let from_half = |bits: f64| f16::from_bits(bits as u16).to_f64();
    vec![
        each("$R(a) | = | OpConvertFToS", [ANY], I, |[a]| a.trunc()),
        each("$R(a) | = | OpConvertFToU", [ANY], U, |[a]| a.trunc().max(0.0)),
        each("$R(a) | = | OpConvertFToS", [FAR], I, |[a]| a.trunc().clamp(-2_147_483_648.0, 2_147_483_520.0)),
        each("$R(a) | = | OpConvertFToU", [FAR], U, |[a]| a.trunc().clamp(0.0, 4_294_967_040.0)),
        each("$R(a) | = | OpConvertSToF", [I], F, |[a]| a).within(ROUNDED),
        each("$R(a) | = | OpConvertUToF", [U], F, |[a]| a).within(ROUNDED),
        each("$R(a) | = | OpConvertSToF", [I.steps(-30_000.0, 30_000.0, 1.0)], F, |[a]| a),
        each("$R(a) | = | -", [B], F, |[a]| a),
        each("bitcast<$R>(a + a) | floatBitsToUint(a + a) | OpFAdd %A a a; OpBitcast %t", [ANY], U,
            |[a]| ((a + a) as f32).to_bits().into()),
        each("quantizeToF16 | - | OpQuantizeToF16", [ANY], F, |[a]| to_half(a))
            .within(|_, r| 8192.0 * ulp(r)),
        whole("pack4x8snorm | packSnorm4x8 | PackSnorm4x8", [four], U, |[a]| pack(a, -1.0, 127.0)),
        whole("pack4x8unorm | packUnorm4x8 | PackUnorm4x8", [four], U, |[a]| pack(a, 0.0, 255.0)),
        whole("pack2x16snorm | packSnorm2x16 | PackSnorm2x16", [pair], U, |[a]| pack(a, -1.0, 32_767.0)),
        whole("pack2x16unorm | packUnorm2x16 | PackUnorm2x16", [pair], U, |[a]| pack(a, 0.0, 65_535.0)),
        whole("pack2x16float | packHalf2x16 | PackHalf2x16", [F.vector(2)], U,
            move |[a]| vec![half_bits(a[0]) + 65_536.0 * half_bits(a[1])]),
        whole("unpack4x8snorm | unpackSnorm4x8 | UnpackSnorm4x8", [U], four, |[a]| unpack(a[0], 4, 127.0))
            .within(|_, r| 3.0 * ulp(r)),
        whole("unpack4x8unorm | unpackUnorm4x8 | UnpackUnorm4x8", [U], four, |[a]| unpack(a[0], 4, 255.0))
            .within(|_, r| 3.0 * ulp(r)),
        whole("unpack2x16snorm | unpackSnorm2x16 | UnpackSnorm2x16", [U], pair,
            |[a]| unpack(a[0], 2, 32_767.0))
            .within(|_, r| 3.0 * ulp(r)),
        whole("unpack2x16unorm | unpackUnorm2x16 | UnpackUnorm2x16", [U], pair,
            |[a]| unpack(a[0], 2, 65_535.0))
            .within(|_, r| 3.0 * ulp(r)),
        whole("unpack2x16float | unpackHalf2x16 | UnpackHalf2x16", [HALVES], pair,
            move |[a]| vec![from_half(a[0] % 65_536.0), from_half(a[0] / 65_536.0)]),
    ]
}

#[rustfmt::skip]
pub fn halves() -> Vec<Case> {
    /// The gap between f16 values next to `x`; subnormal ones may be flushed.
    fn gap(x: f64) -> f64 {
        (8192.0 * ulp(x)).max(6.2e-5)
    }
    let (positive, small) = (H.steps(0.125, 8.0, 0.007_812_5), H.steps(-3.0, 3.0, 0.25));
    vec![
        each("a + b | = | OpFAdd", [H, H], H, |[a, b]| a + b).within(|_, r| gap(r)),
        each("a * b | = | OpFMul", [H, H], H, |[a, b]| a * b).within(|_, r| gap(r)),
        each("a / b | = | OpFDiv", [H, positive], H, |[a, b]| a / b).within(|_, r| 2.5 * gap(r)),
        each("-a | = | OpFNegate", [H], H, |[a]| -a),
        each("abs | = | FAbs", [H], H, |[a]| a.abs()),
        each("floor | = | Floor", [H], H, |[a]| a.floor()),
        each("max | = | FMax", [H, H], H, |[a, b]| a.max(b)),
        each("fma | = | Fma", [small; 3], H, |[a, b, c]| a * b + c),
        each("sqrt | = | Sqrt", [positive], H, |[a]| a.sqrt()).within(|_, r| 4.5 * gap(r)),
        each("exp | = | Exp", [small], H, |[a]| a.exp()).within(|x, r| (1.0 + 2.0 * x[0].abs()) * gap(r)),
        each("sin | = | Sin", [small], H, |[a]| a.sin()).within(|_, _| 1.0 / 128.0),
        each("$R(a) | = | OpFConvert", [ANY], H, |[a]| a).within(|_, r| gap(r)),
        each("$R(a) | = | OpFConvert", [H], F, |[a]| a),
        each("$R(a) | = | OpConvertFToS", [H], I, |[a]| a.trunc()),
        each("$R(a) | = | OpConvertSToF", [I.steps(-2000.0, 2000.0, 1.0)], H, |[a]| a),
        each("select(c, b, a) | - | OpSelect", [B, H, H], H, |[a, b, c]| if a == 1.0 { b } else { c }),
        test("a < b | - | OpFOrdLessThan", [small; 2], |[a, b]| a < b),
        whole("dot | = | OpDot", [small.vector(3); 2], H, |[a, b]| vec![(0..3).map(|k| a[k] * b[k]).sum()]),
        whole("- | packFloat2x16 | OpBitcast", [H.vector(2)], U,
            |[a]| vec![a.iter().rev().fold(0.0, |word, &x| word * 65_536.0 + f64::from(f16::from_f64(x).to_bits()))]),
    ]
}
