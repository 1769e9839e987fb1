//! Filters and spectra of signals.

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Encoder, Error, Kernel, Result, Tensor};

use crate::Real;
use crate::launch::{frees, groups, package, require, shape, words};
use crate::long::{LongForm, load_long};

/// Invocations in a workgroup of either kernel, which make one number each.
pub(crate) const WIDTH: usize = 128;

/// A causal FIR filter along the last axis: `y[i]` is the sum of `taps[k] × x[i - k]`.
#[derive(Debug)]
pub struct Fir {
    kernel: Kernel,
    long: LongForm,
}

impl Fir {
    /// Loads it.
    pub fn load(device: &Device<impl Backend>) -> Result<Self> {
        let kernel = device.load(&package!(fir))?;
        Ok(Self { kernel, long: load_long!(device, fir_long, [kernel])? })
    }

    /// Samples before the start of a row of `x` are 0. If the rows of `y` are shorter, they are the end of the
    /// result: so to filter a stream, start each row of `x` with the last `taps.len() - 1` samples of the one before.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        taps: Tensor<T>,
        y: Tensor<T>,
    ) -> Result<()> {
        let (&[ref rows @ .., samples], &[ref out_rows @ .., len]) = (x.shape(), y.shape()) else {
            return Err(Error::Operand("a signal has at least one axis"));
        };
        shape(out_rows, rows)?;
        require(len <= samples, "a filter cannot give more samples than it takes")?;
        require(!taps.is_empty(), "a filter has at least one tap")?;
        if y.is_empty() {
            return Ok(());
        }
        let params = words([y.len(), len, samples - len, taps.len()]);
        let (kernel, count) = match self.long.replacing(&[taps.len().min(samples)]) {
            Some(long) => (long, y.len()),
            None => (self.kernel, y.len().div_ceil(WIDTH)),
        };
        encoder.run(kernel, (x, taps, y, params), groups(count))
    }
}

frees!(Fir: kernel; long);

/// Which way an [`Fft`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// From a signal to its spectrum, unscaled.
    Forward,
    /// Back again, divided by the length.
    Inverse,
}

/// The discrete Fourier transform of complex signals of any length.
///
/// Its time for each number grows with the sum of the length's prime factors, so a large prime is slow.
#[derive(Debug)]
pub struct Fft {
    kernel: Kernel,
    long: LongForm,
    direction: Direction,
}

impl Fft {
    /// Loads it for one direction.
    pub fn load(device: &Device<impl Backend>, direction: Direction) -> Result<Self> {
        let kernel = device.load(&package!(fft))?;
        Ok(Self { kernel, long: load_long!(device, fft_long, [kernel])?, direction })
    }

    /// All three are `[.., length, 2]`, with real parts first. `spare` is overwritten.
    pub fn run<T: Real>(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        x: Tensor<T>,
        spare: Tensor<T>,
        y: Tensor<T>,
    ) -> Result<()> {
        let &[.., len, 2] = x.shape() else {
            return Err(Error::Operand("a complex signal has the shape [.., length, 2]"));
        };
        shape(y.shape(), x.shape())?;
        shape(spare.shape(), x.shape())?;
        if y.is_empty() {
            return Ok(());
        }
        if len == 1 {
            return encoder.copy(x, y);
        }
        let (numbers, inverse) = (y.len() / 2, self.direction == Direction::Inverse);
        // Passes go to and fro, and the last must end in `y`.
        let (mut to, mut other) = if radices(len).count() % 2 == 1 { (y, spare) } else { (spare, y) };
        let (mut from, mut done) = (x, 1);
        for radix in radices(len) {
            let [high, low] = step(done * radix);
            let params = words([numbers, len, done, radix, high, low, inverse.into()]);
            let (kernel, count) = match self.long.replacing(&[radix]) {
                Some(long) => (long, numbers),
                None => (self.kernel, numbers.div_ceil(WIDTH)),
            };
            encoder.run(kernel, (from, to, params), groups(count))?;
            (from, to, other, done) = (to, other, to, done * radix);
        }
        Ok(())
    }
}

frees!(Fft: kernel; long);

/// The high and low words of `1 / span` of a turn, in 64 bits. `span` is at least 2.
#[inline]
pub(crate) fn step(span: usize) -> [usize; 2] {
    let step = u64::MAX / span as u64 + u64::from(span.is_power_of_two());
    [step >> 32, step & 0xffff_ffff].map(|half| half as usize)
}

/// The prime factors of `len`, with twos paired into fours.
fn radices(mut len: usize) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let trials = core::iter::once(4).chain(2..=len.isqrt()).chain([len]);
        let radix = trials.take_while(|_| len > 1).find(|&radix| len.is_multiple_of(radix))?;
        len /= radix;
        Some(radix)
    })
}
