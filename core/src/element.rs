//! The types that a tensor can hold.
#![allow(unsafe_code, reason = "`Pod` cannot be derived without a procedural macro")]

use core::fmt;

/// The type of a tensor's elements, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ElementType {
    /// [`f16`](struct@crate::f16).
    F16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// `i8`.
    I8,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// [`Fixed`], with this many fraction bits.
    Fixed(u8),
}

impl ElementType {
    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 | Self::Fixed(_) => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = match self {
            Self::Fixed(bits) => return write!(f, "Q{}.{bits}", 32 - i32::from(*bits)),
            Self::F16 | Self::F32 | Self::F64 => 'f',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
        };
        write!(f, "{class}{}", self.size() * 8)
    }
}

/// A type that a tensor can hold.
pub trait Element: bytemuck::Pod + sealed::Sealed {
    /// This type, as a value.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($rust:ty => $name:ident),*) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$name;
        }
    )*};
}

elements!(half::f16 => F16, f32 => F32, f64 => F64);
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);

/// A signed 32-bit fixed-point number with `FRACTION` bits after the point.
///
/// A tensor of these binds to an `f32` array with no conversion on a fixed-point device with the same format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct Fixed<const FRACTION: u8 = 16>(i32);

impl<const FRACTION: u8> Fixed<FRACTION> {
    const ONE: f64 = (1u32 << FRACTION) as f64;

    /// The number `bits / 2^FRACTION`.
    pub const fn from_bits(bits: i32) -> Self {
        Self(bits)
    }

    /// The number times `2^FRACTION`.
    pub const fn to_bits(self) -> i32 {
        self.0
    }

    /// The nearest number, saturating; NaN gives 0. Call it in a `const` to keep floats out of firmware.
    pub const fn from_f64(value: f64) -> Self {
        Self((value * Self::ONE + 0.5f64.copysign(value)) as i32)
    }

    /// The exact value.
    pub const fn to_f64(self) -> f64 {
        self.0 as f64 / Self::ONE
    }
}

// SAFETY: a transparent `i32`, for which zero is a value.
unsafe impl<const FRACTION: u8> bytemuck::Zeroable for Fixed<FRACTION> {}
// SAFETY: a transparent `i32`, which has no padding and no invalid bit pattern.
unsafe impl<const FRACTION: u8> bytemuck::Pod for Fixed<FRACTION> {}
impl<const FRACTION: u8> sealed::Sealed for Fixed<FRACTION> {}
impl<const FRACTION: u8> Element for Fixed<FRACTION> {
    const TYPE: ElementType = ElementType::Fixed(FRACTION);
}
