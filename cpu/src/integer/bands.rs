//! Makes a thread's parts of a convolution: it stages each band, finds each slab, and sweeps one over the other.
#![allow(unsafe_code, reason = "checks what the tiles rely on")]

use kernlet_simd::{DotProduct, Simd, WithDotProduct};

use super::layout::{Layout, PANEL, Steps};
use super::memory::Memory;
use super::plan::Plan;
use super::quads::Quads;
use super::stage::{Band, Source};
use super::sweep::{Sweep, pixels_of};
use super::{Convolution, Levels, pack};
use crate::{Output, Worker};

#[derive(Clone, Copy)]
pub(super) enum Filters<'a> {
    /// As many words as the layout has.
    Packed(&'a [i32]),
    Quads(Quads<'a>),
}

/// A convolution whose parameters and sizes have been checked.
pub(super) struct Job<'a, 'b> {
    pub(super) convolution: &'a Convolution,
    pub(super) layout: Layout,
    pub(super) x: &'a [u8],
    pub(super) filters: Filters<'a>,
    pub(super) y: Output<'a, u8>,
    pub(super) worker: &'a mut Worker<'b>,
}

/// Some panels of one group.
#[derive(Clone, Copy)]
struct Slab {
    /// Among the slabs of all groups.
    number: usize,
    group: usize,
    /// Within the group.
    panel: usize,
}

impl WithDotProduct for Job<'_, '_> {
    type Output = Option<()>;

    fn run<D: DotProduct>(self, dot: D) -> Option<()> {
        if let Some(len) = self.dense_len() {
            return self.dense(dot, len);
        }
        let (layout, quads) = (&self.layout, matches!(self.filters, Filters::Quads(_)));
        let plan = &Plan::new(&self.convolution.window, layout, D::DEPTH, quads, Some(&self.worker.scratch))?;
        let mut memory = Memory::new(&mut self.worker.scratch, plan, layout, D::DEPTH)?;
        if layout.is_corrected() && plan.kept > 0 {
            let last = memory.converted.len() - plan.panel_words();
            self.convert(dot, layout.groups * layout.panels, &mut memory.converted[last..], memory.spare);
        }
        let (slabs, (down, across)) = (plan.slabs(layout), (&plan.down, &plan.across));
        let bands = [down.windows.div_ceil(down.band), across.windows.div_ceil(across.band)];
        let registers = plan.pixels * plan.slab * PANEL / D::Simd::LANES;
        let cost = registers.saturating_mul(plan.runs * plan.run_steps * (4 / D::DEPTH) + 10);
        // The band that is staged, and the group that its corrections are for.
        let (mut band, mut staged, mut corrected) = (Band::default(), usize::MAX, usize::MAX);
        while let Some(parts) = self.worker.parts.next(plan.pictures * bands[0] * bands[1] * slabs, cost) {
            let (mut number, mut slab) = (parts.start / slabs, Slab::new(parts.start % slabs, plan, layout));
            for _ in parts {
                let by_slab = plan.staged_channels < plan.channels;
                if staged != number {
                    (band, corrected) = (Band::new(number, bands, plan)?, usize::MAX);
                }
                let channel = if by_slab { slab.panel * PANEL } else { 0 };
                if core::mem::replace(&mut staged, number) != number || by_slab {
                    let source =
                        Source { plan, x: self.x, input: self.convolution.input, band: &band, channel };
                    source.stage(dot, memory.staged)?;
                }
                let corrects =
                    layout.is_corrected() && core::mem::replace(&mut corrected, slab.group) != slab.group;
                self.part(dot, plan, &mut memory, (&band, slab), corrects);
                slab = slab.next(plan, layout);
                number += usize::from(slab.number == 0);
            }
        }
        Some(())
    }
}

impl Job<'_, '_> {
    /// Sweeps a slab over a band that is staged. With `corrects`, it first finds the band's corrections.
    fn part<D: DotProduct>(
        &self,
        dot: D,
        plan: &Plan,
        memory: &mut Memory<'_>,
        (band, slab): (&Band, Slab),
        corrects: bool,
    ) {
        let (layout, Convolution { window, result, .. }) = (&self.layout, *self.convolution);
        let pixels = (band.rows.len() * band.columns.len()) >> layout.together.trailing_zeros();
        let tiled = pixels - self.single_pixels(pixels, pixels_of::<D>());
        let (panel, first) = (slab.group * layout.panels + slab.panel, slab.panel * PANEL);
        let len = (layout.results - first).min(plan.slab * PANEL);
        if tiled > 0 {
            memory.list_steps(plan.run_steps);
        }
        let converted = (plan.kept > 0 && tiled > 0).then(|| self.converted(dot, plan, memory, slab, len));
        let (input, depthwise) = match layout.kind {
            Steps::Product { .. } if slab.group == 0 => (0, None),
            Steps::Product { .. } => (slab.group * (plan.pixel_bytes / layout.groups), None),
            _ if plan.staged_channels < plan.channels => (0, Some([1, 0])),
            _ if window.results == window.channels => (first * 4, Some([1, 0])),
            _ => {
                let each = (window.results / window.channels) as usize;
                (first / each * 4, Some([each, first % each]))
            }
        };
        let pixel =
            (band.picture * plan.down.windows + band.rows.start) * plan.across.windows + band.columns.start;
        let element = pixel * window.results as usize + slab.group * layout.results + first;
        let mut sweep = Sweep {
            staged: memory.staged.as_ptr().wrapping_add(input),
            sources: memory.sources,
            runs: memory.runs,
            run_steps: plan.run_steps,
            steps: memory.steps,
            pixels,
            corrections: None,
            depthwise,
            panels: core::ptr::null(),
            panel_words: plan.panel_words(),
            len,
            out: self.y.as_ptr().cast::<u8>().wrapping_add(element * result.element.bytes()),
            pitch: window.results as usize * layout.together * result.element.bytes(),
            levels: result,
        };
        // SAFETY: the tables hold the offsets of a whole band of the plan, for which `staged` has room with its slack,
        // and the filters have the layout's size. The part was dealt to this thread, and lies within `y`.
        unsafe {
            if corrects {
                let last = memory.converted.as_ptr_range().end.wrapping_sub(plan.panel_words());
                let out = memory.corrections.as_mut_ptr().cast();
                let sweep = Sweep { len: 1, out, pitch: 4, levels: Levels::SUMS, ..sweep };
                self.sweep(dot, sweep, tiled, layout.groups * layout.panels, converted.map(|_| last));
            }
            sweep.corrections = layout.is_corrected().then_some(memory.corrections);
            self.sweep(dot, sweep, tiled, panel, converted);
        }
    }

    /// How many of a band's last pixels are made faster one by one than in a tile.
    fn single_pixels(&self, pixels: usize, tile: usize) -> usize {
        let most = match self.filters {
            Filters::Quads(quads) if !quads.have_steps_of(&self.layout) => 0,
            _ if self.layout.is_depthwise() => 0,
            // Reading them in place saves converting them.
            Filters::Quads(_) if pixels <= 3 => return pixels,
            _ if self.layout.steps >= 32 || pixels < tile => 1,
            _ => 0,
        };
        if pixels % tile <= most { pixels % tile } else { 0 }
    }

    /// Makes the `tiled` pixels and then the rest, from `panel` on. Tiles read the `converted` panels, if there are any.
    ///
    /// # Safety
    ///
    /// See [`Sweep`], whose panels this fills in.
    pub(super) unsafe fn sweep<D: DotProduct>(
        &self,
        dot: D,
        mut sweep: Sweep<'_>,
        tiled: usize,
        panel: usize,
        converted: Option<*const i32>,
    ) {
        if let Filters::Packed(words) = self.filters {
            sweep.panels = words[panel * self.layout.panel_words()..].as_ptr();
        }
        if tiled > 0 {
            // SAFETY: the caller's promise.
            unsafe { Sweep { pixels: tiled, panels: converted.unwrap_or(sweep.panels), ..sweep }.tiles(dot) };
        }
        sweep.panel_words = self.layout.panel_words();
        for pixel in tiled..sweep.pixels {
            match &self.filters {
                Filters::Packed(_) => dot.enabled(
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    || unsafe { sweep.row(dot, pixel) },
                ),
                Filters::Quads(quads) => dot.enabled(
                    #[inline(always)]
                    // SAFETY: likewise, and pixels are single only if the quads have the panels' steps.
                    || unsafe { sweep.row_of_quads(dot, pixel, quads, panel * PANEL) },
                ),
            }
        }
    }

    /// The panels of a slab of `len` channels as the tiles read them, which may have been kept from an earlier band.
    fn converted<D: DotProduct>(
        &self,
        dot: D,
        plan: &Plan,
        memory: &mut Memory<'_>,
        slab: Slab,
        len: usize,
    ) -> *const i32 {
        let (place, words) = (slab.number.min(plan.kept - 1), plan.panel_words());
        let panels = &mut memory.converted[place * plan.slab * words..][..len.div_ceil(PANEL) * words];
        let first = slab.group * self.layout.panels + slab.panel;
        if core::mem::replace(&mut memory.kept[place], first as u32) != first as u32 {
            for n in 0..len.div_ceil(PANEL) {
                self.convert(dot, first + n, &mut panels[n * words..][..words], memory.spare);
            }
        }
        panels.as_ptr()
    }

    fn convert<D: DotProduct>(&self, dot: D, panel: usize, to: &mut [i32], spare: &mut [i32]) {
        let words = self.layout.panel_words();
        let narrow = match &self.filters {
            Filters::Packed(packed) => &packed[panel * words..][..words],
            Filters::Quads(quads) => {
                let narrow = if D::DEPTH == 2 { &mut *spare } else { &mut *to };
                dot.enabled(
                    #[inline(always)]
                    || quads.convert(dot, &self.layout, panel * PANEL, narrow),
                );
                spare
            }
        };
        if D::DEPTH == 2 {
            dot.enabled(
                #[inline(always)]
                || pack::widen(dot.simd(), narrow, to),
            );
        }
    }
}

impl Band {
    /// With so many bands down and across each picture.
    fn new(number: usize, [down, across]: [usize; 2], plan: &Plan) -> Option<Self> {
        let (line, column) = if across == 1 { (number, 0) } else { (number / across, number % across) };
        let (picture, row) = if line < down { (0, line) } else { (line / down, line % down) };
        let (row, column) = (row * plan.down.band, column * plan.across.band);
        (picture < plan.pictures).then(|| Self {
            picture,
            rows: row..plan.down.windows.min(row + plan.down.band),
            columns: column..plan.across.windows.min(column + plan.across.band),
        })
    }
}

impl Slab {
    const FIRST: Self = Self { number: 0, group: 0, panel: 0 };

    fn new(number: usize, plan: &Plan, layout: &Layout) -> Self {
        if number == 0 {
            return Self::FIRST;
        }
        let each = layout.panels.div_ceil(plan.slab);
        Self { number, group: number / each, panel: number % each * plan.slab }
    }

    /// After the last comes the first.
    fn next(self, plan: &Plan, layout: &Layout) -> Self {
        if self.panel + plan.slab < layout.panels {
            Self { number: self.number + 1, panel: self.panel + plan.slab, ..self }
        } else if self.group + 1 < layout.groups {
            Self { number: self.number + 1, group: self.group + 1, panel: 0 }
        } else {
            Self::FIRST
        }
    }
}
