//! Powers, logarithms and the hyperbolic functions, all built on 2^x and log2.

use super::Format;
use super::wide::{INFINITE, ONE, polynomial, quotient, scale, signed, squared};

/// log2(e) in Q31.
const LOG2_E: i64 = 0xb8aa_3b29;
/// ln(2) in Q31.
const LN_2: i32 = 0x58b9_0bfc;
/// √2 in Q31.
const SQRT_2: u32 = 0xb504_f334;

/// 2^x on [-1/2, 1/2], within 2^-28.
const EXP2: [i32; 7] = [166_016, 1_438_860, 10_327_310, 59_596_185, 257_941_250, 744_261_146, 1 << 30];

/// log2(1 + x) / x on [√½ - 1, √2 - 1], within 2^-29.
#[rustfmt::skip]
const LOG2: [i32; 11] = [
    101_810_738, -180_013_374, 185_051_450, -192_408_707, 220_160_046, -258_178_613,
    309_855_680, -387_271_467, 516_360_193, -774_540_993, 1_549_082_006,
];

/// 2^x, from Q32 to Q32. It stops growing near 2^26, where even half of it saturates every format.
fn exp2(x: i64) -> i64 {
    let whole = (x + ONE / 2) >> 32;
    // The low word, read as signed, is the distance from that nearest whole number.
    let significand = i64::from(polynomial(&EXP2, x as i32));
    (significand << 28) >> (26 - whole.clamp(-36, 26) as i32)
}

/// log2 of a positive value, from Q32 to Q56. Its error is relative even near 1, as `pow` needs.
fn log2(x: i64) -> i64 {
    let zeros = (x | 1).leading_zeros();
    let significand = ((x << zeros) >> 32) as u32;
    // In Q32 the leading 1 falls off the word, which leaves the distance from 1.
    let (whole, distance) = match significand {
        ..SQRT_2 => (31 - zeros as i32, (significand << 1) as i32),
        _ => (32 - zeros as i32, significand as i32),
    };
    (i64::from(whole) << 56) + ((i64::from(distance) * i64::from(polynomial(&LOG2, distance))) >> 6)
}

/// The natural logarithm of a positive value, from Q32 to Q32.
fn ln(x: i64) -> i64 {
    scale(log2(x), LN_2) >> 23
}

impl Format {
    /// The power of 2, in Q32, that equals e^a.
    fn binary_exponent(self, a: i32) -> i64 {
        (i64::from(a) * LOG2_E) >> (self.bits - 1)
    }

    /// The power of 2, in Q32, that equals e^|a|.
    fn binary_exponent_of_magnitude(self, a: i32) -> i64 {
        self.binary_exponent(a.saturating_abs())
    }

    pub(super) fn unclamped_exp2(self, a: i32) -> i64 {
        self.narrow(exp2(self.widen(a)))
    }

    pub(super) fn unclamped_exp(self, a: i32) -> i64 {
        self.narrow(exp2(self.binary_exponent(a)))
    }

    pub(super) fn unclamped_log2(self, a: i32) -> i64 {
        if a > 0 { self.narrow(log2(self.widen(a)) >> 24) } else { -INFINITE }
    }

    pub(super) fn unclamped_log(self, a: i32) -> i64 {
        if a > 0 { self.narrow(ln(self.widen(a))) } else { -INFINITE }
    }

    pub(super) fn unclamped_pow(self, a: i32, b: i32) -> i64 {
        if a == 0 || (a < 0 && self.fract(b) != 0) {
            return match b {
                ..0 => INFINITE,
                0 => self.one().into(),
                _ => 0,
            };
        }
        let exponent = scale(log2(self.widen(a).abs()), b) >> (self.bits - 8);
        signed(self.narrow(exp2(exponent)), a < 0 && b & self.one() != 0)
    }

    pub(super) fn unclamped_sinh(self, a: i32) -> i64 {
        let x = self.binary_exponent_of_magnitude(a);
        signed(self.narrow((exp2(x) - exp2(-x)) >> 1), a < 0)
    }

    pub(super) fn unclamped_cosh(self, a: i32) -> i64 {
        let x = self.binary_exponent_of_magnitude(a);
        self.narrow((exp2(x) + exp2(-x)) >> 1)
    }

    pub(super) fn unclamped_tanh(self, a: i32) -> i64 {
        let decay = exp2(-2 * self.binary_exponent_of_magnitude(a));
        signed(quotient((ONE - decay) << self.bits, ONE + decay), a < 0)
    }

    pub(super) fn unclamped_asinh(self, a: i32) -> i64 {
        let sum = self.widen(a).abs() + self.wide_root(squared(a) + squared(self.one()));
        signed(self.narrow(ln(sum)), a < 0)
    }

    pub(super) fn unclamped_acosh(self, a: i32) -> i64 {
        let a = a.max(self.one());
        self.narrow(ln(self.widen(a) + self.wide_root(squared(a) - squared(self.one()))))
    }

    pub(super) fn unclamped_atanh(self, a: i32) -> i64 {
        let x = self.widen(a).abs();
        signed(if x < ONE { self.narrow((ln(ONE + x) - ln(ONE - x)) >> 1) } else { INFINITE }, a < 0)
    }
}
