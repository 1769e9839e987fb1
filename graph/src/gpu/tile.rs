//! Chooses how a product's work is dealt to invocations and workgroups.
//!
//! A large GPU gets the sizes that were fastest on an NVIDIA H200, and a board the widest that its compiler keeps in
//! registers.

use super::{Gpu, Inner, Shape};

/// A depthwise window of up to this many taps takes less time than the barrier that sharing it needs.
const SMALL_WINDOW: usize = 9;
/// The steps from which a sum is long beside its epilogue.
const LONG_SUM: usize = 32;
/// This many neighbours load 128 bytes of float weights together, which is a GPU's cache line.
const BEST_LANES: usize = 8;

/// A tile is four results of some pixels of one line. The tiles form a table, with a column for each four results.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    pub pixels: usize,
    /// The columns and the rows of tiles that a workgroup has.
    pub lanes: usize,
    pub height: usize,
    /// Into how many slices the taps are dealt, and the depth of each tap.
    pub tap_slices: usize,
    pub depth_slices: usize,
    /// Whether the driver may unroll its loops.
    pub unrolls: bool,
}

impl Tile {
    /// The widest tile that, with its slices, still fills the GPU.
    pub(super) fn choose(shape: &Shape, inner: Inner, gpu: Gpu) -> Self {
        let (taps, steps) = (shape.taps[0] * shape.taps[1], shape.depth / inner.depth());
        let is_depthwise = matches!(inner, Inner::Depthwise | Inner::DepthwiseDots);
        let most_slices = if is_depthwise && taps <= SMALL_WINDOW {
            1
        } else {
            (taps * steps / gpu.steps).clamp(1, gpu.workgroup)
        };
        let tiles = |pixels: usize| shape.columns() * shape.lines * shape.across.div_ceil(pixels);
        // A depthwise tile has no input to share, and integers take registers of their own once they are unpacked.
        let is_narrow = is_depthwise || inner == Inner::Quads && !shape.is_float;
        // Wide tiles pay only in long sums, and where there are enough of them without slices.
        let is_large = taps * steps >= LONG_SUM && tiles(gpu.pixels) >= gpu.busy;
        let widest = if is_narrow {
            2
        } else if is_large {
            gpu.pixels
        } else {
            gpu.pixels.min(4)
        };
        let enough = if is_depthwise { 4 * gpu.busy } else { gpu.busy / 4 };
        let most = (1..=widest).rfind(|&pixels| tiles(pixels) * most_slices >= enough).unwrap_or(1);
        // The tiles of a line share its pixels evenly.
        let pixels = shape.across.div_ceil(shape.across.div_ceil(most));

        let slices = (gpu.busy / tiles(pixels)).clamp(1, most_slices);
        let depth_slices = if inner == Inner::Scalars && taps > 1 { 1 } else { shares(steps, slices) };
        let tap_slices = shares(taps, slices / depth_slices);
        // With many slices a workgroup grows, so that it keeps some lanes.
        let slices = tap_slices * depth_slices;
        let size = (slices * BEST_LANES).clamp(gpu.workgroup, gpu.largest_workgroup);
        let per_workgroup: usize = 1 << (size / slices).ilog2();
        let with_lanes = |lanes: usize| Self {
            pixels,
            lanes,
            height: per_workgroup / lanes,
            tap_slices,
            depth_slices,
            unrolls: gpu.unrolls,
        };
        let candidates = (0..=per_workgroup.ilog2()).map(|bits| with_lanes(1 << bits));
        let fewest = candidates.clone().map(|tile| tile.workgroups(shape)).min().unwrap_or(1);
        let is_tight = |tile: &Self| tile.workgroups(shape) <= fewest + fewest / 3;
        let best =
            candidates.filter(is_tight).min_by_key(|tile| tile.lanes.ilog2().abs_diff(BEST_LANES.ilog2()));
        best.expect("one has the fewest workgroups")
    }

    pub(crate) fn slices(&self) -> usize {
        self.tap_slices * self.depth_slices
    }

    pub(crate) fn workgroup(&self) -> usize {
        self.lanes * self.height * self.slices()
    }

    /// The rows of the table of tiles.
    pub(crate) fn rows(&self, shape: &Shape) -> usize {
        shape.lines * shape.across.div_ceil(self.pixels)
    }

    pub(crate) fn workgroups(&self, shape: &Shape) -> usize {
        shape.columns().div_ceil(self.lanes) * self.rows(shape).div_ceil(self.height)
    }

    /// The iterations of an invocation's loops. The test that ends a loop counts too.
    pub(super) fn iterations(&self, shape: &Shape, inner: Inner) -> u64 {
        let taps = (shape.taps[0] * shape.taps[1]).div_ceil(self.tap_slices);
        taps as u64 * ((shape.depth / inner.depth()).div_ceil(self.depth_slices) as u64 + 2)
    }
}

/// Into how many shares, of at most `most`, `count` steps are dealt. Equal ones are worth having half as many.
fn shares(count: usize, most: usize) -> usize {
    let most = most.clamp(1, count);
    let equal = (most.div_ceil(2)..=most).rfind(|&shares| count.is_multiple_of(shares));
    equal.unwrap_or_else(|| count.div_ceil(count.div_ceil(most)))
}
