//! Runs layers that move a window a band of rows at a time.
//!
//! A *chain* is such layers, of which each alone reads the result of the one before. A band of the chain's result needs only
//! a band of each tensor before it, so those between the layers are never whole, and the result can take the place of the
//! rows of the input that are done with. Rows that two bands need of a tensor between are computed twice.

use std::ops::Range;
use std::vec::Vec;

use kernlet_core::Result;

use super::Builder;
use super::fit::Layout;
use crate::int8::params::{GROUP_BYTES, WindowParams};
use crate::int8::parts::{AVERAGE_POOL, CONV, DEPTHWISE, Dispatch, MAX_POOL, NOTHING, PLANS, Slot};
use crate::int8::{Layer, Port};
use crate::launch::require;

/// Some rows of a tensor, and where the first of them lies.
#[derive(Clone, Debug)]
pub(super) struct Rows {
    pub(super) rows: Range<usize>,
    pub(super) offset: usize,
}

/// The rows of a chain's input, and then those of each layer's result.
pub(super) type Band = Vec<Rows>;

impl WindowParams {
    pub(super) fn input_pitch(&self) -> usize {
        self.width as usize * self.channels as usize
    }

    pub(super) fn result_pitch(&self) -> usize {
        self.out_width as usize * self.out_channels as usize
    }

    /// The rows of the input that these of the result are made from.
    pub(super) fn rows_for(&self, result: &Range<usize>) -> Range<usize> {
        let (stride, top) = (self.stride_y as usize, self.top as usize);
        let reach = (self.rows as usize - 1) * self.dilation_y as usize + 1;
        (result.start * stride).saturating_sub(top)
            ..((result.end - 1) * stride + reach - top).min(self.height as usize)
    }

    /// The layer that makes only those rows, from the ones that they need.
    fn for_rows(&self, result: &Range<usize>) -> Self {
        let (height, out_height) = (self.rows_for(result).len() as u32, result.len() as u32);
        let top = self.top.saturating_sub(result.start as u32 * self.stride_y);
        Self { height, out_height, top, pixels: out_height * self.out_width, ..*self }
    }
}

impl Builder {
    /// The window of a layer that moves one over a single picture.
    pub(super) fn window_of(&self, Layer { op, dispatch, .. }: &Layer) -> Option<WindowParams> {
        [&CONV, &DEPTHWISE, &AVERAGE_POOL, &MAX_POOL].into_iter().find(|&known| core::ptr::eq(known, *op))?;
        let words = &self.params[dispatch.params[0] as usize..dispatch.params[1] as usize];
        let window: WindowParams = bytemuck::pod_read_unaligned(bytemuck::cast_slice(words));
        (window.pixels == window.out_height * window.out_width).then_some(window)
    }

    /// Replaces each chain's layers with their bands, and gives the slots. The new ones are parts of others.
    pub(super) fn split_into_bands(&mut self, layout: &Layout) -> Result<Vec<Slot>> {
        let slot =
            |bytes: usize, offset: usize| Slot { bytes: bytes as u32, offsets: [offset as u32; PLANS] };
        let mut slots: Vec<_> =
            self.slots.iter().zip(&layout.offsets).map(|(own, &at)| slot(own.0, at)).collect();
        let whole = core::mem::take(&mut self.layers);
        let mut rest = 0;
        for (first, bands) in &layout.chains {
            self.layers.extend(&whole[rest..*first]);
            rest = first + bands[0].len() - 1;
            for band in bands {
                for (n, (layer, [input, result])) in
                    whole[*first..].iter().zip(band.array_windows()).enumerate()
                {
                    let window = self.window_of(layer).expect("a chain's layers move windows");
                    if n == 0 {
                        slots.push(slot(input.rows.len() * window.input_pitch(), input.offset));
                    }
                    slots.push(slot(result.rows.len() * window.result_pitch(), result.offset));
                    require(
                        slots.len() <= NOTHING.into(),
                        "a model has too many bands: raise its activations' limit",
                    )?;
                    self.push_band(layer, &window, &result.rows, slots.len() as u16 - 2);
                }
            }
        }
        self.layers.extend(&whole[rest..]);
        Ok(slots)
    }

    /// Adds the part of `layer` that makes some rows. It reads the slot `input`, and writes the next.
    fn push_band(&mut self, layer: &Layer, whole: &WindowParams, rows: &Range<usize>, input: u16) {
        let (window, start) = (whole.for_rows(rows), self.params.len() as u32);
        self.params.extend(bytemuck::cast_slice(&[window]));
        let extents = [1, rows.len(), window.out_width as usize, window.out_channels as usize, 1, 1];
        let result = Port { rank: 4, extents, slot: input + 1, ..layer.result };
        let dispatch = Dispatch {
            reads: [input, layer.dispatch.reads[1]],
            groups: result.elements().div_ceil(GROUP_BYTES) as u32,
            params: [start, self.params.len() as u32],
        };
        let macs = layer.macs / u64::from(whole.out_height) * rows.len() as u64;
        self.layers.push(Layer { macs, result, dispatch, ..*layer });
    }
}
