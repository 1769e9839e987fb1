//! A causal FIR filter.

use kernlet_simd::{F32, MAX_LANES, Simd, dispatch};

use crate::spans::Pieces;
use crate::{Output, Worker};

/// The most vectors of outputs that share a tap.
const TILE: usize = 8;
/// The most taps that are applied to one window of samples.
const TAPS: usize = 256;

/// A filter along rows of `history + len` samples, of which the last `len` give an output. Earlier samples are 0.
#[derive(Clone, Copy, Debug)]
pub struct Fir {
    /// How many rows there are.
    pub rows: usize,
    /// The outputs of a row.
    pub len: usize,
    /// The samples of a row that give no output.
    pub history: usize,
}

impl Fir {
    /// An output is the sum of `taps[k]` times the sample that is `k` before its own.
    pub fn run(&self, x: &[f32], taps: &[f32], y: Output<'_, f32>, worker: &mut Worker<'_>) -> Option<()> {
        let samples = self.history.checked_add(self.len)?;
        let x = x.get(..self.rows.checked_mul(samples)?)?;
        let (unit, reach) = (TILE * MAX_LANES, taps.len().min(samples));
        for (range, y) in Pieces::new(
            y,
            self.rows * self.len,
            unit,
            reach.saturating_mul(2 * TILE).max(unit),
            worker.parts,
        )? {
            dispatch!(worker.level, simd => self.piece(simd, x, taps, range.start, y));
        }
        Some(())
    }

    #[inline(always)]
    fn piece<S: Simd>(&self, simd: S, x: &[f32], taps: &[f32], first: usize, mut y: &mut [f32]) {
        let mut padded = [0.0; TAPS + TILE * MAX_LANES];
        let (mut row, mut column) = (first / self.len, first % self.len);
        while !y.is_empty() {
            let part;
            (part, y) = y.split_at_mut(y.len().min(self.len - column).min(TILE * S::LANES));
            let (x, at) = (&x[row * (self.history + self.len)..], self.history + column);
            column += part.len();
            match part.len().div_ceil(S::LANES) {
                1 => tile::<S, 1>(simd, x, at, taps, part, &mut padded),
                2..=4 => tile::<S, 4>(simd, x, at, taps, part, &mut padded),
                _ => tile::<S, TILE>(simd, x, at, taps, part, &mut padded),
            }
            if column == self.len {
                (row, column) = (row + 1, 0);
            }
        }
    }
}

/// Makes up to `N` vectors of outputs, for the samples from `at` on.
#[inline(always)]
fn tile<S: Simd, const N: usize>(
    simd: S,
    x: &[f32],
    at: usize,
    taps: &[f32],
    y: &mut [f32],
    padded: &mut [f32],
) {
    let (mut sums, mut reach) = ([F32::splat(simd, 0.0); N], 0);
    for taps in taps[..taps.len().min(at + y.len())].chunks(TAPS) {
        reach += taps.len();
        let (zeros, start) = ((reach - 1).saturating_sub(at), at.saturating_sub(reach - 1));
        let len = taps.len() - 1 + N * S::LANES;
        let window = match x.get(start..start + len) {
            Some(window) if zeros == 0 => window,
            _ => pad(&mut padded[..len], zeros, &x[start..]),
        };
        for (&tap, samples) in taps.iter().zip(window.windows(N * S::LANES).rev()) {
            for (n, sum) in sums.iter_mut().enumerate() {
                *sum = F32::load(simd, &samples[n * S::LANES..]).mul_add(tap, *sum);
            }
        }
    }
    for (n, sum) in sums.into_iter().enumerate() {
        if let Some(y) = y.get_mut(n * S::LANES..) {
            sum.store_first(y);
        }
    }
}

/// Starts `window` with `zeros` zeros, and goes on with as many samples as there are. The rest feeds no output.
#[inline(never)]
fn pad<'a>(window: &'a mut [f32], zeros: usize, samples: &[f32]) -> &'a [f32] {
    let (before, rest) = window.split_at_mut(zeros);
    let count = rest.len().min(samples.len());
    before.fill(0.0);
    rest[..count].copy_from_slice(&samples[..count]);
    window
}
