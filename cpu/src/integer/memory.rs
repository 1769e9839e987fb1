//! A thread's scratch memory for a convolution, and the tables in it.

use super::layout::{Layout, Steps};
use super::plan::Plan;
use super::sweep::MAX_PIXELS;
use crate::Scratch;

/// The slices of [`Plan::sizes`].
pub(super) struct Memory<'a> {
    pub(super) staged: &'a mut [u8],
    pub(super) sources: &'a mut [u32],
    pub(super) runs: &'a mut [u32],
    /// Empty until a tile needs them, as one pixel would not repay their listing.
    pub(super) steps: &'a [u32],
    unlisted: &'a mut [u32],
    pub(super) corrections: &'a mut [i32],
    pub(super) converted: &'a mut [i32],
    /// The first panel of each converted slab.
    pub(super) kept: &'a mut [u32],
    pub(super) spare: &'a mut [i32],
}

impl<'a> Memory<'a> {
    /// With the tables filled in, for a dot product of this `depth`.
    pub(super) fn new(scratch: &mut Scratch<'a>, plan: &Plan, layout: &Layout, depth: usize) -> Option<Self> {
        let [staged, sources, runs, steps, corrections, converted, kept, spare] = plan.sizes();
        let memory = Self {
            staged: scratch.take(staged)?,
            sources: scratch.take(sources / 4)?,
            runs: scratch.take(runs / 4)?,
            steps: &[],
            unlisted: scratch.take(steps / 4)?,
            corrections: scratch.take(corrections / 4)?,
            converted: scratch.take(converted / 4)?,
            kept: scratch.take(kept / 4)?,
            spare: scratch.take(spare / 4)?,
        };
        memory.kept.fill(u32::MAX);
        plan.list_sources(layout, memory.sources);
        plan.list_runs(layout, depth, memory.runs);
        Some(memory)
    }

    pub(super) fn list_steps(&mut self, run_steps: usize) {
        if self.steps.is_empty() {
            let steps = core::mem::take(&mut self.unlisted);
            for (n, &run) in self.runs.iter().enumerate() {
                let mut offset = run;
                for step in &mut steps[n * run_steps..][..run_steps] {
                    (*step, offset) = (offset, offset.wrapping_add(4));
                }
            }
            self.steps = steps;
        }
    }
}

impl Plan {
    /// Writes where each pixel's window is staged. Spare entries stand for the first pixel.
    fn list_sources(&self, layout: &Layout, sources: &mut [u32]) {
        let lines = if layout.is_depthwise() { self.stacked } else { self.down.steps()[0] };
        // A step that overflows is one that a band of one window never takes.
        let down = lines.wrapping_mul(self.line_bytes) as u32;
        let across = (self.across.steps()[0] * layout.together).wrapping_mul(self.pixel_bytes) as u32;
        let width = self.across.band >> layout.together.trailing_zeros();
        for row in 0..self.down.band {
            let mut offset = row as u32 * down;
            for source in &mut sources[row * width..][..width] {
                (*source, offset) = (offset, offset.wrapping_add(across));
            }
        }
        sources[self.pixels..][..MAX_PIXELS].fill(0);
    }

    /// Writes where each run of a window is staged, for a dot product of this `depth`.
    fn list_runs(&self, layout: &Layout, depth: usize, runs: &mut [u32]) {
        let mut runs = runs.iter_mut();
        let mut push = |line: usize, column: usize| {
            let offset = line * self.line_bytes + column * self.across.steps()[1] * self.pixel_bytes;
            runs.next().map(|run| *run = offset as u32)
        };
        match layout.kind {
            Steps::Product { runs, .. } => {
                for row in 0..self.down.taps {
                    for column in 0..if runs == self.down.taps { 1 } else { self.across.taps } {
                        push(row * self.down.steps()[1], column);
                    }
                }
            }
            Steps::Depthwise { terms } => {
                // Widening makes two steps of one, which read two lines.
                let lines = if depth == 2 { 2 } else { 1 };
                for first in (0..self.stacked).step_by(lines) {
                    for _ in 0..terms {
                        for column in 0..self.across.taps {
                            for line in first..self.stacked.min(first + lines) {
                                push(line, column);
                            }
                        }
                    }
                }
            }
        }
    }
}
