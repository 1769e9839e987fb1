//! The mean or the greatest of each window, in loops over channels that the compiler turns into vectors.

use core::ops::Range;

use kernlet_soft::native::Work;

use super::band::Axis;
use super::isa::Isa;
use super::share::Chunks;
use crate::int8::native::dispatch::Windowed;

/// The channels that are pooled together.
const BLOCK: usize = 256;

pub(super) fn run<I: Isa, const GREATEST: bool>(isa: I, work: &mut Work<'_>) -> Option<()> {
    let job = &Windowed::pool(work).ok()?;
    let ([down, across], channels) = (Axis::both(job), job.p.channels as usize);
    let (len, size) = (job.p.pixels as usize * channels, across.windows * channels);
    let cost = size.saturating_mul(down.taps * across.taps / 4 + 4);
    Chunks { y: job.y, len, size, cost }.make(work, &mut |start, out| {
        let (picture, rows) = (start / size / down.windows, inside(&down, start / size % down.windows));
        let rows = picture * down.len + rows.start..picture * down.len + rows.end;
        isa.enabled(
            #[inline(always)]
            || {
                for (window, pixel) in out.chunks_exact_mut(channels).enumerate() {
                    for (block, out) in pixel.chunks_mut(BLOCK).enumerate() {
                        pool::<GREATEST>(job, rows.clone(), inside(&across, window), block * BLOCK, out)?;
                    }
                }
                Some(())
            },
        )
    })
}

/// The pixels of a window that are not padding.
fn inside(axis: &Axis, window: usize) -> Range<usize> {
    let pixel = |tap: usize| (window * axis.stride + tap).saturating_sub(axis.padding).min(axis.len);
    pixel(0)..pixel(axis.taps)
}

#[inline(always)]
fn pool<const GREATEST: bool>(
    Windowed { p, x, .. }: &Windowed<'_>,
    rows: Range<usize>,
    columns: Range<usize>,
    channel: usize,
    out: &mut [i8],
) -> Option<()> {
    let (count, len) = (((rows.len() * columns.len()) as u32).max(1), out.len());
    let tap = |row: usize, column: usize| {
        x.get((row * p.width as usize + column) * p.channels as usize + channel..)?.get(..len)
    };
    if GREATEST {
        out.fill(p.low as i8);
        for row in rows {
            for column in columns.clone() {
                out.iter_mut()
                    .zip(tap(row, column)?)
                    .for_each(|(out, &x)| *out = x.min(p.high as i8).max(*out));
            }
        }
        return Some(());
    }
    let mut sums = [0i32; BLOCK];
    for row in rows {
        for column in columns.clone() {
            sums.iter_mut().zip(tap(row, column)?).for_each(|(sum, &x)| *sum = sum.wrapping_add(x.into()));
        }
    }
    for (out, sum) in out.iter_mut().zip(sums) {
        let mean = ((sum.unsigned_abs() + count / 2) / count) as i32;
        *out = mean.wrapping_mul(sum.signum()).min(p.high).max(p.low) as i8;
    }
    Some(())
}
