//! Cuts a convolution into parts that suit the caches, and says how a part's input lies in scratch memory.
//!
//! A band is some whole rows of one picture of the result, or a piece of one row. A slab is a few panels. A part is
//! one slab of one band.

use super::layout::{HEAD, Layout, PANEL, Steps};
use super::stage::SLACK;
use super::sweep::MAX_PIXELS;
use crate::{Scratch, Window};

/// The staged bytes that stay in the first cache.
const CACHED: usize = 20 << 10;
/// The most bytes that a band stages, unless it is one pixel.
const MOST_STAGED: usize = 384 << 10;
/// The most bytes of filters that are kept once they are converted, unless that is one panel.
const MOST_CONVERTED: usize = 256 << 10;

/// The panels of a slab, which the widest tile takes at once.
const SLAB: usize = 4;

/// How a window moves along one axis. Every position fits an `i32`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) len: usize,
    pub(super) windows: usize,
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    pub(super) padding: usize,
    /// The windows of a band.
    pub(super) band: usize,
    /// Whether the taps of each window are staged in turn, and not the input as it lies.
    pub(super) gathered: bool,
}

impl Axis {
    pub(super) fn new(window: &Window, axis: usize) -> Self {
        Self {
            len: window.input[axis] as usize,
            windows: window.result[axis] as usize,
            taps: window.taps[axis] as usize,
            stride: window.stride[axis] as usize,
            dilation: window.dilation[axis] as usize,
            padding: window.padding[axis] as usize,
            band: window.result[axis] as usize,
            gathered: false,
        }
    }

    /// From the first tap of so many windows to their last, both included.
    pub(super) fn reach(&self, windows: usize) -> usize {
        (windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    /// The pixel at a position that counts the padding, unless it is padding.
    #[inline(always)]
    pub(super) fn pixel(&self, position: usize) -> Option<usize> {
        Some(position.wrapping_sub(self.padding)).filter(|&pixel| pixel < self.len)
    }

    /// The staged pixels from one window to the next, and from one tap to the next.
    pub(super) fn steps(&self) -> [usize; 2] {
        if self.gathered { [self.taps, 1] } else { [self.stride, self.dilation] }
    }

    fn staged(&self) -> usize {
        if self.gathered { self.band * self.taps } else { self.reach(self.band) }
    }

    fn gather_if_it_saves(&mut self, times: usize) {
        self.gathered = self.band.saturating_mul(self.taps).saturating_mul(times) < self.reach(self.band);
    }

    fn is_pointwise(&self) -> bool {
        (self.taps, self.padding, self.windows) == (1, 0, self.len) && (self.stride == 1 || self.len == 1)
    }

    /// Makes bands of about `wanted` windows and of like sizes, which are multiples of `unit` but for the last.
    fn split(&mut self, wanted: usize, unit: usize) {
        if self.windows > wanted + wanted / 2 {
            let count = (self.windows + wanted / 2) / wanted;
            self.band = self.windows.div_ceil(count).next_multiple_of(unit).min(self.windows);
        }
    }
}

pub(super) struct Plan {
    pub(super) pictures: usize,
    pub(super) down: Axis,
    pub(super) across: Axis,
    /// The channels of the input, and how many of them are staged at once.
    pub(super) channels: usize,
    pub(super) staged_channels: usize,
    /// The bytes of a staged pixel, and of a line of them.
    pub(super) pixel_bytes: usize,
    pub(super) line_bytes: usize,
    /// The staged lines for each row of a depthwise convolution's result.
    pub(super) stacked: usize,
    /// The runs of steps that a tile takes, and the steps of each.
    pub(super) runs: usize,
    pub(super) run_steps: usize,
    /// The panels of a slab, and how many converted slabs are kept.
    pub(super) slab: usize,
    pub(super) kept: usize,
    /// The words of a panel that is converted twice, between the two.
    spare_words: usize,
    staged_bytes: usize,
    /// What a tile counts as a band's pixels, and the bytes of their corrections.
    pub(super) pixels: usize,
    correction_bytes: usize,
}

impl Plan {
    /// For a dot product of this `depth`. It is `None` if even one pixel is too much for the scratch memory.
    pub(super) fn new(
        window: &Window,
        layout: &Layout,
        depth: usize,
        quads: bool,
        scratch: Option<&Scratch<'_>>,
    ) -> Option<Self> {
        let mut plan = Self::whole(window, layout, depth);
        if quads || depth == 2 {
            let panel_bytes = plan.panel_words() * 4;
            if plan.slab * panel_bytes > MOST_CONVERTED && !layout.is_depthwise() {
                plan.slab = 1;
            }
            let slabs = plan.slabs(layout);
            let all = slabs.saturating_mul(plan.slab * panel_bytes);
            plan.kept = if all <= MOST_CONVERTED { slabs } else { 1 };
            plan.spare_words = if quads && depth == 2 { layout.panel_words() } else { 0 };
        }
        plan.choose_band(layout);
        loop {
            plan.measure(layout);
            let fits = scratch.is_none_or(|scratch| scratch.holds(&plan.sizes()));
            if fits && (plan.staged_bytes <= MOST_STAGED || plan.pixels == 1) {
                return u32::try_from(plan.staged_bytes).is_ok().then_some(plan);
            }
            if !fits && plan.kept > 1 {
                plan.kept = 1;
            } else if plan.down.band > 1 {
                plan.down.band /= 2;
            } else {
                plan.across.band = (plan.pixels > 1).then_some(plan.pixels / 2)? * layout.together;
            }
        }
    }

    /// With one band for each picture.
    fn whole(window: &Window, layout: &Layout, depth: usize) -> Self {
        let (mut pictures, channels) = (window.batch as usize, window.channels as usize);
        let (mut down, mut across) = (Axis::new(window, 0), Axis::new(window, 1));
        if down.is_pointwise() && across.is_pointwise() {
            // Each pixel stands alone, so they are all one row.
            let len = pictures * down.len * across.len;
            across = Axis { len, windows: len, band: len, stride: 1, ..across };
            (pictures, down) = (1, Axis { len: 1, windows: 1, band: 1, ..down });
        }
        let (stacked, staged_channels, runs, run_steps) = match layout.kind {
            Steps::Product { runs, run, .. } => (0, channels, runs, run.div_ceil(4) * (4 / depth)),
            Steps::Depthwise { terms } => {
                let (stacked, many) = (down.taps.div_ceil(depth), channels > 3 * SLAB * PANEL);
                let staged = if many && window.results == window.channels { SLAB * PANEL } else { channels };
                (stacked, staged, stacked * terms * across.taps, 1)
            }
        };
        Self {
            pictures,
            down,
            across,
            channels,
            staged_channels,
            pixel_bytes: staged_channels.saturating_mul(if stacked > 0 { 4 } else { 4 / depth }),
            line_bytes: 0,
            stacked,
            runs,
            run_steps,
            slab: SLAB.min(layout.panels),
            kept: 0,
            spare_words: 0,
            staged_bytes: 0,
            pixels: 0,
            correction_bytes: 0,
        }
    }

    fn choose_band(&mut self, layout: &Layout) {
        // Enough pixels to repay fetching a slab, or converting it anew.
        let (lines, least) = match layout.kind {
            Steps::Depthwise { .. } => (self.stacked, 24),
            _ if self.kept == 1 && layout.panels > self.slab => (self.down.stride.min(self.down.taps), 192),
            _ => (self.down.stride.min(self.down.taps), 48),
        };
        if self.down.windows * self.across.windows <= least {
            return;
        }
        let growth = (lines * self.across.stride.min(self.across.taps)).saturating_mul(self.pixel_bytes);
        let wanted = (CACHED / growth).min(192 * layout.together).max(least);
        self.across.split(wanted, if layout.is_depthwise() { MAX_PIXELS * layout.together } else { 24 });
        if self.across.band < self.across.windows {
            self.down.band = 1;
        } else {
            self.down.split((wanted / self.across.windows).max(1), 1);
        }
    }

    fn measure(&mut self, layout: &Layout) {
        self.down.gather_if_it_saves(1);
        if layout.together == 1 {
            // Gathering copies pixel by pixel, which is slow for small ones.
            self.across.gather_if_it_saves(if self.pixel_bytes >= 64 { 2 } else { 8 });
        }
        self.line_bytes = self.across.staged().saturating_mul(self.pixel_bytes);
        let lines = if layout.is_depthwise() { self.down.band * self.stacked } else { self.down.staged() };
        self.staged_bytes = lines.saturating_mul(self.line_bytes).saturating_add(SLACK);
        self.pixels = (self.down.band * self.across.band) >> layout.together.trailing_zeros();
        self.correction_bytes = if layout.is_corrected() { (self.pixels + MAX_PIXELS) * 4 } else { 0 };
    }

    /// Of a panel as the tiles read it.
    pub(super) fn panel_words(&self) -> usize {
        HEAD + self.runs * self.run_steps * PANEL
    }

    /// Of all groups.
    pub(super) fn slabs(&self, layout: &Layout) -> usize {
        layout.groups * layout.panels.div_ceil(self.slab)
    }

    /// The bytes of the staged input, the tables of pixels, runs and steps, the corrections, the converted slabs, the
    /// table of those, and the spare panel.
    pub(super) fn sizes(&self) -> [usize; 8] {
        let zero_panel = usize::from(self.kept > 0 && self.correction_bytes > 0);
        [
            self.staged_bytes,
            (self.pixels + MAX_PIXELS) * 4,
            self.runs * 4,
            self.runs * self.run_steps * 4,
            self.correction_bytes,
            (self.kept * self.slab + zero_panel) * self.panel_words() * 4,
            self.kept * 4,
            self.spare_words * 4,
        ]
    }
}
