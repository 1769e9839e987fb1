//! The circular functions and their inverses.

use super::Format;
use super::wide::{polynomial, quotient, scale, signed, square, squared};

/// π in Q32.
const PI: i64 = 0x3_243f_6a89;
/// 1/2π in Q96.
const TURNS_PER_RADIAN: u128 = 0x28be_60db_9391_054a_7f09_d5f4;

/// sin(xπ/2) / x in powers of x², for |x| up to 1/2, within 2^-27.
const SINE: [i32; 4] = [-4_941_520, 85_555_982, -693_598_003, 1_686_629_708];
/// cos(xπ/2) in powers of x², for |x| up to 1/2, within 2^-30.
const COSINE: [i32; 5] = [970_263, -22_398_329, 272_375_233, -1_324_675_869, 1 << 30];
/// atan(x) / x in powers of x², for |x| up to 0.4143, within 2^-29.
const ARCTANGENT: [i32; 6] = [-64_702_983, 113_491_132, -152_895_611, 214_728_844, -357_913_657, 1 << 30];

/// A quarter of a turn in Q64.
const QUARTER: u64 = 1 << 62;

/// The sine, in Q62, of a Q64 fraction of a turn. Its error is relative near 0, as `tan` needs.
fn sine(phase: u64) -> i64 {
    let quadrant = phase.wrapping_add(QUARTER / 2) >> 62;
    // The distance from the nearest axis, in quarter turns.
    let x = (phase << 2) as i64;
    let x_squared = square((x >> 32) as i32);
    let value = match quadrant & 1 {
        0 => scale(x, polynomial(&SINE, x_squared)),
        _ => i64::from(polynomial(&COSINE, x_squared)) << 32,
    };
    signed(value, quadrant >= 2)
}

/// The angle, in Q32, of a point whose coordinates share a scale and lie within ±2^31.
fn angle(y: i64, x: i64) -> i64 {
    let (low, high) = (y.abs().min(x.abs()), y.abs().max(x.abs()));
    let arctangent = |numerator: i64, denominator: i64| {
        let tangent = quotient(numerator << 31, denominator) as i32 * 2;
        (i64::from(tangent) * i64::from(polynomial(&ARCTANGENT, square(tangent)))) >> 30
    };
    // 53/128 is tan(π/8) to three places: beyond it, measure from the diagonal.
    let octant = match low * 128 <= high * 53 {
        true => arctangent(low, high),
        false => PI / 4 - arctangent(high - low, high + low),
    };
    let quadrant = if y.abs() > x.abs() { PI / 2 - octant } else { octant };
    signed(if x < 0 { PI - quadrant } else { quadrant }, y < 0)
}

impl Format {
    /// |a| radians as a Q64 fraction of a turn. Whole turns wrap away, so size costs no accuracy.
    fn phase(self, a: i32) -> u64 {
        let radians = u64::from(a.unsigned_abs());
        let high = (TURNS_PER_RADIAN >> 32) as u64 >> self.bits;
        let low = (TURNS_PER_RADIAN as u64 >> self.bits) as u32;
        radians.wrapping_mul(high).wrapping_add((radians * u64::from(low)) >> 32)
    }

    /// `a` clamped to ±1, and √(1 - a²), both in Q31.
    fn on_unit_circle(self, a: i32) -> (i64, i64) {
        let a = a.max(-self.one()).min(self.one());
        (self.widen(a) >> 1, self.wide_root(squared(self.one()) - squared(a)) >> 1)
    }

    pub(super) fn unclamped_sin(self, a: i32) -> i64 {
        signed(self.narrow(sine(self.phase(a)) >> 30), a < 0)
    }

    pub(super) fn unclamped_cos(self, a: i32) -> i64 {
        self.narrow(sine(self.phase(a).wrapping_add(QUARTER)) >> 30)
    }

    pub(super) fn unclamped_tan(self, a: i32) -> i64 {
        let phase = self.phase(a);
        signed(quotient(sine(phase), sine(phase.wrapping_add(QUARTER)) >> self.bits), a < 0)
    }

    pub(super) fn unclamped_asin(self, a: i32) -> i64 {
        let (y, x) = self.on_unit_circle(a);
        self.narrow(angle(y, x))
    }

    pub(super) fn unclamped_acos(self, a: i32) -> i64 {
        let (x, y) = self.on_unit_circle(a);
        self.narrow(angle(y, x))
    }

    pub(super) fn unclamped_atan(self, a: i32) -> i64 {
        self.unclamped_atan2(a, self.one())
    }

    pub(super) fn unclamped_atan2(self, y: i32, x: i32) -> i64 {
        self.narrow(angle(y.into(), x.into()))
    }
}
