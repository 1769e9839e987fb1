//! The inner loop of both convolutions: a few pixels by a few columns, from their sums to their bytes.
//!
//! It knows nothing of windows. The input has been staged with its padding, and tables say where to read and write.
#![allow(unsafe_code, reason = "reads and writes at offsets whose greatest it has checked")]

use bytemuck::Zeroable;

use super::column::{Column, Rounding};
use super::isa::{Isa, Levels};

/// The most pixels in a tile.
pub(super) const MAX_PIXELS: usize = 8;

/// How the staged input reaches the lanes.
pub(super) trait Fetch<I: Isa>: Copy {
    /// # Safety
    ///
    /// A vector's worth of bytes can be read at `from`.
    unsafe fn fetch(self, isa: I, from: *const u8) -> I::Vector;
}

/// Every lane gets the same word.
#[derive(Clone, Copy)]
pub(super) struct Shared;

/// Each lane gets a word of its own.
#[derive(Clone, Copy)]
pub(super) struct InOrder;

/// Each lane gets the word that this vector names.
#[derive(Clone, Copy)]
pub(super) struct Picked<V>(pub(super) V);

impl<I: Isa> Fetch<I> for Shared {
    #[inline(always)]
    unsafe fn fetch(self, isa: I, from: *const u8) -> I::Vector {
        // SAFETY: the caller's promise.
        isa.splat(unsafe { from.cast::<i32>().read_unaligned() })
    }
}

impl<I: Isa> Fetch<I> for InOrder {
    #[inline(always)]
    unsafe fn fetch(self, _: I, from: *const u8) -> I::Vector {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<I::Vector>().read_unaligned() }
    }
}

impl<I: Isa> Fetch<I> for Picked<I::Vector> {
    #[inline(always)]
    unsafe fn fetch(self, isa: I, from: *const u8) -> I::Vector {
        // SAFETY: the caller's promise.
        isa.permute(unsafe { InOrder.fetch(isa, from) }, self.0)
    }
}

/// Where a sweep's columns lie, in bytes from the start of each pixel.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) source: usize,
    pub(super) target: usize,
    /// The bytes that are written; the columns may have more lanes.
    pub(super) len: usize,
}

/// A staged input and the result that is made of it. All offsets are in bytes.
pub(super) struct Tiles<'a> {
    staged: &'a [u8],
    /// From a pixel's source to the input of each step of a filter.
    taps: &'a [u32],
    /// Where each pixel is in `staged` and in `out`. The last comes again, to fill the last tile.
    sources: &'a [u32],
    targets: &'a [u32],
    pixels: usize,
    out: &'a mut [i8],
    levels: Levels,
    /// What `staged` has after the furthest tap, and `out` from the furthest target on.
    staged_after: usize,
    out_after: usize,
}

impl<'a> Tiles<'a> {
    /// The tables have `pixels` entries, and room for [`MAX_PIXELS`] more.
    #[inline(always)]
    pub(super) fn new(
        (staged, taps): (&'a [u8], &'a [u32]),
        tables: [&'a mut [u32]; 2],
        pixels: usize,
        (out, levels): (&'a mut [i8], Levels),
    ) -> Option<Self> {
        let [sources, targets] = tables;
        let (sources, targets) = (repeat_last(sources, pixels)?, repeat_last(targets, pixels)?);
        let staged_after = staged.len().checked_sub(greatest(sources) + greatest(taps))?;
        let out_after = out.len().checked_sub(greatest(targets))?;
        Some(Self { staged, taps, sources, targets, pixels, out, levels, staged_after, out_after })
    }

    /// Makes `C` columns of every pixel, `P` pixels at a time. `panel` has their weights for each tap.
    #[inline(always)]
    pub(super) fn sweep<I: Isa, const P: usize, const C: usize>(
        &mut self,
        isa: I,
        fetch: impl Fetch<I>,
        (columns, panel): (&[Column<I>; C], &[[I::Vector; C]]),
        span: Span,
    ) -> Option<()> {
        const { assert!(P <= MAX_PIXELS && P.is_multiple_of(4)) };
        let fits = size_of::<I::Vector>() <= self.staged_after.checked_sub(span.source)?
            && span.len <= self.out_after.checked_sub(span.target)?;
        let count = fits.then_some(self.pixels.div_ceil(P))?;
        let sources = self.sources.as_chunks::<P>().0.get(..count)?;
        let targets = self.targets.as_chunks::<P>().0.get(..count)?;
        let staged = self.staged.as_ptr().wrapping_add(span.source);
        let out = self.out.as_mut_ptr().wrapping_add(span.target);
        let (taps, levels) = (self.taps, self.levels);
        let rounding = columns.iter().map(|column| column.rounding).max()?;
        for (sources, targets) in sources.iter().zip(targets) {
            // SAFETY: `fits` holds for the furthest source and tap.
            let sums = unsafe { multiply(isa, fetch, (staged, sources, taps), columns, panel) };
            let bytes = match rounding {
                Rounding::Rectified => finish(isa, sums, columns, levels, Rounding::Rectified),
                Rounding::Signed => finish(isa, sums, columns, levels, Rounding::Signed),
                Rounding::Any => finish(isa, sums, columns, levels, Rounding::Any),
            };
            // SAFETY: `fits` holds for the furthest target.
            unsafe { store::<I, C>(&bytes, out, targets, span.len) };
        }
        Some(())
    }
}

#[inline(always)]
fn repeat_last(table: &mut [u32], len: usize) -> Option<&[u32]> {
    let table = table.get_mut(..len + MAX_PIXELS)?;
    let (entries, spare) = table.split_last_chunk_mut::<MAX_PIXELS>()?;
    spare.fill(*entries.last()?);
    Some(table)
}

#[inline(always)]
fn greatest(offsets: &[u32]) -> usize {
    offsets.iter().fold(0, |most, &offset| most.max(offset)) as usize
}

/// # Safety
///
/// A vector can be read at `staged` plus any source plus any tap.
#[inline(always)]
unsafe fn multiply<I: Isa, const P: usize, const C: usize>(
    isa: I,
    fetch: impl Fetch<I>,
    (staged, sources, taps): (*const u8, &[u32; P], &[u32]),
    columns: &[Column<I>; C],
    panel: &[[I::Vector; C]],
) -> [[I::Sums; P]; C] {
    let mut sums = [[isa.begin(Zeroable::zeroed()); P]; C];
    for c in 0..C {
        sums[c] = [isa.begin(columns[c].bias); P];
    }
    for (&tap, weights) in taps.iter().zip(panel) {
        let first = staged.wrapping_add(tap as usize);
        for p in 0..P {
            // SAFETY: the caller's promise.
            let inputs = unsafe { fetch.fetch(isa, first.wrapping_add(sources[p] as usize)) };
            for c in 0..C {
                sums[c][p] = isa.dot(sums[c][p], inputs, weights[c]);
            }
        }
    }
    sums
}

/// For each four pixels and each column, a vector that has the bytes of one pixel after another.
type Bytes<I, const C: usize> = [[<I as Isa>::Vector; C]; MAX_PIXELS / 4];

#[inline(always)]
fn finish<I: Isa, const P: usize, const C: usize>(
    isa: I,
    sums: [[I::Sums; P]; C],
    columns: &[Column<I>; C],
    levels: Levels,
    rounding: Rounding,
) -> Bytes<I, C> {
    let mut bytes = [[I::Vector::zeroed(); C]; _];
    for c in 0..C {
        for group in 0..P / 4 {
            let mut four = [I::Vector::zeroed(); 4];
            for (p, values) in four.iter_mut().enumerate() {
                *values = isa.total(sums[c][group * 4 + p]);
                if rounding == Rounding::Any {
                    columns[c].scale_any(values, levels);
                } else {
                    *values = isa.scale(*values, &columns[c].factor, rounding == Rounding::Signed);
                }
            }
            bytes[group][c] = isa.narrow(four, levels);
        }
    }
    bytes
}

/// # Safety
///
/// `len` bytes can be written at `out` plus any target.
#[inline(always)]
unsafe fn store<I: Isa, const C: usize>(bytes: &Bytes<I, C>, out: *mut i8, targets: &[u32], len: usize) {
    let pixel = |bytes: &Bytes<I, C>, p: usize, c: usize| {
        (&raw const bytes[p / 4][c]).cast::<i8>().wrapping_add(p % 4 * I::LANES)
    };
    if len == C * I::LANES {
        for (p, &target) in targets.iter().enumerate() {
            for c in 0..C {
                // SAFETY: the caller's promise, and a vector has the bytes of four pixels.
                unsafe {
                    out.add(target as usize + c * I::LANES)
                        .copy_from_nonoverlapping(pixel(bytes, p, c), I::LANES)
                };
            }
        }
        return;
    }
    // This copy goes to memory, so that `bytes` can stay in registers.
    let bytes = core::hint::black_box(*bytes);
    for c in 0..C {
        let len = len.saturating_sub(c * I::LANES).min(I::LANES);
        // Pieces of constant sizes, as `memcpy` takes longer to call than a tile does to make.
        for piece in [16, 8, 4, 2, 1] {
            if len & piece != 0 {
                let at = len & !(2 * piece - 1);
                for (p, &target) in targets.iter().enumerate() {
                    let from = pixel(&bytes, p, c).wrapping_add(at);
                    // SAFETY: likewise, as the pieces add up to `len`.
                    unsafe {
                        out.add(target as usize + c * I::LANES + at).copy_from_nonoverlapping(from, piece)
                    };
                }
            }
        }
    }
}
