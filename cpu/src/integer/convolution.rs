//! Quantised convolutions and matrix products.

use bytemuck::{Pod, Zeroable};
use kernlet_simd::Level;

use super::bands::{Filters, Job};
use super::layout::Layout;
use super::plan::Plan;
use super::quads::Quads;
use super::{Element, Factor, Levels, Operand, pack};
use crate::spans::Pieces;
use crate::{Alone, Output, Scratch, Window, Worker};

/// A plain, grouped or depthwise convolution of bytes. Taps in the padding add nothing.
///
/// Each result is its bias plus the sum of `(input − zero) × (weight − zero)`, which wraps, scaled by its channel's
/// [`Factor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Convolution {
    /// The shapes.
    pub window: Window,
    /// The input's numbers.
    pub input: Operand,
    /// The filters' numbers.
    pub filters: Operand,
    /// The result's numbers.
    pub result: Levels,
}

impl Convolution {
    /// Lays out filters of `[rows, columns, depth, results]` for [`run`](Self::run), in one way for all processors.
    ///
    /// The other slices have a number for each channel of the result, or one for all, or none for zeros.
    pub fn pack(
        &self,
        filters: &[u8],
        bias: &[i32],
        multipliers: &[i32],
        shifts: &[i32],
    ) -> Option<Vec<i32>> {
        let (mut packed, parts) = (vec![0; self.packed_words()?], &mut Alone::new(usize::MAX));
        let worker = &mut Worker { level: Level::detect(), scratch: Scratch::new(&mut []), parts };
        self.pack_into(filters, [bias, multipliers, shifts], packed.as_mut_slice().into(), worker)?;
        Some(packed)
    }

    /// Makes this worker's parts of what [`pack`](Self::pack) gives, for filters that change from run to run.
    pub fn pack_into(
        &self,
        filters: &[u8],
        heads: [&[i32]; 3],
        y: Output<'_, i32>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        let ([_, weights, _], [_, multipliers, shifts]) = (self.lens()?, heads);
        heads
            .iter()
            .all(|head| head.len() <= 1 || head.len() == self.window.results as usize)
            .then_some(())?;
        multipliers.iter().try_for_each(|&multiplier| Factor { multiplier, shift: 0 }.check())?;
        shifts.iter().try_for_each(|&shift| Factor { multiplier: 0, shift }.check())?;
        let (layout, filters) = (Layout::new(self)?, filters.get(..weights)?);
        let words = layout.panel_words();
        for (range, panels) in Pieces::new(y, layout.words, words, words, worker.parts)? {
            for (n, panel) in (range.start / words..).zip(panels.chunks_exact_mut(words)) {
                pack::pack(worker.level, (self, &layout), (filters, heads), n, panel);
            }
        }
        Some(())
    }

    /// How many words [`pack`](Self::pack) gives.
    pub fn packed_words(&self) -> Option<usize> {
        self.lens()?;
        Some(Layout::new(self)?.words)
    }

    /// The memory for a [`Scratch`] with which it runs at full speed, at any level.
    pub fn scratch_bytes(&self) -> Option<usize> {
        self.lens()?;
        let layout = Layout::new(self)?;
        let bytes =
            |depth| Some(Scratch::bytes_for(&Plan::new(&self.window, &layout, depth, false, None)?.sizes()));
        Some(bytes(2)?.max(bytes(4)?))
    }

    /// Makes this worker's parts of `y`. It is fastest when `packed` starts on a cache line.
    pub fn run(&self, x: &[u8], packed: &[i32], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        let x = self.input_for(x, &y)?;
        let layout = Layout::new(self)?;
        let filters = Filters::Packed(packed.get(..layout.words)?);
        worker.level.with_dot_product(Job { convolution: self, layout, x, filters, y, worker })
    }

    /// Runs with the weights of an `int8::Network`, which have a sign and no zero point.
    ///
    /// Each four channels have four biases, multipliers and shifts, and then their filters: a word of each in turn,
    /// or if they are `depthwise`, a byte. The biases allow for the input's zero point.
    pub fn run_quads(
        &self,
        x: &[u8],
        (quads, depthwise): (&[i32], bool),
        y: Output<'_, u8>,
        worker: &mut Worker<'_>,
    ) -> Option<()> {
        let x = self.input_for(x, &y)?;
        (self.filters == Operand { element: Element::I8, zero: 0 }).then_some(())?;
        let layout = Layout::for_quads(self, depthwise)?;
        let filters = Filters::Quads(Quads::new(&self.window, quads, depthwise)?);
        worker.level.with_dot_product(Job { convolution: self, layout, x, filters, y, worker })
    }

    /// The bytes of the input, the filters and the result, if the parameters are sound.
    fn lens(&self) -> Option<[usize; 3]> {
        self.input.check().and(self.filters.check()).and(self.result.check())?;
        let [x, filters, y] = self.window.lens()?;
        Some([x, filters, y.checked_mul(self.result.element.bytes())?])
    }

    fn input_for<'a>(&self, x: &'a [u8], y: &Output<'_, u8>) -> Option<&'a [u8]> {
        let [input, _, result] = self.lens()?;
        (input <= x.len() && result <= y.as_ptr().len()).then_some(x)
    }
}
