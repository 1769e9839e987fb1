//! A pass of a small radix, with a butterfly in each lane.
#![allow(unsafe_code, reason = "reaches numbers through pointers, once the pass's sizes are checked")]

use core::ops::Range;
use core::slice;

use kernlet_simd::{F32, I32, Level, MAX_LANES, Simd, dispatch};

use super::complex::{Complex, Number};
use super::fft::{Pass, Place};
use crate::spans::lane_numbers;
use crate::{Output, Parts, Worker};

/// About how many twiddle factors are kept at once.
const TWIDDLES: usize = 4096;

/// The scratch memory of passes up to some radix.
pub(super) struct Butterflies<'a> {
    level: Level,
    /// For each term but the first, a row of real parts and a row of imaginary ones.
    twiddles: &'a mut [f32],
    /// The real and the imaginary parts of the radix's roots of unity.
    roots: [&'a mut [f32]; 2],
    /// A vector of each term, for butterflies that are not neighbours in memory.
    staged: &'a mut [Number],
    /// The same, for a radix that registers do not hold.
    spilled: &'a mut [f32],
}

impl<'a> Butterflies<'a> {
    pub(super) fn new(radix: usize, worker: &mut Worker<'a>) -> Option<Self> {
        let scratch = &mut worker.scratch;
        Some(Self {
            level: worker.level,
            twiddles: scratch.take(2 * (TWIDDLES + 2 * radix * MAX_LANES))?,
            roots: [scratch.take(radix + MAX_LANES)?, scratch.take(radix + MAX_LANES)?],
            staged: scratch.take(radix * MAX_LANES)?,
            spilled: scratch.take(2 * radix * MAX_LANES)?,
        })
    }

    /// Makes a pass that [`Pass::run`] would accept.
    pub(super) fn run(&mut self, pass: &Pass, x: &[Number], y: &Output<'_, Number>, parts: &mut dyn Parts) {
        assert!(
            pass.signals * pass.len <= x.len().min(y.as_ptr().len())
                && pass.radix * MAX_LANES <= self.staged.len()
        );
        let unit = (TWIDDLES / pass.radix).next_multiple_of(MAX_LANES);
        // The table holds the factors of all butterflies, which repeat, or else those of one unit.
        let repeats = pass.done <= unit;
        let pitch = pass.done.min(unit).next_multiple_of(MAX_LANES) + MAX_LANES;
        let mut is_ready = false;
        while let Some(units) =
            parts.next(pass.butterflies().div_ceil(unit), unit * pass.radix * (2 + pass.radix / 8))
        {
            for first in units.map(|n| n * unit) {
                if !is_ready {
                    let from = if repeats { 0 } else { first % pass.done };
                    dispatch!(self.level, simd => self.prepare(simd, pass, from, pitch));
                    is_ready = repeats;
                }
                let table = if repeats {
                    Table { pitch, at: first % pass.done, period: pass.done }
                } else {
                    Table { pitch, at: 0, period: pitch }
                };
                let range = first..pass.butterflies().min(first + unit);
                let (x, y) = (x.as_ptr(), y.as_ptr().cast());
                macro_rules! with_radix {
                    ($radix:expr) => {
                        // SAFETY: both have the pass's numbers, and the unit was dealt to this thread.
                        dispatch!(self.level, simd => unsafe { self.unit::<_, $radix>(simd, pass, range, table, x, y) })
                    };
                }
                match pass.radix {
                    2 => with_radix!(2),
                    3 => with_radix!(3),
                    4 => with_radix!(4),
                    5 => with_radix!(5),
                    _ => with_radix!(0),
                }
            }
        }
    }

    /// Works out the roots, and the twiddle factors of the butterflies from position `from` in a run.
    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S, pass: &Pass, from: usize, pitch: usize) {
        let Pass { radix, done, .. } = *pass;
        for at in (0..if radix % 2 == 1 { radix } else { 0 }).step_by(S::LANES) {
            let root =
                Complex::turned((lane_numbers(simd) + at as i32).min(radix as i32), radix, pass.sign());
            root.re.store(&mut self.roots[0][at..]);
            root.im.store(&mut self.roots[1][at..]);
        }
        if done == 1 {
            return;
        }
        let mut positions = I32::build(simd, |lane| ((from + lane) as u32 % done as u32) as i32);
        for at in (0..pitch).step_by(S::LANES) {
            let zero = F32::splat(simd, 0.0);
            let [mut step, mut factor] = [Complex { re: zero, im: zero }; 2];
            for term in 1..radix {
                // Products are cheaper, but their error grows.
                factor = match term % 4 {
                    1 => Complex::turned(positions * term as i32, done * radix, pass.sign()),
                    _ => factor * step,
                };
                step = if term == 1 { factor } else { step };
                factor.re.store(&mut self.twiddles[(2 * term - 2) * pitch + at..]);
                factor.im.store(&mut self.twiddles[(2 * term - 1) * pitch + at..]);
            }
            positions = positions + (S::LANES % done) as i32;
            positions = positions.min_unsigned(positions - done as i32);
        }
    }

    /// Makes some butterflies. `RADIX` is the pass's, or 0.
    ///
    /// # Safety
    ///
    /// `x` and `y` have the pass's numbers, and the results of these butterflies are this thread's.
    #[inline(always)]
    unsafe fn unit<S: Simd, const RADIX: usize>(
        &mut self,
        simd: S,
        pass: &Pass,
        range: Range<usize>,
        mut table: Table,
        x: *const Number,
        y: *mut Number,
    ) {
        let radix = if RADIX == 0 { pass.radix } else { RADIX };
        let (sign, scale, step) = (pass.sign(), pass.scale(), S::LANES % table.period);
        let mut held = [[simd.splat(0); 2]; RADIX];
        // SAFETY: any bits are a register.
        let (_, spilled, _) = unsafe { self.spilled.align_to_mut() };
        let mut terms = Terms(if RADIX == 0 { &mut spilled[..radix] } else { &mut held[..] }, simd);
        let (roots, staged) = ([&self.roots[0][..radix], &self.roots[1][..radix]], self.staged.as_mut_ptr());
        let twiddles = self.twiddles[..2 * (radix - 1) * table.pitch].as_ptr();
        let [mut source, mut target] = pass.places(range.start);
        for first in range.clone().step_by(S::LANES) {
            let count = S::LANES.min(range.end - first);
            // SAFETY: a place names numbers of the pass, `staged` has a vector for each term, and a row of the table
            // has a vector past any position in it.
            unsafe {
                let (from, stride) = if source.left.min(count) == S::LANES {
                    let together = (x.add(source.first), source.run);
                    source.advance(S::LANES, radix);
                    together
                } else {
                    stage::<S, true>(simd, &mut source, radix, count, x.cast_mut(), staged);
                    (staged.cast_const(), S::LANES)
                };
                for n in 0..radix {
                    let mut term = Complex::load(simd, slice::from_raw_parts(from.add(n * stride), S::LANES));
                    if n > 0 && pass.done > 1 {
                        let factor = twiddles.add((2 * n - 2) * table.pitch + table.at);
                        term = term
                            * Complex {
                                re: F32::read(simd, factor),
                                im: F32::read(simd, factor.add(table.pitch)),
                            };
                    }
                    terms.set(n, if pass.inverse { term.scaled(scale) } else { term });
                }
                let is_together = target.left.min(count) == S::LANES;
                let (to, stride) =
                    if is_together { (y.add(target.first), target.run) } else { (staged, S::LANES) };
                terms.transform(
                    sign,
                    roots,
                    #[inline(always)]
                    |n, result| result.store(slice::from_raw_parts_mut(to.add(n * stride), S::LANES)),
                );
                if is_together {
                    target.advance(S::LANES, radix);
                } else {
                    stage::<S, false>(simd, &mut target, radix, count, y, staged);
                }
            }
            table.at += step;
            table.at -= if table.at >= table.period { table.period } else { 0 };
        }
    }
}

/// A position in the table of twiddle factors.
#[derive(Clone, Copy)]
struct Table {
    /// The length of a row.
    pitch: usize,
    at: usize,
    /// Where `at` goes back to 0.
    period: usize,
}

/// Copies the numbers of `count` butterflies `IN` to `staged`, or out of it, and moves on.
///
/// # Safety
///
/// `numbers` has those of the butterflies, `staged` has a vector for each term, and `count` is at most the lanes.
#[inline(always)]
unsafe fn stage<S: Simd, const IN: bool>(
    simd: S,
    place: &mut Place,
    radix: usize,
    count: usize,
    numbers: *mut Number,
    staged: *mut Number,
) {
    let (start, run) = (place.first, place.run);
    let ends = |number: usize, lane: usize| {
        let (number, lane) = (numbers.wrapping_add(number), staged.wrapping_add(lane));
        if IN { (number.cast::<u32>(), lane.cast::<u32>()) } else { (lane.cast(), number.cast()) }
    };
    if run == 1 {
        for lane in 0..count {
            for n in 0..radix {
                let (from, to) = ends(start + lane * radix + n, n * S::LANES + lane);
                // SAFETY: the caller's promise.
                unsafe { to.copy_from_nonoverlapping(from, 2) };
            }
        }
        place.first += count * radix;
        return;
    }
    let mut lane = 0;
    while lane < count {
        let piece = place.left.min(count - lane);
        for half in (0..2 * piece).step_by(S::LANES) {
            let words = S::LANES.min(2 * piece - half);
            for n in 0..radix {
                let (from, to) = ends(place.first + n * run, n * S::LANES + lane);
                // SAFETY: the caller's promise.
                unsafe { simd.store_first(to.add(half), words, simd.load_first(from.add(half), words)) };
            }
        }
        place.advance(piece, radix);
        lane += piece;
    }
}

/// The terms of a butterfly in each lane.
struct Terms<'a, S: Simd>(&'a mut [[S::Register; 2]], S);

impl<S: Simd> Terms<'_, S> {
    #[inline(always)]
    fn get(&self, n: usize) -> Complex<S> {
        Complex { re: F32(self.0[n][0], self.1), im: F32(self.0[n][1], self.1) }
    }

    #[inline(always)]
    fn set(&mut self, n: usize, term: Complex<S>) {
        self.0[n] = [term.re.0, term.im.0];
    }

    /// Gives each number of their discrete Fourier transform to `put`.
    #[inline(always)]
    fn transform(&mut self, sign: f32, [cosines, sines]: [&[f32]; 2], put: impl Fn(usize, Complex<S>)) {
        let (radix, first) = (self.0.len(), self.get(0));
        if radix == 2 {
            put(0, first + self.get(1));
            return put(1, first - self.get(1));
        }
        if radix == 4 {
            let (even_sum, even_difference) = (first + self.get(2), first - self.get(2));
            let (odd_sum, odd_difference) = (self.get(1) + self.get(3), self.get(1) - self.get(3));
            put(0, even_sum + odd_sum);
            put(1, even_difference.plus_turned(odd_difference, sign));
            put(2, even_sum - odd_sum);
            return put(3, even_difference.plus_turned(odd_difference, -sign));
        }
        // Terms from either end have conjugate roots, so their sum meets only cosines, and their difference sines.
        let (pairs, mut total) = (1..radix / 2 + 1, first);
        for n in pairs.clone() {
            let (a, b) = (self.get(n), self.get(radix - n));
            self.set(n, a + b);
            self.set(radix - n, a - b);
            total = total + (a + b);
        }
        put(0, total);
        let zero = F32::splat(self.1, 0.0);
        for frequency in pairs.clone() {
            let (mut even, mut odd, mut root) = (first, Complex { re: zero, im: zero }, 0);
            for n in pairs.clone() {
                root += frequency;
                root -= if root >= radix { radix } else { 0 };
                (even, odd) =
                    (even.plus(self.get(n), cosines[root]), odd.plus(self.get(radix - n), sines[root]));
            }
            put(frequency, even.plus_turned(odd, 1.0));
            put(radix - frequency, even.plus_turned(odd, -1.0));
        }
    }
}
