//! The tiles of depthwise convolutions: one vector of channels, for pixels along a row.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use kernlet_simd::{F32, I32, Level, Simd, dispatch, enabled, opaque};

use super::epilogue::{Fused, Sums};
use super::layout::Axis;
use super::operands::{Element, Rows};

/// The pixels of a tile.
pub(super) const PIXELS: usize = 8;

/// Pixels of one row of the result, and the rows of their windows that lie within the picture.
pub(super) struct Row {
    /// The first of those rows of the input, from its start.
    pub(super) x: *const f32,
    pub(super) rows: usize,
    /// The step from one of them to the next.
    pub(super) step: usize,
    pub(super) across: Axis,
    pub(super) channels: usize,
    /// The results for each channel, which are fewer than 16.
    pub(super) multiplier: usize,
    /// The column at which the first window starts.
    pub(super) left: isize,
    pub(super) bias: *const f32,
    /// The weights of the first of the rows.
    pub(super) filters: *const f32,
    /// The step to the next tap's. Those and the bias are padded to whole vectors.
    pub(super) pitch: usize,
    pub(super) sums: Sums,
    pub(super) fused: Fused,
}

/// # Safety
///
/// The row's arrays are as it says, and its sums are this thread's.
pub(super) unsafe fn run(level: Level, row: &Row) {
    let is_plain = |lanes: usize| row.multiplier == 1 && row.channels >= lanes;
    // SAFETY: the caller's promise, and whole vectors are used only where the channels fill one.
    unsafe {
        match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd, _) if is_plain(16) => choose(simd, row),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd, _) if is_plain(8) => choose(simd.narrower(), row),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd, _) if is_plain(8) => choose(simd, row),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(simd, _) if is_plain(4) => choose(simd, row),
            Level::Portable(simd) if is_plain(4) => enabled!(simd, tap_tiles::<_, false>(simd, row)),
            _ => dispatch!(level, simd => tap_tiles::<_, true>(simd, row)),
        }
    }
}

unsafe fn choose<S: Simd>(simd: S, row: &Row) {
    let slides = row.across.dilation == 1 && -row.left <= (row.across.taps / 2).cast_signed();
    // SAFETY: the caller's promise.
    unsafe {
        match (row.across.taps, row.across.stride) {
            (3, 1) if slides => enabled!(simd, sliding_tiles::<S, 3, 1, 10>(simd, row)),
            (3, 2) if slides => enabled!(simd, sliding_tiles::<S, 3, 2, 17>(simd, row)),
            (5, 1) if slides => enabled!(simd, sliding_tiles::<S, 5, 1, 12>(simd, row)),
            (5, 2) if slides => enabled!(simd, sliding_tiles::<S, 5, 2, 19>(simd, row)),
            (7, 1) if slides => enabled!(simd, sliding_tiles::<S, 7, 1, 14>(simd, row)),
            _ => enabled!(simd, tap_tiles::<S, false>(simd, row)),
        }
    }
}

/// Reads each of the `COLUMNS` that a tile's windows cover once, for all the taps that meet it. At most half a window
/// lies before the picture.
#[inline(always)]
unsafe fn sliding_tiles<S: Simd, const TAPS: usize, const STRIDE: usize, const COLUMNS: usize>(
    simd: S,
    row: &Row,
) {
    const { assert!(COLUMNS == (PIXELS - 1) * STRIDE + TAPS) };
    let Row { channels, pitch, .. } = *row;
    for pixel in (0..row.sums.pixels).step_by(PIXELS) {
        let (left, pixels) = (row.left + (pixel * STRIDE).cast_signed(), PIXELS.min(row.sums.pixels - pixel));
        let first = (-left).max(0).cast_unsigned();
        let end = (row.across.input.cast_signed() - left).max(0).cast_unsigned();
        let corner = row.x.wrapping_offset(left.wrapping_mul(channels.cast_signed()));
        for vector in 0..channels.div_ceil(S::LANES) {
            // The last vector overlaps the one before.
            let channel = (vector * S::LANES).min(channels - S::LANES);
            // SAFETY: the caller's promise, and only columns from `first` to `end` are read.
            unsafe {
                let mut tile = [[F32::read(simd, row.bias.add(channel))]; PIXELS];
                let (mut x, mut filters) = (corner.wrapping_add(channel), row.filters.wrapping_add(channel));
                macro_rules! add_rows {
                    ($column:ident if $is_inside:expr) => {
                        for _ in 0..row.rows {
                            let (mut weights, taps) = ([tile[0][0]; TAPS], opaque(filters));
                            unroll!(tap in TAPS => weights[tap] = F32::read(simd, taps.add(tap * pitch)));
                            let mut columns = Rows::new(x, channels);
                            unroll!($column in COLUMNS => {
                                let from = columns.next($column);
                                if $is_inside {
                                    meet::<S, TAPS, STRIDE>(&mut tile, $column, F32::read(simd, from), &weights);
                                }
                            });
                            (x, filters) = (x.wrapping_add(row.step), filters.wrapping_add(TAPS * pitch));
                        }
                    };
                }
                if first == 0 && end >= COLUMNS {
                    add_rows!(column if true);
                } else {
                    add_rows!(column if column < end && (column >= TAPS / 2 || column >= first));
                }
                row.fused.finish(tile, [pixels, S::LANES], &row.sums, [pixel, channel]);
            }
        }
    }
}

/// Adds one column to each pixel whose window has it.
#[inline(always)]
fn meet<S: Simd, const TAPS: usize, const STRIDE: usize>(
    tile: &mut [[F32<S>; 1]; PIXELS],
    column: usize,
    x: F32<S>,
    weights: &[F32<S>; TAPS],
) {
    unroll!(tap in TAPS => if tap <= column && (column - tap).is_multiple_of(STRIDE) && (column - tap) / STRIDE < PIXELS {
        let [sum] = &mut tile[(column - tap) / STRIDE];
        *sum = x.mul_add(weights[tap], *sum);
    });
}

/// For any window, a tap at a time. With `SPREAD`, also for any multiplier and for fewer channels than lanes.
#[inline(always)]
unsafe fn tap_tiles<S: Simd, const SPREAD: bool>(simd: S, row: &Row) {
    let Row { channels, multiplier, across: Axis { input: width, stride, taps, dilation, .. }, .. } = *row;
    // Taps at columns before this one meet the picture for every pixel of a tile.
    let inner = width.saturating_sub(stride.saturating_mul(PIXELS - 1));
    let (results, lanes) = (row.sums.results, I32::build(simd, |lane| lane as i32).to_f32());
    for pixel in (0..row.sums.pixels).step_by(PIXELS) {
        let pixels = PIXELS.min(row.sums.pixels - pixel);
        let left = (row.left + (pixel * stride).cast_signed()).cast_unsigned();
        for vector in 0..results.div_ceil(S::LANES) {
            let result = if SPREAD { vector * S::LANES } else { (vector * S::LANES).min(results - S::LANES) };
            let (channel, phase) =
                if SPREAD { (result / multiplier, result % multiplier) } else { (result, 0) };
            let sources = ((lanes + (phase as f32 + 0.5)) * (1.0 / multiplier as f32)).to_i32();
            let count = S::LANES.min(channels - channel);
            // SAFETY: the caller's promise, and only columns within the width are read.
            unsafe {
                let mut tile = [[F32::read(simd, row.bias.add(result))]; PIXELS];
                let mut filters = row.filters.wrapping_add(result);
                for n in 0..row.rows {
                    let x = row.x.add(n * row.step + channel);
                    for tap in 0..taps {
                        let (weights, column) = (F32::read(simd, filters), left.wrapping_add(tap * dilation));
                        let first = x.wrapping_add(column.wrapping_mul(channels));
                        let mut columns = Rows::new(first, stride.wrapping_mul(channels));
                        macro_rules! add_tap {
                            ($p:ident if $is_inside:expr) => {
                                unroll!($p in PIXELS => {
                                    let from = columns.next($p);
                                    if $is_inside {
                                        let x = match SPREAD {
                                            true => F32(simd.permute(f32::read_first(simd, from, count).0, sources.0), simd),
                                            false => F32::read(simd, from),
                                        };
                                        tile[$p][0] = x.mul_add(weights, tile[$p][0]);
                                    }
                                })
                            };
                        }
                        // A column before the picture has wrapped round to a large number.
                        if !SPREAD && column < inner {
                            add_tap!(p if true);
                        } else {
                            add_tap!(p if p < pixels && column.wrapping_add(p * stride) < width);
                        }
                        filters = filters.wrapping_add(row.pitch);
                    }
                }
                let last = if SPREAD { S::LANES.min(results - result) } else { S::LANES };
                row.fused.finish(tile, [pixels, last], &row.sums, [pixel, result]);
            }
        }
    }
}
