//! Goes through a thread's parts of a depthwise convolution, which are pieces of its rows.
#![allow(unsafe_code, reason = "hands checked rows to the tiles")]

use super::epilogue::Sums;
use super::operands::{Floats, Results, Weights};
use super::sliding::{self, Row};
use super::{Job, sliding::PIXELS};
use crate::{Window, Worker};

/// The most pixels in a part, so that threads can share one long row.
const PIECE: usize = 32 * PIXELS;

pub(super) fn run(job: &Job<'_>, worker: &mut Worker<'_>) -> Option<()> {
    let Job { shape, weights, .. } = job;
    let (Floats::F32(x), Results::F32(y)) = (job.x.elements, &job.y) else { return None };
    let Window { batch, input, result, taps, stride, dilation, padding, channels, results, .. } =
        shape.window;
    let [[height, width], [down, across], taps, stride, dilation, padding, [channels, results]] =
        [input, result, taps, stride, dilation, padding, [channels, results]]
            .map(|pair| pair.map(|n| n as usize));
    let (level, [pitch, len]) = (worker.level, shape.set_lens());
    let copy: &mut [f32] =
        worker.scratch.take(if matches!(weights, Weights::Packed(_)) { 0 } else { len })?;
    let mut copied = None;
    let (fused, rest) = job.epilogue.split(true);
    let pieces = across.div_ceil(PIECE);
    let cost = (across.min(PIECE) * results.div_ceil(level.lanes())).saturating_mul(2 * shape.terms);
    while let Some(parts) = worker.parts.next(batch as usize * down * pieces, cost) {
        let (line, mut piece) = (parts.start / pieces, parts.start % pieces);
        let (mut picture, mut row) = (line / down, line % down);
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
            // A row in the padding before the picture wraps round to a large number.
            let at = |tap: usize| (row * stride[0] + tap * dilation[0]).wrapping_sub(padding[0]);
            let first = (0..taps[0]).find(|&tap| at(tap) < height).unwrap_or(taps[0]);
            let rows = (first..taps[0]).take_while(|&tap| at(tap) < height).count();
            let (column, top) = (piece * PIECE, if rows == 0 { 0 } else { at(first) });
            let pixel = (picture * down + row) * across + column;
            let to = y.as_ptr().cast::<f32>().wrapping_add(pixel * results);
            let sums = Sums { first: to, pitch: results, pixels: PIECE.min(across - column), results };
            let part = Row {
                x: x[(picture * height + top) * width * channels..].as_ptr(),
                rows,
                step: dilation[0].wrapping_mul(width * channels),
                width,
                channels,
                multiplier: shape.results,
                left: (column * stride[1]).cast_signed() - padding[1].cast_signed(),
                taps: taps[1],
                stride: stride[1],
                dilation: dilation[1],
                bias: packed.as_ptr(),
                filters: packed[pitch * (1 + first * taps[1])..].as_ptr(),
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
                    if row + 1 == down { (0, picture + 1, 0) } else { (0, picture, row + 1) };
            }
        }
    }
    Some(())
}
