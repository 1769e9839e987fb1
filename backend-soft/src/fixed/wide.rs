//! The 64-bit working values that results pass through before their one rounding.
//!
//! `Qn` in these files means an integer with `n` fraction bits. An *unclamped* result is already
//! rounded to its [`Format`], but may not fit in 32 bits.

use super::Format;

/// The unclamped result at a pole: beyond every format, and safe to negate.
pub(super) const INFINITE: i64 = i64::MAX;

/// 1 in Q32.
pub(super) const ONE: i64 = 1 << 32;

#[inline]
pub(super) fn saturate(value: i64) -> i32 {
    if i64::from(value as i32) == value { value as i32 } else { (value >> 63) as i32 ^ i32::MAX }
}

/// The whole product of two words.
///
/// A Cortex-M0 or M23 multiplies only to 32 bits. Four products of halves take it half as long as Rust's routine does.
#[inline(always)]
pub fn wide_product(a: i32, b: i32) -> i64 {
    if cfg!(arm_baseline) { by_halves(a, b) } else { i64::from(a) * i64::from(b) }
}

#[inline(always)]
fn by_halves(a: i32, b: i32) -> i64 {
    let (a_high, a_low, b_high, b_low) = (a >> 16, a & 0xffff, b >> 16, b & 0xffff);
    let first = a_high * b_low + ((a_low as u32 * b_low as u32) >> 16) as i32;
    let second = a_low * b_high + (first & 0xffff);
    let high = a_high * b_high + (first >> 16) + (second >> 16);
    i64::from(high) << 32 | i64::from(a.wrapping_mul(b) as u32)
}

/// Working on magnitudes and restoring the sign last keeps odd functions exactly odd.
#[inline]
pub(super) fn signed(magnitude: i64, negative: bool) -> i64 {
    if negative { -magnitude } else { magnitude }
}

/// `value / 2^shift`, with ties away from zero, for a shift of 1 to 63.
pub(super) fn shift_rounded(value: i64, shift: u32) -> i64 {
    (((value - i64::from(value < 0)) >> (shift - 1)) + 1) >> 1
}

/// `numerator / denominator`, with ties away from zero. 0/0 is 0.
pub(super) fn quotient(numerator: i64, denominator: i64) -> i64 {
    let divisor = denominator.unsigned_abs();
    let magnitude = match (numerator.unsigned_abs() + divisor / 2).checked_div(divisor) {
        Some(magnitude) => magnitude as i64,
        None if numerator == 0 => 0,
        None => INFINITE,
    };
    signed(magnitude, (numerator ^ denominator) < 0)
}

/// `value * factor / 2^32`, rounded down.
pub(super) fn scale(value: i64, factor: i32) -> i64 {
    let factor = i64::from(factor);
    (value >> 32) * factor + ((i64::from(value as u32) * factor) >> 32)
}

/// The square of a Q32 value in [-0.5, 0.5), in Q32.
pub(super) fn square(x: i32) -> i32 {
    ((i64::from(x) * i64::from(x)) >> 32) as i32
}

/// A polynomial in Q30, highest power first, at a Q32 argument in [-0.5, 0.5).
///
/// Each table of coefficients interpolates its function at the Chebyshev nodes of its interval.
#[inline(never)]
pub(super) fn polynomial(coefficients: &[i32], x: i32) -> i32 {
    let step = |sum: i32, c: &i32| c + ((i64::from(sum) * i64::from(x) + (1 << 31)) >> 32) as i32;
    coefficients.iter().fold(0, step)
}

/// The square root, rounded to nearest.
pub(super) fn root(value: u64) -> i64 {
    // One bit of the root a turn, since the smallest cores cannot divide.
    let (mut rest, mut root) = (value, 0);
    let mut bit = 1 << 62;
    while bit > value {
        bit >>= 2;
    }
    while bit != 0 {
        let trial = root | bit;
        root >>= 1;
        if rest >= trial {
            rest -= trial;
            root |= bit;
        }
        bit >>= 2;
    }
    (root + u64::from(rest > root)) as i64
}

impl Format {
    /// A raw value in Q32.
    pub(super) fn widen(self, a: i32) -> i64 {
        i64::from(a) << (32 - self.bits)
    }

    /// A Q32 value as an unclamped result.
    pub(super) fn narrow(self, value: i64) -> i64 {
        shift_rounded(value, 32 - self.bits)
    }

    /// The square root, in Q32 and good to 31 bits, of a sum of products of raw values.
    pub(super) fn wide_root(self, products: u64) -> i64 {
        let spare = (products | 1).leading_zeros() / 2;
        (root(products << (2 * spare)) << (32 - self.bits)) >> spare
    }
}

/// The exact square of a raw value.
pub(super) fn squared(a: i32) -> u64 {
    (i64::from(a) * i64::from(a)) as u64
}
