//! Fast Fourier transforms whose length is a power of two.

use core::marker::PhantomData;

use kernlet_core::{Error, Result};

use crate::butterflies::{four, reversed, stage_of, stages, two, two_turned};
use crate::math::clockwise;
use crate::sample::Factor;
use crate::{Sample, same_length};

const TOO_LARGE: Error = Error::Operand(
    "the transform could overflow in fixed point: scale the signal down, or use fewer fraction bits",
);

type Twiddle = [Factor; 2];

/// The discrete Fourier transform of `N` complex numbers, each with its real part first. Its table takes `8 × N` bytes.
///
/// In fixed point, the magnitudes of a signal's parts must add up to less than 49% of the greatest number.
#[derive(Clone, Copy, Debug)]
pub struct Fft<T, const N: usize> {
    twiddles: [Twiddle; N],
    sample: PhantomData<T>,
}

impl<T: Sample, const N: usize> Fft<T, N> {
    /// `N` is a power of two, from 4 on.
    pub const fn new() -> Self {
        const { assert!(N.is_power_of_two() && N >= 4, "an FFT's length is a power of two, from 4 on") };
        let mut twiddles = [[Factor::ZERO; 2]; N];
        fill_stages::<T>(&mut twiddles);
        Self { twiddles, sample: PhantomData }
    }

    /// From a signal to its spectrum, unscaled.
    pub fn forward(&self, x: &[[T; 2]; N], y: &mut [[T; 2]; N]) -> Result<()> {
        if T::excess_bits(x.as_flattened()) > 0 {
            return Err(TOO_LARGE);
        }
        transform(&self.twiddles, |n| x[n % N], y);
        Ok(())
    }

    /// Back again, divided by `N`.
    pub fn inverse(&self, x: &[[T; 2]; N], y: &mut [[T; 2]; N]) -> Result<()> {
        // Fixed point divides first by as much as it must. Swapping the parts reverses the transform.
        let before = T::excess_bits(x.as_flattened());
        let after = N.ilog2().checked_sub(before).ok_or(TOO_LARGE)?;
        let swapped = |[re, im]: [T; 2], bits| [im.shifted_down(bits), re.shifted_down(bits)];
        transform(&self.twiddles, |n| swapped(x[n % N], before), y);
        y.iter_mut().for_each(|z| *z = swapped(*z, after));
        Ok(())
    }
}

impl<T: Sample, const N: usize> Default for Fft<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

/// The spectrum of `N` real numbers, at half the cost of an [`Fft`] and with the same limit in fixed point.
#[derive(Clone, Copy, Debug)]
pub struct RealFft<T, const N: usize> {
    /// The first half serves the stages, and the next quarter untangles the bins.
    twiddles: [Twiddle; N],
    sample: PhantomData<T>,
}

impl<T: Sample, const N: usize> RealFft<T, N> {
    /// `N` is a power of two, from 8 on.
    pub const fn new() -> Self {
        const { assert!(N.is_power_of_two() && N >= 8, "a real FFT's length is a power of two, from 8 on") };
        let mut twiddles = [[Factor::ZERO; 2]; N];
        let (first, second) = twiddles.split_at_mut(N / 2);
        fill_stages::<T>(first);
        let mut bin = 0;
        while bin < N / 4 {
            second[bin] = twiddle::<T>(bin + 1, N);
            bin += 1;
        }
        Self { twiddles, sample: PhantomData }
    }

    /// Gives the `N / 2 + 1` bins from 0 Hz to half the sample rate, unscaled.
    pub fn forward(&self, x: &[T; N], spectrum: &mut [[T; 2]]) -> Result<()> {
        same_length(spectrum.len(), N / 2 + 1)?;
        if T::excess_bits(x) > 0 {
            return Err(TOO_LARGE);
        }
        if let [bins @ .., last] = spectrum {
            *last = [self.all_but_the_last_bin(|n| x[n % N], bins), T::ZERO];
        }
        Ok(())
    }

    /// Fills `N / 2` bins, and gives the last. Even and odd samples go through as the parts of one complex signal.
    #[inline(always)]
    pub(crate) fn all_but_the_last_bin(&self, sample: impl Fn(usize) -> T, bins: &mut [[T; 2]]) -> T {
        let (for_stages, for_bins) = self.twiddles.split_at(N / 2);
        transform(for_stages, |n| [sample(2 * n), sample(2 * n + 1)], bins);
        let [first, rest @ ..] = bins else { return T::ZERO };
        let Some((low, [middle, high @ ..])) = rest.split_at_mut_checked(N / 4 - 1) else { return T::ZERO };
        for ((own, mirror), twiddle) in low.iter_mut().zip(high.iter_mut().rev()).zip(for_bins) {
            let even = [own[0].plus(mirror[0]), own[1].minus(mirror[1])];
            let odd = turned([own[1].plus(mirror[1]), mirror[0].minus(own[0])], twiddle);
            let [even, odd] = [even, odd].map(|[re, im]| [re.shifted_down(1), im.shifted_down(1)]);
            *own = [even[0].plus(odd[0]), even[1].plus(odd[1])];
            *mirror = [even[0].minus(odd[0]), odd[1].minus(even[1])];
        }
        middle[1] = T::ZERO.minus(middle[1]);
        let [re, im] = *first;
        *first = [re.plus(im), T::ZERO];
        re.minus(im)
    }
}

impl<T: Sample, const N: usize> Default for RealFft<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

/// The radix of the first stage, which needs no table and leaves a power of four.
const fn first_radix(len: usize) -> usize {
    if len.trailing_zeros().is_multiple_of(2) { 4 } else { 8 }
}

const fn twiddle<T: Sample>(part: usize, whole: usize) -> Twiddle {
    let [re, im] = clockwise(part, whole);
    [Factor::new::<T>(re), Factor::new::<T>(im)]
}

/// Three twiddles for each bin of each later stage, for a transform as long as the table.
const fn fill_stages<T: Sample>(table: &mut [Twiddle]) {
    let (first, mut n) = (first_radix(table.len()), 0);
    while n < table.len() - first {
        let (width, bin) = stage_of(n / 3, first);
        table[n] = twiddle::<T>(bin * (n % 3 + 1), 4 * width);
        n += 1;
    }
}

#[inline(always)]
fn turned<T: Sample>([re, im]: [T; 2], &[cos, sin]: &Twiddle) -> [T; 2] {
    [
        T::round_within_range(re.times(cos) - im.times(sin)),
        T::round_within_range(re.times(sin) + im.times(cos)),
    ]
}

/// Transforms the numbers that `load` gives. There are as many as `twiddles` and `y` have.
#[inline(always)]
fn transform<T: Sample>(twiddles: &[Twiddle], load: impl Fn(usize) -> [T; 2], y: &mut [[T; 2]]) {
    let radix = first_radix(twiddles.len());
    let groups = twiddles.len() / radix;
    let gathered = |first: usize, step: usize| {
        four([load(first), load(first + step), load(first + 2 * step), load(first + 3 * step)])
    };
    if radix == 4 {
        for (n, y) in y.as_chunks_mut().0.iter_mut().enumerate() {
            *y = gathered(reversed(n, groups.trailing_zeros()), groups);
        }
    } else {
        for (n, y) in y.as_chunks_mut().0.iter_mut().enumerate() {
            let first = reversed(n, groups.trailing_zeros());
            *y = eight(gathered(first, 2 * groups), gathered(first + groups, 2 * groups));
        }
    }
    later_stages(y, radix, twiddles.as_chunks().0);
}

#[inline(never)]
fn later_stages<T: Sample>(y: &mut [[T; 2]], width: usize, twiddles: &[[Twiddle; 3]]) {
    stages(y, width, twiddles, |[a, b, c, d], [first, second, third]| {
        four([a, turned(b, first), turned(c, second), turned(d, third)])
    });
}

/// Joins the transforms of the even and of the odd ones among eight numbers.
#[inline(always)]
fn eight<T: Sample>(even: [[T; 2]; 4], odd: [[T; 2]; 4]) -> [[T; 2]; 8] {
    let root = const { Factor::new::<T>(core::f64::consts::FRAC_1_SQRT_2) };
    let scaled = |x: T| T::round_within_range(x.times(root));
    let eighth = |[re, im]: [T; 2]| [scaled(re.plus(im)), scaled(im.minus(re))];
    let ([y0, y4], [y1, y5]) = (two(even[0], odd[0]), two(even[1], eighth(odd[1])));
    let ([y2, y6], [y3, y7]) = (two_turned(even[2], odd[2]), two_turned(even[3], eighth(odd[3])));
    [y0, y1, y2, y3, y4, y5, y6, y7]
}
