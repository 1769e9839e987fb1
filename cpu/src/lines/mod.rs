//! Loops along one axis of a tensor: reductions, running sums, softmax and layer normalisation.
#![allow(unsafe_code, reason = "checks the bounds of a visit once")]

mod argmax;
mod fold;
mod normalise;
mod reduce;
mod scan;
#[cfg(test)]
mod tests;

use core::ops::Range;

use kernlet_simd::{F32, Simd};
pub use normalise::{layer_norm, softmax};
pub use reduce::Reduction;

use crate::Parts;
use crate::spans::Span;

/// The most lines that are worked on side by side.
const STRIP: usize = 1024;
/// The elements of a line that are taken in one visit, where lines lie side by side.
const DEPTH: usize = 8;

/// The lines of a tensor `[outer, len, inner]`, each cut into segments.
///
/// A result for each segment has the shape `[segments, count]`.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    count: usize,
    len: usize,
    inner: usize,
    segment_len: usize,
    segments: usize,
}

impl Lines {
    /// `count` is `outer × inner`. No number may be 0.
    pub fn new(count: usize, len: usize, inner: usize, segment_len: usize) -> Option<Self> {
        let fits = count.checked_mul(len)? > 0 && count.is_multiple_of(inner) && segment_len > 0;
        let segment_len = segment_len.min(len);
        (fits && len <= i32::MAX as usize).then(|| Self {
            count,
            len,
            inner,
            segment_len,
            segments: len.div_ceil(segment_len),
        })
    }

    /// How many lines there are.
    pub const fn count(&self) -> usize {
        self.count
    }

    /// How many segments each line has.
    pub const fn segments(&self) -> usize {
        self.segments
    }

    const fn elements(&self) -> usize {
        self.count * self.len
    }

    const fn results(&self) -> usize {
        self.count * self.segments
    }

    /// The next blocks that this thread is to work on, if a vector takes `cost` instructions.
    fn deal(&self, parts: &mut dyn Parts, cost: usize) -> Option<Blocks> {
        let (strips, width) = (self.inner.div_ceil(STRIP), self.inner.min(STRIP));
        let vectors =
            if self.inner == 1 { self.segment_len / 8 } else { self.segment_len * width.div_ceil(8) };
        let dealt = parts
            .next(self.count / self.inner * strips * self.segments, (vectors + 8).saturating_mul(cost))?;
        let (strip, segment) = (dealt.start / self.segments, dealt.start % self.segments);
        Some(Blocks {
            lines: *self,
            left: dealt.len(),
            outer: strip / strips,
            column: strip % strips * STRIP,
            segment,
        })
    }
}

/// One segment of each of some lines that lie side by side.
struct Block {
    /// The first line's number, and the index of its first element.
    line: usize,
    start: usize,
    /// How many lines there are.
    width: usize,
    segment: usize,
    /// The segment's positions along a line.
    along: Range<usize>,
}

impl Block {
    /// Its place in a result for each segment.
    #[inline(always)]
    fn results(&self, lines: &Lines) -> Range<usize> {
        let first = self.segment * lines.count + self.line;
        first..first + self.width
    }

    /// Its elements, if the lines are contiguous.
    #[inline(always)]
    fn elements(&self) -> Range<usize> {
        self.start + self.along.start..self.start + self.along.end
    }

    /// Its positions, [`DEPTH`] at a time.
    #[inline(always)]
    fn visits(&self) -> impl Iterator<Item = Range<usize>> {
        self.along.clone().step_by(DEPTH).map(|first| first..self.along.end.min(first + DEPTH))
    }
}

/// The elements of a block at some positions along its lines.
struct Visit<'a> {
    x: &'a [f32],
    inner: usize,
    width: usize,
    depth: usize,
}

impl<'a> Visit<'a> {
    #[inline(always)]
    fn new(x: &'a [f32], inner: usize, block: &Block, along: &Range<usize>) -> Self {
        let (width, depth) = (block.width, along.len());
        Self {
            x: &x[block.start + along.start * inner..][..(depth - 1) * inner + width],
            inner,
            width,
            depth,
        }
    }

    /// The elements of some lines at the visit's position number `n`.
    #[inline(always)]
    fn load<S: Simd>(&self, n: usize, span: Span<S>) -> F32<S> {
        assert!(n < self.depth && span.at + span.count <= self.width);
        // SAFETY: `x` has `width` elements at each of `depth` positions.
        F32::load_first(span.simd, unsafe { self.x.get_unchecked(span.moved(n * self.inner).range()) })
    }
}

/// Blocks in order: the segments of a strip of lines follow one another.
struct Blocks {
    lines: Lines,
    left: usize,
    outer: usize,
    column: usize,
    segment: usize,
}

impl Iterator for Blocks {
    type Item = Block;

    #[inline(always)]
    fn next(&mut self) -> Option<Block> {
        self.left = self.left.checked_sub(1)?;
        let Self { lines: Lines { len, inner, segment_len, segments, .. }, outer, column, segment, .. } =
            *self;
        self.segment += 1;
        if self.segment == segments {
            (self.segment, self.column) = (0, column + STRIP);
            if self.column >= inner {
                (self.column, self.outer) = (0, outer + 1);
            }
        }
        Some(Block {
            line: outer * inner + column,
            start: outer * inner * len + column,
            width: STRIP.min(inner - column),
            segment,
            along: segment * segment_len..len.min((segment + 1) * segment_len),
        })
    }
}
