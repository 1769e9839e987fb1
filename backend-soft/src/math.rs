//! Float functions without branches or tables, so that a loop over them vectorises.
//!
//! `FUSED` says that the processor multiplies and adds in one instruction. The tests state each error bound.

use core::f32::consts::{FRAC_1_PI, LN_2, LOG2_E};

/// The greatest magnitude for which [`sin`] and [`cos`] are accurate.
pub(crate) const TRIGONOMETRIC_RANGE: f32 = 8192.0;

/// Adding this to a magnitude below 2^22 rounds it to an integer, and leaves that in the sum's low bits.
const ROUNDER: f32 = 12_582_912.0;
const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();
/// ln 2, as a part that small integers multiply exactly, and the rest.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, (core::f64::consts::LN_2 - 355.0 / 512.0) as f32];

/// `a × b + c`.
#[inline(always)]
pub(crate) fn mul_add<const FUSED: bool>(a: f32, b: f32, c: f32) -> f32 {
    #[cfg(feature = "std")]
    if FUSED {
        return a.mul_add(b, c);
    }
    a * b + c
}

/// The correctly rounded square root. It is one instruction through the standard library, or on a Cortex-M's FPU.
#[inline(always)]
pub(crate) fn sqrt(x: f32) -> f32 {
    core::cfg_select! {
        feature = "std" => { x.sqrt() }
        arm_fpu => {
            let mut bits = x.to_bits();
            // SAFETY: the target has these instructions, which touch only their registers and the sticky flags.
            #[allow(unsafe_code, reason = "stable Rust has no square root without `std`")]
            unsafe {
                // Rust allows no operand in a float register where the FPU lacks doubles.
                core::arch::asm!(
                    "vmov s0, {0}", "vsqrt.f32 s0, s0", "vmov {0}, s0",
                    inout(reg) bits, out("s0") _, options(pure, nomem, nostack),
                );
            }
            f32::from_bits(bits)
        }
        _ => { libm::sqrtf(x) }
    }
}

/// Evaluates a polynomial whose coefficients run from the highest power down.
#[inline(always)]
fn polynomial<const FUSED: bool, const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = mul_add::<FUSED>(sum, x, coefficient);
    }
    sum
}

/// Clamps `x` to `±limit`, and passes NaN through.
#[inline(always)]
fn within(x: f32, limit: f32) -> f32 {
    let x = if x > limit { limit } else { x };
    if x < -limit { -limit } else { x }
}

/// The integer nearest to `x × scale`, as a float and as an integer.
#[inline(always)]
fn nearest<const FUSED: bool>(x: f32, scale: f32) -> (f32, i32) {
    let sum = mul_add::<FUSED>(x, scale, ROUNDER);
    (sum - ROUNDER, sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32)
}

/// `2^n`, for `n` from -126 to 127.
#[inline(always)]
fn power_of_two(n: i32) -> f32 {
    f32::from_bits((n.wrapping_add(127) as u32) << 23)
}

/// `e^r - 1` for `|r| <= ln 2 / 2`, by its Taylor series.
#[inline(always)]
fn exp_minus_one<const FUSED: bool>(r: f32) -> f32 {
    let tail = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5];
    mul_add::<FUSED>(polynomial::<FUSED, 6>(r, tail), r * r, r)
}

/// Splits `x` into `n ln 2 + r`, and gives `n` and `e^r - 1`.
#[inline(always)]
fn exp_parts<const FUSED: bool>(x: f32) -> (i32, f32) {
    let (whole, n) = nearest::<FUSED>(x, LOG2_E);
    let r = mul_add::<FUSED>(whole, -LN_2_PARTS[1], mul_add::<FUSED>(whole, -LN_2_PARTS[0], x));
    (n, exp_minus_one::<FUSED>(r))
}

/// `x × 2^n`, in two steps so that overflow and subnormal results come out right.
#[inline(always)]
fn scale(x: f32, n: i32) -> f32 {
    x * power_of_two(n >> 1) * power_of_two(n.wrapping_sub(n >> 1))
}

/// `e^x`.
#[inline(always)]
pub(crate) fn exp<const FUSED: bool>(x: f32) -> f32 {
    let (n, rest) = exp_parts::<FUSED>(within(x, 110.0));
    scale(rest + 1.0, n)
}

/// `2^x`. Exact for whole `x`.
#[inline(always)]
pub(crate) fn exp2<const FUSED: bool>(x: f32) -> f32 {
    let x = within(x, 160.0);
    let (whole, n) = nearest::<FUSED>(x, 1.0);
    scale(exp_minus_one::<FUSED>((x - whole) * LN_2) + 1.0, n)
}

/// The hyperbolic tangent.
#[inline(always)]
pub(crate) fn tanh<const FUSED: bool>(x: f32) -> f32 {
    let magnitude = x.abs();
    let (n, rest) = exp_parts::<FUSED>(2.0 * if magnitude > 10.0 { 10.0 } else { magnitude });
    // e^2x - 1, formed without cancellation near 0.
    let grown = mul_add::<FUSED>(rest, power_of_two(n), power_of_two(n) - 1.0);
    (grown / (grown + 2.0)).copysign(x)
}

/// Splits a positive `x` into `2^n × m` with `m` near 1, and gives `n` and `ln m`.
#[inline(always)]
fn log_parts<const FUSED: bool>(x: f32) -> (f32, f32) {
    const LEAST: u32 = core::f32::consts::FRAC_1_SQRT_2.to_bits();
    let (x, bias) = if x < f32::MIN_POSITIVE { (x * power_of_two(23), 23) } else { (x, 0) };
    let above = x.to_bits().wrapping_sub(LEAST);
    let f = f32::from_bits((above & 0x7f_ffff) + LEAST) - 1.0;
    // ln(1 + f) = 2 atanh s = f - s (f - s² P(s²)), which keeps the exact `f` as the leading term.
    let s = f / (f + 2.0);
    let series = polynomial::<FUSED, 4>(s * s, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
    (((above as i32 >> 23) - bias) as f32, mul_add::<FUSED>(s, mul_add::<FUSED>(series, s * s, -f), f))
}

/// `result` where `x` is positive and finite, and what a logarithm is elsewhere.
#[inline(always)]
fn in_log_domain(x: f32, result: f32) -> f32 {
    let positive = if x == f32::INFINITY { x } else { result };
    let other = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { positive } else { other }
}

/// The natural logarithm.
#[inline(always)]
pub(crate) fn log<const FUSED: bool>(x: f32) -> f32 {
    let (n, rest) = log_parts::<FUSED>(x);
    in_log_domain(x, mul_add::<FUSED>(n, LN_2_PARTS[0], mul_add::<FUSED>(n, LN_2_PARTS[1], rest)))
}

/// The logarithm to base 2. Exact for powers of two.
#[inline(always)]
pub(crate) fn log2<const FUSED: bool>(x: f32) -> f32 {
    let (n, rest) = log_parts::<FUSED>(x);
    in_log_domain(x, mul_add::<FUSED>(rest, LOG2_E, n))
}

/// `sin(x - turns × π)`, negated if `n` is odd. The difference lies within about ±π/2.
#[inline(always)]
fn reduced_sine<const FUSED: bool>(x: f32, turns: f32, n: i32) -> f32 {
    // π in parts of 11 bits, which `turns` multiplies exactly.
    const HIGH: f64 = 1608.0 / 512.0;
    const MIDDLE: f64 = 2029.0 / 2_097_152.0;
    const LOW: f64 = 1297.0 / 8_589_934_592.0;
    let mut r = x;
    for part in [HIGH, MIDDLE, LOW, core::f64::consts::PI - HIGH - MIDDLE - LOW] {
        r = mul_add::<FUSED>(turns, -part as f32, r);
    }
    let tail =
        [1.0 / 6_227_020_800.0, -1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
    let sine = mul_add::<FUSED>(polynomial::<FUSED, 6>(r * r, tail) * (r * r), r, r);
    f32::from_bits(within(sine, 1.0).to_bits() ^ (n as u32) << 31)
}

/// The sine, within [`TRIGONOMETRIC_RANGE`].
#[inline(always)]
pub(crate) fn sin<const FUSED: bool>(x: f32) -> f32 {
    let (turns, n) = nearest::<FUSED>(x.abs(), FRAC_1_PI);
    f32::from_bits(reduced_sine::<FUSED>(x.abs(), turns, n).to_bits() ^ (x.to_bits() & SIGN))
}

/// The cosine, within [`TRIGONOMETRIC_RANGE`].
#[inline(always)]
pub(crate) fn cos<const FUSED: bool>(x: f32) -> f32 {
    let (turns, n) = nearest::<FUSED>(mul_add::<FUSED>(x.abs(), FRAC_1_PI, 0.5), 1.0);
    let cosine = reduced_sine::<FUSED>(x.abs(), turns - 0.5, n);
    if x.abs() < 1.0 / 4096.0 { 1.0 } else { cosine }
}

/// All ones if `truth`. Choosing with this keeps the optimiser from making a branch of it.
#[inline(always)]
fn mask(truth: bool) -> u32 {
    u32::from(truth).wrapping_neg()
}

/// `x` rounded towards zero, and clamped to the signed words that a float can hold. NaN gives 0.
#[inline(always)]
#[allow(unsafe_code, reason = "a checked conversion does not vectorise")]
pub(crate) fn to_signed(x: f32) -> i32 {
    let (sign, magnitude) = (x.to_bits() & SIGN, x.to_bits() & !SIGN);
    let limit = (SIGN as f32).to_bits() - 1 + (sign >> 31);
    let clamped = sign | magnitude.min(limit) & mask(magnitude <= INFINITY);
    // SAFETY: it is a number from -2^31 to the last float below 2^31.
    unsafe { f32::from_bits(clamped).to_int_unchecked() }
}

/// `x` rounded towards zero, and clamped to the unsigned words that a float can hold. NaN gives 0.
#[inline(always)]
#[allow(unsafe_code, reason = "a checked conversion does not vectorise")]
pub(crate) fn to_unsigned(x: f32) -> u32 {
    let clamped = x.to_bits().min((u32::MAX as f32).to_bits() - 1) & mask(x.to_bits() <= INFINITY);
    // SAFETY: it is a number from 0 to the last float below 2^32.
    unsafe { f32::from_bits(clamped).to_int_unchecked() }
}

/// `a / b`, or `a` if `b` is 0, for a vector unit, which divides only floats.
///
/// A quotient of words that is not whole is too far from a whole number for a double to round it to one.
#[inline(always)]
#[allow(unsafe_code, reason = "a checked conversion does not vectorise")]
pub(crate) fn quotient(a: u32, b: u32) -> u32 {
    // SAFETY: the quotient lies between 0 and `a`.
    unsafe { (f64::from(a) / f64::from(b.max(1))).to_int_unchecked() }
}

/// Like [`quotient`], and `a` also if the quotient overflows.
#[inline(always)]
#[allow(unsafe_code, reason = "a checked conversion does not vectorise")]
pub(crate) fn signed_quotient(a: i32, b: i32) -> i32 {
    let divisor = if (b == 0) | ((a == i32::MIN) & (b == -1)) { 1 } else { b };
    // SAFETY: without those two cases the quotient fits.
    unsafe { (f64::from(a) / f64::from(divisor)).to_int_unchecked() }
}

/// What is added to a half's exponent, in its place in a single.
const REBIAS: u32 = (127 - 15) << 23;

/// [`f16_to_f32_bits`](crate::fixed::f16_to_f32_bits) of the low 16 bits, for a vector unit.
#[inline(always)]
pub(crate) fn half_to_single(half: u32) -> u32 {
    let magnitude = half & 0x7fff;
    // The last place of 0.5 is that of a subnormal half.
    let subnormal = (f32::from_bits(0.5f32.to_bits() + magnitude) - 0.5).to_bits();
    let special = mask(magnitude >= 0x7c00) & INFINITY | mask(magnitude > 0x7c00) & 1 << 22;
    let (normal, small) = (((magnitude << 13) + REBIAS) | special, mask(magnitude < 0x400));
    (half & 0x8000) << 16 | subnormal & small | normal & !small
}

/// [`f32_to_f16_bits`](crate::fixed::f32_to_f16_bits), for a vector unit.
#[inline(always)]
pub(crate) fn single_to_half(single: u32) -> u32 {
    let magnitude = single & !SIGN;
    let subnormal = (f32::from_bits(magnitude) + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let rounded = (magnitude + 0xfff + (magnitude >> 13 & 1)).wrapping_sub(REBIAS) >> 13;
    let payload = mask(magnitude > INFINITY) & (0x200 | magnitude >> 13 & 0x3ff);
    let (normal, small) = (rounded.min(0x7c00) | payload, mask(magnitude < REBIAS + (1 << 23)));
    single >> 16 & 0x8000 | subnormal & small | normal & !small
}

/// `a % b`, by long division in which every step is exact. `libm`'s has panics that firmware would link.
pub(crate) fn remainder(a: f32, b: f32) -> f32 {
    let (mut rest, divisor) = (a.abs(), b.abs());
    if !(rest.is_finite() && divisor > 0.0) {
        return f32::NAN;
    }
    let mut multiple = divisor;
    while multiple * 2.0 <= rest {
        multiple *= 2.0;
    }
    while rest >= divisor {
        if rest >= multiple {
            rest -= multiple;
        }
        multiple *= 0.5;
    }
    rest.copysign(a)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worst error in units of the last place, over a spread of all encodings with a magnitude up to `limit`.
    fn worst(ours: fn(f32) -> f32, exact: fn(f64) -> f64, limit: f32) -> f64 {
        let inputs = (0..=u32::MAX).step_by(9973).map(f32::from_bits).filter(|x| x.abs() <= limit);
        let error = |x: f32| {
            let (got, want) = (ours(x), exact(x.into()));
            if got == want as f32 || (got.is_nan() && want.is_nan()) {
                return 0.0;
            }
            let magnitude = (want as f32).abs();
            let error = (f64::from(got) - want).abs() / f64::from(magnitude.next_up() - magnitude);
            if error.is_nan() { f64::INFINITY } else { error }
        };
        inputs.map(error).fold(0.0, f64::max)
    }

    fn check<const FUSED: bool>() {
        let errors = [
            ("exp", worst(exp::<FUSED>, f64::exp, f32::MAX), 1.5),
            ("exp2", worst(exp2::<FUSED>, f64::exp2, f32::MAX), 1.5),
            ("log", worst(log::<FUSED>, f64::ln, f32::MAX), 1.5),
            ("log2", worst(log2::<FUSED>, f64::log2, f32::MAX), 2.0),
            ("tanh", worst(tanh::<FUSED>, f64::tanh, f32::MAX), 3.0),
            ("sin", worst(sin::<FUSED>, f64::sin, TRIGONOMETRIC_RANGE), 3.0),
            ("cos", worst(cos::<FUSED>, f64::cos, TRIGONOMETRIC_RANGE), 3.0),
        ];
        assert!(errors.iter().all(|(_, error, bound)| error <= bound), "{errors:?}");
    }

    #[test]
    fn every_function_is_within_its_bound_fused_or_not() {
        check::<false>();
        check::<true>();
    }

    #[test]
    fn conversions_agree_with_the_plain_ones() {
        use crate::fixed::{f16_to_f32_bits, f32_to_f16_bits};
        assert!(
            (0..=u16::MAX).all(|half| half_to_single(u32::from(half) | 1 << 20) == f16_to_f32_bits(half))
        );
        // Every multiple of 2^12 is a half or a tie between two.
        for bits in (0..1u32 << 20).flat_map(|n| [(n << 12).wrapping_sub(1), n << 12, (n << 12) + 1]) {
            let x = f32::from_bits(bits);
            assert_eq!(single_to_half(bits), u32::from(f32_to_f16_bits(bits)), "{bits:#x}");
            assert_eq!(
                (to_signed(x), to_unsigned(x)),
                ((x as i32).min(i32::MAX - 127), (x as u32).min(u32::MAX - 255))
            );
        }
    }

    #[test]
    fn exact_cases_are_exact() {
        for n in -149..128 {
            let power = 2f64.powi(n) as f32;
            assert_eq!((exp2::<false>(n as f32), log2::<false>(power)), (power, n as f32));
        }
        assert_eq!([exp::<false>(0.0), cos::<false>(0.0), tanh::<false>(f32::INFINITY)], [1.0; 3]);
        assert_eq!([log::<false>(1.0), sin::<false>(0.0), exp::<false>(f32::NEG_INFINITY)], [0.0; 3]);
        assert_eq!(
            [exp::<false>(f32::INFINITY), log::<false>(f32::INFINITY), -log::<false>(0.0)],
            [f32::INFINITY; 3]
        );
        let functions =
            [exp::<false>, exp2::<false>, log::<false>, log2::<false>, tanh::<false>, sin::<false>];
        assert!(functions.iter().all(|function| function(f32::NAN).is_nan()));
    }

    #[test]
    fn the_remainder_is_exact_for_any_bits() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges =
            [0.0, -0.0, 1.0, -3.0, 1e-45, 3e-45, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY, f32::NAN];
        let mut any = || if rng.bool() { f32::from_bits(rng.u32(..)) } else { rng.choice(edges).unwrap() };
        for _ in 0..100_000 {
            let (a, b) = (any(), any());
            let (ours, right) = (remainder(a, b), a % b);
            assert!(ours.to_bits() == right.to_bits() || ours.is_nan() && right.is_nan(), "{a:e} % {b:e}");
        }
    }
}
