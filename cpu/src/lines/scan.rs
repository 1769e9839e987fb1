//! Running sums, each including its own element.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

use kernlet_simd::{F32, I32, Simd, dispatch};

use super::fold::{Combine, Sum, WrappingSum};
use super::{Blocks, Lines, STRIP};
use crate::spans::{Span, each_span, holds, lane_numbers, permuted};
use crate::{Input, Output, Worker};

impl Lines {
    /// Makes the running sums of floats, or of the integers that have their bits if it `wraps`.
    ///
    /// `totals` has the [sum](Self::reduce) of each segment, but for the last of each line.
    pub fn scan(
        &self,
        wraps: bool,
        x: Input<'_>,
        totals: &[f32],
        y: Output<'_, f32>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        holds(x, self.elements())?;
        (self.elements() <= y.as_ptr().len() && self.results() - self.count <= totals.len()).then_some(())?;
        while let Some(blocks) = self.deal(worker.parts, 8) {
            if wraps {
                dispatch!(worker.level, simd => scan::<_, WrappingSum>(simd, blocks, x, totals, &y))?;
            } else {
                dispatch!(worker.level, simd => scan::<_, Sum>(simd, blocks, x, totals, &y))?;
            }
        }
        Some(())
    }
}

#[inline(always)]
fn scan<S: Simd, C: Combine>(
    simd: S,
    blocks: Blocks,
    x: Input<'_>,
    totals: &[f32],
    y: &Output<'_, f32>,
) -> Option<()> {
    let (lines, zero) = (blocks.lines, F32::splat(simd, 0.0));
    // For each line, the total of its first `counted` segments, and its sum so far.
    let ([mut before, mut sums], mut counted) = ([[0.0; STRIP]; 2], 0);
    for block in blocks {
        counted = counted.min(block.segment);
        each_span!(simd, 0..block.width, |span| {
            let mut total = if counted == 0 { zero } else { span.whole().load(&before) };
            for segment in counted..block.segment {
                total = C::of(total, span.moved(segment * lines.count + block.line).load(totals));
            }
            span.whole().store(total, &mut before);
        });
        counted = block.segment;
        if lines.inner == 1 {
            // SAFETY: the block was dealt to this thread, and blocks share no elements.
            let y = unsafe { y.range(block.elements()) }?;
            scan_line::<S, C>(F32::splat(simd, before[0]), x.map(|x| &x[block.elements()]), y);
            continue;
        }
        for along in block.visits() {
            each_span!(simd, 0..block.width, |span| {
                let mut sum =
                    span.whole().load(if along.start == block.along.start { &before } else { &sums });
                for position in along.clone() {
                    let place = span.moved(block.start + position * lines.inner);
                    // SAFETY: as above.
                    let y = unsafe { y.range(place.range()) }?;
                    sum = C::of(sum, F32::load_first(simd, x.map_or(&*y, |x| &x[place.range()])));
                    Span { at: 0, ..span }.store(sum, y);
                }
                span.whole().store(sum, &mut sums);
            });
        }
    }
    Some(())
}

#[inline(always)]
#[expect(unused_assignments, reason = "nothing follows the last span")]
fn scan_line<S: Simd, C: Combine>(mut before: F32<S>, x: Input<'_>, y: &mut [f32]) {
    let (simd, lanes) = (before.1, lane_numbers(before.1));
    each_span!(simd, 0..y.len(), |span| {
        let mut sums = span.load(x.unwrap_or(y));
        for bit in 0..S::LANES.ilog2() {
            let earlier = lanes - (1 << bit);
            sums = C::of(sums, F32::splat(simd, 0.0).if_else(earlier.lt(0), permuted(sums, earlier.max(0))));
        }
        span.store(C::of(before, sums), y);
        before = C::of(before, permuted(sums, I32::splat(simd, S::LANES as i32 - 1)));
    });
}
