//! Convolutions and fully connected layers. Each lane is an output channel, and all lanes share an input word.
//!
//! The input is staged as it is, with its padding. Pictures follow one another, as if they were one.

use core::ops::Range;

use bytemuck::{Pod, Zeroable, try_cast_slice_mut};
use kernlet_soft::native::Work;

use super::band::{self, Axis, Convolution};
use super::column::{Column, Quads, lift};
use super::isa::{Isa, Lanes, Levels};
use super::scratch::Scratch;
use super::tiles::{Shared, Span, Tiles};
use crate::int8::native::dispatch::Windowed;
use crate::int8::params::HEAD_WORDS;

struct Conv<'a, I: Isa> {
    isa: I,
    job: &'a Windowed<'a>,
    down: Axis,
    across: Axis,
    flat: bool,
    /// The bytes of a staged row.
    pitch: usize,
    /// A filter is `runs` of `run` weights whose inputs lie side by side. Each run is padded to whole words.
    runs: usize,
    run: usize,
    panel: &'a mut [I::Vector],
}

pub(super) fn run<I: Isa>(isa: I, work: &mut Work<'_>) -> Option<()> {
    let mut job = Windowed::conv(work).ok()?;
    let flat = Axis::both(&job)
        .iter()
        .all(|axis| (axis.taps, axis.stride, axis.padding, axis.windows) == (1, 1, 0, axis.len));
    if flat {
        // Each pixel stands alone, so a band may end after any of them.
        let p = &mut job.p;
        (p.height, p.out_height, p.width, p.out_width) = (p.pixels, p.pixels, 1, 1);
    }
    let job = &job;
    let ([down, across], channels) = (Axis::both(job), job.p.channels as usize);
    let pixel = channels * Conv::<I>::BYTES;
    let (per_row, run) =
        if across.dilation == 1 { (1, across.taps * channels) } else { (across.taps, channels) };
    let (runs, run_steps) = (down.taps * per_row, run.div_ceil(4) * Conv::<I>::BYTES);
    let pitch = across.padded().checked_mul(pixel)?;
    u32::try_from(pitch.checked_mul(down.reach())?).ok()?;

    let mut scratch = Scratch::new(work);
    let taps = scratch.take::<u32>(runs * run_steps)?;
    for (n, taps) in taps.chunks_exact_mut(run_steps).enumerate() {
        let first = n / per_row * down.dilation * pitch + n % per_row * across.dilation * pixel;
        taps.iter_mut().enumerate().for_each(|(step, tap)| *tap = (first + step * 4) as u32);
    }
    let columns = (job.p.out_channels as usize).div_ceil(I::LANES).min(if I::ROOMY { 4 } else { 2 });
    let panel = scratch.take(taps.len() * columns)?;
    band::make(
        isa,
        (work, scratch),
        job,
        &mut Conv { isa, job, down, across, flat, pitch, runs, run, panel },
        taps,
    )
}

impl<I: Isa> Convolution for Conv<'_, I> {
    fn pixel_bytes(&self) -> usize {
        self.across.stride * self.job.p.channels as usize * Self::BYTES
    }

    fn pixels_together(&self) -> usize {
        1
    }

    fn is_flat(&self) -> bool {
        self.flat
    }

    fn staged_bytes(&self, rows: usize) -> usize {
        let Axis { windows, stride, .. } = self.down;
        let seams = (rows - 1).div_ceil(windows) * self.down.reach().saturating_sub(stride);
        ((rows - 1) * stride + self.down.reach() + seams).saturating_mul(self.pitch)
    }

    fn source(&self, first: usize, row: usize) -> usize {
        (self.line(row) - self.line(first)) * self.pitch
    }

    fn stage(&self, rows: Range<usize>, staged: &mut [u8]) -> Option<()> {
        let lines = self.line(rows.start)..self.line(rows.end - 1) + self.down.reach();
        let staged = staged.get_mut(..lines.len() * self.pitch)?;
        self.isa.enabled(
            #[inline(always)]
            || match Self::BYTES {
                1 => self.copy(lines, staged, |x| x as u8 ^ I::LIFT as u8),
                _ => self.copy(lines, try_cast_slice_mut(staged).ok()?, i16::from),
            },
        )
    }

    fn sweep(&mut self, tiles: &mut Tiles<'_>) -> Option<()> {
        let (mut channel, end) = (0, self.job.p.out_channels as usize);
        while channel < end {
            channel += match (end - channel).div_ceil(I::LANES) {
                4.. if I::ROOMY => self.columns::<4, 4>(tiles, channel),
                2.. if I::ROOMY => self.columns::<8, 2>(tiles, channel),
                2.. => self.columns::<4, 2>(tiles, channel),
                _ => self.columns::<8, 1>(tiles, channel),
            }?;
        }
        Some(())
    }
}

impl<I: Isa> Conv<'_, I> {
    /// Of one staged number.
    const BYTES: usize = 4 / I::DEPTH;

    /// The first padded row under a row of the result, counted through all pictures.
    fn line(&self, row: usize) -> usize {
        row / self.down.windows * self.down.padded() + row % self.down.windows * self.down.stride
    }

    #[inline(always)]
    fn copy<T: Pod>(&self, lines: Range<usize>, staged: &mut [T], convert: impl Fn(i8) -> T) -> Option<()> {
        let (zero, pitch) = (convert(self.job.p.in_zero as i8), self.pitch / Self::BYTES);
        let copy = |to: &mut [T], from: &[i8]| to.iter_mut().zip(from).for_each(|(to, &x)| *to = convert(x));
        if [self.down, self.across].iter().all(|axis| axis.padding == 0 && axis.padded() == axis.len) {
            copy(staged, self.job.x.get(lines.start * pitch..)?);
            return Some(());
        }
        let height = self.down.padded();
        for (line, staged) in lines.zip(staged.chunks_exact_mut(pitch)) {
            match self.down.row(self.job, line / height, line % height) {
                Some(row) => copy(self.across.pad(staged, self.job.p.channels as usize, zero)?, row),
                None => staged.fill(zero),
            }
        }
        Some(())
    }

    /// Makes `C` columns from `channel` on, and says how many channels they have.
    fn columns<const P: usize, const C: usize>(
        &mut self,
        tiles: &mut Tiles<'_>,
        channel: usize,
    ) -> Option<usize> {
        let (isa, job, runs, run) = (self.isa, self.job, self.runs, self.run);
        let panel = self.panel.as_chunks_mut::<C>().0.get_mut(..runs * run.div_ceil(4) * Self::BYTES)?;
        let columns = isa.enabled(
            #[inline(always)]
            || pack(isa, job, channel, run, panel),
        )?;
        let len = (job.p.out_channels as usize - channel).min(C * I::LANES);
        let span = Span { source: 0, target: channel, len };
        isa.enabled(
            #[inline(always)]
            || tiles.sweep::<I, P, C>(isa, Shared, (&columns, panel), span),
        )?;
        Some(len)
    }
}

/// Fills the panel with the weights of `C` columns from `channel` on.
#[inline(always)]
fn pack<I: Isa, const C: usize>(
    isa: I,
    job: &Windowed<'_>,
    channel: usize,
    run: usize,
    panel: &mut [[I::Vector; C]],
) -> Option<[Column<I>; C]> {
    let levels = Levels::new(job.p.out_zero, job.p.low, job.p.high);
    let mut columns = [Column::new(isa, [Zeroable::zeroed(); 3], levels); C];
    let steps = Conv::<I>::BYTES;
    for (c, column) in columns.iter_mut().enumerate() {
        let quads = Quads::new(job, channel + c * I::LANES)?;
        *column = Column::new(isa, quads.head(isa)?, levels);
        if run.is_multiple_of(4) {
            for (word, steps) in panel.chunks_exact_mut(steps).enumerate() {
                spread::<I, C>(quads.words(isa, HEAD_WORDS + word * 4)?, steps, c);
            }
            continue;
        }
        for (n, panel) in panel.chunks_exact_mut(run.div_ceil(4) * steps).enumerate() {
            for (word, steps) in panel.chunks_exact_mut(steps).enumerate() {
                spread::<I, C>(
                    unaligned(isa, &quads, n * run + word * 4, (run - word * 4).min(4))?,
                    steps,
                    c,
                );
            }
        }
    }
    if I::LIFT != 0 {
        let mut lifted = [isa.begin(Zeroable::zeroed()); C];
        for weights in &*panel {
            for c in 0..C {
                lifted[c] = isa.dot(lifted[c], lift(isa), weights[c]);
            }
        }
        for c in 0..C {
            columns[c].allow_for_lift(isa, lifted[c]);
        }
    }
    Some(columns)
}

/// `len` weights of each channel from `first` on, and zeros after them.
#[inline(always)]
fn unaligned<I: Isa>(isa: I, quads: &Quads<'_>, first: usize, len: usize) -> Option<I::Vector> {
    let low = quads.words(isa, HEAD_WORDS + first / 4 * 4)?;
    let high = quads.words(isa, HEAD_WORDS + (first + len - 1) / 4 * 4)?;
    let (skipped, kept) = (first % 4 * 8, u32::MAX >> (32 - len * 8));
    Some(low.zip(high, |low, high| {
        ((low as u32 >> skipped | (high as u32) << 1 << (31 - skipped)) & kept) as i32
    }))
}

/// Puts four weights of each channel into column `c` of one step, or of two if they must be 16 bits wide.
#[inline(always)]
fn spread<I: Isa, const C: usize>(word: I::Vector, steps: &mut [[I::Vector; C]], c: usize) {
    let pair = |word: i32| (word << 24 >> 24) & 0xffff | (word << 16 >> 24) << 16;
    match steps {
        [first, second] => (first[c], second[c]) = (word.each(pair), word.each(|word| pair(word >> 16))),
        [only] => only[c] = word,
        _ => {}
    }
}
