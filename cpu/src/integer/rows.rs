//! Products of one pixel, which go at the speed of reading the weights. So they read them once, as they lie.
#![allow(unsafe_code, reason = "reads and writes at offsets that the caller has checked")]

use kernlet_simd::{Bytes, DotProduct, I32, Register, Simd};

use super::layout::{HEAD, PANEL};
use super::levels::Rescale;
use super::quads::{QUAD_HEAD, Quads};
use super::sweep::{Sweep, biases, rescale};

/// Adds a step of four weights, whose inputs are one register of words or, if they are 16 bits wide, two.
#[inline(always)]
pub(super) fn step<D: DotProduct>(
    dot: D,
    sums: D::Sums,
    inputs: [Register<D>; 2],
    weights: Register<D>,
) -> D::Sums {
    if D::DEPTH == 4 {
        return dot.dot(sums, inputs[0], weights);
    }
    let weights = dot.simd().widen(weights);
    dot.dot(dot.dot(sums, inputs[0], weights[0]), inputs[1], weights[1])
}

impl Sweep<'_> {
    /// Makes every channel of one pixel.
    ///
    /// # Safety
    ///
    /// See [`Sweep`]. It is a product, and its panels are never widened.
    #[inline(always)]
    pub(super) unsafe fn row<D: DotProduct>(&self, dot: D, pixel: usize) {
        let (simd, lanes) = (dot.simd(), D::Simd::LANES);
        // Four registers of sums hide each other's latency: a panel's columns, for each of a few steps.
        let (columns, together, words) = (PANEL / lanes, lanes / 4, 4 / D::DEPTH);
        let correction = self.corrections.map_or(0, |corrections| corrections[pixel]);
        // SAFETY: the caller's promise.
        unsafe {
            for first in (0..self.len).step_by(PANEL) {
                let (mut sums, head) = ([dot.begin(simd.splat(0)); 4], self.column(first));
                let mut weights = head.add(HEAD);
                for &run in self.runs {
                    let mut from = self.staged.add((self.sources[pixel] + run) as usize).cast::<i32>();
                    let mut steps = self.run_steps / words;
                    macro_rules! take {
                        ($count:expr) => {
                            while steps >= $count {
                                for n in 0..$count * columns {
                                    let from = from.add(n / columns * words);
                                    let inputs =
                                        [from.read_unaligned(), from.add(words - 1).read_unaligned()];
                                    let inputs = [simd.splat(inputs[0] as u32), simd.splat(inputs[1] as u32)];
                                    sums[n] =
                                        step(dot, sums[n], inputs, I32::read(simd, weights.add(n * lanes)).0);
                                }
                                (from, weights) = (from.add($count * words), weights.add($count * PANEL));
                                steps -= $count;
                            }
                        };
                    }
                    take!(together);
                    take!(1);
                }
                for c in 0..columns {
                    let mut total = biases(dot, head.add(c * lanes)) - correction;
                    for n in 0..together {
                        total = total + I32(dot.total(sums[n * columns + c]), simd);
                    }
                    self.store(total, &rescale(simd, head.add(c * lanes)), pixel, first + c * lanes);
                }
            }
        }
    }

    /// Makes every channel of one pixel, from the quads that start at `channel`, in place of panels.
    ///
    /// # Safety
    ///
    /// See [`Sweep`]. It is a product, and the quads have a step for each step of each run.
    #[inline(always)]
    pub(super) unsafe fn row_of_quads<D: DotProduct>(
        &self,
        dot: D,
        pixel: usize,
        quads: &Quads<'_>,
        channel: usize,
    ) {
        let (simd, lanes) = (dot.simd(), D::Simd::LANES);
        // A register of a quad has this many steps.
        let (together, words) = (lanes / 4, 4 / D::DEPTH);
        let order = I32::build(simd, |lane| (lane / 4 * words) as i32);
        let last = order.eq(((self.run_steps / words - 1) % together * words) as i32);
        let kept = I32::splat(simd, quads.last_weights).if_else(last, -1);
        for first in (0..self.len).step_by(PANEL) {
            let four = quads.four(channel + first);
            let (mut sums, mut lifted) = ([dot.begin(simd.splat(0)); 4], [dot.begin(simd.splat(0)); 4]);
            let mut word = QUAD_HEAD;
            for &run in self.runs {
                let mut from = self.staged.wrapping_add((self.sources[pixel] + run) as usize).cast::<i32>();
                let mut steps = self.run_steps / words;
                macro_rules! take {
                    ($count:expr, $weights:ident => $load:expr) => {
                        // SAFETY: the caller's promise.
                        let staged = unsafe { I32::read(simd, from).0 };
                        let mut inputs = [simd.pick(staged, order.0), simd.pick(staged, (order + 1).0)];
                        if D::DEPTH == 2 {
                            inputs = [lower(I32(inputs[0], simd)), lower(I32(inputs[1], simd))];
                        }
                        for n in 0..4 {
                            let $weights = four[n].as_ptr().wrapping_add(word);
                            // SAFETY: likewise.
                            let weights = unsafe { $load };
                            sums[n] = step(dot, sums[n], inputs, weights);
                            if D::UNSIGNED && D::DEPTH == 4 {
                                lifted[n] = dot.dot(lifted[n], simd.splat(0x8080_8080), weights);
                            }
                        }
                        word += $count * 4;
                    };
                }
                while steps > together {
                    take!(together, at => I32::read(simd, at).0);
                    (from, steps) = (from.wrapping_add(together * words), steps - together);
                }
                take!(steps, at => simd.and(simd.load_first(at.cast(), steps * 4), kept.0));
            }
            let mut totals = [simd.splat(0); 4];
            for n in 0..4 {
                totals[n] = simd.sub_i32(dot.total(sums[n]), dot.total(lifted[n]));
            }
            let (totals, head) = (simd.transpose_blocks(totals), Quads::head(simd, four));
            for c in 0..PANEL / lanes {
                let mut total = I32::load(simd, &head[0][c * lanes..]);
                for n in 0..together {
                    total = total + I32(totals[c * together + n], simd);
                }
                let rescale = Rescale::new(
                    I32::load(simd, &head[1][c * lanes..]),
                    I32::load(simd, &head[2][c * lanes..]),
                );
                // SAFETY: the caller's promise.
                unsafe { self.store(total, &rescale, pixel, first + c * lanes) };
            }
        }
    }

    /// Stores those of a register's channels that the slab has.
    #[inline(always)]
    unsafe fn store<S: Bytes>(&self, sums: I32<S>, rescale: &Rescale<S>, pixel: usize, channel: usize) {
        if channel < self.len {
            let to = self.out.wrapping_add(pixel * self.pitch + channel * self.levels.element.bytes());
            // SAFETY: the promises of a `Sweep`.
            unsafe { self.levels.store(sums, rescale, to, (self.len - channel).min(S::LANES)) }
        }
    }
}

/// Takes 128 from each half of a word. The top bits keep a borrow within its half.
#[inline(always)]
fn lower<S: Simd>(halves: I32<S>) -> S::Register {
    const TOPS: i32 = 0x8000_8000_u32 as i32;
    (((halves | TOPS) - 0x0080_0080) ^ TOPS).0
}
