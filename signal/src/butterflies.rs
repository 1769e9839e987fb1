//! What every FFT here shares: the order of its inputs, the walk through a stage, and the butterflies.
//!
//! Inputs are gathered in bit-reversed order. Each stage then joins four neighbouring spectra of `width` bins.

use crate::sample::Arithmetic;

/// `index` with its low `bits` bits in reverse order.
#[inline(always)]
pub(crate) fn reversed(index: usize, bits: u32) -> usize {
    index.reverse_bits().unbounded_shr(usize::BITS - bits)
}

/// The width and the bin of an entry among the twiddles of all stages, which follow one another from `width` on.
pub(crate) const fn stage_of(mut entry: usize, mut width: usize) -> (usize, usize) {
    while entry >= width {
        (entry, width) = (entry - width, width * 4);
    }
    (width, entry)
}

/// Runs the stages from `width` on. `butterfly` takes a bin of the spectra of the samples 0, 1, 2 and 3 modulo 4.
#[inline(always)]
pub(crate) fn stages<Z: Copy, W>(
    y: &mut [Z],
    mut width: usize,
    mut twiddles: &[[W; 3]],
    butterfly: impl Fn([Z; 4], &[W; 3]) -> [Z; 4],
) {
    while width < y.len()
        && let Some(own) = twiddles.split_off(..width)
    {
        let mut rest = &mut *y;
        while let [Some(a), Some(b), Some(c), Some(d)] = [(); 4].map(|()| rest.split_off_mut(..width)) {
            for ((((a, b), c), d), twiddles) in a.iter_mut().zip(b).zip(c).zip(d).zip(own) {
                [*a, *b, *c, *d] = butterfly([*a, *c, *b, *d], twiddles);
            }
        }
        width *= 4;
    }
}

/// The sum and the difference of two complex numbers.
#[inline(always)]
pub(crate) fn two<T: Arithmetic>(a: [T; 2], b: [T; 2]) -> [[T; 2]; 2] {
    [[a[0].plus(b[0]), a[1].plus(b[1])], [a[0].minus(b[0]), a[1].minus(b[1])]]
}

/// The same of `a` and `-i × b`.
#[inline(always)]
pub(crate) fn two_turned<T: Arithmetic>(a: [T; 2], b: [T; 2]) -> [[T; 2]; 2] {
    [[a[0].plus(b[1]), a[1].minus(b[0])], [a[0].minus(b[1]), a[1].plus(b[0])]]
}

/// The transform of four numbers.
#[inline(always)]
pub(crate) fn four<T: Arithmetic>([a, b, c, d]: [[T; 2]; 4]) -> [[T; 2]; 4] {
    let ([even_sum, even_difference], [odd_sum, odd_difference]) = (two(a, c), two(b, d));
    let ([first, third], [second, fourth]) =
        (two(even_sum, odd_sum), two_turned(even_difference, odd_difference));
    [first, second, third, fourth]
}
