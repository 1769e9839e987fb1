//! Expressions for the level of a bin or a channel. The integer ones round as TFLite Micro's front ends do.
#![allow(missing_docs, reason = "it serves the importers, and may change")]

pub use kernlet_signal::micro::GAINS;
use kernlet_signal::micro::LOG_EXCESS;

use crate::{Expr, Graph, Reduction, Result, Value, Wide};

/// It squares only a ratio, since the square of a part may not fit a float.
pub fn magnitude(real: Expr, imaginary: Expr) -> Expr {
    let (least, most) = (real.abs().min(imaginary.abs()), real.abs().max(imaginary.abs()));
    let ratio = least.lt(&most).select(least / most.max(f32::MIN_POSITIVE), 1.0);
    most * (&ratio * &ratio + 1.0).sqrt()
}

pub fn saturate_to_i16(x: Expr) -> Expr {
    x.clamp(i32::from(i16::MIN), i32::from(i16::MAX))
}

pub(super) fn wrap_to_i16(x: Expr) -> Expr {
    (x << 16) >> 16
}

/// Of a `u64`.
pub fn nearest_root(x: &Wide) -> Expr {
    // Each hexadecimal digit is the greatest whose square still fits.
    let root = (0..8).rev().fold(Expr::from(0u32), |root, place: i32| {
        Expr::reduce(Reduction::Max, &[16], |digit| {
            let guess = root | (digit[0].to_u32() << (4 * place));
            x.is_below(&Wide::product(&guess, &guess)).select(0, guess)
        })
    });
    // Rounding never takes a root past half as many words as its square has.
    let has_room = root.ne(x.high.eq(0).select(u32::from(u16::MAX), u32::MAX));
    let rounds_up = Wide::product(&root, &(&root + 1)).is_below(x) & has_room;
    root + rounds_up.to_u32()
}

/// Follows each channel's noise with a low-pass filter, and takes it away.
#[derive(Clone, Copy, Debug)]
pub struct NoiseReduction {
    /// The shares of the signal and of the last estimate in the next, for even channels and for odd ones.
    pub taken: [u32; 2],
    pub kept: [u32; 2],
    /// The share of the signal that is always left.
    pub floor: u32,
    /// The fraction bits of the estimate, and of the shares.
    pub noise_bits: usize,
    pub factor_bits: usize,
    /// Whether the estimate is held below the signal.
    pub is_clamped: bool,
}

impl NoiseReduction {
    /// The next estimate.
    pub fn noise(&self, channel: &Expr, x: &Expr, before: &Expr) -> Expr {
        let [taken, kept] = [self.taken, self.kept].map(|[even, odd]| (channel % 2).eq(0).select(even, odd));
        let signal = x << self.noise_bits;
        let noise = (Wide::product(&signal, &taken) + Wide::product(before, &kept)).shifted(self.factor_bits);
        if self.is_clamped { noise.min(signal) } else { noise }
    }

    /// The signal less that estimate.
    pub fn rest(&self, x: &Expr, noise: &Expr) -> Expr {
        let signal = x << self.noise_bits;
        let rest = (&signal - noise.min(&signal)) >> self.noise_bits;
        rest.max(Wide::product(x, &self.floor.into()).shifted(self.factor_bits))
    }
}

/// A gain that depends on the noise, and then a curve that shrinks weak signals.
pub fn with_gain(x: &Expr, noise: &Expr, gains: Value, shift: usize) -> Expr {
    /// The fraction bits of the ratio of signal to noise, and of the result.
    const RATIO_BITS: i32 = 12;
    const RESULT_BITS: i32 = 6;
    // The table has the gains of 0 and 1, and then four entries for each octave, of which three are a parabola.
    let (octave, fraction) = octave(noise, 10);
    let [constant, linear, square] = [-2, -1, 0].map(|entry| gains.at_index(&octave * 4 + entry));
    let slope = ((square * &fraction) >> 5) + (linear << 5);
    let between = wrap_to_i16(constant + ((slope * fraction + (1 << 14)) >> 15));
    let gain = noise.lt(2).select(gains.at_index(noise.to_i32()), between);
    // The curve is x² / 4 below 2, and x - 1 from there.
    let ratio = Wide::product(x, &gain.to_u32()).shifted(shift);
    let weak = (&ratio * &ratio) >> (2 + 2 * RATIO_BITS - RESULT_BITS);
    ratio.lt(2 << RATIO_BITS).select(weak, (&ratio >> (RATIO_BITS - RESULT_BITS)) - (1 << RESULT_BITS))
}

/// The table that [`logarithm`] needs.
pub fn log_table(graph: &mut Graph) -> Result<Value> {
    graph.constant_from(&[LOG_EXCESS.len()], &LOG_EXCESS)
}

/// The natural logarithm of a `u32` times a scale, as an `i32`. It is worked out with 16 fraction bits.
pub fn logarithm(x: &Expr, excess: Value, scale: u32) -> Expr {
    const ONE: f64 = 65_536.0;
    const SEGMENT: i32 = ONE as i32 / (LOG_EXCESS.len() as i32 - 1);
    let (octave, fraction) = octave(x, 16);
    let [below, above] = [0, 1].map(|end| excess.at_index(&fraction / SEGMENT + end));
    // TFLite Micro divides this by one, and not by the width of a segment.
    let between = ((above - &below) * (&fraction % SEGMENT)) >> 16;
    let binary = ((octave << 16) + fraction + below + between).to_u32();
    let ln_2 = Expr::from((std::f64::consts::LN_2 * ONE).round() as u32);
    let natural = (Wide::product(&binary, &ln_2).shifted(15) + 1) >> 1;
    let scaled = ((natural * scale + (1 << 15)) >> 16).to_i32();
    x.gt(1).select(scaled, 0)
}

/// The place of a `u32`'s top bit, and the `bits` bits after it. Both are `i32`.
fn octave(x: &Expr, bits: i32) -> (Expr, Expr) {
    let zeros = x.leading_zeros();
    (Expr::from(31) - zeros.to_i32(), (((x << zeros) << 1) >> (32 - bits)).to_i32())
}
