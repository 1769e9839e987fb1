//! Puts filters into panels, and widens panels for processors that multiply 16 bits.

use kernlet_simd::{Bytes, I32, Level, dispatch};

use super::Convolution;
use super::layout::{BIASES, HEAD, Layout, MULTIPLIERS, PANEL, SHIFTS, Steps, TOTALS};

/// `heads` are the biases, the multipliers and the shifts.
pub(super) fn pack(
    convolution: &Convolution,
    layout: &Layout,
    filters: &[u8],
    heads: [&[i32]; 3],
) -> Option<Vec<i32>> {
    let (window, results) = (&convolution.window, convolution.window.results as usize);
    let (flip, zero) = (convolution.filters.element.flip(), convolution.filters.signed_zero());
    let taps = window.taps.map(|taps| taps as usize);
    let mut packed = Vec::new();
    packed.try_reserve_exact(layout.words).ok()?;
    packed.resize(layout.words, 0);
    let mut panels = packed.chunks_exact_mut(layout.panel_words());
    for (n, panel) in panels.by_ref().take(layout.groups * layout.panels).enumerate() {
        let first = n / layout.panels * layout.results + n % layout.panels * PANEL;
        let len = (layout.results - n % layout.panels * PANEL).min(PANEL);
        let channels: [usize; PANEL] = core::array::from_fn(|lane| (first + lane) % results);
        let row = |tap: usize, term: usize| {
            let row = &filters[tap * results..][..results];
            let bytes = row.get(first..).and_then(<[u8]>::first_chunk).copied();
            let weights = bytes.unwrap_or_else(|| channels.map(|at| row[at])).map(|byte| (byte ^ flip) as i8);
            // The later terms add up to the zero point's negative, which may be 128.
            match term {
                0 => weights,
                1 => [zero.saturating_neg(); PANEL],
                _ => [1; PANEL],
            }
        };
        dispatch!(Level::detect(), _simd => fill(layout, taps, panel, row));
        let spread = match layout.kind {
            Steps::Product { runs, run, .. } => ((runs * run) as i32).wrapping_mul(zero.into()),
            Steps::Depthwise { .. } => 0,
        };
        for (lane, &channel) in channels.iter().enumerate().take(len) {
            let [bias, multiplier, shift] =
                heads.map(|head| head.get(channel).or(head.first()).copied().unwrap_or(0));
            let total = panel[TOTALS + lane].wrapping_sub(spread);
            panel[BIASES + lane] =
                bias.wrapping_sub(total.wrapping_mul(convolution.input.signed_zero().into()));
            (panel[MULTIPLIERS + lane], panel[SHIFTS + lane]) = (multiplier, shift);
        }
    }
    if let Some(panel) = panels.next() {
        fill(layout, taps, panel, |_, _| [zero; PANEL]);
    }
    Some(packed)
}

/// Writes a panel's steps and their totals. `row` gives each channel's weight at a place in its filter, for a term.
#[inline(always)]
pub(super) fn fill(
    layout: &Layout,
    [rows, columns]: [usize; 2],
    panel: &mut [i32],
    row: impl Fn(usize, usize) -> [i8; PANEL],
) {
    let (head, steps) = panel.split_at_mut(HEAD);
    let (mut steps, mut totals) = (steps.as_chunks_mut::<PANEL>().0.iter_mut(), [0i32; PANEL]);
    let (outer, terms, inner) = match layout.kind {
        Steps::Product { runs, run, .. } => (runs, 1, run.div_ceil(4)),
        Steps::Depthwise { terms } => (rows.div_ceil(4), terms, columns),
    };
    for outer in 0..outer {
        for term in 0..terms {
            for (inner, step) in (0..inner).zip(&mut steps) {
                let (first, stride, count) = match layout.kind {
                    Steps::Product { run, .. } => (outer * run + inner * 4, 1, run - inner * 4),
                    Steps::Depthwise { .. } => (outer * 4 * columns + inner, columns, rows - outer * 4),
                };
                let mut words = [0; PANEL];
                for n in 0..count.min(4) {
                    let weights = row(first + n * stride, term);
                    for lane in 0..PANEL {
                        words[lane] |= i32::from(weights[lane] as u8) << (8 * n);
                        totals[lane] = totals[lane].wrapping_add(weights[lane].into());
                    }
                }
                *step = words;
            }
        }
    }
    head[TOTALS..].copy_from_slice(&totals);
}

/// Copies a panel, with two weights of 16 bits in each word. Steps that `to` has no room to double have only two.
#[inline(always)]
pub(super) fn widen<S: Bytes>(simd: S, from: &[i32], to: &mut [i32]) {
    let doubled = (to.len() - from.len()) / PANEL;
    to[..HEAD].copy_from_slice(&from[..HEAD]);
    let (steps, last) = from[HEAD..].as_chunks::<PANEL>().0.split_at(doubled);
    let (pairs, singles) = to[HEAD..].as_chunks_mut::<PANEL>().0.split_at_mut(2 * doubled);
    for (step, [first, second]) in steps.iter().zip(pairs.as_chunks_mut().0) {
        for lane in (0..PANEL).step_by(S::LANES) {
            let halves = simd.widen(I32::load(simd, &step[lane..]).0);
            I32(halves[0], simd).store(&mut first[lane..]);
            I32(halves[1], simd).store(&mut second[lane..]);
        }
    }
    for (step, single) in last.iter().zip(singles) {
        for lane in (0..PANEL).step_by(S::LANES) {
            I32(simd.widen(I32::load(simd, &step[lane..]).0)[0], simd).store(&mut single[lane..]);
        }
    }
}
