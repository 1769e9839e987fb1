//! The inner loop of every convolution: a few pixels by a few registers of channels, from their sums to their bytes.
#![allow(unsafe_code, reason = "reads and writes at offsets that the caller has checked")]

use core::hint::assert_unchecked;
use core::ops::Range;

use kernlet_simd::{Bytes, DotProduct, I32, Narrowing, Register, Simd};

use super::layout::{HEAD, MULTIPLIERS, PANEL, SHIFTS};
use super::sweep::{MAX_PIXELS, Sweep, biases};

/// How the staged input reaches the lanes: all share a word.
pub(super) const SHARED: u8 = 0;
/// Each has its own.
pub(super) const OWN: u8 = 1;
/// Likewise, in the three steps of a 3×3 window, whose weights stay in registers.
pub(super) const OWN_THREE: u8 = 2;
/// Each few neighbours share one.
pub(super) const PICKED: u8 = 3;

/// `P` pixels by `C` registers. Its functions are unsafe unless the promises of a [`Sweep`] hold.
pub(super) struct Tile<'a, D: DotProduct, const P: usize, const C: usize, const FETCH: u8> {
    dot: D,
    /// A copy, which stores to the result cannot change, so it may stay in registers.
    sweep: Sweep<'a>,
    first: usize,
    /// Where the first channel's input is, and which word from there each lane picks.
    staged: *const u8,
    order: Register<D>,
    biases: [Register<D>; C],
    three: [(u32, [Register<D>; C]); 3],
}

type Sums<D, const P: usize, const C: usize> = [[<D as DotProduct>::Sums; C]; P];
type Factors<D, const C: usize> = [<<D as DotProduct>::Simd as Bytes>::Factor; C];

impl<'a, D: DotProduct, const P: usize, const C: usize, const FETCH: u8> Tile<'a, D, P, C, FETCH> {
    const LANES: usize = D::Simd::LANES;

    #[inline(always)]
    pub(super) unsafe fn new(dot: D, &sweep: &Sweep<'a>, first: usize) -> Self {
        let (simd, none) = (dot.simd(), dot.simd().splat(0));
        let (word, order) = match sweep.depthwise {
            Some([each, before]) if FETCH == PICKED => {
                let skipped = (before + first) % each;
                ((before + first) / each, simd.build(|lane| (skipped + lane) as u32 / each as u32))
            }
            _ => (if FETCH == SHARED { 0 } else { first }, none),
        };
        let staged = sweep.staged.wrapping_add(word * 4);
        let mut tile =
            Self { dot, sweep, first, staged, order, biases: [none; C], three: [(0, [none; C]); 3] };
        for c in 0..C {
            // SAFETY: the caller's promise.
            tile.biases[c] = unsafe { biases(dot, tile.column(c)).0 };
        }
        for n in 0..if FETCH == OWN_THREE { 3 } else { 0 } {
            // SAFETY: likewise.
            tile.three[n] = (sweep.steps[n], unsafe { tile.weights(HEAD + n * PANEL) });
        }
        tile
    }

    #[inline(always)]
    pub(super) unsafe fn run(&self, original: &Sweep<'_>, Range { start: mut pixel, end }: Range<usize>) {
        let simd = self.dot.simd();
        // SAFETY: the caller's promise.
        unsafe {
            if let Some((factors, narrowing)) = self.quick() {
                while pixel < end {
                    let sums = self.multiply(pixel);
                    let bytes = match narrowing.offset {
                        0 => self.narrow(&sums, &factors, narrowing, false),
                        _ => self.narrow(&sums, &factors, narrowing, true),
                    };
                    self.store(bytes, pixel, end - pixel);
                    pixel += P;
                }
                return;
            }
            // This has a loop of its own, since a call would spill the registers of the quick one.
            while pixel < end {
                let (sums, mut totals) = (self.multiply(pixel), [[simd.splat(0); C]; P]);
                for n in 0..P * C {
                    totals[n / C][n % C] = self.dot.total(sums[n / C][n % C]);
                }
                original.finish(simd, totals[..P.min(end - pixel)].as_flattened(), C, [pixel, self.first]);
                pixel += P;
            }
        }
    }

    #[inline(always)]
    fn column(&self, c: usize) -> *const i32 {
        let lane = c * Self::LANES;
        self.sweep.column(self.first).wrapping_add(lane / PANEL * self.sweep.panel_words + lane % PANEL)
    }

    /// Each column's register at this word of its panel.
    #[inline(always)]
    unsafe fn weights(&self, word: usize) -> [Register<D>; C] {
        let mut weights = [self.order; C];
        for c in 0..C {
            // SAFETY: the caller's promise.
            weights[c] = unsafe { I32::read(self.dot.simd(), self.column(c).add(word)).0 };
        }
        weights
    }

    /// How to finish in registers, if the results are bytes and the factors are usual.
    #[inline(always)]
    unsafe fn quick(&self) -> Option<(Factors<D, C>, Narrowing)> {
        let (simd, narrowing) = (self.dot.simd(), self.sweep.levels.narrowing()?);
        // SAFETY: the caller's promise.
        let (multipliers, shifts) = unsafe { (self.weights(MULTIPLIERS), self.weights(SHIFTS)) };
        let mut factors = [simd.factor(multipliers[0], shifts[0])?; C];
        for c in 1..C {
            factors[c] = simd.factor(multipliers[c], shifts[c])?;
        }
        Some((factors, narrowing))
    }

    #[inline(always)]
    unsafe fn multiply(&self, pixel: usize) -> Sums<D, P, C> {
        let (dot, simd, sweep) = (self.dot, self.dot.simd(), &self.sweep);
        let mut sums = [[dot.begin(self.biases[0]); C]; P];
        // SAFETY: the caller's promise.
        unsafe {
            let (mut windows, mut word) = ([self.staged; P], HEAD);
            for p in 0..P {
                windows[p] = self.staged.add(*sweep.sources.get_unchecked(pixel + p) as usize);
                for c in 0..C {
                    sums[p][c] = dot.begin(self.biases[c]);
                }
            }
            assert_unchecked(!sweep.steps.is_empty());
            if FETCH == OWN_THREE {
                for n in 0..3 {
                    self.step(&mut sums, &windows, self.three[n].0 as usize, self.three[n].1);
                }
            } else if D::BY_LANE && FETCH == SHARED && sweep.run_steps >= 4 {
                for &run in sweep.runs {
                    let (mut at, end) = (run as usize, run as usize + sweep.run_steps * 4);
                    while at + 16 <= end {
                        self.four_steps(&mut sums, &windows, at, word);
                        (at, word) = (at + 16, word + 4 * PANEL);
                    }
                    while at < end {
                        self.step(&mut sums, &windows, at, self.weights(word));
                        (at, word) = (at + 4, word + PANEL);
                    }
                }
            } else {
                for &at in sweep.steps {
                    self.step(&mut sums, &windows, at as usize, self.weights(word));
                    word += PANEL;
                }
            }
            if let (SHARED, Some(corrections)) = (FETCH, sweep.corrections) {
                for n in 0..P * C {
                    let total = I32(dot.total(sums[n / C][n % C]), simd);
                    sums[n / C][n % C] = dot.begin((total - *corrections.get_unchecked(pixel + n / C)).0);
                }
            }
        }
        sums
    }

    #[inline(always)]
    unsafe fn step(
        &self,
        sums: &mut Sums<D, P, C>,
        windows: &[*const u8; P],
        at: usize,
        weights: [Register<D>; C],
    ) {
        let simd = self.dot.simd();
        for p in 0..P {
            for c in 0..C {
                // SAFETY: the caller's promise.
                let inputs = unsafe {
                    let from = windows[p].add(at).cast::<i32>();
                    match FETCH {
                        SHARED => I32::splat(simd, from.read_unaligned()).0,
                        PICKED => simd.pick(I32::read(simd, from).0, self.order),
                        _ => I32::read(simd, from.add(c * Self::LANES)).0,
                    }
                };
                sums[p][c] = self.dot.dot(sums[p][c], inputs, weights[c]);
            }
        }
    }

    /// With one load of each pixel.
    #[inline(always)]
    unsafe fn four_steps(&self, sums: &mut Sums<D, P, C>, windows: &[*const u8; P], at: usize, word: usize) {
        let mut inputs = [self.order; P];
        for p in 0..P {
            // SAFETY: the caller's promise.
            inputs[p] = unsafe { I32::read(self.dot.simd(), windows[p].add(at).cast()).0 };
        }
        macro_rules! lanes {
            ($($lane:literal)*) => {$(
                // SAFETY: likewise.
                let weights = unsafe { self.weights(word + $lane * PANEL) };
                for n in 0..P * C {
                    sums[n % P][n / P] = self.dot.dot_lane::<$lane>(sums[n % P][n / P], inputs[n % P], weights[n / P]);
                }
            )*};
        }
        lanes!(0 1 2 3);
    }

    /// Each register has the bytes of `4 / C` pixels.
    #[inline(always)]
    fn narrow(
        &self,
        sums: &Sums<D, P, C>,
        factors: &Factors<D, C>,
        narrowing: Narrowing,
        signed: bool,
    ) -> [Register<D>; P] {
        const { assert!(P <= MAX_PIXELS && (P * C).is_multiple_of(4)) };
        let simd = self.dot.simd();
        let mut bytes = [simd.splat(0); P];
        for group in 0..P * C / 4 {
            let mut four = [simd.splat(0); 4];
            for n in 0..4 {
                let total = self.dot.total(sums[(group * 4 + n) / C][n % C]);
                four[n] = simd.scale(total, &factors[n % C], signed);
            }
            bytes[group] = simd.narrow(four, narrowing, signed);
        }
        bytes
    }

    /// Stores up to `count` pixels.
    #[inline(always)]
    unsafe fn store(&self, bytes: [Register<D>; P], pixel: usize, count: usize) {
        let (Sweep { out, pitch, len, .. }, simd) = (self.sweep, self.dot.simd());
        let (size, mut to) = (C * Self::LANES, out.wrapping_add(pixel * pitch + self.first));
        let len = size.min(len - self.first);
        // SAFETY: the caller's promise. Where the pitch is the length, the pixels have no other channels.
        unsafe {
            if count >= P && C < 4 && len == size && pitch == size {
                for group in 0..P * C / 4 {
                    I32(bytes[group], simd).write(to.add(group * D::Simd::BYTES).cast());
                }
            } else if count >= P && len == size {
                for p in 0..P {
                    let from = (&raw const bytes[p * C / 4]).cast::<u8>().add(p * C % 4 * Self::LANES);
                    to.copy_from_nonoverlapping(from, size);
                    to = to.wrapping_add(pitch);
                }
            } else if count >= P && C == 1 && Self::LANES == 16 && (len, pitch) == (8, 8) {
                let halves = simd.build(|lane| (lane % 8 / 2 * 4 + lane % 2) as u32);
                for group in 0..P / 4 {
                    let packed = simd.pick(bytes[group], halves);
                    to.add(group * 32).copy_from_nonoverlapping((&raw const packed).cast(), 32);
                }
            } else {
                for p in 0..P {
                    if p < count {
                        simd.store_bytes(to, bytes[p * C / 4], p * C % 4 * Self::LANES, len);
                    }
                    to = to.wrapping_add(pitch);
                }
            }
        }
    }
}
