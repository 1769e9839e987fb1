//! Conversions between fixed point, integers and the IEEE encodings.

use half::f16;

use super::Format;

pub(super) const F32_SIGN: u32 = 1 << 31;
pub(super) const F32_INFINITY: u32 = 0xff << 23;
/// The biased exponent of 2^31.
const F32_TOP_EXPONENT: u32 = 127 + 31;

/// Widens an IEEE binary16 encoding to binary32, with no float instruction.
pub(crate) fn f16_to_f32_bits(bits: u16) -> u32 {
    f16::from_bits(bits).to_f32_const().to_bits()
}

/// Narrows an IEEE binary32 encoding to binary16, with ties to even and no float instruction.
pub(crate) fn f32_to_f16_bits(bits: u32) -> u16 {
    f16::from_f32_const(f32::from_bits(bits)).to_bits()
}

#[allow(clippy::wrong_self_convention, reason = "`self` is the format, not the value converted")]
impl Format {
    /// The value of a signed integer.
    #[inline]
    pub fn from_i32(self, n: i32) -> i32 {
        let shifted = n << self.bits;
        if shifted >> self.bits == n { shifted } else { (n >> 31) ^ i32::MAX }
    }

    /// The value of an unsigned integer.
    #[inline]
    pub fn from_u32(self, n: u32) -> i32 {
        self.from_i32(n.min(i32::MAX as u32) as i32)
    }

    /// The value of an IEEE binary32 encoding. Infinity saturates and NaN gives 0.
    #[inline]
    pub fn from_f32_bits(self, bits: u32) -> i32 {
        let sign = bits as i32 >> 31;
        let significand = (bits << 8) | (1 << 31);
        // This shift leaves one bit below the last place, to round by.
        let shift = (F32_TOP_EXPONENT - 1 - self.bits).wrapping_sub((bits << 1) >> 24);
        if shift < 32 {
            (((((significand >> shift) + 1) >> 1) as i32) ^ sign) - sign
        } else if shift as i32 >= 0 || bits & !F32_SIGN > F32_INFINITY {
            0
        } else {
            sign ^ i32::MAX
        }
    }

    /// The whole part of `a`, as an integer.
    #[inline]
    pub fn to_i32(self, a: i32) -> i32 {
        self.trunc(a) >> self.bits
    }

    /// The whole part of `a`, as an integer, or 0 if it is negative.
    #[inline]
    pub fn to_u32(self, a: i32) -> u32 {
        (a.max(0) >> self.bits) as u32
    }

    /// The nearest IEEE binary32 encoding, with ties to even.
    #[inline]
    pub fn to_f32_bits(self, a: i32) -> u32 {
        let (bits, rest) = self.truncate_to_f32(a);
        bits + u32::from(rest + (bits & 1) > 0x80)
    }

    /// The binary32 encoding next to `a` towards zero, and the eight bits that it drops.
    #[inline]
    fn truncate_to_f32(self, a: i32) -> (u32, u32) {
        if a == 0 {
            return (0, 0);
        }
        let zeros = a.unsigned_abs().leading_zeros();
        let significand = a.unsigned_abs() << zeros;
        // One short, since the significand's leading bit is added into this field.
        let exponent = F32_TOP_EXPONENT - 1 - self.bits - zeros;
        ((a as u32 & F32_SIGN) + (exponent << 23) + (significand >> 8), significand & 0xff)
    }
}
