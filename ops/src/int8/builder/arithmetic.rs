//! The arithmetic that is done once, on the host: multipliers, activation ranges and exponentials.

use kernlet_core::Result;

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
    /// The least and the greatest byte that it lets through.
    pub(super) fn range(self, quantisation: Quantisation) -> [i32; 2] {
        let limits = match self {
            Self::None => [f32::NEG_INFINITY, f32::INFINITY],
            Self::Relu => [0.0, f32::INFINITY],
            Self::Relu6 => [0.0, 6.0],
            Self::Unit => [-1.0, 1.0],
        };
        limits.map(|limit| nearest(limit, quantisation).clamp(-128, 127))
    }
}

/// The level that is nearest to `value`, before it is held to a type's range. The division is in `f32`.
pub(super) fn nearest(value: f32, Quantisation { scale, zero_point }: Quantisation) -> i32 {
    ((value / scale).round() as i32).saturating_add(zero_point)
}

impl Scaling {
    /// For a `factor` that is not negative. One below 2^-32 becomes 0.
    pub(super) fn new(factor: f64, zero: i32) -> Result<Self> {
        require(factor < f64::from((1 << 30) - 1), "an op's scales must differ by less than 2^30")?;
        // The 53 bits of the significand, rounded to 31.
        let significand = (factor.to_bits() & ((1 << 52) - 1)) | (1 << 52);
        let rounded = (significand + (1 << 21)) >> 22;
        let carry = (rounded >> 31) as i32;
        let shift = (factor.abs().to_bits() >> 52) as i32 - 1022 + carry;
        let (multiplier, shift) = if shift < -31 { (0, 0) } else { ((rounded >> carry) as i32, shift) };
        Ok(Self { zero, multiplier, shift })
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

/// The exponential, in Q0.31, of `-step × distance` for each distance between two bytes.
pub(super) fn exponentials(step: f64) -> Result<[i32; 256]> {
    require(step > 0.5f64.powi(26), "a softmax's scale times its beta must be above 2^-26")?;
    // In Q5.26. At the cap, only a distance of 0 is within reach.
    let in_units = (step * f64::from(1 << 26)).min(f64::from(i32::MAX));
    let mut scaling = Scaling::new(in_units / 4.0, 0)?;
    scaling.shift += 2;
    let reach = (31i64 << 26) >> scaling.shift;
    Ok(core::array::from_fn(|distance| match distance as i64 {
        distance if distance > reach => 0,
        distance => exponential(scaling.rescale(-distance as i32)),
    }))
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
