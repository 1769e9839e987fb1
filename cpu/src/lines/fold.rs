//! Combines the elements of a line into one.

use kernlet_simd::{F32, Simd};

use crate::spans::{Span, each_span, lane_numbers, permuted};

/// The elements that are summed before their total joins that of the line, which limits the rounding error.
const RUN: usize = 4096;
/// Enough totals to hide the latency of an addition.
const TOTALS: usize = 4;

/// An associative and commutative function.
pub(super) trait Combine {
    /// What changes nothing.
    const NEUTRAL: f32;

    fn of<S: Simd>(a: F32<S>, b: F32<S>) -> F32<S>;
}

macro_rules! combinations {
    ($($(#[$doc:meta])* $name:ident: $neutral:expr, |$a:ident, $b:ident| $result:expr;)*) => {$(
        $(#[$doc])*
        pub(super) struct $name;

        impl Combine for $name {
            const NEUTRAL: f32 = $neutral;

            #[inline(always)]
            fn of<S: Simd>($a: F32<S>, $b: F32<S>) -> F32<S> {
                $result
            }
        }
    )*};
}

combinations! {
    Sum: 0.0, |a, b| a + b;
    Min: f32::INFINITY, |a, b| a.min(b);
    Max: f32::NEG_INFINITY, |a, b| a.max(b);
    /// Takes the bits for integers.
    WrappingSum: 0.0, |a, b| F32::from_bits(a.to_bits() + b.to_bits());
    /// Takes the bits for unsigned integers.
    MinUnsigned: f32::from_bits(u32::MAX), |a, b| F32::from_bits(a.to_bits().min_unsigned(b.to_bits()));
}

/// All the lanes combined, in every lane.
#[inline(always)]
pub(super) fn across<S: Simd, C: Combine>(mut x: F32<S>) -> F32<S> {
    for bit in 0..S::LANES.ilog2() {
        x = C::of(x, permuted(x, lane_numbers(x.1) ^ (1 << bit)));
    }
    x
}

/// The `len` elements that `term` gives combined, in every lane.
#[inline(always)]
pub(super) fn fold<S: Simd, C: Combine>(
    simd: S,
    len: usize,
    mut term: impl FnMut(Span<S>) -> F32<S>,
) -> F32<S> {
    let neutral = F32::splat(simd, C::NEUTRAL);
    let (mut total, mut at, step) = (neutral, 0, TOTALS * S::LANES);
    while at + step <= len {
        let (end, mut totals) = (len.min(at + RUN), [neutral; TOTALS]);
        while at + step <= end {
            for (n, total) in totals.iter_mut().enumerate() {
                *total = C::of(*total, term(Span { simd, at: at + n * S::LANES, count: S::LANES }));
            }
            at += step;
        }
        total = C::of(total, C::of(C::of(totals[0], totals[1]), C::of(totals[2], totals[3])));
    }
    each_span!(simd, at..len, |span| total = C::of(total, span.pad(term(span), C::NEUTRAL)));
    across::<S, C>(total)
}

/// Calls [`fold`] with a term that is inlined.
macro_rules! fold_spans {
    ($combine:ty, $simd:expr, $len:expr, |$span:ident| $term:expr) => {
        $crate::lines::fold::fold::<S, $combine>(
            $simd,
            $len,
            #[inline(always)]
            |$span| $term,
        )
    };
}

pub(super) use fold_spans;
