//! A column: as many output channels as a vector has lanes, and how their sums are scaled.

use super::isa::{Isa, Lanes, Levels, MAX_LANES};
use crate::int8::native::dispatch::Windowed;
use crate::int8::params::Scaling;

/// The quads of weights that make up a column. The layer's last stands in for those that it lacks.
pub(super) struct Quads<'a>([&'a [i32]; MAX_LANES / 4]);

impl<'a> Quads<'a> {
    #[inline(always)]
    pub(super) fn new(job: &Windowed<'a>, channel: usize) -> Option<Self> {
        let last = job.weights.len().checked_sub(job.quad_words)?;
        let quad =
            |n: usize| job.weights.get(last.min((channel / 4 + n) * job.quad_words)..)?.get(..job.quad_words);
        Some(Self([quad(0)?, quad(1)?, quad(2)?, quad(3)?]))
    }

    /// The four words from `word` on, of each quad.
    #[inline(always)]
    pub(super) fn words<I: Isa>(&self, isa: I, word: usize) -> Option<I::Vector> {
        let four = |n: usize| self.0[n].get(word..)?.first_chunk().copied();
        Some(isa.join([four(0)?, four(1)?, four(2)?, four(3)?]))
    }

    /// The four bytes of one word of each quad.
    #[inline(always)]
    pub(super) fn bytes<I: Isa>(&self, isa: I, word: usize) -> Option<I::Vector> {
        let one = |n: usize| self.0[n].get(word).copied();
        Some(isa.widen(bytemuck::cast([one(0)?, one(1)?, one(2)?, one(3)?])))
    }

    /// The biases, the multipliers and the shifts.
    #[inline(always)]
    pub(super) fn head<I: Isa>(&self, isa: I) -> Option<[I::Vector; 3]> {
        Some([self.words(isa, 0)?, self.words(isa, 4)?, self.words(isa, 8)?])
    }
}

/// What scaling must cope with, the cheapest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rounding {
    /// Every factor is below a half, and the activation drops all that is negative.
    Rectified,
    /// Every factor is below a half.
    Signed,
    /// Any factor, which is rare enough to be applied lane by lane.
    Any,
}

#[derive(Clone, Copy)]
pub(super) struct Column<I: Isa> {
    pub(super) bias: I::Vector,
    /// Of no use for [`Rounding::Any`].
    pub(super) factor: I::Factor,
    pub(super) rounding: Rounding,
    multipliers: I::Vector,
    shifts: I::Vector,
}

impl<I: Isa> Column<I> {
    #[inline(always)]
    pub(super) fn new(isa: I, [bias, multipliers, shifts]: [I::Vector; 3], levels: Levels) -> Self {
        // A channel that is dead, or is padding, gives 0 with any shift.
        let shifts = shifts.zip(multipliers, |shift, multiplier| if multiplier == 0 { -1 } else { shift });
        let unusual =
            shifts.zip(multipliers, |shift, multiplier| !shift | shift.wrapping_add(31) | multiplier);
        let rounding = match unusual.as_ref().iter().fold(0, |any, lane| any | lane) {
            ..0 => Rounding::Any,
            _ if levels.low < levels.zero => Rounding::Signed,
            _ => Rounding::Rectified,
        };
        Self { bias, factor: isa.factor(multipliers, shifts), rounding, multipliers, shifts }
    }

    /// Takes from the bias what lifting the inputs adds to the products with these weights.
    #[inline(always)]
    pub(super) fn allow_for_lift(&mut self, isa: I, lifted: I::Sums) {
        self.bias = self.bias.zip(isa.total(lifted), i32::wrapping_sub);
    }

    /// Scales by any factor. Adding the zero point may wrap here, so the results are held to where it cannot.
    #[inline(never)]
    pub(super) fn scale_any(&self, sums: &mut I::Vector, levels: Levels) {
        let zero = i32::from(levels.zero);
        let factors = self.multipliers.as_ref().iter().zip(self.shifts.as_ref());
        for (sum, (&multiplier, &shift)) in sums.as_mut().iter_mut().zip(factors) {
            let scaled = Scaling { zero, multiplier, shift: shift.clamp(-31, 31) }.rescale(*sum);
            *sum = scaled.wrapping_add(zero).clamp(-128, 127) - zero;
        }
    }
}

/// Operands of [`Isa::dot`] that stand for inputs of 0.
#[inline(always)]
pub(super) fn lift<I: Isa>(isa: I) -> I::Vector {
    isa.splat(I::LIFT.wrapping_mul(0x0101_0101))
}
