//! Resizing in which a pixel is the mean of many: sums down the old rows, then along them, and then a division.

use kernlet_simd::{F32, I32, MAX_LANES, Simd, dispatch};

use super::resize::Resize;
use crate::spans::{Pieces, each_span};
use crate::{Output, Worker};

/// The channels that are summed together along a row.
const CHANNELS: usize = 4;

pub(super) fn run(resize: &Resize, x: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
    let ([across, down], [width, height], channels) = (resize.axes(), resize.to, resize.channels);
    let (old_len, len) = (resize.from[0] * channels, width * channels);
    // For each pixel, its old bytes of a row. For each byte, how many old pixels of a row it has.
    let touched = worker.scratch.take::<[u32; 2]>(width)?;
    let widths = worker.scratch.take::<i32>(len + MAX_LANES)?;
    let columns = worker.scratch.take::<i32>(old_len + CHANNELS)?;
    let sums = worker.scratch.take::<i32>(len + MAX_LANES)?;
    for (pixel, (bytes, widths)) in touched.iter_mut().zip(widths.chunks_mut(channels)).enumerate() {
        let pixels = across.touched(pixel);
        *bytes = [pixels.start, pixels.end].map(|pixel| (pixel * channels) as u32);
        widths.fill(pixels.len() as i32);
    }
    let cost = old_len * (resize.from[1] / height + 4) / 4 + 4 * len;
    for (range, y) in Pieces::new(y, height * len, len, cost, worker.parts)? {
        for (row, y) in (range.start / len..).zip(y.chunks_exact_mut(len)) {
            let rows = down.touched(row);
            let x = &x[rows.start * old_len..rows.end * old_len];
            dispatch!(worker.level, _simd => sum_down(x, &mut columns[..old_len]));
            sum_along(columns, touched, channels, sums);
            dispatch!(worker.level, simd => divide(simd, sums, widths, rows.len() as i32, y));
        }
    }
    Some(())
}

#[inline(always)]
fn sum_down(x: &[u8], columns: &mut [i32]) {
    let (first, rest) = x.split_at(columns.len());
    for (sum, &byte) in columns.iter_mut().zip(first) {
        *sum = byte.into();
    }
    for row in rest.chunks_exact(columns.len()) {
        for (sum, &byte) in columns.iter_mut().zip(row) {
            *sum = sum.wrapping_add(byte.into());
        }
    }
}

/// Sums past a pixel's channels are overwritten by those of the next.
fn sum_along(columns: &[i32], touched: &[[u32; 2]], channels: usize, sums: &mut [i32]) {
    for (pixel, &[start, end]) in touched.iter().enumerate() {
        for channel in (0..channels.div_ceil(CHANNELS)).map(|n| n * CHANNELS) {
            let (mut total, mut at) = ([0i32; CHANNELS], start as usize + channel);
            while at < end as usize {
                for (total, &column) in total.iter_mut().zip(&columns[at..at + CHANNELS]) {
                    *total = total.wrapping_add(column);
                }
                at += channels;
            }
            sums[pixel * channels + channel..][..CHANNELS].copy_from_slice(&total);
        }
    }
}

/// Divides each unsigned sum by its width times `height`.
#[inline(always)]
fn divide<S: Simd>(simd: S, sums: &[i32], widths: &[i32], height: i32, y: &mut [u8]) {
    each_span!(simd, 0..y.len(), |span| {
        let count = I32::load(simd, &widths[span.whole().range()]) * height;
        let sum = I32::load(simd, &sums[span.whole().range()]) + (count >> 1);
        // The estimate is within 1 of the quotient, and the remainder says on which side.
        let half: F32<S> = sum.shr_unsigned(1).to_f32();
        let estimate = ((half + half) / count.to_f32()).to_i32();
        let remainder = sum - estimate * count;
        span.store_bytes(estimate + remainder.lt(0) + remainder.lt(count) + 1, y);
    });
}
