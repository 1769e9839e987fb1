//! Vectors of complex numbers, whose parts alternate in memory and have a register each.

use core::f32::consts::FRAC_PI_2;
use core::ops::{Add, Mul, Sub};

use kernlet_simd::{F32, I32, Simd};

/// A complex number in memory, with its real part first.
pub(super) type Number = [f32; 2];

#[derive(Clone, Copy)]
pub(super) struct Complex<S: Simd> {
    pub(super) re: F32<S>,
    pub(super) im: F32<S>,
}

impl<S: Simd> Complex<S> {
    /// The points of the unit circle at `steps / circle` of a turn, where `sign` is 1 for anticlockwise.
    ///
    /// `steps` is from 0 to `circle`, which is at most 2^30.
    #[inline(always)]
    pub(super) fn turned(steps: I32<S>, circle: usize, sign: f32) -> Self {
        // Whole quarter turns are taken off in integers, which is exact.
        let quarters = (steps.to_f32() * (4.0 / circle as f32)).round_ties_even().to_i32();
        let angle = ((steps << 2) - quarters * circle as i32).to_f32() / circle as f32 * FRAC_PI_2;
        let square = angle * angle;
        // Taylor's series, which within an eighth of a turn need five terms.
        let (mut cos, mut sin) =
            (square.mul_add(1.0 / 40320.0, -1.0 / 720.0), square.mul_add(1.0 / 362_880.0, -1.0 / 5040.0));
        for (even, odd) in [(1.0 / 24.0, 1.0 / 120.0), (-0.5, -1.0 / 6.0)] {
            (cos, sin) = (cos.mul_add(square, even), sin.mul_add(square, odd));
        }
        let (cos, sin) = (cos.mul_add(square, 1.0), (sin * square).mul_add(angle, angle));
        let (is_even, flip) = ((quarters & 1).eq(0), (quarters >> 1) << 31);
        let (re, im) = (cos.if_else(is_even, -sin), sin.if_else(is_even, cos));
        Self { re: F32::from_bits(re.to_bits() ^ flip), im: F32::from_bits(im.to_bits() ^ flip) * sign }
    }

    /// From up to a vector's worth of numbers.
    #[inline(always)]
    pub(super) fn load(simd: S, from: &[Number]) -> Self {
        let (low, high) = from.as_flattened().split_at(S::LANES.min(2 * from.len()));
        let (low, high) = (F32::load_first(simd, low).0, F32::load_first(simd, high).0);
        Self { re: F32(simd.evens(low, high), simd), im: F32(simd.odds(low, high), simd) }
    }

    /// To up to a vector's worth of numbers.
    #[inline(always)]
    pub(super) fn store(self, to: &mut [Number]) {
        let (simd, middle) = (self.re.1, S::LANES.min(2 * to.len()));
        let (low, high) = to.as_flattened_mut().split_at_mut(middle);
        F32(simd.zip_low(self.re.0, self.im.0), simd).store_first(low);
        F32(simd.zip_high(self.re.0, self.im.0), simd).store_first(high);
    }

    #[inline(always)]
    pub(super) fn scaled(self, factor: f32) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }

    /// `self + other × factor`.
    #[inline(always)]
    pub(super) fn plus(self, other: Self, factor: f32) -> Self {
        Self { re: other.re.mul_add(factor, self.re), im: other.im.mul_add(factor, self.im) }
    }

    /// `self + other × factor × i`.
    #[inline(always)]
    pub(super) fn plus_turned(self, other: Self, factor: f32) -> Self {
        Self { re: other.im.mul_add(-factor, self.re), im: other.re.mul_add(factor, self.im) }
    }
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<S: Simd> Mul for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_add(other.re, -(self.im * other.im)),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}
