//! A pass of a large radix by Bluestein's method: each butterfly is a convolution with a chirp, which FFTs of a
//! convenient length make.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

use kernlet_simd::{I32, Level, Simd, dispatch};

use super::butterflies::Butterflies;
use super::complex::{Complex, Number};
use super::fft::Pass;
use crate::spans::each_span;
use crate::{Alone, Output, Parts, Worker};

/// The radices of the convolution's transforms.
const RADICES: [usize; 4] = [4, 2, 3, 5];

pub(super) struct Bluestein<'a> {
    pass: Pass,
    level: Level,
    butterflies: Butterflies<'a>,
    /// Number `t` is at `t² / 2` steps of the radix's circle.
    chirp: &'a mut [Number],
    /// The spectrum of its conjugate, for `t` on both sides of 0.
    filter: &'a mut [Number],
    signal: &'a mut [Number],
    spare: &'a mut [Number],
}

impl<'a> Bluestein<'a> {
    pub(super) fn new(pass: &Pass, worker: &mut Worker<'a>) -> Option<Self> {
        let lengths = [1, 3, 5].map(|odd| odd * (2 * pass.radix).div_ceil(odd).next_power_of_two());
        let len = lengths.into_iter().min()?;
        Some(Self {
            pass: *pass,
            level: worker.level,
            butterflies: Butterflies::new(5, worker)?,
            chirp: worker.scratch.take(pass.radix)?,
            filter: worker.scratch.take(len)?,
            signal: worker.scratch.take(len)?,
            spare: worker.scratch.take(len)?,
        })
    }

    pub(super) fn run(mut self, x: &[Number], y: &Output<'_, Number>, parts: &mut dyn Parts) -> Option<()> {
        let Pass { radix, done, .. } = self.pass;
        let mut is_ready = false;
        while let Some(butterflies) = parts.next(self.pass.butterflies(), 32 * self.signal.len()) {
            if !core::mem::replace(&mut is_ready, true) {
                self.prepare();
            }
            for butterfly in butterflies {
                let [source, target] = self.pass.places(butterfly);
                let (terms, padding) = self.signal.split_at_mut(radix);
                terms
                    .iter_mut()
                    .zip(x[source.first..].iter().step_by(source.run))
                    .for_each(|(term, x)| *term = *x);
                padding.fill([0.0; 2]);
                if let position @ 1.. = butterfly % done {
                    self.rotate(done * radix, (0..).step_by(position));
                }
                multiply(self.level, self.signal, self.chirp);
                self.transform(false);
                multiply(self.level, self.signal, self.filter);
                self.transform(true);
                multiply(self.level, self.signal, self.chirp);
                for (n, result) in self.signal[..radix].iter().enumerate() {
                    let at = target.first + n * target.run;
                    // SAFETY: it is a result of a butterfly that was dealt to this thread.
                    (unsafe { y.range(at..at + 1) }?)[0] = *result;
                }
            }
        }
        Some(())
    }

    /// Works out the chirp and the filter.
    fn prepare(&mut self) {
        let (radix, len, scale) = (self.pass.radix, self.signal.len(), self.pass.scale());
        self.signal[..radix].fill([1.0, 0.0]);
        let squares = (0..).scan(0, |square, t| {
            let next = *square + 2 * t + 1;
            Some(core::mem::replace(square, if next >= 2 * radix { next - 2 * radix } else { next }))
        });
        self.rotate(2 * radix, squares);
        self.chirp.copy_from_slice(&self.signal[..radix]);
        self.signal.fill([0.0; 2]);
        for (t, &[re, im]) in self.chirp.iter().enumerate() {
            self.signal[t] = [re * scale, -im * scale];
            self.signal[if t == 0 { 0 } else { len - t }] = self.signal[t];
        }
        self.transform(false);
        core::mem::swap(&mut self.signal, &mut self.filter);
    }

    /// Turns each term of the signal by its `steps` of a circle.
    fn rotate(&mut self, circle: usize, steps: impl Iterator<Item = usize>) {
        #[inline(always)]
        fn by_steps<S: Simd>(simd: S, terms: &mut [Number], steps: &[i32], circle: usize, sign: f32) {
            each_span!(simd, 0..steps.len(), |span| {
                let factor = Complex::turned(I32::load_first(simd, &steps[span.range()]), circle, sign);
                (Complex::load(simd, &terms[span.range()]) * factor).store(&mut terms[span.range()]);
            });
        }
        fn apply(level: Level, terms: &mut [Number], steps: &[i32], circle: usize, sign: f32) {
            dispatch!(level, simd => by_steps(simd, terms, steps, circle, sign));
        }
        let stored = &mut bytemuck::cast_slice_mut::<_, i32>(self.spare)[..self.pass.radix];
        stored.iter_mut().zip(steps).for_each(|(stored, steps)| *stored = steps as i32);
        apply(self.level, self.signal, stored, circle, self.pass.sign());
    }

    /// Replaces the signal with its transform.
    fn transform(&mut self, inverse: bool) {
        let (len, mut done) = (self.signal.len(), 1);
        while let Some(radix) = RADICES.into_iter().find(|&radix| (len / done).is_multiple_of(radix)) {
            let pass = Pass { signals: 1, len, done, radix, inverse };
            self.butterflies.run(
                &pass,
                self.signal,
                &Output::from(&mut *self.spare),
                &mut Alone::new(usize::MAX),
            );
            core::mem::swap(&mut self.signal, &mut self.spare);
            done *= radix;
        }
    }
}

/// Multiplies the first numbers by `factors`.
fn multiply(level: Level, numbers: &mut [Number], factors: &[Number]) {
    #[inline(always)]
    fn by_factors<S: Simd>(simd: S, numbers: &mut [Number], factors: &[Number]) {
        each_span!(simd, 0..factors.len(), |span| {
            let numbers = &mut numbers[span.range()];
            (Complex::load(simd, numbers) * Complex::load(simd, &factors[span.range()])).store(numbers);
        });
    }
    dispatch!(level, simd => by_factors(simd, numbers, factors));
}
