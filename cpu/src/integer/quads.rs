//! The weights of an `int8::Network`, whose layout suits GPUs and microcontrollers, and how they become panels.

use kernlet_simd::{Bytes, DotProduct, I32, Simd};

use super::layout::{HEAD, Layout, PANEL, Steps, TOTALS};
use super::pack::fill;
use crate::Window;

/// The words that a quad starts with: four biases, four multipliers and four shifts.
pub(super) const QUAD_HEAD: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Quads<'a> {
    words: &'a [i32],
    quad_words: usize,
    count: usize,
    taps: [usize; 2],
    /// Whether a word has one weight of each channel, and not four of one.
    depthwise: bool,
    /// The bits of a filter's last word that are weights, and not padding.
    pub(super) last_weights: i32,
}

impl<'a> Quads<'a> {
    /// The window has been checked.
    pub(super) fn new(window: &Window, words: &'a [i32], depthwise: bool) -> Option<Self> {
        let taps = window.taps.map(|taps| taps as usize);
        let depth = if depthwise { 1 } else { window.channels as usize };
        let quad_words =
            QUAD_HEAD + (taps[0] * taps[1] * depth).next_multiple_of(if depthwise { 1 } else { 4 });
        let count = window.results.div_ceil(4) as usize;
        let last_weights = (u32::MAX >> ((taps[0] * taps[1] * depth).wrapping_neg() % 4 * 8)) as i32;
        let words = words.get(..count.checked_mul(quad_words)?)?;
        Some(Self { words, quad_words, count, taps, depthwise, last_weights })
    }

    /// Whether their steps are those of the panels.
    pub(super) fn have_steps_of(&self, layout: &Layout) -> bool {
        matches!(layout.kind, Steps::Product { runs, run, .. } if !self.depthwise && (runs == 1 || run % 4 == 0))
    }

    /// Those of the panel that starts at `channel`. After the last comes the first again.
    #[inline(always)]
    pub(super) fn four(&self, channel: usize) -> [&'a [i32]; 4] {
        let (mut four, mut quad) = ([self.words; 4], channel / 4);
        for words in &mut four {
            quad = if quad < self.count { quad } else { quad % self.count };
            *words = &self.words[quad * self.quad_words..][..self.quad_words];
            quad += 1;
        }
        four
    }

    /// The biases, the multipliers and the shifts.
    #[inline(always)]
    pub(super) fn head<S: Bytes>(simd: S, four: [&[i32]; 4]) -> [[i32; PANEL]; 3] {
        let mut head = [[0; PANEL]; 4];
        for (n, steps) in head.chunks_exact_mut(S::LANES / 4).enumerate().take(QUAD_HEAD.div_ceil(S::LANES)) {
            transpose(simd, four, n * S::LANES, steps);
        }
        [head[0], head[1], head[2]]
    }

    /// Writes the panel that starts at `channel`.
    #[inline(always)]
    pub(super) fn convert<D: DotProduct>(&self, dot: D, layout: &Layout, channel: usize, panel: &mut [i32]) {
        let (simd, lanes, four) = (dot.simd(), D::Simd::LANES, self.four(channel));
        panel[..TOTALS].copy_from_slice(Self::head(simd, four).as_flattened());
        let (Steps::Product { run, .. }, false) = (layout.kind, self.depthwise) else {
            return fill(
                simd,
                (layout, self.taps),
                panel,
                #[inline(always)]
                |tap, _| {
                    let at = QUAD_HEAD + tap;
                    (bytemuck::cast([four[0][at], four[1][at], four[2][at], four[3][at]]), 0)
                },
            );
        };
        let (head, steps) = panel.split_at_mut(HEAD);
        let steps = steps.as_chunks_mut::<PANEL>().0;
        let words = (self.quad_words - QUAD_HEAD) / 4;
        let mut whole = steps[..words].chunks_exact_mut(lanes / 4);
        for (n, steps) in whole.by_ref().enumerate() {
            transpose(simd, four, QUAD_HEAD + n * lanes, steps);
        }
        let rest = whole.into_remainder();
        if !rest.is_empty() {
            transpose(simd, four, self.quad_words - rest.len() * 4, rest);
        }
        if run % 4 != 0 {
            spread(simd, steps, run);
        }
        if D::UNSIGNED {
            totals(dot, steps, &mut head[TOTALS..]);
        }
    }
}

/// Writes the steps that one register of each quad has, from `word` on, or as many as there is room for.
#[inline(always)]
fn transpose<S: Bytes>(simd: S, four: [&[i32]; 4], word: usize, steps: &mut [[i32; PANEL]]) {
    let mut rows = [simd.splat(0); 4];
    for n in 0..4 {
        let words = &four[n][word..];
        rows[n] =
            if words.len() >= S::LANES { I32::load(simd, words) } else { I32::load_first(simd, words) }.0;
    }
    let (rows, together) = (simd.transpose_blocks(rows), S::LANES / 4);
    for n in 0..4 {
        if let Some(step) = steps.get_mut(n % together) {
            I32(rows[n], simd).store(&mut step[n / together * S::LANES..]);
        }
    }
}

/// Moves weights that follow one another apart, so that each run starts a step, and has zeros after it.
///
/// They only move onwards, so it goes from the last to the first.
#[inline(always)]
fn spread<S: Simd>(simd: S, steps: &mut [[i32; PANEL]], run: usize) {
    let run_steps = run.div_ceil(4);
    for n in (0..steps.len() / run_steps).rev() {
        for step in (0..run_steps).rev() {
            let (first, len) = (n * run + step * 4, (run - step * 4).min(4));
            let (skipped, kept) = (first as i32 % 4 * 8, (u32::MAX >> (32 - len * 8)) as i32);
            for lane in (0..PANEL).step_by(S::LANES) {
                let low = I32::load(simd, &steps[first / 4][lane..]).shr_unsigned(skipped);
                let high = I32::load(simd, &steps[(first + len - 1) / 4][lane..]) << 1 << (31 - skipped);
                ((low | high) & kept).store(&mut steps[n * run_steps + step][lane..]);
            }
        }
    }
}

#[inline(always)]
fn totals<D: DotProduct>(dot: D, steps: &[[i32; PANEL]], totals: &mut [i32]) {
    let simd = dot.simd();
    let ones = simd.splat(if D::DEPTH == 4 { 0x0101_0101 } else { 0x0001_0001 });
    for lane in (0..PANEL).step_by(D::Simd::LANES) {
        let mut total = I32::splat(simd, 0);
        // Each step starts from zero, so that only an addition waits for the one before.
        for step in steps {
            let weights = I32::load(simd, &step[lane..]).0;
            let sums = super::rows::step(dot, dot.begin(simd.splat(0)), [ones; 2], weights);
            total = total + I32(dot.total(sums), simd);
        }
        total.store(&mut totals[lane..]);
    }
}
