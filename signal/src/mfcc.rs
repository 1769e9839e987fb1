//! Mel-frequency cepstral coefficients.

use kernlet_core::{Error, Result};

use crate::sample::Factor;
use crate::{Dct, Mel, MelBank, RealFft, Sample, Taper, same_length};

/// What a band gets before its logarithm, so that silence has one.
pub const LOG_OFFSET: f64 = 1e-6;

/// From a frame of 16-bit samples to `COUNT` coefficients.
///
/// Full scale stands for 1. The steps are a Hann window, zeros up to `N`, the magnitudes of the spectrum, `BANDS` mel
/// bands, `ln(x + 10⁻⁶)`, and the orthonormal [`Dct`]. No frame can overflow the spectrum in fixed point.
#[derive(Clone, Copy, Debug)]
pub struct Mfcc<T, const N: usize, const BANDS: usize, const COUNT: usize> {
    frame: usize,
    window: [Factor; N],
    fft: RealFft<T, N>,
    bank: MelBank<T, N, BANDS>,
    dct: Dct<T, BANDS, COUNT>,
}

impl<T: Sample, const N: usize, const BANDS: usize, const COUNT: usize> Mfcc<T, N, BANDS, COUNT> {
    /// What a sum of `N` windowed samples leaves of 30 bits.
    const GUARD: u32 = 15 - N.ilog2();

    /// For frames of this many samples. `N` is a power of two from 8 to 4,096.
    pub const fn new(frame: usize, mel: Mel) -> Result<Self> {
        const { assert!(N <= 4096, "an MFCC's FFT has at most 4,096 samples") };
        match MelBank::new(mel) {
            _ if frame == 0 || frame > N => {
                Err(Error::Operand("a frame has from one sample to as many as its FFT"))
            }
            Ok(bank) => Ok(Self {
                frame,
                window: Taper::Hann.table::<T, N>(frame),
                fft: RealFft::new(),
                bank,
                dct: Dct::new(),
            }),
            Err(error) => Err(error),
        }
    }

    /// The coefficients of one frame. `scratch` is overwritten.
    pub fn run(&self, frame: &[i16], scratch: &mut [T; N]) -> Result<[T; COUNT]> {
        same_length(frame.len(), self.frame)?;
        let windowed = |n: usize| {
            let sample = T::from_pcm(frame.get(n).copied().unwrap_or(0), Self::GUARD);
            T::round_within_range(sample.times(self.window[n % N]))
        };
        let bins = scratch.as_chunks_mut().0;
        self.fft.all_but_the_last_bin(windowed, bins);
        let bands = self.bank.bands(bins, |&[re, im]| re.hypot(im), |sum| T::log_of_level(sum, Self::GUARD));
        Ok(self.dct.apply(&bands))
    }
}
