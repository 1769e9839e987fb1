//! One slab of filters over one band of pixels, and the choice of the tiles that make it.
//!
//! It knows nothing of windows. The input has been staged with its padding, and tables say where to read.
#![allow(unsafe_code, reason = "reads and writes at offsets that the caller has checked")]

use core::ops::Range;

use kernlet_simd::{Bytes, DotProduct, I32, Simd};

use super::Levels;
use super::layout::{BIASES, MULTIPLIERS, PANEL, SHIFTS, TOTALS};
use super::levels::Rescale;
use super::tile::{OWN, OWN_THREE, PICKED, SHARED, Tile};

/// The most pixels in a tile.
pub(super) const MAX_PIXELS: usize = 8;

/// Its functions need these to hold:
///
/// - `staged` can be read at any source plus any step, for a register, and if it is depthwise, for a word more for
///   each channel of the input that the slab has;
/// - there is a run, with a step. For tiles, `sources` and any `corrections` have [`MAX_PIXELS`] entries to spare;
/// - `panels` has `len` channels, in whole panels with all the steps;
/// - this thread alone writes `len` elements at `out`, for each pixel.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub(super) staged: *const u8,
    /// In bytes: where each pixel's window starts, and from there to each run, whose steps follow one another.
    pub(super) sources: &'a [u32],
    pub(super) runs: &'a [u32],
    pub(super) run_steps: usize,
    /// From a window's start to each step of each run. Only tiles need them.
    pub(super) steps: &'a [u32],
    pub(super) pixels: usize,
    /// What each pixel's sums lose for the filters' zero point.
    pub(super) corrections: Option<&'a [i32]>,
    /// For a depthwise convolution, the results of each input channel, and how many of the first's came before.
    pub(super) depthwise: Option<[usize; 2]>,
    pub(super) panels: *const i32,
    pub(super) panel_words: usize,
    pub(super) len: usize,
    pub(super) out: *mut u8,
    /// The bytes from one pixel of the result to the next.
    pub(super) pitch: usize,
    pub(super) levels: Levels,
}

/// The pixels of the tile that does most of a product.
pub(super) const fn pixels_of<D: DotProduct>() -> usize {
    if D::SUMS >= 12 && D::SUMS.is_multiple_of(6) { 6 } else { 4 }
}

impl Sweep<'_> {
    /// Makes every channel of every pixel, in the widest tiles that fit.
    ///
    /// # Safety
    ///
    /// See [`Sweep`].
    pub(super) unsafe fn tiles<D: DotProduct>(&self, dot: D) {
        let mut first = 0;
        while first < self.len {
            let registers = (self.len - first).div_ceil(D::Simd::LANES);
            // SAFETY: the caller's promise. Tiles only get narrower, so each starts at a multiple of its width.
            first += unsafe {
                match self.depthwise {
                    None => self.product(dot, first, registers),
                    Some([1, _]) if const { D::DEPTH == 4 } && self.steps.len() == 3 => {
                        self.own::<D, OWN_THREE>(dot, first, registers)
                    }
                    Some([1, _]) => self.own::<D, OWN>(dot, first, registers),
                    Some(_) => self.tile::<D, 4, 1, PICKED>(dot, first, 0..self.pixels),
                }
            };
        }
    }

    #[inline(always)]
    unsafe fn product<D: DotProduct>(&self, dot: D, first: usize, registers: usize) -> usize {
        let all = 0..self.pixels;
        // SAFETY: the caller's promise.
        unsafe {
            if const { D::SUMS >= 24 } && registers >= 4 {
                let rest = if self.pixels % 6 <= 3 { self.pixels % 6 } else { 0 };
                self.tile::<D, 6, 4, SHARED>(dot, first, 0..self.pixels - rest);
                self.tile::<D, 3, 4, SHARED>(dot, first, self.pixels - rest..self.pixels)
            } else if const { D::SUMS == 16 } && registers >= 4 {
                self.tile::<D, 4, 4, SHARED>(dot, first, all)
            } else if const { D::SUMS >= 16 } && registers >= 2 {
                self.tile::<D, 8, 2, SHARED>(dot, first, all)
            } else if const { D::SUMS == 12 } && registers >= 2 {
                self.tile::<D, 6, 2, SHARED>(dot, first, all)
            } else if const { D::SUMS == 8 } && registers >= 2 {
                self.tile::<D, 4, 2, SHARED>(dot, first, all)
            } else if const { D::SUMS >= 8 } {
                self.tile::<D, 8, 1, SHARED>(dot, first, all)
            } else {
                self.tile::<D, 4, 1, SHARED>(dot, first, all)
            }
        }
    }

    /// No load serves two sums, so a wide tile would gain nothing.
    #[inline(always)]
    unsafe fn own<D: DotProduct, const FETCH: u8>(&self, dot: D, first: usize, registers: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            if const { D::SUMS >= 8 } && registers >= 2 {
                self.tile::<D, 4, 2, FETCH>(dot, first, 0..self.pixels)
            } else {
                self.tile::<D, 4, 1, FETCH>(dot, first, 0..self.pixels)
            }
        }
    }

    /// Makes `C` registers of channels from `first` on, `P` pixels at a time, and says how many channels those hold.
    #[inline(always)]
    unsafe fn tile<D: DotProduct, const P: usize, const C: usize, const FETCH: u8>(
        &self,
        dot: D,
        first: usize,
        Range { start, end }: Range<usize>,
    ) -> usize {
        if start < end {
            dot.enabled(
                #[inline(always)]
                // SAFETY: the caller's promise.
                || unsafe { Tile::<D, P, C, FETCH>::new(dot, self, first).run(self, start..end) },
            );
        }
        C * D::Simd::LANES
    }

    /// Where a channel's word of the first part of its head is.
    #[inline(always)]
    pub(super) fn column(&self, channel: usize) -> *const i32 {
        self.panels.wrapping_add(channel / PANEL * self.panel_words + channel % PANEL)
    }

    /// Scales and stores sums in any way. They are `width` registers of channels from `first` on, for each pixel.
    #[inline(never)]
    pub(super) unsafe fn finish<S: Bytes>(
        &self,
        simd: S,
        sums: &[S::Register],
        width: usize,
        [pixel, first]: [usize; 2],
    ) {
        let Self { levels, pitch, .. } = *self;
        simd.enabled(
            #[inline(always)]
            || {
                for c in 0..width {
                    let channel = first + c * S::LANES;
                    let mut to = self.out.wrapping_add(pixel * pitch + channel * levels.element.bytes());
                    let (len, mut n) = ((self.len - channel).min(S::LANES), c);
                    // SAFETY: the caller's promise.
                    let rescale = unsafe { rescale(simd, self.column(channel)) };
                    while let Some(&sums) = sums.get(n) {
                        // SAFETY: likewise.
                        unsafe { levels.store(I32(sums, simd), &rescale, to, len) };
                        (to, n) = (to.wrapping_add(pitch), n + width);
                    }
                }
            },
        );
    }
}

/// The biases of a column, less what inputs with no sign add to its sums.
#[inline(always)]
pub(super) unsafe fn biases<D: DotProduct>(dot: D, column: *const i32) -> I32<D::Simd> {
    // SAFETY: the caller promises a head.
    let (biases, totals) =
        unsafe { (I32::read(dot.simd(), column.add(BIASES)), I32::read(dot.simd(), column.add(TOTALS))) };
    if D::UNSIGNED { biases - (totals << 7) } else { biases }
}

#[inline(always)]
pub(super) unsafe fn rescale<S: Bytes>(simd: S, column: *const i32) -> Rescale<S> {
    // SAFETY: the caller promises a head.
    unsafe { Rescale::new(I32::read(simd, column.add(MULTIPLIERS)), I32::read(simd, column.add(SHIFTS))) }
}
