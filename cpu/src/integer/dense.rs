//! A product of one window that is the whole input, which needs no plan. Many take less time than a plan would.
#![allow(unsafe_code, reason = "checks what the rows rely on")]

use kernlet_simd::{DotProduct, Simd};

use super::bands::{Filters, Job};
use super::layout::{PANEL, Steps};
use super::stage::{SLACK, stage_whole};
use super::sweep::Sweep;
use super::{Convolution, Levels};

/// The channels of a part.
const PART: usize = 4 * PANEL;

impl Job<'_, '_> {
    /// The length of the input, if the panels' steps take it all in order, for one pixel.
    pub(super) fn dense_len(&self) -> Option<usize> {
        let (window, Steps::Product { runs, run, .. }) = (&self.convolution.window, self.layout.kind) else {
            return None;
        };
        let one =
            [window.batch, window.groups] == [1; 2] && window.result == [1; 2] && window.padding == [0; 2];
        let whole = window.taps == window.input && window.dilation == [1; 2] && (runs == 1 || run % 4 == 0);
        let usable = !matches!(self.filters, Filters::Quads(quads) if !quads.have_steps_of(&self.layout));
        (one && whole && usable).then_some(runs * run)
    }

    pub(super) fn dense<D: DotProduct>(self, dot: D, len: usize) -> Option<()> {
        let (Convolution { input, result, .. }, layout) = (*self.convolution, &self.layout);
        let (x, words) = (self.x.get(..len)?, 4 / D::DEPTH);
        let staged = self.worker.scratch.take(len.checked_mul(words)? + SLACK)?;
        dot.enabled(
            #[inline(always)]
            || stage_whole(dot, x, input, staged),
        )?;
        let mut correction = [0];
        let sweep = Sweep {
            staged: staged.as_ptr(),
            sources: &[0],
            runs: &[0],
            run_steps: layout.steps * words,
            steps: &[],
            pixels: 1,
            corrections: None,
            depthwise: None,
            panels: core::ptr::null(),
            panel_words: 0,
            len: 1,
            out: correction.as_mut_ptr().cast(),
            pitch: 0,
            levels: Levels::SUMS,
        };
        if layout.is_corrected() {
            // SAFETY: the input is staged with slack, the last panel is there, and `out` has one sum.
            unsafe { self.sweep(dot, sweep, 0, layout.panels, None) };
        }
        let cost = (sweep.run_steps * 2 + 10).saturating_mul(PART / D::Simd::LANES);
        while let Some(parts) = self.worker.parts.next(layout.results.div_ceil(PART), cost) {
            let (first, end) = (parts.start * PART, layout.results.min(parts.end * PART));
            let out = self.y.as_ptr().cast::<u8>().wrapping_add(first * result.element.bytes());
            let (len, corrections) = (end.checked_sub(first)?, Some(&correction[..]));
            let sweep = Sweep { corrections, len, out, levels: result, ..sweep };
            // SAFETY: likewise. The channels were dealt to this thread, and lie within `y`.
            unsafe { self.sweep(dot, sweep, 0, first / PANEL, None) };
        }
        Some(())
    }
}
