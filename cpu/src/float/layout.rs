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

/// A window whose sizes are sound.
pub(super) struct Shape {
    pub(super) window: Window,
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
        let mut window = *window;
        let Window { input, result, taps, stride, dilation, padding, .. } = &mut window;
        // One column lies in memory as one row does, and the tiles go along rows.
        if [input[1], result[1], taps[1], padding[1]] == [1, 1, 1, 0] {
            [input, result, taps, stride, dilation, padding].into_iter().for_each(|pair| pair.reverse());
        }
        let Window { input, result, taps, stride, padding, groups, .. } = window;
        let [depth, results] = [window.channels, window.results].map(|all| (all / groups) as usize);
        let run = taps[1] as usize * depth;
        let terms = taps[0] as usize * run;
        let layout = match results {
            ..PANEL if depth == 1 && groups > 1 => Layout::Depthwise,
            ..8 if run >= 8 && terms >= 8 * results => Layout::Rows,
            _ => Layout::Panels,
        };
        let is_pointwise = [taps, stride, padding, result] == [[1; 2], [1; 2], [0; 2], input];
        let pixels = result[0] as usize * result[1] as usize;
        Some(Self { window, pixels, depth, results, run, terms, is_pointwise, layout })
    }

    /// How many sets of a bias and filters are packed, and the results of each.
    fn sets(&self) -> [usize; 2] {
        match self.layout {
            Layout::Depthwise => [1, self.window.results as usize],
            Layout::Panels | Layout::Rows => [self.window.groups as usize, self.results],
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
        let results = self.window.results as usize;
        let fit = match weights {
            Weights::Packed(packed) => packed.len() >= self.packed_len()?,
            Weights::Plain { filters, bias } => {
                filters.holds([self.window.batch as usize, results, self.terms])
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
