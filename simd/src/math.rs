//! Elementary functions of [`F32`], within 4 units in the last place.
//!
//! Each brings its argument into a short interval, and evaluates a polynomial there. The polynomials are minimax fits
//! of the relative error, with the lowest power first.

use core::f32::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E, PI};

use crate::{F32, I32, Simd};

#[cfg(test)]
mod tests;

/// Adding this rounds a float under 2^22 to an integer, which the sum's low bits then hold.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
/// A sum for ln 2. The first term is short, so that its product with an exponent is exact.
const LN_2_TERMS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
/// A sum for π.
const PI_TERMS: [f32; 3] = [PI, -8.742_278e-8, -3.430_249e-15];
/// The greatest angle that those terms reduce accurately.
const GREATEST_ANGLE: f32 = (1 << 15) as f32;

/// `(e^r - 1 - r) / r²` for `|r| <= ln 2 / 2`.
const EXP: [f32; 5] = [0.499_999_97, 0.166_665_43, 0.041_667_2, 0.008_366_538, 0.001_388_251_5];
/// `(ln(1 + f) - f) / f²` for `1 + f` from `√½` to `√2`.
const LN: [f32; 8] = [
    -0.499_999_9,
    0.333_339_5,
    -0.250_017_55,
    0.199_620_71,
    -0.165_705_14,
    0.149_179_89,
    -0.143_074_83,
    0.087_347_51,
];
/// `(sin r - r) / r³` in powers of `r²`, for `|r|` up to 1% past `π / 2`.
const SIN: [f32; 4] = [-0.166_666_58, 0.008_333_05, -1.980_830_6e-4, 2.602_775_6e-6];

impl<S: Simd> F32<S> {
    /// `e^x`.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // Past these bounds the result is zero or infinite.
        let x = self.constant(89.0).min(self.constant(-104.0).max(self));
        let (fraction, power) = x.split_exp();
        Self(self.1.scale_f32((fraction + 1.0).0, power.0), self.1)
    }

    /// The natural logarithm.
    #[inline(always)]
    pub fn ln(self) -> Self {
        let is_subnormal = self.lt(f32::MIN_POSITIVE);
        let bits = (self * (1 << 23) as f32).if_else(is_subnormal, self).to_bits();
        let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
        let f = Self::from_bits(bits - (exponent << 23)) - 1.0;
        let power = (exponent - (is_subnormal & 23)).to_f32();
        let small = power.mul_add(LN_2_TERMS[1], (f * f).mul_add(f.polynomial(LN), f));
        let positive = power.mul_add(LN_2_TERMS[0], small).if_else(self.lt(f32::INFINITY), self);
        let others = self.constant(f32::NEG_INFINITY).if_else(self.eq(0.0), f32::NAN);
        others.if_else(self.le(0.0), positive)
    }

    /// The hyperbolic tangent.
    #[inline(always)]
    pub fn tanh(self) -> Self {
        // From 10 on it rounds to 1.
        let (fraction, power) = (self.constant(10.0).min(self.abs()) * 2.0).split_exp();
        let scale = Self::from_bits(((power + ROUNDER).to_bits() + 127) << 23);
        let exp_less_one = scale.mul_add(fraction, scale - 1.0);
        (exp_less_one / (exp_less_one + 2.0)).flip_sign(self.to_bits() & i32::MIN)
    }

    /// `1 / (1 + e^-x)`. A result under the least normal float may be zero.
    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        self.constant(1.0) / ((-self).exp() + 1.0)
    }

    /// The sine.
    #[inline(always)]
    pub fn sin(self) -> Self {
        let angle = self.abs();
        let half_turns = angle.mul_add(FRAC_1_PI, ROUNDER);
        let sine = angle.sin_past(half_turns - ROUNDER);
        sine.flip_sign((half_turns.to_bits() << 31) ^ (self.to_bits() & i32::MIN)).or_by_lane(self, f32::sin)
    }

    /// The cosine.
    #[inline(always)]
    pub fn cos(self) -> Self {
        // cos x = sin(x + π / 2), and the quarter turn joins the reduction.
        let half_turns = self.mul_add(FRAC_1_PI, 0.5) + ROUNDER;
        let sine = self.sin_past(half_turns - ROUNDER - 0.5);
        sine.flip_sign(half_turns.to_bits() << 31).or_by_lane(self, f32::cos)
    }

    /// A fraction and an integral power, such that `e^x = (1 + fraction) × 2^power`.
    #[inline(always)]
    fn split_exp(self) -> (Self, Self) {
        let power = self.mul_add(LOG2_E, ROUNDER) - ROUNDER;
        let r = power.mul_add(-LN_2_TERMS[1], power.mul_add(-LN_2_TERMS[0], self));
        ((r * r).mul_add(r.polynomial(EXP), r), power)
    }

    /// `sin(x - half_turns × π)`, where that angle is within a quarter turn.
    #[inline(always)]
    fn sin_past(self, half_turns: Self) -> Self {
        let mut r = self;
        for term in PI_TERMS {
            r = half_turns.mul_add(-term, r);
        }
        let square = r * r;
        (r * square).mul_add(square.polynomial(SIN), r)
    }

    /// This, but `function` in the lanes whose angle [`sin_past`](Self::sin_past) cannot reduce.
    #[inline(always)]
    fn or_by_lane(self, angle: Self, function: fn(f32) -> f32) -> Self {
        #[cold]
        #[inline(never)]
        fn apply(lanes: &mut [u32], function: fn(f32) -> f32) {
            lanes.iter_mut().for_each(|lane| *lane = function(f32::from_bits(*lane)).to_bits());
        }
        // The reduction needs products that are not rounded.
        let is_great = self.constant(if S::FUSES { GREATEST_ANGLE } else { -1.0 }).lt(angle.abs());
        if !is_great.any() {
            return self;
        }
        let mut lanes = S::lanes(angle.0);
        apply(lanes.as_mut(), function);
        Self(self.1.build(|n| lanes.as_ref()[n]), self.1).if_else(is_great, self)
    }

    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[N - 1]);
        for n in (0..N - 1).rev() {
            sum = sum.mul_add(self, coefficients[n]);
        }
        sum
    }

    #[inline(always)]
    fn flip_sign(self, sign_bits: I32<S>) -> Self {
        Self::from_bits(self.to_bits() ^ sign_bits)
    }

    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        Self::splat(self.1, value)
    }
}
