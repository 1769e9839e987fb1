//! Banks of triangular filters on the mel scale.

use core::marker::PhantomData;

use kernlet_core::{Error, Result};

use crate::math::ln;
use crate::sample::Factor;
use crate::triangles::Triangles;
use crate::{Sample, same_length};

/// The frequencies that a bank covers.
///
/// Its triangles have a height of 1, and are evenly spaced on HTK's scale, as TensorFlow's `linear_to_mel_weight_matrix`
/// makes them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mel {
    pub(crate) sample_rate: u32,
    pub(crate) low: f32,
    pub(crate) high: f32,
}

impl Mel {
    /// From the foot of the first triangle to that of the last. All three are in hertz.
    pub const fn new(sample_rate: u32, low: f32, high: f32) -> Self {
        Self { sample_rate, low, high }
    }

    #[doc(hidden)]
    pub const fn check(&self) -> Result<()> {
        if 0.0 <= self.low && self.low < self.high && self.high <= self.sample_rate as f32 / 2.0 {
            return Ok(());
        }
        Err(Error::Operand(
            "a mel bank's frequencies must rise, from at least 0 to at most half the sample rate",
        ))
    }

    /// Where a bin of an FFT of `len` lies: the triangle that rises there, and the rising and the falling weight.
    #[doc(hidden)]
    pub const fn place(&self, bin: usize, len: usize, bands: usize) -> Option<(usize, [f64; 2])> {
        let (hertz, low, high) =
            (bin as f64 * self.sample_rate as f64 / len as f64, self.low as f64, self.high as f64);
        let share = ln((700.0 + hertz) / (700.0 + low)) / ln((700.0 + high) / (700.0 + low));
        let position = share * (bands + 1) as f64;
        let (rising, rise) = (position as usize, position % 1.0);
        if position > 0.0 && rising <= bands && bin < len / 2 {
            Some((rising, [rise, 1.0 - rise]))
        } else {
            None
        }
    }
}

/// Sums the spectrum of an FFT of `N` into `BANDS` bands.
#[derive(Clone, Copy, Debug)]
pub struct MelBank<T, const N: usize, const BANDS: usize> {
    triangles: Triangles<Factor, N, BANDS>,
    sample: PhantomData<T>,
}

impl<T: Sample, const N: usize, const BANDS: usize> MelBank<T, N, BANDS> {
    /// Over these frequencies.
    pub const fn new(mel: Mel) -> Result<Self> {
        if let Err(error) = mel.check() {
            return Err(error);
        }
        let (mut triangles, mut bin) = (Triangles::empty(Factor::ZERO), 0);
        while bin < N / 2 {
            if let Some((rising, [rise, fall])) = mel.place(bin, N, BANDS) {
                triangles.push(bin, rising, [Factor::new::<T>(rise), Factor::new::<T>(fall)]);
            }
            bin += 1;
        }
        Ok(Self { triangles, sample: PhantomData })
    }

    /// Takes the magnitudes or the powers of `N / 2 + 1` bins. In fixed point the sums saturate.
    pub fn apply(&self, levels: &[T]) -> Result<[T; BANDS]> {
        same_length(levels.len(), N / 2 + 1)?;
        Ok(self.bands(levels, |&level| level, T::round))
    }

    #[inline(always)]
    pub(crate) fn bands<B>(
        &self,
        bins: &[B],
        level: impl Fn(&B) -> T,
        finish: impl Fn(T::Sum) -> T,
    ) -> [T; BANDS] {
        let mut bands = [T::ZERO; BANDS];
        let add = |sum, level: T, weight| T::saturating_sum(sum, level.times(weight));
        self.triangles.sums(bins, level, add, |band, sum| bands[band % BANDS] = finish(sum));
        bands
    }
}
