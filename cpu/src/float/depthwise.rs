//! Goes through a thread's parts of a depthwise convolution, which are pieces of its rows.
#![allow(unsafe_code, reason = "hands checked rows to the tiles")]

use super::Job;
use super::epilogue::Sums;
use super::layout::Shape;
use super::operands::{Floats, Results, Weights};
use super::sliding::{self, PIXELS, Row};
use crate::Worker;

/// The most pixels in a part, so that threads can share one long row.
const PIECE: usize = 32 * PIXELS;

pub(super) fn run(job: &Job<'_>, worker: &mut Worker<'_>) -> Option<()> {
    let Job { shape, weights, .. } = job;
    let (Floats::F32(x), Results::F32(y)) = (job.x.elements, &job.y) else { return None };
    let Shape { batch, down, across, .. } = shape;
    let (channels, results) = (shape.channels(), shape.all_results());
    let (level, [pitch, len]) = (worker.level, shape.set_lens());
    let copy: &mut [f32] =
        worker.scratch.take(if matches!(weights, Weights::Packed(_)) { 0 } else { len })?;
    let mut copied = None;
    let (fused, rest) = job.epilogue.split(true);
    let pieces = across.result.div_ceil(PIECE);
    let cost = (across.result.min(PIECE) * results.div_ceil(level.lanes())).saturating_mul(2 * shape.terms);
    while let Some(parts) = worker.parts.next(batch * down.result * pieces, cost) {
        let (line, mut piece) = (parts.start / pieces, parts.start % pieces);
        let (mut picture, mut row) = (line / down.result, line % down.result);
        for _ in parts {
            let packed = match weights {
                Weights::Packed(packed) => packed,
                Weights::Plain { filters, bias } => {
                    if copied.replace(picture * filters.matrix) != Some(picture * filters.matrix) {
                        shape.pack(level, &filters.from(picture, 0, 0), *bias, copy);
                    }
                    &*copy
                }
            };
            let at = |tap: usize| down.position(row, tap);
            let first = (0..down.taps).find(|&tap| at(tap) < down.input).unwrap_or(down.taps);
            let rows = (first..down.taps).take_while(|&tap| at(tap) < down.input).count();
            let (column, top) = (piece * PIECE, if rows == 0 { 0 } else { at(first) });
            let pixel = (picture * down.result + row) * across.result + column;
            let to = y.as_ptr().cast::<f32>().wrapping_add(pixel * results);
            let sums = Sums { first: to, pitch: results, pixels: PIECE.min(across.result - column), results };
            let part = Row {
                x: x[(picture * down.input + top) * across.input * channels..].as_ptr(),
                rows,
                step: down.dilation.wrapping_mul(across.input * channels),
                across: *across,
                channels,
                multiplier: shape.results,
                left: across.position(column, 0).cast_signed(),
                bias: packed.as_ptr(),
                filters: packed[pitch * (1 + first * across.taps)..].as_ptr(),
                pitch,
                sums,
                fused: fused.from(pixel, 0),
            };
            // SAFETY: the job's sizes were checked, and this part was dealt to this thread.
            unsafe {
                sliding::run(level, &part);
                rest.apply(level, sums, pixel, 0);
            }
            piece += 1;
            if piece == pieces {
                (piece, picture, row) =
                    if row + 1 == down.result { (0, picture + 1, 0) } else { (0, picture, row + 1) };
            }
        }
    }
    Some(())
}
