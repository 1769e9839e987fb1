//! Walks over elements that lie together: a thread's pieces of a result, and a piece a vector at a time.
#![allow(unsafe_code, reason = "threads write their own pieces of one result")]

use core::ops::Range;

use kernlet_simd::{F32, I32, MAX_LANES, Simd};

use crate::{Output, Parts};

/// The pieces of a result that this thread is dealt, each with its place.
pub(crate) struct Pieces<'a, T> {
    y: Output<'a, T>,
    len: usize,
    unit: usize,
    cost: usize,
    parts: &'a mut dyn Parts,
}

impl<'a, T> Pieces<'a, T> {
    /// Of the first `len` elements, cut between units of `unit` elements that take `cost` instructions.
    pub(crate) fn new(
        y: Output<'a, T>,
        len: usize,
        unit: usize,
        cost: usize,
        parts: &'a mut dyn Parts,
    ) -> Option<Self> {
        (unit > 0 && len <= y.as_ptr().len()).then_some(Self { y, len, unit, cost, parts })
    }
}

impl<'a, T> Iterator for Pieces<'a, T> {
    type Item = (Range<usize>, &'a mut [T]);

    fn next(&mut self) -> Option<Self::Item> {
        let units = self.parts.next(self.len.div_ceil(self.unit), self.cost)?;
        let range = units.start * self.unit..self.len.min(units.end.saturating_mul(self.unit));
        // SAFETY: no unit is dealt twice.
        Some((range.clone(), unsafe { self.y.range(range) }?))
    }
}

/// Up to a vector's worth of elements, at one place in any slice.
#[derive(Clone, Copy)]
pub(crate) struct Span<S> {
    pub(crate) simd: S,
    pub(crate) at: usize,
    pub(crate) count: usize,
}

impl<S: Simd> Span<S> {
    /// The same span, `by` elements further on.
    #[inline(always)]
    pub(crate) fn moved(self, by: usize) -> Self {
        Self { at: self.at + by, ..self }
    }

    /// The same span, with all of its lanes.
    #[inline(always)]
    pub(crate) fn whole(self) -> Self {
        Self { count: S::LANES, ..self }
    }

    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        self.at..self.at + self.count
    }

    #[inline(always)]
    pub(crate) fn load(self, x: &[f32]) -> F32<S> {
        F32::load_first(self.simd, &x[self.range()])
    }

    #[inline(always)]
    pub(crate) fn store(self, value: F32<S>, y: &mut [f32]) {
        value.store_first(&mut y[self.range()]);
    }

    /// Stores the low byte of each lane.
    #[inline(always)]
    pub(crate) fn store_bytes(self, value: I32<S>, y: &mut [u8]) {
        let (y, mut spare) = (&mut y[self.range()], [0; MAX_LANES]);
        let to = if self.count == S::LANES { &mut *y } else { &mut spare };
        // SAFETY: either slice has a byte for each lane.
        unsafe { self.simd.store_u8(to.as_mut_ptr(), value.0) };
        if self.count < S::LANES {
            y.copy_from_slice(&spare[..self.count]);
        }
    }

    /// `value`, with `filler` in the lanes past the span.
    #[inline(always)]
    pub(crate) fn pad(self, value: F32<S>, filler: f32) -> F32<S> {
        if self.count == S::LANES {
            return value;
        }
        value.if_else(lane_numbers(self.simd).lt(self.count as i32), filler)
    }
}

/// Runs a block for each [`Span`] of a range. It is written out twice, so that whole vectors need no mask.
macro_rules! each_span {
    ($simd:expr, $range:expr, |$span:ident| $body:expr) => {{
        let core::ops::Range { start: mut at, end } = $range;
        while at + S::LANES <= end {
            let $span = $crate::spans::Span { simd: $simd, at, count: S::LANES };
            $body;
            at += S::LANES;
        }
        if at < end {
            let $span = $crate::spans::Span { simd: $simd, at, count: end - at };
            $body;
        }
    }};
}

pub(crate) use each_span;

/// 0, 1, 2 and so on.
#[inline(always)]
pub(crate) fn lane_numbers<S: Simd>(simd: S) -> I32<S> {
    const NUMBERS: [i32; MAX_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    I32::load(simd, &NUMBERS)
}

/// The lanes of `x` that `lanes` name.
#[inline(always)]
pub(crate) fn permuted<S: Simd>(x: F32<S>, lanes: I32<S>) -> F32<S> {
    F32(x.1.permute(x.0, lanes.0), x.1)
}

/// An operand of a loop that can work in place: its elements, or `None` for those that the result has beforehand.
pub type Input<'a> = Option<&'a [f32]>;

/// Whether the operand has `len` elements, given that the result has.
pub(crate) fn holds(x: Input<'_>, len: usize) -> Option<()> {
    x.is_none_or(|x| len <= x.len()).then_some(())
}
