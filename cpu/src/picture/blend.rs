//! Resizing in which a pixel blends two by two old ones: first along each old row that is needed, and then between rows.
//!
//! Four bytes of a result take their eight old bytes from a few windows of 16, by a shuffle of each.
#![allow(
    unsafe_code,
    reason = "loads windows through pointers, and threads write their own parts of one result"
)]

use core::ops::Range;

use kernlet_simd::{I32, MAX_LANES, Simd, dispatch};

use super::resize::{Axis, Resize, Taps, WEIGHT_BITS};
use crate::spans::each_span;
use crate::{Output, Scratch, Worker};

/// The most bytes of a new row that are made together.
const STRIP: usize = 2048;
const WINDOW: usize = 16;
/// Four bytes are in four pixels of one channel, whose taps are neighbours, or else in two pixels.
const MAX_WINDOWS: usize = 4;
/// In a shuffle, it stands for zero.
const NONE: u8 = 0x80;

pub(super) fn run(resize: &Resize, x: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
    let ([across, down], height) = (resize.axes(), resize.to[1]);
    let (old_len, len) = (resize.from[0] * resize.channels, resize.to[0] * resize.channels);
    let strip_len = len.div_ceil(len.div_ceil(STRIP)).next_multiple_of(MAX_LANES);
    let mut strip = Strip::new(strip_len, &mut worker.scratch)?;
    // Two old rows that have been blended along their length, each with its number.
    let mut rows = [(None, worker.scratch.take(strip_len)?), (None, worker.scratch.take(strip_len)?)];
    while let Some(parts) = worker.parts.next(len.div_ceil(strip_len) * height, 2 * strip_len) {
        for part in parts {
            let (first, row) = (part / height * strip_len, part % height);
            let bytes = first..len.min(first + strip_len);
            if strip.bytes != bytes {
                strip.plan(across, resize.channels, old_len, bytes.clone());
                (rows[0].0, rows[1].0) = (None, None);
            }
            let Taps { pixels: [near, far], weight } = down.taps(row);
            // Neighbours differ in their lowest bit, so neither displaces the other.
            for old in [near, far] {
                let (held, blended) = &mut rows[old % 2];
                if held.replace(old) != Some(old) {
                    let x = &x[old * old_len..][..old_len];
                    let mut short = [0; WINDOW];
                    if old_len < WINDOW {
                        short[..old_len].copy_from_slice(x);
                    }
                    dispatch!(worker.level, simd => strip.blend(simd, if old_len < WINDOW { &short } else { x }, blended));
                }
            }
            // SAFETY: the strip of this row was dealt to this thread.
            let y = unsafe { y.range(row * len + bytes.start..row * len + bytes.end) }?;
            dispatch!(worker.level, simd => between(simd, rows[near % 2].1, rows[far % 2].1, weight, y));
        }
    }
    Some(())
}

/// How some bytes of a new row are made from an old one.
struct Strip<'a> {
    bytes: Range<usize>,
    /// The most windows that any four bytes need, and the end of the last.
    windows: usize,
    reach: usize,
    /// For each four bytes, where each window starts, and the shuffle that makes pairs of `i16` from it.
    starts: [&'a mut [u32]; MAX_WINDOWS],
    shuffles: [&'a mut [[u8; WINDOW]]; MAX_WINDOWS],
    /// For each byte, the two weights as `i16`.
    weights: &'a mut [i32],
}

impl<'a> Strip<'a> {
    fn new(len: usize, scratch: &mut Scratch<'a>) -> Option<Self> {
        let (mut starts, mut shuffles): ([&mut [_]; MAX_WINDOWS], [&mut [_]; MAX_WINDOWS]) =
            Default::default();
        for window in 0..MAX_WINDOWS {
            (starts[window], shuffles[window]) = (scratch.take(len / 4)?, scratch.take(len / 4)?);
        }
        Some(Self { bytes: 0..0, windows: 0, reach: 0, starts, shuffles, weights: scratch.take(len)? })
    }

    fn plan(&mut self, across: Axis, channels: usize, old_len: usize, bytes: Range<usize>) {
        let last_start = old_len.saturating_sub(WINDOW) as u32;
        let (mut pixel, mut channel) = (bytes.start / channels, bytes.start % channels);
        let mut taps = across.taps(pixel);
        (self.windows, self.reach) = (1, last_start as usize + WINDOW);
        for (n, weights) in self.weights.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            // The old bytes that no window has yet.
            let mut wanted = [u32::MAX; 8];
            for (lane, weights) in weights.iter_mut().enumerate().take(bytes.len().saturating_sub(4 * n)) {
                if channel == channels {
                    (pixel, channel) = (pixel + 1, 0);
                    taps = across.taps(pixel);
                }
                [wanted[2 * lane], wanted[2 * lane + 1]] =
                    taps.pixels.map(|old| (old * channels + channel) as u32);
                *weights = (taps.weight << 16) | ((1 << WEIGHT_BITS) - taps.weight);
                channel += 1;
            }
            for window in 0..MAX_WINDOWS {
                let least = wanted.into_iter().fold(u32::MAX, u32::min);
                let (start, mut shuffle) = (least.min(last_start), [NONE; WINDOW]);
                if least < u32::MAX {
                    self.windows = self.windows.max(window + 1);
                    for (wanted, pair) in wanted.iter_mut().zip(shuffle.as_chunks_mut::<2>().0) {
                        let offset = *wanted - start;
                        (*wanted, pair[0]) =
                            if offset < WINDOW as u32 { (u32::MAX, offset as u8) } else { (*wanted, NONE) };
                    }
                }
                // A window that is not needed reads what is in the cache already.
                self.starts[window][n] =
                    if least == u32::MAX && window > 0 { self.starts[0][n] } else { start };
                self.shuffles[window][n] = shuffle;
            }
        }
        self.bytes = bytes;
    }

    #[inline(always)]
    fn blend<S: Simd>(&self, simd: S, x: &[u8], blended: &mut [i32]) {
        match self.windows {
            1 => self.blend_from::<S, 1>(simd, x, blended),
            2 => self.blend_from::<S, 2>(simd, x, blended),
            _ => self.blend_from::<S, MAX_WINDOWS>(simd, x, blended),
        }
    }

    #[inline(always)]
    fn blend_from<S: Simd, const WINDOWS: usize>(&self, simd: S, x: &[u8], blended: &mut [i32]) {
        assert!(self.reach <= x.len() && self.reach > 0);
        let starts = self.starts.each_ref().map(|table| table.as_ptr());
        let shuffles = self.shuffles.each_ref().map(|table| table.as_ptr());
        let vectors = self.weights.chunks_exact(S::LANES).zip(blended.chunks_exact_mut(S::LANES));
        for (n, (weights, blended)) in vectors.enumerate() {
            let (first, mut pairs) = (n * S::LANES / 4, simd.splat(0));
            for window in 0..WINDOWS {
                // SAFETY: the tables have an entry for each four weights, and no window ends past `reach`.
                pairs = unsafe {
                    let windows = simd.load_blocks(x.as_ptr(), starts[window].add(first));
                    let shuffle = I32::read(simd, shuffles[window].add(first).cast());
                    simd.or(pairs, simd.shuffle_bytes(windows, shuffle.0))
                };
            }
            I32(simd.dot_i16(pairs, I32::load(simd, weights).0), simd).store(blended);
        }
    }
}

/// Blends two rows, and drops the bits of both weights.
#[inline(always)]
fn between<S: Simd>(simd: S, near: &[i32], far: &[i32], weight: i32, y: &mut [u8]) {
    each_span!(simd, 0..y.len(), |span| {
        let (near, far) =
            (I32::load(simd, &near[span.whole().range()]), I32::load(simd, &far[span.whole().range()]));
        let sum = (near << WEIGHT_BITS) + (far - near) * weight + (1 << (2 * WEIGHT_BITS - 1));
        span.store_bytes(sum >> (2 * WEIGHT_BITS), y);
    });
}
