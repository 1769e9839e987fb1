//! Goes through a thread's parts of a product, and hands each block to its tiles.
#![allow(unsafe_code, reason = "hands checked blocks to the tiles, and writes its own parts of the result")]

use core::ops::Range;

use kernlet_simd::Level;

use super::blocks::{Blocks, Copies, Method, Terms};
use super::epilogue::{Epilogue, Fused, Sums};
use super::inputs::{Cursor, Inputs};
use super::layout::{Layout, PANEL};
use super::operands::{Floats, Results, Weights};
use super::{Job, copy, dots, panels, stream};
use crate::Worker;

/// Up to this many pixels, reading plain filters in place beats packing them.
const FEW_FOR_DOTS: usize = 12;
const FEW_FOR_STREAM: usize = 32;

/// Some terms of the sums of some pixels and results.
///
/// Tiles rely on this: the inputs have the pixels of `sums`; the filters have its results and the inputs' terms, laid
/// out for the method; the bias has its results; and the sums are the thread's own. Panels are whole, as is their bias.
pub(super) struct Block<'a> {
    pub(super) inputs: Inputs,
    pub(super) filters: Floats<'a>,
    /// The step to the next panel, to the next result for dots, or to the next term for a stream.
    pub(super) pitch: usize,
    /// Without one, the terms are added to what `sums` hold.
    pub(super) bias: Option<&'a [f32]>,
    pub(super) sums: Sums,
}

/// One of the products of a call, which has one for each group, and for each picture unless they are joined.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Instance {
    picture: usize,
    group: usize,
}

struct Thread<'a> {
    job: &'a Job<'a>,
    level: Level,
    method: Method,
    copies: Copies,
    blocks: Blocks,
    fused: Fused,
    rest: Epilogue<'a>,
    cursors: &'a mut [Cursor],
    inputs: &'a mut [f32],
    filters: &'a mut [f32],
    bias: &'a mut [f32],
    sums: &'a mut [f32],
    /// What the scratch memory holds already.
    held_inputs: Option<(Instance, usize, Terms, Inputs)>,
    held_filters: Option<(Instance, Range<usize>, Terms)>,
}

pub(super) fn run(job: &Job<'_>, worker: &mut Worker<'_>) -> Option<()> {
    let Job { shape, x, weights, y, .. } = job;
    let (batch, groups) = (shape.batch, shape.groups);
    let shares_filters = !matches!(weights, Weights::Plain { filters, .. } if filters.matrix != 0);
    let are_joined =
        shares_filters && (!shape.is_pointwise || x.side.checked_mul(shape.pixels) == Some(x.matrix));
    let (pictures, pixels) = if are_joined { (1, batch * shape.pixels) } else { (batch, shape.pixels) };
    let is_narrow = shape.layout == Layout::Rows;
    let (method, copies_filters) = match weights {
        Weights::Packed(_) => (if is_narrow { Method::Dots } else { Method::Panels }, false),
        Weights::Plain { filters, .. } if is_narrow => (Method::Dots, filters.depth != 1),
        Weights::Plain { filters, .. } if filters.depth == 1 && pixels <= FEW_FOR_DOTS && shape.run >= 32 => {
            (Method::Dots, false)
        }
        Weights::Plain { filters, .. }
            if filters.side == 1 && pixels <= FEW_FOR_STREAM && shape.is_pointwise =>
        {
            (Method::Stream, false)
        }
        Weights::Plain { .. } => (Method::Panels, true),
    };
    let copies = Copies {
        inputs: x.depth != 1 || matches!(x.elements, Floats::F16(_)),
        filters: copies_filters,
        bias: matches!(weights, Weights::Plain { .. }),
        sums: matches!(y, Results::F16(_)),
    };
    let level = worker.level;
    let blocks = Blocks::new(shape, pixels, panels::UNIT, method, copies);
    let is_one_block = blocks.terms[0] * blocks.terms[1] == shape.terms;
    let (fused, rest) = job.epilogue.split(method == Method::Panels && is_one_block);
    let lens = blocks.scratch(shape, copies);
    let Blocks { bands, strips, strip, most, .. } = blocks;
    let cost = (blocks.band * strip.min(shape.results)).div_ceil(level.lanes()).saturating_mul(shape.terms);
    let mut thread = Thread {
        job,
        level,
        method,
        copies,
        blocks,
        fused,
        rest,
        cursors: worker.scratch.take(lens[0])?,
        inputs: worker.scratch.take(lens[1])?,
        filters: worker.scratch.take(lens[2])?,
        bias: worker.scratch.take(lens[3])?,
        sums: worker.scratch.take(lens[4])?,
        held_inputs: None,
        held_filters: None,
    };
    while let Some(mut parts) = worker.parts.next(pictures * groups * strips * bands, cost) {
        while !parts.is_empty() {
            let (column, band) = (parts.start / bands, parts.start % bands);
            let (instance, first) = (column / strips, column % strips);
            let tall = parts.len().min(bands - band).min(most[0]);
            let wide = parts.len().min(strips - first).min(most[1]);
            let instance = Instance { picture: instance / groups, group: instance % groups };
            let results = first * strip..shape.results.min((first + wide) * strip);
            // SAFETY: these parts were dealt to this thread. Strips are taken together only where there is one band.
            unsafe { thread.make(instance, band..band + tall, results)? };
            parts.start += tall * wide;
        }
    }
    Some(())
}

impl Thread<'_> {
    /// # Safety
    ///
    /// These bands of these results are the thread's own.
    unsafe fn make(&mut self, instance: Instance, bands: Range<usize>, results: Range<usize>) -> Option<()> {
        let Job { shape, weights, y, .. } = self.job;
        let (rows, all) = (shape.down.taps, shape.all_results());
        let channel = instance.group * shape.results + results.start;
        let mut terms = Terms { rows: 0..self.blocks.terms[0], run: 0..self.blocks.terms[1] };
        loop {
            let term = terms.rows.start * shape.run + terms.run.start;
            let is_last = terms.rows.end == rows && terms.run.end == shape.run;
            self.copy_weights(instance, &results, &terms);
            for band in bands.clone() {
                let pixels = self.blocks.start(band)..self.blocks.start(band + 1);
                let pixel = instance.picture * shape.pixels + pixels.start;
                let inputs = self.inputs(instance, pixels.clone(), &terms);
                let (bias, filters, pitch) = match weights {
                    Weights::Packed(packed) => {
                        let [bias, len] = shape.set_lens();
                        let (bias, filters) = packed[instance.group * len..].split_at(bias);
                        let wide = if self.method == Method::Dots { 1 } else { PANEL };
                        let filters = &filters[results.start * shape.terms + term * wide..];
                        (&bias[results.start..], Floats::F32(filters), wide * shape.terms)
                    }
                    Weights::Plain { .. } if self.copies.filters => {
                        let wide = if self.method == Method::Dots { 1 } else { PANEL };
                        (&*self.bias, Floats::F32(self.filters), wide * inputs.runs * inputs.run)
                    }
                    Weights::Plain { filters, .. } => {
                        let pitch = if self.method == Method::Dots { filters.side } else { filters.depth };
                        (&*self.bias, filters.from(instance.picture, channel, term).elements, pitch)
                    }
                };
                let kept = (pixels.start - self.blocks.start(bands.start)) * results.len();
                let (first, step) = match y {
                    Results::F32(y) => (y.as_ptr().cast::<f32>().wrapping_add(pixel * all + channel), all),
                    Results::F16(_) => {
                        (self.sums[kept..][..pixels.len() * results.len()].as_mut_ptr(), results.len())
                    }
                };
                let sums = Sums { first, pitch: step, pixels: pixels.len(), results: results.len() };
                let block = Block { inputs, filters, pitch, bias: (term == 0).then_some(bias), sums };
                // SAFETY: the job's sizes were checked, and the caller has the sums to itself.
                unsafe {
                    match self.method {
                        Method::Panels if term == 0 => {
                            panels::run(self.level, &block, &self.fused.from(pixel, channel))
                        }
                        Method::Panels => panels::run(self.level, &block, &Fused::resuming(sums)),
                        Method::Dots => dots::run(self.level, &block),
                        Method::Stream => stream::run(self.level, &block),
                    }
                    if is_last {
                        self.rest.apply(self.level, sums, pixel, channel);
                    }
                    if let (Results::F16(y), true) = (y, is_last) {
                        for (row, sums) in
                            self.sums[kept..].chunks(results.len()).take(pixels.len()).enumerate()
                        {
                            let start = (pixel + row) * all + channel;
                            copy::narrow(self.level, sums, y.range(start..start + results.len())?);
                        }
                    }
                }
            }
            let [tall, long] = self.blocks.terms;
            terms = match terms {
                _ if is_last => return Some(()),
                Terms { rows, run } if run.end < shape.run => {
                    Terms { rows, run: run.end..shape.run.min(run.end + long) }
                }
                Terms { rows: done, .. } => Terms { rows: done.end..rows.min(done.end + tall), run: 0..long },
            };
        }
    }

    /// Brings what the method needs of plain weights to scratch memory.
    fn copy_weights(&mut self, instance: Instance, results: &Range<usize>, terms: &Terms) {
        let Job { shape, weights: Weights::Plain { filters, bias }, .. } = self.job else { return };
        let instance =
            Instance { picture: if filters.matrix == 0 { 0 } else { instance.picture }, ..instance };
        let wanted = Some((instance, results.clone(), terms.clone()));
        if self.held_filters == wanted {
            return;
        }
        self.held_filters = wanted;
        let channel = instance.group * shape.results + results.start;
        let to = &mut self.bias[..results.len().next_multiple_of(PANEL)];
        copy::bias(self.level, bias.map(|bias| bias.skip(channel)), results.len(), to);
        let from = filters.from(instance.picture, channel, terms.rows.start * shape.run + terms.run.start);
        let size = [results.len(), terms.rows.len() * terms.run.len()];
        match self.method {
            _ if !self.copies.filters => {}
            Method::Dots => copy::rows(self.level, &from, size, self.filters, size[1]),
            Method::Panels | Method::Stream => copy::panels(self.level, &from, size, self.filters),
        }
    }

    fn inputs(&mut self, instance: Instance, pixels: Range<usize>, terms: &Terms) -> Inputs {
        if let Some((of, start, held, inputs)) = &self.held_inputs
            && (*of, *start, held) == (instance, pixels.start, terms)
        {
            return *inputs;
        }
        let Job { shape, x, .. } = self.job;
        let (channel, pitch, run) = (instance.group * shape.depth, self.blocks.pitch(), terms.run.len());
        let inputs = if let (Floats::F32(x), false) =
            (x.from(instance.picture, 0, channel).elements, shape.is_pointwise)
        {
            Inputs::of_windows(shape, x, pixels.clone(), terms, (self.cursors, self.inputs, pitch))
        } else {
            let x = x.from(instance.picture, pixels.start, channel + terms.run.start);
            match x.elements {
                Floats::F32(elements) if !self.copies.inputs => {
                    return Inputs::spaced(elements.as_ptr(), x.side, run);
                }
                _ => copy::rows(self.level, &x, [pixels.len(), run], self.inputs, pitch),
            }
            Inputs::spaced(self.inputs.as_ptr(), pitch, run)
        };
        self.held_inputs = Some((instance, pixels.start, terms.clone(), inputs));
        inputs
    }
}
