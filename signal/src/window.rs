//! Windows, which taper a frame before its transform.

use core::marker::PhantomData;

use crate::Sample;
use crate::math::cos_turns;
use crate::sample::Factor;

/// The shape of a window. Each is periodic, as SciPy's `get_window` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Taper {
    /// A raised cosine.
    Hann,
    /// The same, which falls only to 0.08.
    Hamming,
    /// Two cosines, with lower side lobes.
    Blackman,
}

impl Taper {
    /// The weight of one sample among `len`.
    #[doc(hidden)]
    pub const fn weight(self, index: usize, len: usize) -> f64 {
        let turns = index as f64 / len as f64;
        match self {
            Self::Hann => 0.5 - 0.5 * cos_turns(turns),
            Self::Hamming => 0.54 - 0.46 * cos_turns(turns),
            Self::Blackman => 0.42 - 0.5 * cos_turns(turns) + 0.08 * cos_turns(2.0 * turns),
        }
    }

    /// The weights of `len` samples, and zeros after them.
    pub(crate) const fn table<T: Sample, const N: usize>(self, len: usize) -> [Factor; N] {
        let (mut weights, mut n) = ([Factor::ZERO; N], 0);
        while n < len {
            weights[n] = Factor::new::<T>(self.weight(n, len));
            n += 1;
        }
        weights
    }
}

/// The weights of a frame of `N` samples.
#[derive(Clone, Copy, Debug)]
pub struct Window<T, const N: usize> {
    weights: [Factor; N],
    sample: PhantomData<T>,
}

impl<T: Sample, const N: usize> Window<T, N> {
    /// Of this shape.
    pub const fn new(taper: Taper) -> Self {
        Self { weights: taper.table::<T, N>(N), sample: PhantomData }
    }

    /// Multiplies each sample by its weight.
    pub fn apply(&self, frame: &mut [T; N]) {
        frame.iter_mut().zip(&self.weights).for_each(|(x, &weight)| *x = T::round(x.times(weight)));
    }
}
