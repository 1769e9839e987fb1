//! The discrete cosine transform.

use core::marker::PhantomData;

use crate::Sample;
use crate::math::{cos_turns, pow};
use crate::sample::Factor;

/// The first `COUNT` coefficients of the orthonormal DCT-II of `N` numbers. Its table takes `4 × N × COUNT` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Dct<T, const N: usize, const COUNT: usize> {
    rows: [[Factor; N]; COUNT],
    sample: PhantomData<T>,
}

impl<T: Sample, const N: usize, const COUNT: usize> Dct<T, N, COUNT> {
    /// `N` is below 256, which keeps a sum in fixed point from overflowing.
    pub const fn new() -> Self {
        const { assert!(COUNT <= N && N < 256, "a DCT takes under 256 numbers, and gives at most as many") };
        let (mut rows, mut n) = ([[Factor::ZERO; N]; COUNT], 0);
        while n < N * COUNT {
            rows[n / N][n % N] = Factor::new::<T>(dct_weight(n / N, n % N, N));
            n += 1;
        }
        Self { rows, sample: PhantomData }
    }

    /// In fixed point the results saturate.
    pub fn apply(&self, x: &[T; N]) -> [T; COUNT] {
        let mut y = [T::ZERO; COUNT];
        for (y, row) in y.iter_mut().zip(&self.rows) {
            *y = T::round(
                x.iter().zip(row).fold(T::Sum::default(), |sum, (x, &weight)| sum + x.times(weight)),
            );
        }
        y
    }
}

impl<T: Sample, const N: usize, const COUNT: usize> Default for Dct<T, N, COUNT> {
    fn default() -> Self {
        Self::new()
    }
}

/// The weight of one among `len` numbers in a coefficient.
pub const fn dct_weight(coefficient: usize, index: usize, len: usize) -> f64 {
    let scale = pow(if coefficient == 0 { 1.0 } else { 2.0 } / len as f64, 0.5);
    scale * cos_turns((coefficient * (2 * index + 1)) as f64 / (4 * len) as f64)
}
