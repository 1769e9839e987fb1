//! One pass of a Stockham FFT: its sizes, and the way that it is made.

use super::bluestein::Bluestein;
use super::butterflies::Butterflies;
use super::complex::Number;
use crate::{Output, Worker};

/// The greatest radix whose butterflies are summed term by term, if they are too few to fill a vector, and if not.
const DIRECT: [usize; 2] = [100, 300];

/// Joins each `radix` transforms of length `done` into one. Passes over all the factors of `len` make its transform.
///
/// Butterfly `j` of a signal takes the numbers `j + t × len / radix`. Its results lie `done` apart.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// How many signals there are.
    pub signals: usize,
    /// The numbers in a signal.
    pub len: usize,
    /// The product of the earlier passes' radices.
    pub done: usize,
    /// 2, 4 or an odd number.
    pub radix: usize,
    /// Whether it turns anticlockwise, and divides by the radix.
    pub inverse: bool,
}

impl Pass {
    /// Makes `y` from `x`. It needs 64 KiB of scratch memory, and up to 200 bytes more for each term of a butterfly.
    pub fn run(&self, x: &[Number], y: Output<'_, Number>, worker: &mut Worker<'_>) -> Option<()> {
        let numbers = self.signals.checked_mul(self.len)?;
        let fits = (1..=1 << 29).contains(&numbers) && numbers <= x.len().min(y.as_ptr().len());
        let is_radix = matches!(self.radix, 2 | 4) || self.radix % 2 == 1;
        (fits && is_radix && self.len.is_multiple_of(self.done.checked_mul(self.radix)?)).then_some(())?;
        if self.radix <= DIRECT[usize::from(self.butterflies() >= 8)] {
            Butterflies::new(self.radix, worker)?.run(self, x, &y, worker.parts);
        } else {
            Bluestein::new(self, worker)?.run(x, &y, worker.parts)?;
        }
        Some(())
    }

    pub(super) const fn butterflies(&self) -> usize {
        self.signals * self.len / self.radix
    }

    /// The sign of every angle.
    pub(super) const fn sign(&self) -> f32 {
        if self.inverse { 1.0 } else { -1.0 }
    }

    pub(super) const fn scale(&self) -> f32 {
        if self.inverse { 1.0 / self.radix as f32 } else { 1.0 }
    }

    /// Where a butterfly's terms are, and where its results go.
    pub(super) fn places(&self, butterfly: usize) -> [Place; 2] {
        [self.len / self.radix, self.done].map(|run| {
            let along = butterfly % run;
            Place { first: (butterfly - along) * self.radix + along, run, left: run - along }
        })
    }
}

/// The numbers of a butterfly. Those of a run of butterflies are neighbours, and each one's own lie a run apart.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) first: usize,
    pub(super) run: usize,
    /// The butterflies from this one to the end of its run.
    pub(super) left: usize,
}

impl Place {
    /// Moves on by at most `left` butterflies.
    #[inline(always)]
    pub(super) fn advance(&mut self, count: usize, radix: usize) {
        (self.first, self.left) = (self.first + count, self.left - count);
        if self.left == 0 {
            (self.first, self.left) = (self.first + (radix - 1) * self.run, self.run);
        }
    }
}
