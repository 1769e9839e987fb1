//! Softmax and layer normalisation of contiguous rows.

use kernlet_simd::{F32, Simd, dispatch};

use super::fold::{Max, Sum, fold_spans};
use crate::spans::{Pieces, each_span, holds};
use crate::{Input, Output, Worker};

/// Below this the exponential is subnormal, which is slow, and counts as zero.
const LEAST_EXPONENT: f32 = -87.0;

/// Softmax of `rows` rows of `len` elements.
pub fn softmax(
    [rows, len]: [usize; 2],
    x: Input<'_>,
    y: Output<'_, f32>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    holds(x, rows.checked_mul(len)?)?;
    for (range, y) in Pieces::new(y, rows * len, len, len.saturating_mul(3).max(100), worker.parts)? {
        let x = x.map(|x| &x[range]);
        dispatch!(worker.level, simd => for (row, y) in y.chunks_exact_mut(len).enumerate() {
            softmax_row(simd, x.map(|x| &x[row * len..][..len]), y);
        });
    }
    Some(())
}

#[inline(always)]
fn softmax_row<S: Simd>(simd: S, x: Input<'_>, y: &mut [f32]) {
    let top = fold_spans!(Max, simd, y.len(), |span| span.load(x.unwrap_or(y)));
    // The last vector waits in a register, since loading what a part of one has just stored stalls.
    let mut last = top;
    let total = fold_spans!(Sum, simd, y.len(), |span| {
        let exponent = span.load(x.unwrap_or(y)) - top;
        let vanishes = exponent.lt(LEAST_EXPONENT);
        let zero = F32::splat(simd, 0.0);
        last = zero.if_else(vanishes, zero.if_else(vanishes, exponent).exp());
        if span.count == S::LANES {
            span.store(last, y);
        }
        last
    });
    let gain = F32::splat(simd, 1.0) / total;
    each_span!(simd, 0..y.len(), |span| span
        .store(if span.count == S::LANES { span.load(y) } else { last } * gain, y));
}

/// `(x - mean) / sqrt(variance + epsilon) × scale + shift`, for `rows` rows as long as `scale` and `shift`.
pub fn layer_norm(
    rows: usize,
    epsilon: f32,
    x: Input<'_>,
    [scale, shift]: [&[f32]; 2],
    y: Output<'_, f32>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    let len = scale.len();
    holds(x, rows.checked_mul(len)?).filter(|()| shift.len() == len)?;
    for (range, y) in Pieces::new(y, rows * len, len, len.max(60), worker.parts)? {
        let x = x.map(|x| &x[range]);
        dispatch!(worker.level, simd => for (row, y) in y.chunks_exact_mut(len).enumerate() {
            layer_norm_row(simd, epsilon, x.map(|x| &x[row * len..][..len]), [scale, shift], y);
        });
    }
    Some(())
}

#[inline(always)]
fn layer_norm_row<S: Simd>(simd: S, epsilon: f32, x: Input<'_>, [scale, shift]: [&[f32]; 2], y: &mut [f32]) {
    let (row, count) = (x.unwrap_or(y), y.len() as f32);
    // Differences from one element keep the sum small, however large the mean is.
    let origin = row[0];
    let mean = fold_spans!(Sum, simd, row.len(), |span| span.load(row) - origin) / count + origin;
    let squares = fold_spans!(Sum, simd, row.len(), |span| {
        let apart = span.load(row) - mean;
        apart * apart
    });
    let gain = F32::splat(simd, 1.0 / (squares.lane(0) / count + epsilon).sqrt());
    each_span!(simd, 0..y.len(), |span| {
        let normal = (span.load(x.unwrap_or(y)) - mean) * gain;
        span.store(normal.mul_add(span.load(scale), span.load(shift)), y);
    });
}
