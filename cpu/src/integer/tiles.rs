//! The inner loop of every convolution: a few pixels by a few registers of channels, from their sums to their bytes.
//!
//! It knows nothing of windows. The input has been staged with its padding, and tables say where to read.
#![allow(unsafe_code, reason = "reads and writes at offsets that the caller has checked")]
#![allow(clippy::needless_range_loop, reason = "loops of constant length over several arrays of registers")]

use kernlet_simd::{Bytes, DotProduct, I32, Narrowing, Register, Simd};

use super::Levels;
use super::layout::{BIASES, HEAD, MULTIPLIERS, PANEL, SHIFTS, TOTALS};
use super::levels::Rescale;

/// The most pixels in a tile.
pub(super) const MAX_PIXELS: usize = 8;

/// How the staged input reaches the lanes: all share a word, each has its own, or each few neighbours share one.
const SHARED: u8 = 0;
const OWN: u8 = 1;
const PICKED: u8 = 2;

/// One slab of one band. Its functions need these to hold:
///
/// - `staged` can be read at any source plus any run, for `run_steps` words, or if it is depthwise, for a word of
///   each channel of the input that the slab has and a register more;
/// - `sources`, and any `corrections`, have [`MAX_PIXELS`] entries more than there are `pixels`;
/// - `panels` has `len` channels, in whole panels with a step for each step of each run;
/// - this thread alone writes `len` elements at `out`, for each pixel.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub(super) staged: *const u8,
    /// In bytes: where each pixel's window starts, and from there to each run.
    pub(super) sources: &'a [u32],
    pub(super) runs: &'a [u32],
    pub(super) run_steps: usize,
    pub(super) pixels: usize,
    /// What each pixel's sums lose for the filters' zero point.
    pub(super) corrections: Option<&'a [i32]>,
    /// For a depthwise convolution, the results of each input channel, and how many of the first's came before.
    pub(super) depthwise: Option<[usize; 2]>,
    pub(super) panels: *const i32,
    pub(super) panel_words: usize,
    pub(super) len: usize,
    pub(super) out: *mut u8,
    /// The bytes from one pixel of the result to the next.
    pub(super) pitch: usize,
    pub(super) levels: Levels,
}

/// The pixels of the tile that does most of the work.
pub(super) const fn pixels_of<D: DotProduct>() -> usize {
    if D::SUMS.is_multiple_of(6) { 6 } else { 4 }
}

impl Sweep<'_> {
    /// Makes every channel of every pixel, in the widest tiles that fit.
    ///
    /// # Safety
    ///
    /// See [`Sweep`].
    pub(super) unsafe fn tiles<D: DotProduct>(&self, dot: D) {
        let mut first = 0;
        while first < self.len {
            let registers = (self.len - first).div_ceil(D::Simd::LANES);
            // SAFETY: the caller's promise. Tiles only get narrower, so each starts at a multiple of its width.
            first += unsafe {
                match self.depthwise {
                    None => self.widest::<D, SHARED>(dot, first, registers),
                    Some([1, _]) => self.widest::<D, OWN>(dot, first, registers),
                    Some(_) => self.tile::<D, 8, 1, PICKED>(dot, first),
                }
            };
        }
    }

    #[inline(always)]
    unsafe fn widest<D: DotProduct, const FETCH: u8>(&self, dot: D, first: usize, registers: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            if const { D::SUMS >= 16 } && registers >= 4 {
                if const { D::SUMS >= 24 && FETCH == SHARED } {
                    self.tile::<D, 6, 4, FETCH>(dot, first)
                } else {
                    self.tile::<D, 4, 4, FETCH>(dot, first)
                }
            } else if const { D::SUMS >= 8 } && registers >= 2 {
                if const { D::SUMS >= 16 } {
                    self.tile::<D, 8, 2, FETCH>(dot, first)
                } else if const { D::SUMS >= 12 && FETCH == SHARED } {
                    self.tile::<D, 6, 2, FETCH>(dot, first)
                } else {
                    self.tile::<D, 4, 2, FETCH>(dot, first)
                }
            } else if const { D::SUMS >= 8 } {
                self.tile::<D, 8, 1, FETCH>(dot, first)
            } else {
                self.tile::<D, 4, 1, FETCH>(dot, first)
            }
        }
    }

    /// Makes `C` registers of channels from `first` on, `P` pixels at a time, and says how many channels those hold.
    #[inline(always)]
    unsafe fn tile<D: DotProduct, const P: usize, const C: usize, const FETCH: u8>(
        &self,
        dot: D,
        first: usize,
    ) -> usize {
        dot.enabled(
            #[inline(always)]
            // SAFETY: the caller's promise.
            || unsafe { Tile::<D, P, C, FETCH> { dot, sweep: *self, first }.run(self) },
        );
        C * D::Simd::LANES
    }

    /// Where a channel's word of the first part of its head is.
    #[inline(always)]
    pub(super) fn column(&self, channel: usize) -> *const i32 {
        self.panels.wrapping_add(channel / PANEL * self.panel_words + channel % PANEL)
    }

    /// Scales and stores sums in any way. They are `width` registers of channels from `first` on, for each pixel.
    #[inline(never)]
    unsafe fn finish<S: Bytes>(
        &self,
        simd: S,
        sums: &[S::Register],
        width: usize,
        [pixel, first]: [usize; 2],
    ) {
        let Self { levels, pitch, .. } = *self;
        simd.enabled(
            #[inline(always)]
            || {
                for c in 0..width {
                    let channel = first + c * S::LANES;
                    let mut to = self.out.wrapping_add(pixel * pitch + channel * levels.element.bytes());
                    let (len, mut n) = ((self.len - channel).min(S::LANES), c);
                    // SAFETY: the caller's promise.
                    let rescale = unsafe { rescale(simd, self.column(channel)) };
                    while let Some(&sums) = sums.get(n) {
                        // SAFETY: likewise.
                        unsafe { levels.store(I32(sums, simd), &rescale, to, len) };
                        (to, n) = (to.wrapping_add(pitch), n + width);
                    }
                }
            },
        );
    }
}

/// The biases of a column, less what inputs with no sign add to its sums.
#[inline(always)]
pub(super) unsafe fn biases<D: DotProduct>(dot: D, column: *const i32) -> I32<D::Simd> {
    // SAFETY: the caller promises a head.
    let (biases, totals) =
        unsafe { (I32::read(dot.simd(), column.add(BIASES)), I32::read(dot.simd(), column.add(TOTALS))) };
    if D::UNSIGNED { biases - (totals << 7) } else { biases }
}

#[inline(always)]
pub(super) unsafe fn rescale<S: Bytes>(simd: S, column: *const i32) -> Rescale<S> {
    // SAFETY: the caller promises a head.
    unsafe { Rescale::new(I32::read(simd, column.add(MULTIPLIERS)), I32::read(simd, column.add(SHIFTS))) }
}

struct Tile<'a, D, const P: usize, const C: usize, const FETCH: u8> {
    dot: D,
    /// A copy, which stores to the result cannot change, so it may stay in registers.
    sweep: Sweep<'a>,
    first: usize,
}

type Sums<D, const P: usize, const C: usize> = [[<D as DotProduct>::Sums; C]; P];
type Factors<D, const C: usize> = [<<D as DotProduct>::Simd as Bytes>::Factor; C];

impl<D: DotProduct, const P: usize, const C: usize, const FETCH: u8> Tile<'_, D, P, C, FETCH> {
    const LANES: usize = D::Simd::LANES;

    #[inline(always)]
    unsafe fn run(&self, original: &Sweep<'_>) {
        let (dot, simd, sweep) = (self.dot, self.dot.simd(), &self.sweep);
        // SAFETY: the promises of a `Sweep`.
        unsafe {
            let mut bias = [I32::splat(simd, 0); C];
            for c in 0..C {
                bias[c] = biases(dot, self.column(c));
            }
            let (quick, (staged, order)) = (self.quick(), self.inputs());
            for pixel in (0..sweep.pixels).step_by(P) {
                let count = sweep.pixels - pixel;
                let sums = self.multiply(self.begin(&bias, pixel), staged, order, pixel);
                match &quick {
                    Some((factors, narrowing)) if narrowing.offset == 0 => {
                        self.store(self.narrow(&sums, factors, *narrowing, false), pixel, count);
                    }
                    Some((factors, narrowing)) => {
                        self.store(self.narrow(&sums, factors, *narrowing, true), pixel, count);
                    }
                    None => {
                        let mut totals = [[simd.splat(0); C]; P];
                        for n in 0..P * C {
                            totals[n / C][n % C] = dot.total(sums[n / C][n % C]);
                        }
                        original.finish(simd, totals[..count.min(P)].as_flattened(), C, [pixel, self.first]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn column(&self, c: usize) -> *const i32 {
        let lane = c * Self::LANES;
        self.sweep.column(self.first).wrapping_add(lane / PANEL * self.sweep.panel_words + lane % PANEL)
    }

    /// How to finish in registers, if the results are bytes and the factors are usual.
    #[inline(always)]
    unsafe fn quick(&self) -> Option<(Factors<D, C>, Narrowing)> {
        let (simd, narrowing) = (self.dot.simd(), self.sweep.levels.narrowing()?);
        let mut factors = [simd.factor(simd.splat(0), simd.splat(0))?; C];
        for c in 0..C {
            // SAFETY: the promises of a `Sweep`.
            factors[c] = unsafe {
                let column = self.column(c);
                simd.factor(
                    I32::read(simd, column.add(MULTIPLIERS)).0,
                    I32::read(simd, column.add(SHIFTS)).0,
                )?
            };
        }
        Some((factors, narrowing))
    }

    /// Where the first channel's input is, and which word from there each lane picks.
    #[inline(always)]
    fn inputs(&self) -> (*const u8, Register<D>) {
        let (simd, staged) = (self.dot.simd(), self.sweep.staged);
        match self.sweep.depthwise {
            Some([each, before]) if FETCH == PICKED => {
                let (first, skipped) = ((before + self.first) / each, (before + self.first) % each);
                let order = simd.build(|lane| (skipped + lane) as u32 / each as u32);
                (staged.wrapping_add(first * 4), order)
            }
            _ => (staged.wrapping_add(if FETCH == OWN { self.first * 4 } else { 0 }), simd.splat(0)),
        }
    }

    #[inline(always)]
    unsafe fn begin(&self, bias: &[I32<D::Simd>; C], pixel: usize) -> Sums<D, P, C> {
        let mut sums = [[self.dot.begin(bias[0].0); C]; P];
        for p in 0..P {
            for c in 0..C {
                sums[p][c] = self.dot.begin(bias[c].0);
            }
        }
        if let (SHARED, Some(corrections)) = (FETCH, self.sweep.corrections) {
            for p in 0..P {
                // SAFETY: the promises of a `Sweep`.
                let correction = unsafe { *corrections.get_unchecked(pixel + p) };
                for c in 0..C {
                    sums[p][c] = self.dot.begin((bias[c] - correction).0);
                }
            }
        }
        sums
    }

    #[inline(always)]
    unsafe fn multiply(
        &self,
        mut sums: Sums<D, P, C>,
        staged: *const u8,
        order: Register<D>,
        pixel: usize,
    ) -> Sums<D, P, C> {
        let (dot, simd, sweep) = (self.dot, self.dot.simd(), &self.sweep);
        // SAFETY: the promises of a `Sweep`.
        unsafe {
            let sources = sweep.sources.as_ptr().add(pixel).cast::<[u32; P]>().read();
            let mut word = HEAD;
            for &run in sweep.runs {
                let mut from = staged.add(run as usize);
                let mut steps = if FETCH == SHARED { sweep.run_steps } else { 1 };
                while D::BY_LANE && FETCH == SHARED && steps >= 4 {
                    let mut inputs = [simd.splat(0); P];
                    for p in 0..P {
                        inputs[p] = I32::read(simd, from.add(sources[p] as usize).cast()).0;
                    }
                    self.by_lane::<0>(&mut sums, &inputs, word);
                    self.by_lane::<1>(&mut sums, &inputs, word);
                    self.by_lane::<2>(&mut sums, &inputs, word);
                    self.by_lane::<3>(&mut sums, &inputs, word);
                    (from, word, steps) = (from.add(16), word + 4 * PANEL, steps - 4);
                }
                for _ in 0..steps {
                    let weights = self.weights(word);
                    for p in 0..P {
                        let from = from.add(sources[p] as usize).cast::<i32>();
                        for c in 0..C {
                            let inputs = match FETCH {
                                SHARED => I32::splat(simd, from.read_unaligned()).0,
                                OWN => I32::read(simd, from.add(c * Self::LANES)).0,
                                _ => simd.pick(I32::read(simd, from).0, order),
                            };
                            sums[p][c] = dot.dot(sums[p][c], inputs, weights[c]);
                        }
                    }
                    (from, word) = (from.add(4), word + PANEL);
                }
            }
        }
        sums
    }

    #[inline(always)]
    unsafe fn weights(&self, word: usize) -> [Register<D>; C] {
        let mut weights = [self.dot.simd().splat(0); C];
        for c in 0..C {
            // SAFETY: the promises of a `Sweep`.
            weights[c] = unsafe { I32::read(self.dot.simd(), self.column(c).add(word)).0 };
        }
        weights
    }

    #[inline(always)]
    unsafe fn by_lane<const N: usize>(
        &self,
        sums: &mut Sums<D, P, C>,
        inputs: &[Register<D>; P],
        word: usize,
    ) {
        // SAFETY: the promises of a `Sweep`.
        let weights = unsafe { self.weights(word + N * PANEL) };
        for c in 0..C {
            for p in 0..P {
                sums[p][c] = self.dot.dot_lane::<N>(sums[p][c], inputs[p], weights[c]);
            }
        }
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

    #[inline(always)]
    unsafe fn store(&self, bytes: [Register<D>; P], pixel: usize, count: usize) {
        let Sweep { out, pitch, len, .. } = self.sweep;
        let (size, to) = (C * Self::LANES, out.wrapping_add(pixel * pitch + self.first));
        let len = size.min(len - self.first);
        // SAFETY: the promises of a `Sweep`.
        unsafe {
            if len == size && count >= P {
                for p in 0..P {
                    let from = (&raw const bytes[p * C / 4]).cast::<u8>().add(p * C % 4 * Self::LANES);
                    to.add(p * pitch).copy_from_nonoverlapping(from, size);
                }
                return;
            }
            for p in 0..P {
                if p < count {
                    self.dot.simd().store_bytes(
                        to.add(p * pitch),
                        bytes[p * C / 4],
                        p * C % 4 * Self::LANES,
                        len,
                    );
                }
            }
        }
    }
}
