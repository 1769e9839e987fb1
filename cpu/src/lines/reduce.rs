//! The sum, least or greatest element of each segment.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

use kernlet_simd::{F32, Simd, dispatch};

use super::fold::{Combine, Max, Min, Sum, WrappingSum, fold_spans};
use super::{Blocks, Lines, STRIP, Visit};
use crate::spans::each_span;
use crate::{Output, Worker};

/// What is made of a segment.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    /// Its sum.
    Sum,
    /// Its least element.
    Min,
    /// Its greatest element.
    Max,
    /// The sum of the integers that have its elements' bits.
    WrappingSum,
}

impl Lines {
    /// Makes a result for each segment.
    pub fn reduce(
        &self,
        reduction: Reduction,
        x: &[f32],
        y: Output<'_, f32>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        (self.elements() <= x.len() && self.results() <= y.as_ptr().len()).then_some(())?;
        while let Some(blocks) = self.deal(worker.parts, 2) {
            match reduction {
                Reduction::Sum => dispatch!(worker.level, simd => reduce::<_, Sum>(simd, blocks, x, &y)),
                Reduction::Min => dispatch!(worker.level, simd => reduce::<_, Min>(simd, blocks, x, &y)),
                Reduction::Max => dispatch!(worker.level, simd => reduce::<_, Max>(simd, blocks, x, &y)),
                Reduction::WrappingSum => {
                    dispatch!(worker.level, simd => reduce::<_, WrappingSum>(simd, blocks, x, &y))
                }
            }?;
        }
        Some(())
    }
}

#[inline(always)]
fn reduce<S: Simd, C: Combine>(simd: S, blocks: Blocks, x: &[f32], y: &Output<'_, f32>) -> Option<()> {
    let (lines, neutral) = (blocks.lines, F32::splat(simd, C::NEUTRAL));
    let mut totals = [0.0; STRIP];
    for block in blocks {
        // SAFETY: the block was dealt to this thread, and blocks share no results.
        let y = unsafe { y.range(block.results(&lines)) }?;
        if lines.inner == 1 {
            let x = &x[block.elements()];
            y[0] = fold_spans!(C, simd, x.len(), |span| span.load(x)).lane(0);
            continue;
        }
        for along in block.visits() {
            let visit = Visit::new(x, lines.inner, &block, &along);
            each_span!(simd, 0..block.width, |span| {
                let mut total = neutral;
                for n in 0..visit.depth {
                    total = C::of(total, visit.load(n, span));
                }
                if along.start > block.along.start {
                    total = C::of(total, span.whole().load(&totals));
                }
                if along.end == block.along.end {
                    span.store(total, y);
                } else {
                    span.whole().store(total, &mut totals);
                }
            });
        }
    }
    Some(())
}
