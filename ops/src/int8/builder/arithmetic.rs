//! The arithmetic that is done once, on the host: multipliers, activation ranges and exponentials.
//!
//! The importer's expressions take theirs from here too, so generated and prebuilt kernels round alike.

use core::ops::RangeInclusive;

use kernlet_core::{Error, Result};

use crate::int8::Quantisation;
use crate::int8::params::Scaling;
use crate::launch::require;

/// An activation that an op applies to its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fused {
    /// None but the range of a byte.
    #[default]
    None,
    /// At least 0.
    Relu,
    /// From 0 to 6.
    Relu6,
    /// From -1 to 1.
    Unit,
}

impl Fused {
    /// The least and the greatest real value that it lets through.
    #[doc(hidden)]
    pub const fn limits(self) -> [f32; 2] {
        match self {
            Self::None => [f32::NEG_INFINITY, f32::INFINITY],
            Self::Relu => [0.0, f32::INFINITY],
            Self::Relu6 => [0.0, 6.0],
            Self::Unit => [-1.0, 1.0],
        }
    }

    /// The same as levels, among those that a type has.
    #[doc(hidden)]
    pub fn levels(self, quantisation: Quantisation, all: RangeInclusive<i32>) -> [i32; 2] {
        self.limits().map(|limit| nearest(limit, quantisation).clamp(*all.start(), *all.end()))
    }

    pub(super) fn range(self, quantisation: Quantisation) -> [i32; 2] {
        self.levels(quantisation, -128..=127)
    }
}

/// The level that is nearest to `value`, before it is held to a type's range. The division is in `f32`.
pub(super) fn nearest(value: f32, Quantisation { scale, zero_point }: Quantisation) -> i32 {
    ((value / scale).round() as i32).saturating_add(zero_point)
}

/// A real factor as `mantissa × 2^(shift − 31)`.
#[derive(Clone, Copy, Debug)]
pub struct Multiplier {
    /// At least 2^30 in size, unless it is 0 or has been [divided](Self::over).
    pub mantissa: i32,
    /// From -31 to 30.
    pub shift: i32,
}

impl Multiplier {
    /// Gives `None` unless the factor's size is below 2^30. One below 2^-32 becomes 0.
    pub fn new(factor: f64) -> Option<Self> {
        const ZERO: Multiplier = Multiplier { mantissa: 0, shift: 0 };
        let exponent = (factor.abs().to_bits() >> 52) as i32 - 1022;
        if exponent < -40 {
            return Some(ZERO);
        }
        let mantissa = (factor * 2f64.powi(31 - exponent)).round() as i64;
        match if mantissa == 1 << 31 { (1 << 30, exponent + 1) } else { (mantissa as i32, exponent) } {
            (_, ..-31) => Some(ZERO),
            (_, 31..) => None,
            (mantissa, shift) => Some(Self { mantissa, shift }),
        }
    }

    /// Divided by a count, as for a mean. It is cut short, and keeps as many bits as the shift has room for.
    #[must_use]
    pub fn over(self, count: usize) -> Self {
        let gained = (count.ilog2() as i32).min(31 + self.shift);
        Self {
            mantissa: ((i64::from(self.mantissa) << gained) / count as i64) as i32,
            shift: self.shift - gained,
        }
    }
}

pub(super) fn multiplier(factor: f64) -> Result<Multiplier> {
    Multiplier::new(factor).ok_or(Error::Operand("an op's scales must differ by less than 2^30"))
}

impl Scaling {
    pub(super) fn new(factor: f64, zero: i32) -> Result<Self> {
        multiplier(factor).map(|Multiplier { mantissa, shift }| Self { zero, multiplier: mantissa, shift })
    }

    /// `rescale` of `parts/rounding.wgsl`.
    pub(in crate::int8) fn rescale(self, value: i32) -> i32 {
        shift_down(high_product(value << self.shift.max(0), self.multiplier), (-self.shift).max(0))
    }
}

fn high_product(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32
}

fn shift_down(value: i32, bits: i32) -> i32 {
    let magnitude = (i64::from(value).abs() + ((1i64 << bits) >> 1)) >> bits;
    (magnitude * i64::from(value.signum())) as i32
}

/// For each distance between two bytes, `-step × distance` in Q5.26, and then its exponential in Q0.31.
///
/// Out of reach, those are -31 and 0.
pub fn exponentials(step: f64) -> Result<[[i32; 256]; 2]> {
    require(step > 0.5f64.powi(26), "a softmax's scale times its beta must be above 2^-26")?;
    // At this bound, only a distance of 0 is within reach.
    let mut scaling = Scaling::new(step.min(31.0), 0)?;
    scaling.shift += 26;
    let reach = ((31i64 << 26) >> scaling.shift) as usize;
    let exponent = |distance: usize| (distance <= reach).then(|| scaling.rescale(-(distance as i32)));
    Ok([
        core::array::from_fn(|distance| exponent(distance).unwrap_or(-31 << 26)),
        core::array::from_fn(|distance| exponent(distance).map_or(0, exponential)),
    ])
}

/// gemmlowp's method for `e^x`, from Q5.26 at most 0 to Q0.31.
///
/// A quartic round -1/8 covers the quarter below 0, and each further bit of `x` is a constant factor.
fn exponential(x: i32) -> i32 {
    const QUARTER: i32 = 1 << 24;
    if x == 0 {
        return i32::MAX;
    }
    let constant = |value: f64| (value * 2f64.powi(31)).round() as i32;
    let near = (x & (QUARTER - 1)) - QUARTER;
    let t = (near << 5) + (1 << 28);
    let square = high_product(t, t);
    let higher = shift_down(high_product(square, square), 2) + high_product(square, t);
    let series = t + shift_down(high_product(higher, constant(1.0 / 3.0)) + square, 1);
    let centre = constant((-0.125f64).exp());
    (0..7)
        .filter(|bit| (near - x) & (QUARTER << bit) != 0)
        .fold(centre + high_product(centre, series), |value, bit| {
            high_product(value, constant((-0.25 * f64::from(1 << bit)).exp()))
        })
}
