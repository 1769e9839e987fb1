//! Puts filters into panels, and widens panels for processors that multiply 16 bits.

use kernlet_simd::{Bytes, I32, Level, Portable, Simd, dispatch};

use super::Convolution;
use super::layout::{BIASES, HEAD, Layout, MULTIPLIERS, PANEL, SHIFTS, Steps, TOTALS};
use super::levels::signed;

/// Writes the panel of this number. `heads` are the biases, the multipliers and the shifts.
pub(super) fn pack(
    level: Level,
    (convolution, layout): (&Convolution, &Layout),
    (filters, heads): (&[u8], [&[i32]; 3]),
    n: usize,
    panel: &mut [i32],
) {
    let (window, results) = (&convolution.window, convolution.window.results as usize);
    let (flip, zero) = (convolution.filters.element.flip(), convolution.filters.signed_zero());
    let taps = window.taps.map(|taps| taps as usize);
    panel[..HEAD].fill(0);
    if n == layout.groups * layout.panels {
        return fill(Portable, (layout, taps), panel, |_, _| ([zero as u8; PANEL], 0));
    }
    let first = n / layout.panels * layout.results + n % layout.panels * PANEL;
    let len = (layout.results - n % layout.panels * PANEL).min(PANEL);
    let channels: [usize; PANEL] = core::array::from_fn(|lane| (first + lane) % results);
    let in_order = channels[0] + len <= results;
    dispatch!(level, simd => fill(
        simd,
        (layout, taps),
        panel,
        #[inline(always)]
        |tap, term| match term {
            0 => (row(&filters[tap * results..], &channels, in_order), flip),
            // The later terms add up to the zero point's negative, which may be 128.
            1 => ([zero.saturating_neg() as u8; PANEL], 0),
            _ => ([1; PANEL], 0),
        }
    ));
    let spread = match layout.kind {
        Steps::Product { runs, run, .. } => ((runs * run) as i32).wrapping_mul(zero.into()),
        Steps::Depthwise { .. } => 0,
    };
    for (lane, &channel) in channels.iter().enumerate().take(len) {
        let [bias, multiplier, shift] =
            heads.map(|head| head.get(channel).or(head.first()).copied().unwrap_or(0));
        let total = panel[TOTALS + lane].wrapping_sub(spread);
        panel[BIASES + lane] = bias.wrapping_sub(total.wrapping_mul(convolution.input.signed_zero().into()));
        (panel[MULTIPLIERS + lane], panel[SHIFTS + lane]) = (multiplier, shift);
    }
}

/// The weights of these channels. If those that count are `in_order`, the rest may be anything.
#[inline(always)]
fn row(weights: &[u8], channels: &[usize; PANEL], in_order: bool) -> [u8; PANEL] {
    match weights[channels[0]..].first_chunk() {
        Some(&row) if in_order => row,
        _ => channels.map(|channel| weights[channel]),
    }
}

/// Writes a panel's steps and their totals.
///
/// `row` gives each channel's weight at a place in its filter, for a term, and what flips those to have a sign.
#[inline(always)]
pub(super) fn fill<S: Simd>(
    simd: S,
    (layout, [rows, columns]): (&Layout, [usize; 2]),
    panel: &mut [i32],
    row: impl Fn(usize, usize) -> ([u8; PANEL], u8),
) {
    let (outer, terms, inner) = match layout.kind {
        Steps::Product { runs, run, .. } => (runs, 1, run.div_ceil(4)),
        Steps::Depthwise { terms } => (rows.div_ceil(4), terms, columns),
    };
    let (mut word, mut totals) = (HEAD, [I32::splat(simd, 0); 4]);
    for outer in 0..outer {
        for term in 0..terms {
            for inner in 0..inner {
                let (first, stride, count) = match layout.kind {
                    Steps::Product { run, .. } => (outer * run + inner * 4, 1, run - inner * 4),
                    Steps::Depthwise { .. } => (outer * 4 * columns + inner, columns, rows - outer * 4),
                };
                let mut words = [I32::splat(simd, 0); 4];
                for n in 0..count.min(4) {
                    let (bytes, flip) = row(first + n * stride, term);
                    for c in 0..PANEL / S::LANES {
                        let weights = signed(simd, &bytes[c * S::LANES..]) ^ i32::from(flip as i8);
                        words[c] = words[c] | (weights & 0xff) << (8 * n as i32);
                        totals[c] = totals[c] + weights;
                    }
                }
                for c in 0..PANEL / S::LANES {
                    words[c].store(&mut panel[word + c * S::LANES..]);
                }
                word += PANEL;
            }
        }
    }
    for c in 0..PANEL / S::LANES {
        totals[c].store(&mut panel[TOTALS + c * S::LANES..]);
    }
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
