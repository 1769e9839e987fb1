//! The real FFT of 16 bits. To give TFLite Micro's bits, it has the stages of KISS FFT, and rounds where that does.

use crate::butterflies::{reversed, stage_of, stages};
use crate::math::{clockwise, nearest};

/// The fraction nearest to 1.
const ONE: i32 = i16::MAX as i32;

type Complex = [i32; 2];

/// For a transform of `N` real numbers. The first half serves the stages, and the next quarter untangles the bins.
#[derive(Clone, Copy, Debug)]
pub(super) struct Twiddles<const N: usize>([[i16; 2]; N]);

impl<const N: usize> Twiddles<N> {
    /// The width of the spectra that the first stage of radix 4 joins.
    const FIRST_WIDTH: usize = if N.trailing_zeros().is_multiple_of(2) { 2 } else { 1 };

    pub(super) const fn new() -> Self {
        let (mut table, mut n) = ([[0; 2]; N], 0);
        while n < N / 2 + N / 4 {
            let (width, bin) = stage_of(n / 3, Self::FIRST_WIDTH);
            let [re, im] =
                if n < N / 2 { clockwise(bin * (n % 3 + 1), 4 * width) } else { clockwise(n + 1 - N / 4, N) };
            table[n] = [nearest(re * ONE as f64) as i16, nearest(im * ONE as f64) as i16];
            n += 1;
        }
        Self(table)
    }

    /// Fills `N / 2` bins with the spectrum over `N`. The bank never reads the first, which is left tangled.
    #[inline(always)]
    pub(super) fn transform(&self, sample: impl Fn(usize) -> i16, bins: &mut [[i16; 2]]) {
        for (n, bin) in bins.iter_mut().enumerate() {
            let first = 2 * reversed(n, (N / 2).trailing_zeros());
            *bin = [sample(first), sample(first + 1)];
        }
        if Self::FIRST_WIDTH == 2 {
            for [a, b] in bins.as_chunks_mut().0 {
                [*a, *b] = both(divided(*a, 2), turned(divided(*b, 2), &[i16::MAX, 0])).map(stored);
            }
        }
        let (for_stages, for_bins) = self.0.split_at(N / 2);
        stages(bins, Self::FIRST_WIDTH, for_stages.as_chunks().0, butterfly);
        let Some(([_, low @ ..], [middle, high @ ..])) = bins.split_at_mut_checked(N / 4) else { return };
        for ((own, mirror), twiddle) in low.iter_mut().zip(high.iter_mut().rev()).zip(for_bins) {
            [*own, *mirror] = untangled(*own, *mirror, twiddle);
        }
        *middle = untangled(*middle, *middle, &[-i16::MAX, 0])[1];
    }
}

#[inline(always)]
fn rounded(product: i32) -> i32 {
    product.wrapping_add(1 << 14) >> 15
}

/// Leaves room for a sum of `radix` numbers.
#[inline(always)]
fn divided([re, im]: [i16; 2], radix: i32) -> Complex {
    [rounded(i32::from(re) * (ONE / radix)), rounded(i32::from(im) * (ONE / radix))]
}

#[inline(always)]
fn turned([re, im]: Complex, &[cos, sin]: &[i16; 2]) -> Complex {
    let (cos, sin) = (i32::from(cos), i32::from(sin));
    [rounded(re * cos - im * sin), rounded(re * sin + im * cos)]
}

#[inline(always)]
fn both(a: Complex, b: Complex) -> [Complex; 2] {
    [[a[0] + b[0], a[1] + b[1]], [a[0] - b[0], a[1] - b[1]]]
}

#[inline(always)]
fn stored([re, im]: Complex) -> [i16; 2] {
    [re as i16, im as i16]
}

#[inline(always)]
fn butterfly([a, b, c, d]: [[i16; 2]; 4], [first, second, third]: &[[i16; 2]; 3]) -> [[i16; 2]; 4] {
    let [even_sum, even_difference] = both(divided(a, 4), turned(divided(c, 4), second));
    let [odd_sum, [re, im]] = both(turned(divided(b, 4), first), turned(divided(d, 4), third));
    let ([a, c], [b, d]) = (both(even_sum, odd_sum), both(even_difference, [im, -re]));
    [stored(a), stored(b), stored(c), stored(d)]
}

/// A bin of the real signal and its mirror image, from those of the complex one.
#[inline(always)]
fn untangled(own: [i16; 2], [re, im]: [i16; 2], twiddle: &[i16; 2]) -> [[i16; 2]; 2] {
    let [even, difference] = both(divided(own, 2), divided([re, im.wrapping_neg()], 2));
    let [re, im] = stored(turned(difference, twiddle));
    let [own, mirror] = both(even, [re.into(), im.into()]);
    [stored([own[0] >> 1, own[1] >> 1]), stored([mirror[0] >> 1, -mirror[1] >> 1])]
}
