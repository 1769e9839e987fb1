//! The sizes that follow from a window, and how its weights are packed.

use kernlet_simd::Level;

use super::copy;
use super::operands::{Floats, Strided, Weights};
use crate::Window;

/// The results in a panel, which is one cache line for each term.
pub(super) const PANEL: usize = 16;

/// How packed filters follow their bias. It depends on the window alone, since programs hold them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// For each group, `[panels, terms, PANEL]`.
    Panels,
    /// For each group, `[results, terms]`: too few results to fill a vector, so the terms do.
    Rows,
    /// `[taps, results]`, in whole panels.
    Depthwise,
}

/// A window along the rows or along the columns. No position overflows an `i32`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) input: usize,
    pub(super) result: usize,
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    pub(super) padding: usize,
}

impl Axis {
    #[inline]
    fn of(window: &Window, axis: usize) -> Self {
        Self {
            input: window.input[axis] as usize,
            result: window.result[axis] as usize,
            taps: window.taps[axis] as usize,
            stride: window.stride[axis] as usize,
            dilation: window.dilation[axis] as usize,
            padding: window.padding[axis] as usize,
        }
    }

    /// Where a tap of a window falls. A position in the padding before the picture wraps round to a large number.
    #[inline]
    pub(super) fn position(&self, window: usize, tap: usize) -> usize {
        (window * self.stride + tap * self.dilation).wrapping_sub(self.padding)
    }

    #[inline]
    fn is_pointwise(&self) -> bool {
        (self.taps, self.stride, self.padding, self.result) == (1, 1, 0, self.input)
    }
}

/// A window whose sizes are sound.
pub(super) struct Shape {
    pub(super) batch: usize,
    pub(super) down: Axis,
    pub(super) across: Axis,
    pub(super) groups: usize,
    /// The pixels of one picture of the result.
    pub(super) pixels: usize,
    /// The input's channels in a group.
    pub(super) depth: usize,
    /// The result's channels in a group.
    pub(super) results: usize,
    /// A sum's terms for each row of its window.
    pub(super) run: usize,
    /// All of its terms.
    pub(super) terms: usize,
    /// Whether each pixel comes from the same pixel of the input alone.
    pub(super) is_pointwise: bool,
    pub(super) layout: Layout,
}

impl Shape {
    pub(super) fn of(window: &Window) -> Option<Self> {
        window.lens()?;
        let (mut down, mut across) = (Axis::of(window, 0), Axis::of(window, 1));
        // One column lies in memory as one row does, and the tiles go along rows.
        if (across.input, across.result, across.taps, across.padding) == (1, 1, 1, 0) {
            (down, across) = (Axis { stride: 1, ..across }, down);
        }
        let (batch, groups) = (window.batch as usize, window.groups as usize);
        let (depth, results) = (window.channels as usize / groups, window.results as usize / groups);
        let run = across.taps * depth;
        let terms = down.taps * run;
        let layout = match results {
            ..PANEL if depth == 1 && groups > 1 => Layout::Depthwise,
            ..8 if run >= 8 && terms >= 8 * results => Layout::Rows,
            _ => Layout::Panels,
        };
        let (pixels, is_pointwise) =
            (down.result * across.result, down.is_pointwise() && across.is_pointwise());
        Some(Self { batch, down, across, groups, pixels, depth, results, run, terms, is_pointwise, layout })
    }

    /// The channels of the input.
    #[inline]
    pub(super) fn channels(&self) -> usize {
        self.groups * self.depth
    }

    /// Those of the result.
    #[inline]
    pub(super) fn all_results(&self) -> usize {
        self.groups * self.results
    }

    /// How many sets of a bias and filters are packed, and the results of each.
    fn sets(&self) -> [usize; 2] {
        match self.layout {
            Layout::Depthwise => [1, self.all_results()],
            Layout::Panels | Layout::Rows => [self.groups, self.results],
        }
    }

    /// The numbers in a set's bias, and in all of it. Both are whole panels.
    pub(super) fn set_lens(&self) -> [usize; 2] {
        let bias = self.sets()[1].next_multiple_of(PANEL);
        let filters = match self.layout {
            Layout::Rows => (self.results * self.terms).next_multiple_of(PANEL),
            Layout::Panels | Layout::Depthwise => bias.saturating_mul(self.terms),
        };
        [bias, bias.saturating_add(filters)]
    }

    pub(super) fn packed_len(&self) -> Option<usize> {
        self.sets()[0].checked_mul(self.set_lens()[1]).filter(|&len| len <= isize::MAX as usize / 4)
    }

    /// Whether there are enough weights.
    pub(super) fn check(&self, weights: &Weights<'_>) -> Option<()> {
        let results = self.all_results();
        let fit = match weights {
            Weights::Packed(packed) => packed.len() >= self.packed_len()?,
            Weights::Plain { filters, bias } => {
                filters.holds([self.batch, results, self.terms])
                    && bias.is_none_or(|bias| bias.len() >= results)
            }
        };
        fit.then_some(())
    }

    /// Packs the first matrix of checked weights. What pads a row is left as it is.
    pub(super) fn pack(&self, level: Level, filters: &Strided<'_>, bias: Option<Floats<'_>>, to: &mut [f32]) {
        let ([_, results], [bias_len, len]) = (self.sets(), self.set_lens());
        for (set, to) in to.chunks_exact_mut(len).enumerate() {
            let (to_bias, to) = to.split_at_mut(bias_len);
            copy::bias(level, bias.map(|bias| bias.skip(set * results)), results, to_bias);
            let (from, size) = (filters.from(0, set * results, 0), [results, self.terms]);
            match self.layout {
                Layout::Panels => copy::panels(level, &from, size, to),
                Layout::Rows => copy::rows(level, &from, size, to, self.terms),
                Layout::Depthwise => copy::columns(level, &from, size, to, bias_len),
            }
        }
    }
}
