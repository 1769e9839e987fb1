//! Resizing to half the width and height, for which either way of sampling gives the mean of each square of four.

use kernlet_simd::dispatch;

use super::resize::Resize;
use crate::spans::Pieces;
use crate::{Output, Worker};

/// The most bytes of a pixel.
pub(super) const MAX_CHANNELS: usize = 4;

pub(super) fn run(resize: &Resize, x: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
    let (channels, len) = (resize.channels, resize.to[0] * resize.channels);
    let means = worker.scratch.take(2 * len)?;
    for (range, y) in Pieces::new(y, resize.to[1] * len, len, len, worker.parts)? {
        let rows = x[4 * range.start..].chunks_exact(4 * len).zip(y.chunks_exact_mut(len));
        dispatch!(worker.level, _simd => for (x, y) in rows {
            row(x.split_at(2 * len), channels, means, y);
        });
    }
    Some(())
}

/// The mean of the square at every byte needs no shuffle, and it is then cheap to keep every second pixel.
#[inline(always)]
fn row((upper, lower): (&[u8], &[u8]), channels: usize, means: &mut [u8], y: &mut [u8]) {
    let len = means.len() - channels;
    let squares = [&upper[..len], &upper[channels..][..len], &lower[..len], &lower[channels..][..len]];
    for (n, mean) in means[..len].iter_mut().enumerate() {
        let sum = u16::from(squares[0][n])
            + u16::from(squares[1][n])
            + u16::from(squares[2][n])
            + u16::from(squares[3][n]);
        *mean = ((sum + 2) >> 2) as u8;
    }
    macro_rules! keep_first {
        ($pair:ty, $pixel:ty) => {
            for (y, &pair) in y.as_chunks_mut().0.iter_mut().zip(means.as_chunks().0) {
                *y = (<$pair>::from_le_bytes(pair) as $pixel).to_le_bytes();
            }
        };
    }
    match channels {
        1 => keep_first!(u16, u8),
        2 => keep_first!(u32, u16),
        4 => keep_first!(u64, u32),
        _ => {
            let (y, pairs) = (y.as_chunks_mut::<3>().0, means.as_chunks::<6>().0);
            for (y, pair) in y.iter_mut().zip(pairs) {
                *y = [pair[0], pair[1], pair[2]];
            }
        }
    }
}
