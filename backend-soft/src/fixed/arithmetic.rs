//! The operations whose result is the exact one rounded once: arithmetic, rounding and roots.

use super::Format;
use super::wide::{quotient, root, squared};

#[allow(clippy::should_implement_trait, reason = "`self` is the format, not an operand")]
impl Format {
    /// `a + b`.
    #[inline]
    pub fn add(self, a: i32, b: i32) -> i32 {
        a.saturating_add(b)
    }

    /// `a - b`.
    #[inline]
    pub fn sub(self, a: i32, b: i32) -> i32 {
        a.saturating_sub(b)
    }

    /// `-a`.
    #[inline]
    pub fn neg(self, a: i32) -> i32 {
        a.saturating_neg()
    }

    /// The magnitude of `a`.
    #[inline]
    pub fn abs(self, a: i32) -> i32 {
        a.saturating_abs()
    }

    /// `a * b`, with ties rounded up.
    #[inline]
    pub fn mul(self, a: i32, b: i32) -> i32 {
        // Taking the sign from the product would make a Cortex-M4 multiply twice.
        self.rescale(i64::from(a) * i64::from(b) + i64::from(self.half()), a ^ b)
    }

    /// A product of raw values, rounded down, or saturated towards the sign of `sign`.
    ///
    /// It works on 32-bit halves because a 64-bit shift by a variable is a call on small cores.
    #[inline]
    fn rescale(self, product: i64, sign: i32) -> i32 {
        let (high, low) = ((product >> 32) as i32, product as u32);
        let result = (high << (32 - self.bits)) | (low >> self.bits) as i32;
        if high >> self.bits == result >> 31 {
            return result;
        }
        // A small core then branches round the saturation, where a vector unit computes both.
        #[cfg(target_os = "none")]
        core::hint::cold_path();
        (sign >> 31) ^ i32::MAX
    }

    #[inline]
    pub(super) fn half(self) -> i32 {
        self.one() >> 1
    }

    /// `a - floor(a)`.
    #[inline]
    pub fn fract(self, a: i32) -> i32 {
        a & (self.one() - 1)
    }

    /// The whole number at or below `a`.
    #[inline]
    pub fn floor(self, a: i32) -> i32 {
        a & -self.one()
    }

    /// The whole part of `a`.
    #[inline]
    pub fn trunc(self, a: i32) -> i32 {
        self.floor(a + self.fract(a >> 31))
    }

    /// The remainder of `a / b` with the sign of `a`, or 0 if `b` is 0.
    #[inline]
    pub fn rem(self, a: i32, b: i32) -> i32 {
        a.checked_rem(b).unwrap_or(0)
    }

    /// `floor(a + bias)`, where the bias picks the way of rounding.
    #[inline]
    fn floor_after(self, a: i32, bias: i32) -> i64 {
        (i64::from(a) + i64::from(bias)) & i64::from(-self.one())
    }

    #[inline]
    pub(super) fn unclamped_ceil(self, a: i32) -> i64 {
        self.floor_after(a, self.one() - 1)
    }

    #[inline]
    pub(super) fn unclamped_round_even(self, a: i32) -> i64 {
        self.floor_after(a, self.half() - 1 + ((a >> self.bits) & 1))
    }

    pub(super) fn unclamped_div(self, a: i32, b: i32) -> i64 {
        quotient(i64::from(a) << self.bits, b.into())
    }

    pub(super) fn unclamped_sqrt(self, a: i32) -> i64 {
        root((a.max(0) as u64) << self.bits)
    }

    pub(super) fn unclamped_inverse_sqrt(self, a: i32) -> i64 {
        quotient(1 << (32 + self.bits), self.wide_root((a.max(0) as u64) << self.bits))
    }

    pub(super) fn unclamped_hypot(self, a: i32, b: i32) -> i64 {
        root(squared(a) + squared(b))
    }
}
