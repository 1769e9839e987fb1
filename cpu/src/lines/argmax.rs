//! The position of the first greatest element of each segment, and of each line.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

use kernlet_simd::{F32, I32, Simd, dispatch};

use super::fold::{Max, MinUnsigned, across};
use super::{Blocks, Lines, STRIP, Visit};
use crate::spans::{Pieces, each_span, lane_numbers};
use crate::{Output, Worker};

/// The vectors whose greatest elements are found before any position is looked at.
const GROUP: usize = 4;

impl Lines {
    /// For each segment, the position in the line of its first greatest element; or 0 unless that exceeds the line's first.
    pub fn argmax(&self, x: &[f32], y: Output<'_, u32>, worker: &mut Worker<'_>) -> Option<()> {
        (self.elements() <= x.len() && self.results() <= y.as_ptr().len()).then_some(())?;
        while let Some(blocks) = self.deal(worker.parts, 3) {
            dispatch!(worker.level, simd => argmax(simd, blocks, x, &y))?;
        }
        Some(())
    }

    /// For each line, the best of the positions that [`argmax`](Self::argmax) gave for its segments.
    pub fn best_of(
        &self,
        x: &[f32],
        candidates: &[u32],
        y: Output<'_, u32>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        (self.elements() <= x.len() && candidates.iter().all(|&at| (at as usize) < self.len)).then_some(())?;
        for (lines, y) in Pieces::new(y, self.count, 1, 8 * (candidates.len() / self.count), worker.parts)? {
            for (line, y) in lines.zip(y) {
                let x = &x[line / self.inner * self.inner * self.len + line % self.inner..];
                let mut best = (x[0], 0);
                for &position in candidates.iter().skip(line).step_by(self.count) {
                    let value = x[position as usize * self.inner];
                    if value > best.0 {
                        best = (value, position);
                    }
                }
                *y = best.1;
            }
        }
        Some(())
    }
}

/// The greatest value that each lane has met, and where it first did.
struct Best<S: Simd> {
    value: F32<S>,
    at: I32<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn meet(&mut self, value: F32<S>, at: usize) {
        self.at = I32::splat(value.1, at as i32).if_else(self.value.lt(value), self.at);
        self.value = value.max(self.value);
    }
}

#[inline(always)]
fn argmax<S: Simd>(simd: S, blocks: Blocks, x: &[f32], y: &Output<'_, u32>) -> Option<()> {
    let lines = blocks.lines;
    let [mut values, mut positions] = [[0.0; STRIP]; 2];
    for block in blocks {
        // SAFETY: the block was dealt to this thread, and blocks share no results.
        let y = unsafe { y.range(block.results(&lines)) }?;
        if lines.inner == 1 {
            let (value, position) = first_greatest(simd, &x[block.elements()]);
            y[0] = if value > x[block.start] { (block.along.start + position) as u32 } else { 0 };
            continue;
        }
        for along in block.visits() {
            let visit = Visit::new(x, lines.inner, &block, &along);
            each_span!(simd, 0..block.width, |span| {
                let (value, at) = if along.start == block.along.start {
                    (span.moved(block.start).load(x), I32::splat(simd, 0))
                } else {
                    (span.whole().load(&values), span.whole().load(&positions).to_bits())
                };
                let mut best = Best { value, at };
                for n in 0..visit.depth {
                    best.meet(visit.load(n, span), along.start + n);
                }
                if along.end == block.along.end {
                    span.store(F32::from_bits(best.at), bytemuck::cast_slice_mut(y));
                } else {
                    span.whole().store(best.value, &mut values);
                    span.whole().store(F32::from_bits(best.at), &mut positions);
                }
            });
        }
    }
    Some(())
}

/// The greatest of some elements, and its first position.
#[inline(always)]
fn first_greatest<S: Simd>(simd: S, x: &[f32]) -> (f32, usize) {
    // Each lane keeps its greatest element, and where the first group that has it starts.
    let mut best = Best { value: F32::splat(simd, f32::NEG_INFINITY), at: I32::splat(simd, 0) };
    let step = GROUP * S::LANES;
    for (n, group) in x.chunks_exact(step).enumerate() {
        let mut value = F32::load(simd, group);
        for vector in 1..GROUP {
            value = value.max(F32::load(simd, &group[vector * S::LANES..]));
        }
        best.meet(value, n * step);
    }
    let rest = x.len() / step * step;
    each_span!(simd, rest..x.len(), |span| best.meet(span.pad(span.load(x), f32::NEG_INFINITY), rest));
    let top = across::<S, Max>(best.value);
    let start = if x.len() <= step { 0 } else { least(best.at.if_else(best.value.eq(top), -1)).min(x.len()) };
    let mut found = I32::splat(simd, -1);
    each_span!(simd, start..x.len().min(start + step), |span| {
        let positions = lane_numbers(simd) + span.at as i32;
        found = found.min_unsigned(positions.if_else(span.load(x).eq(top), -1));
    });
    // With NaN there may be no match.
    (top.lane(0), least(found).min(x.len() - 1))
}

#[inline(always)]
fn least<S: Simd>(x: I32<S>) -> usize {
    across::<S, MinUnsigned>(F32::from_bits(x)).to_bits().lane(0).cast_unsigned() as usize
}
