//! The two arithmetics. Fixed point gives the same bits on every processor.

use core::ops::{Add, Sub};

use kernlet_core::Fixed;
use kernlet_soft::fixed::Format;
use kernlet_soft::native::generated::Float;

use crate::math::nearest;
use crate::mfcc::LOG_OFFSET;

/// The numbers of a signal: `f32`, or [`Fixed`] with 8 to 24 fraction bits.
pub trait Sample: Arithmetic {}

impl Sample for f32 {}
impl<const FRACTION: u8> Sample for Fixed<FRACTION> {}

/// The fraction bits of a factor in fixed point.
const FACTOR_BITS: u32 = 28;

/// An entry of a table: the bits of an `f32`, or a number from -8 to 8 in fixed point.
#[derive(Clone, Copy, Debug)]
pub struct Factor(i32);

impl Factor {
    pub(crate) const ZERO: Self = Self(0);

    pub(crate) const fn new<T: Sample>(value: f64) -> Self {
        Self(if T::IS_FLOAT {
            (value as f32).to_bits() as i32
        } else {
            nearest(value * (1 << FACTOR_BITS) as f64) as i32
        })
    }

    /// Whether a sum of products with these is finite, or in fixed point cannot overflow.
    pub(crate) const fn suit<T: Sample>(mut values: &[f64]) -> bool {
        let (mut total, mut greatest) = (0.0, 0.0f64);
        while let [value, rest @ ..] = values {
            (total, greatest, values) = (total + value.abs(), greatest.max(value.abs()), rest);
        }
        if T::IS_FLOAT { total < f32::MAX as f64 } else { greatest < 7.999 && total < 15.999 }
    }
}

/// What the loops need of a [`Sample`]. It cannot be named outside this crate.
pub trait Arithmetic: Copy {
    const IS_FLOAT: bool;
    const ZERO: Self;

    /// A sum of products, before it is rounded.
    type Sum: Copy + Default + Add<Output = Self::Sum> + Sub<Output = Self::Sum>;

    fn times(self, factor: Factor) -> Self::Sum;
    fn saturating_sum(a: Self::Sum, b: Self::Sum) -> Self::Sum;
    /// It saturates.
    fn round(sum: Self::Sum) -> Self;

    // A transform has made sure of its room, so these three do not saturate.
    fn round_within_range(sum: Self::Sum) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;

    /// Divided by a power of two, below 2³¹.
    fn shifted_down(self, bits: u32) -> Self;
    /// By how many bits these are too large for a transform.
    fn excess_bits(values: &[Self]) -> u32;

    fn hypot(self, other: Self) -> Self;
    fn log_of_sum(self, other: Self) -> Self;

    /// A sample in a unit of its own: fixed point puts `guard` bits below its last.
    fn from_pcm(sample: i16, guard: u32) -> Self;
    /// The logarithm of [`LOG_OFFSET`] and a sum in that unit, where full scale stands for 1.
    fn log_of_level(level: Self::Sum, guard: u32) -> Self;
}

impl Arithmetic for f32 {
    const IS_FLOAT: bool = true;
    const ZERO: Self = 0.0;

    type Sum = Self;

    #[inline(always)]
    fn times(self, factor: Factor) -> Self {
        self * Self::from_bits(factor.0 as u32)
    }

    #[inline(always)]
    fn saturating_sum(a: Self, b: Self) -> Self {
        a + b
    }

    #[inline(always)]
    fn round(sum: Self) -> Self {
        sum
    }

    #[inline(always)]
    fn round_within_range(sum: Self) -> Self {
        sum
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self - other
    }

    #[inline(always)]
    fn shifted_down(self, bits: u32) -> Self {
        self * Self::from_bits((127 - bits) << 23)
    }

    #[inline(always)]
    fn excess_bits(_: &[Self]) -> u32 {
        0
    }

    #[inline(always)]
    fn hypot(self, other: Self) -> Self {
        Float::<false>::sqrt(self * self + other * other)
    }

    #[inline]
    fn log_of_sum(self, other: Self) -> Self {
        Float::<false>::log(self + other)
    }

    #[inline(always)]
    fn from_pcm(sample: i16, _: u32) -> Self {
        sample.into()
    }

    #[inline]
    fn log_of_level(level: Self, _: u32) -> Self {
        level.shifted_down(15).log_of_sum(LOG_OFFSET as Self)
    }
}

impl<const FRACTION: u8> Arithmetic for Fixed<FRACTION> {
    const IS_FLOAT: bool = false;
    const ZERO: Self = Self::from_bits(0);

    type Sum = i64;

    #[inline(always)]
    fn times(self, factor: Factor) -> i64 {
        kernlet_soft::fixed::wide_product(self.to_bits(), factor.0)
    }

    #[inline(always)]
    fn saturating_sum(a: i64, b: i64) -> i64 {
        a.saturating_add(b)
    }

    #[inline(always)]
    fn round(sum: i64) -> Self {
        let rounded = ((sum >> (FACTOR_BITS - 1)) + 1) >> 1;
        Self::from_bits(i32::try_from(rounded).unwrap_or(if sum < 0 { i32::MIN } else { i32::MAX }))
    }

    #[inline(always)]
    fn round_within_range(sum: i64) -> Self {
        Self::from_bits(((sum + (1 << (FACTOR_BITS - 1))) >> FACTOR_BITS) as i32)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::from_bits(self.to_bits().wrapping_add(other.to_bits()))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::from_bits(self.to_bits().wrapping_sub(other.to_bits()))
    }

    #[inline(always)]
    fn shifted_down(self, bits: u32) -> Self {
        Self::from_bits(self.to_bits().saturating_add((1 << bits) >> 1) >> bits)
    }

    /// No value in a transform is above the sum of the magnitudes. A real one adds two of those, and rounding a little.
    fn excess_bits(values: &[Self]) -> u32 {
        let total: u64 = values.iter().map(|value| u64::from(value.to_bits().unsigned_abs())).sum();
        u64::BITS - ((total + (total >> 6)) >> 30).leading_zeros()
    }

    /// It takes the root of 32 bits, which is several times as fast as that of 64 on a small processor.
    fn hypot(self, other: Self) -> Self {
        let [a, b] = [self.to_bits().unsigned_abs(), other.to_bits().unsigned_abs()];
        let zeros = (a | b | 1).leading_zeros();
        let [a, b] = [(a << zeros) >> 17, (b << zeros) >> 17];
        let squares = a * a + b * b;
        let floor = squares.isqrt();
        let root = u64::from(floor + u32::from(squares - floor * floor > floor));
        let length = ((root << 18 >> zeros) + 1) >> 1;
        Self::from_bits(length.min(i32::MAX as u64) as i32)
    }

    fn log_of_sum(self, other: Self) -> Self {
        Self::from_bits(format::<FRACTION>().log(self.to_bits().saturating_add(other.to_bits())))
    }

    #[inline(always)]
    fn from_pcm(sample: i16, guard: u32) -> Self {
        Self::from_bits(i32::from(sample) << guard)
    }

    fn log_of_level(level: i64, guard: u32) -> Self {
        const OFFSET: i64 = (LOG_OFFSET * (1u64 << (15 + FACTOR_BITS)) as f64) as i64;
        const LN_2: i64 = (core::f64::consts::LN_2 * (1u64 << 32) as f64) as i64;
        let level = level.saturating_add(OFFSET << guard);
        let dropped = 33u32.saturating_sub(level.leading_zeros());
        let octaves = i64::from(dropped + u32::from(FRACTION)) - i64::from(15 + FACTOR_BITS + guard);
        let top = format::<FRACTION>().log((level >> dropped) as i32);
        Self::from_bits(top + ((octaves * LN_2) >> (32 - FRACTION)) as i32)
    }
}

const fn format<const FRACTION: u8>() -> Format {
    const { Format::new(FRACTION as u32).expect("a sample has from 8 to 24 fraction bits") }
}
