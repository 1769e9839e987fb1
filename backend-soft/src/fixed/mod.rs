//! Fixed-point arithmetic on raw `i32` values, using integer instructions alone.
//!
//! Every operation is total: it rounds to nearest, saturates, and clamps an argument that lies
//! outside its domain. The same bits come out on every processor. Values compare and order as the
//! integers that they are.
//!
//! ```
//! use kernlet_soft::fixed::Format;
//!
//! let q = Format::Q16_16;
//! let x = q.from_i32(300);
//! assert_eq!(q.hypot(x, q.from_i32(400)), q.from_i32(500));
//! assert_eq!(q.mul(x, x), i32::MAX);
//! ```
//!
//! The crate `fixed_analytics` 5.0 is as accurate, but too large: on a Cortex-M0 these functions take 37 KB of flash
//! there for one format, and 7 KB here for all 17.

mod arithmetic;
mod convert;
mod exponential;
mod loss;
mod operations;
#[cfg(test)]
mod tests;
mod trigonometric;
mod wide;

#[doc(hidden)]
pub use wide::wide_product;

pub(crate) use convert::{f16_to_f32_bits, f32_to_f16_bits};
#[doc(hidden)]
pub use loss::Loss;
#[doc(hidden)]
pub use operations::{Binary, Unary};

/// How the 32 bits of a value are split between its whole part and its fraction.
///
/// With `n` fraction bits, the raw value `r` stands for `r / 2^n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// Within `MIN_FRACTION_BITS..=MAX_FRACTION_BITS`, which keeps every shift in this module in range.
    bits: u32,
}

impl Format {
    /// The fewest fraction bits: Q24.8.
    pub const MIN_FRACTION_BITS: u32 = 8;
    /// The most fraction bits: Q8.24.
    pub const MAX_FRACTION_BITS: u32 = 24;
    /// The default: ±32,768 in steps of 1/65,536.
    pub const Q16_16: Self = Self { bits: 16 };

    /// The format with this many fraction bits, if that is between 8 and 24.
    pub const fn new(fraction_bits: u32) -> Option<Self> {
        match fraction_bits {
            Self::MIN_FRACTION_BITS..=Self::MAX_FRACTION_BITS => Some(Self { bits: fraction_bits }),
            _ => None,
        }
    }

    /// The number of fraction bits.
    #[inline]
    pub const fn fraction_bits(self) -> u32 {
        self.bits
    }

    /// The raw value of 1.
    #[inline]
    pub const fn one(self) -> i32 {
        1 << self.bits
    }
}

impl Default for Format {
    fn default() -> Self {
        Self::Q16_16
    }
}
