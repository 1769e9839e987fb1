//! How a product is cut into blocks that suit the caches, and the scratch memory that they need.

use core::ops::Range;

use super::inputs::Cursor;
use super::layout::{Layout, PANEL, Shape};
use crate::Scratch;

/// The most terms that are added before a tile's sums are stored.
const TERMS: usize = 1152;
/// The most weights in a block, which stay in the second cache.
const WEIGHTS: usize = 96 * 1024;
/// The inputs and sums of a band, which stay in the first.
const BAND: usize = 8 * 1024;
/// The most sums that wait in scratch memory to be rounded to `f16`.
const SUMS: usize = 48 * 1024;
/// Whole tiles on every instruction set.
const RESULTS: usize = 3 * PANEL;
/// The fewest pixels that make whole tiles, on x86 and on ARM.
pub(super) const UNITS: [usize; 2] = [24, 40];

/// Which tiles make a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// [`panels`](super::panels), for nearly everything.
    Panels,
    /// [`dots`](super::dots), for few results, or for few pixels and filters whose terms lie together.
    Dots,
    /// [`stream`](super::stream), for few pixels and filters whose results lie together.
    Stream,
}

/// Some terms of every sum: the same part of some rows of the window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Terms {
    pub(super) rows: Range<usize>,
    /// The whole run, if there are several rows.
    pub(super) run: Range<usize>,
}

/// What a call copies to scratch memory.
#[derive(Clone, Copy)]
pub(super) struct Copies {
    pub(super) inputs: bool,
    pub(super) filters: bool,
    pub(super) bias: bool,
    pub(super) sums: bool,
}

/// The cuts of one product. A part is a band of its pixels and a strip of its results.
pub(super) struct Blocks {
    pixels: usize,
    /// The pixels of each band but the last, which has up to half as many more.
    pub(super) band: usize,
    pub(super) bands: usize,
    /// The results of a strip.
    pub(super) strip: usize,
    pub(super) strips: usize,
    /// The most bands and strips that are taken together.
    pub(super) most: [usize; 2],
    /// The most rows of the window in a block, and the most terms of each.
    pub(super) terms: [usize; 2],
}

/// The size of the fewest equal pieces of `len`, in whole `unit`s, that are at most about `most`.
fn piece(len: usize, most: usize, unit: usize) -> usize {
    if len <= most { len } else { len.div_ceil(len.div_ceil(most)).next_multiple_of(unit) }
}

impl Blocks {
    pub(super) fn new(shape: &Shape, pixels: usize, unit: usize, method: Method, copies: Copies) -> Self {
        let terms = match shape.run {
            run if shape.terms <= TERMS => [shape.down.taps, run],
            run @ ..TERMS => [piece(shape.down.taps, TERMS / run, 1), run],
            run => [1, piece(run, TERMS, PANEL)],
        };
        let widest = match method {
            Method::Stream => BAND / 2 / pixels,
            Method::Panels | Method::Dots => (WEIGHTS / (terms[0] * terms[1])).min(SUMS / 64),
        };
        let widest = widest.next_multiple_of(RESULTS).max(RESULTS);
        // Few pixels are split by results alone, so that no two threads read the same weights.
        if pixels <= 64 {
            let (strips, most) = (shape.results.div_ceil(RESULTS), [1, widest / RESULTS]);
            return Self { pixels, band: pixels, bands: 1, strip: RESULTS, strips, most, terms };
        }
        let strip = piece(shape.results, widest, RESULTS);
        let band = (BAND / ((terms[0] * terms[1] + strip) * unit)).clamp(1, 10) * unit;
        let (bands, strips) = (((pixels + band / 2) / band).max(1), shape.results.div_ceil(strip));
        let most = [if copies.sums { (SUMS / (band * strip)).max(1) } else { bands }, 1];
        Self { pixels, band, bands, strip, strips, most, terms }
    }

    /// The first pixel of a band, or the end of the last.
    pub(super) fn start(&self, band: usize) -> usize {
        if band == self.bands { self.pixels } else { band * self.band }
    }

    /// The step between copies of a pixel's terms. They start in different sets of the cache.
    pub(super) fn pitch(&self) -> usize {
        ((self.terms[0] * self.terms[1]).div_ceil(PANEL) | 1) * PANEL
    }

    /// How many cursors, inputs, weights, numbers of the bias and sums a thread keeps.
    pub(super) fn scratch(&self, shape: &Shape, copies: Copies) -> [usize; 5] {
        let band = self.band.max(self.pixels - self.start(self.bands - 1));
        let results = (self.strip * self.most[1]).min(shape.results).next_multiple_of(PANEL);
        [
            usize::from(!shape.is_pointwise) * band,
            usize::from(!shape.is_pointwise || copies.inputs) * band * self.pitch(),
            usize::from(copies.filters) * results * self.terms[0] * self.terms[1],
            usize::from(copies.bias) * results,
            if copies.sums { (self.band * (self.most[0] - 1) + band).min(self.pixels) * results } else { 0 },
        ]
    }
}

/// The bytes of scratch memory that suffice for any instruction set, and if `is_plain` for any operands.
pub(super) fn most_scratch(shape: &Shape, is_plain: bool) -> usize {
    if shape.layout == Layout::Depthwise {
        return Scratch::bytes_for(&[if is_plain { shape.set_lens()[1].saturating_mul(4) } else { 0 }]);
    }
    let mut most = 0;
    for pixels in [shape.pixels, shape.pixels * shape.batch] {
        for (unit, method) in
            UNITS.into_iter().flat_map(|unit| [(unit, Method::Panels), (unit, Method::Stream)])
        {
            let filters = is_plain && method == Method::Panels;
            let copies =
                Copies { inputs: is_plain, filters, bias: is_plain, sums: is_plain && shape.is_pointwise };
            let mut sizes =
                Blocks::new(shape, pixels, unit, method, copies).scratch(shape, copies).map(|len| 4 * len);
            sizes[0] *= size_of::<Cursor>() / 4;
            most = most.max(Scratch::bytes_for(&sizes));
        }
    }
    most
}
