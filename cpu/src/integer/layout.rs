//! How filters lie in memory, which is the same for all processors.
//!
//! A panel has 16 channels of the result. It is a head, and then steps. A step has a word for each channel, which
//! holds four of its weights, with their signs.

use super::Convolution;

/// The channels of a panel.
pub(super) const PANEL: usize = 16;

/// The words at which the parts of a head start. The bias allows for the zero points, given inputs that have a sign.
pub(super) const BIASES: usize = 0;
pub(super) const MULTIPLIERS: usize = PANEL;
pub(super) const SHIFTS: usize = 2 * PANEL;
/// The sum of each channel's weights.
pub(super) const TOTALS: usize = 3 * PANEL;
pub(super) const HEAD: usize = 4 * PANEL;

#[derive(Clone, Copy)]
pub(super) enum Steps {
    /// A filter is runs of weights whose inputs lie side by side. Each is padded to whole steps.
    ///
    /// If the filters have a zero point, there is a last panel with that for each weight, which is `corrected` for.
    Product { runs: usize, run: usize, corrected: bool },
    /// A step has four taps that lie above one another. For each such line, each term has a step for each column.
    ///
    /// A weight less its zero point may not fit a byte, so it is the sum of `terms` that do.
    Depthwise { terms: usize },
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) kind: Steps,
    /// The neighbouring pixels that count as one, so that few channels fill the lanes.
    pub(super) together: usize,
    /// The groups that have panels of their own, and the channels and panels of each.
    pub(super) groups: usize,
    pub(super) results: usize,
    pub(super) panels: usize,
    pub(super) steps: usize,
    /// Of all panels.
    pub(super) words: usize,
}

impl Layout {
    /// The convolution has been checked.
    pub(super) fn new(convolution: &Convolution) -> Option<Self> {
        let window = &convolution.window;
        let depthwise = window.groups == window.channels && (window.groups > 1 || window.results == 1);
        Self::with(convolution, depthwise, true)
    }

    /// Pixels go together only if that keeps the quads whole.
    pub(super) fn for_quads(convolution: &Convolution, depthwise: bool) -> Option<Self> {
        let window = &convolution.window;
        (window.groups == if depthwise { window.channels } else { 1 }).then_some(())?;
        Self::with(convolution, window.groups > 1, window.channels.is_multiple_of(4))
    }

    fn with(Convolution { window, filters, .. }: &Convolution, depthwise: bool, joins: bool) -> Option<Self> {
        let ([rows, columns], results) = (window.taps.map(|taps| taps as usize), window.results as usize);
        let (zero, mut together) = (filters.signed_zero(), 1);
        let (kind, groups, results, steps) = if depthwise {
            let flat = window.stride[1] == 1 && window.dilation[1] <= 8 && window.results == window.channels;
            if joins && flat && results < 8 * PANEL {
                let wanted = PANEL >> results.trailing_zeros().min(PANEL.ilog2());
                together = wanted.min(1 << window.result[1].trailing_zeros());
            }
            let terms = 1 + usize::from(zero != 0) + usize::from(zero == i8::MIN);
            (
                Steps::Depthwise { terms },
                1,
                results * together,
                (rows.div_ceil(4) * columns).checked_mul(terms)?,
            )
        } else {
            let groups = window.groups as usize;
            let depth = window.channels as usize / groups;
            let joined = window.dilation[1] == 1 && groups == 1;
            let (runs, run) = if joined { (rows, columns * depth) } else { (rows * columns, depth) };
            (
                Steps::Product { runs, run, corrected: zero != 0 },
                groups,
                results / groups,
                runs * run.div_ceil(4),
            )
        };
        let mut layout =
            Self { kind, together, groups, results, panels: results.div_ceil(PANEL), steps, words: 0 };
        let panels = groups * layout.panels + usize::from(layout.is_corrected());
        layout.words = steps.checked_mul(PANEL)?.checked_add(HEAD)?.checked_mul(panels)?;
        // So that their bytes can be counted, even when they are widened.
        layout.words.checked_mul(16).map(|_| layout)
    }

    pub(super) fn is_corrected(&self) -> bool {
        matches!(self.kind, Steps::Product { corrected: true, .. })
    }

    pub(super) fn is_depthwise(&self) -> bool {
        matches!(self.kind, Steps::Depthwise { .. })
    }

    pub(super) fn panel_words(&self) -> usize {
        HEAD + self.steps * PANEL
    }
}
