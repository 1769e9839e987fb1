//! Chooses how a product's work is dealt to invocations and workgroups.

use super::{Gpu, Inner, Shape};

/// The most invocations that share one tile's sum, and the fewest steps of it that each should have.
const MOST_SLICES: usize = 32;
const LEAST_STEPS: usize = 4;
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
        let most_slices = floor_power_of_two(taps * steps / LEAST_STEPS).min(MOST_SLICES);
        // A depthwise tile has no input to share, and integers take registers of their own once they are unpacked.
        let widest = if inner == Inner::Depthwise || inner == Inner::Quads && !shape.is_float {
            (gpu.pixels / 2).max(2)
        } else {
            gpu.pixels
        };
        let tiles = |pixels: usize| shape.columns() * shape.lines * shape.across.div_ceil(pixels);
        let most = (1..=widest).rfind(|&pixels| tiles(pixels) * most_slices >= gpu.busy).unwrap_or(1);
        // The tiles of a line share its pixels evenly.
        let pixels = shape.across.div_ceil(shape.across.div_ceil(most));

        let slices = gpu.busy.div_ceil(tiles(pixels)).next_power_of_two().min(most_slices);
        let depth_slices = slices.min(floor_power_of_two(steps));
        let tap_slices = (slices / depth_slices).min(floor_power_of_two(taps));
        let per_workgroup = gpu.workgroup / (tap_slices * depth_slices);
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
        let is_tight = |tile: &Self| tile.workgroups(shape) <= fewest + fewest / 8;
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

/// It is at least 1.
fn floor_power_of_two(n: usize) -> usize {
    1 << n.max(1).ilog2()
}
