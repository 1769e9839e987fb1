//! Filters with a finite response, and decimation.

use kernlet_core::{Error, Result};

use crate::Sample;
use crate::sample::Factor;

/// The results that share each load of a tap, and the taps that share each load of a sample.
const BLOCK: usize = 8;

/// A causal filter of a stream: `y[i]` is the sum of `taps[k] × x[i - k]`. The stream starts with zeros.
#[derive(Clone, Copy, Debug)]
pub struct Fir<T, const TAPS: usize> {
    /// The last tap comes first, so that they lie as the samples do.
    taps: [Factor; TAPS],
    /// The samples before the next block, and room for its first ones.
    joint: [[T; TAPS]; 2],
}

impl<T: Sample, const TAPS: usize> Fir<T, TAPS> {
    /// In fixed point each tap is between -8 and 8, and their magnitudes add up to less than 16.
    pub const fn new(taps: &[f64; TAPS]) -> Result<Self> {
        const { assert!(TAPS > 0, "a filter has at least one tap") };
        if !Factor::suit::<T>(taps) {
            return Err(Error::Operand(
                "taps must be finite, and in fixed point each below 8 and together below 16",
            ));
        }
        let (mut fir, mut n) = (Self { taps: [Factor::ZERO; TAPS], joint: [[T::ZERO; TAPS]; 2] }, 0);
        while n < TAPS {
            fir.taps[n] = Factor::new::<T>(taps[TAPS - 1 - n]);
            n += 1;
        }
        Ok(fir)
    }

    /// Filters the next samples of the stream. In fixed point the results saturate.
    ///
    /// If `x` is several times as long as `y`, it decimates: of so many results it keeps the first, and computes no other.
    pub fn run(&mut self, x: &[T], y: &mut [T]) -> Result<()> {
        let Some(factor @ 1..) = x.len().checked_div(y.len()).filter(|factor| factor * y.len() == x.len())
        else {
            let rule = "a filter takes a whole number of samples for each that it gives";
            return if x.is_empty() && y.is_empty() { Ok(()) } else { Err(Error::Operand(rule)) };
        };
        self.joint[1].iter_mut().zip(x).for_each(|(to, from)| *to = *from);
        let joint = self.joint.as_flattened();
        // The windows of the first results start before `x`.
        let early = TAPS.div_ceil(factor).min(y.len());
        let (first, rest) = y.split_at_mut(early);
        filter(&self.taps, from(joint, 1), factor, first);
        filter(&self.taps, from(x, (early * factor + 1).saturating_sub(TAPS)), factor, rest);
        self.joint[0] = *x.last_chunk().or(from(joint, x.len()).first_chunk()).unwrap_or(&self.joint[0]);
        Ok(())
    }

    /// Starts the stream again.
    pub fn reset(&mut self) {
        self.joint[0] = [T::ZERO; TAPS];
    }
}

#[inline(always)]
fn from<T>(x: &[T], start: usize) -> &[T] {
    x.get(start..).unwrap_or_default()
}

/// Each result is the product of the taps with a window of `x`, and the windows start `step` apart.
#[inline(never)]
fn filter<T: Sample, const TAPS: usize>(taps: &[Factor; TAPS], mut x: &[T], step: usize, mut y: &mut [T]) {
    while step == 1
        && let Some(window) = x.get(..TAPS + BLOCK - 1)
        && let Some(results) = y.split_off_mut(..BLOCK)
    {
        let sums = block(taps, window);
        unrolled!(n in [0, 1, 2, 3, 4, 5, 6, 7] { results[n] = T::round(sums[n]) });
        x = from(x, BLOCK);
    }
    for y in y {
        *y = T::round(x.iter().zip(taps).fold(T::Sum::default(), |sum, (x, &tap)| sum + x.times(tap)));
        x = from(x, step);
    }
}

/// The sums of neighbouring windows. A Cortex-M4F has registers for them all, and for the samples of a block of taps.
#[inline(always)]
fn block<T: Sample, const TAPS: usize>(taps: &[Factor; TAPS], mut x: &[T]) -> [T::Sum; BLOCK] {
    let mut sums = [T::Sum::default(); BLOCK];
    let (blocks, rest) = taps.as_chunks::<BLOCK>();
    for taps in blocks {
        let Some(samples) = x.first_chunk::<{ 2 * BLOCK - 1 }>() else { break };
        unrolled!(k in [0, 1, 2, 3, 4, 5, 6, 7] {
            unrolled!(n in [0, 1, 2, 3, 4, 5, 6, 7] { sums[n] = sums[n] + samples[n + k].times(taps[k]) });
        });
        x = from(x, BLOCK);
    }
    for (&tap, samples) in rest.iter().zip(x.array_windows::<BLOCK>()) {
        unrolled!(n in [0, 1, 2, 3, 4, 5, 6, 7] { sums[n] = sums[n] + samples[n].times(tap) });
    }
    sums
}
