//! Makes a model's input from a camera's frame, under an affine map. A row of the picture is a part.
//!
//! A row takes three passes: vectors find where its taps lie, plain loads fetch a word from each place, and vectors
//! convert and mix those. That is faster than the gather instructions, and needs none. Under a map that does not turn,
//! the first pass serves every row.
#![allow(unsafe_code, reason = "threads write their own rows of one result")]

use bytemuck::{Pod, Zeroable};
use kernlet_simd::{F32, I32, MAX_LANES, Simd, dispatch};

use crate::bilinear::Numbers;
use crate::spans::lane_numbers;
use crate::{Output, Scratch, Worker};

/// The pixels of a row that go through the passes together.
const RUN: usize = 256;
/// The top left, top right, bottom left and bottom right of a point.
const TAPS: usize = 4;

/// One of a pixel's three bytes is at `start + (y >> shifts[1]) × pitch + (x >> shifts[0]) × step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs, reason = "the formula names the fields")]
pub struct Sample {
    pub start: u32,
    pub pitch: u32,
    pub step: u32,
    pub shifts: [u32; 2],
}

/// A frame, and the picture that is made of it. Sizes are a width and a height.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Warp {
    /// The frame's size.
    pub frame: [u32; 2],
    /// Its layout.
    pub samples: [Sample; 3],
    /// The picture's size.
    pub picture: [u32; 2],
    /// 1 or 3.
    pub channels: u32,
    /// Not 0 if each channel is a plane.
    pub is_planar: u32,
    /// The picture's elements. Integers are rounded to even, and saturate.
    pub numbers: Numbers,
    /// For each channel: a factor for each sample and a constant, which give a level from 0 to 255; the level of the
    /// border; and the gain and the offset that a level then gets.
    pub table: [[f32; 7]; 3],
}

type Line = [i32; RUN + MAX_LANES];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Lines {
    /// For each fetch and each tap, the place of a word, and the greatest of those.
    places: [[Line; TAPS]; 3],
    farthest: [u32; 16],
    /// The words at those places.
    words: [[Line; TAPS]; 3],
    /// For each fetch, how many bits into the left tap's word the right tap lies.
    gaps: [Line; 3],
    /// The bits of the right taps' and the bottom taps' shares.
    shares: [Line; 2],
    is_inside: Line,
    /// Each channel's elements, or all their bytes in the first.
    results: [Line; 3],
}

/// Samples that lie within one word share a fetch of it.
#[derive(Clone, Copy)]
struct Fetches {
    places: [Sample; 3],
    count: usize,
    /// For each sample, its fetch and its first bit in that word, which is at most 16.
    samples: [(usize, i32); 3],
    /// Whether each fetch's word holds the right tap too.
    is_shared: [bool; 3],
}

impl Fetches {
    fn of(samples: [Sample; 3]) -> Self {
        let mut fetches = Self { places: samples, count: 0, samples: [(0, 0); 3], is_shared: [true; 3] };
        let mut order = [0, 1, 2];
        order.sort_unstable_by_key(|&n| samples[n].start);
        for n in order {
            let sample = samples[n];
            let is_near = |place: &Sample| {
                Sample { start: sample.start, ..*place } == sample && sample.start - place.start < 3
            };
            let fetch = fetches.places[..fetches.count].iter().position(is_near).unwrap_or_else(|| {
                fetches.places[fetches.count] = sample;
                fetches.count += 1;
                fetches.count - 1
            });
            let offset = sample.start - fetches.places[fetch].start;
            fetches.samples[n] = (fetch, 8 * offset as i32);
            fetches.is_shared[fetch] &= offset.saturating_add(sample.step) < 4;
        }
        fetches
    }
}

impl Warp {
    /// The memory for a [`Scratch`] that it needs.
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for(&[size_of::<Lines>()])
    }

    /// Makes this worker's parts of `y`. `map` leads from a point of the picture to the frame.
    pub fn run(&self, frame: &[u8], map: [f32; 6], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        let ([width, height], channels) = (self.picture.map(|side| side as usize), self.channels as usize);
        let size = [Numbers::F32, Numbers::U8, Numbers::I8].iter().position(|&known| known == self.numbers);
        let size = [4, 1, 1][size?];
        let is_sound = matches!(channels, 1 | 3)
            && self.frame.iter().all(|side| (1..=i32::MAX as u32).contains(side))
            && self.samples.iter().all(|sample| sample.shifts.iter().all(|&shift| shift < 2));
        (is_sound && width.checked_mul(height)?.checked_mul(channels * size)? <= y.as_ptr().len())
            .then_some(())?;
        let (lines, fetches) = (worker.scratch.take::<Lines>(1)?.first_mut()?, Fetches::of(self.samples));
        let (planes, pixel) = if self.is_planar != 0 { (channels, size) } else { (1, channels * size) };
        let is_upright = map[1] == 0.0 && map[3] == 0.0;
        while let Some(rows) = worker.parts.next(height, width * 16) {
            for first in (0..width).step_by(RUN) {
                let (len, mut is_border) = (RUN.min(width - first), false);
                if is_upright {
                    // These are the taps of the frame's first row.
                    let flat = [map[0], 0.0, map[2], 0.0, 0.0, 0.0];
                    dispatch!(worker.level, simd => self.locate(simd, &fetches, flat, [first, 0], len, lines));
                }
                for row in rows.clone() {
                    let down = if is_upright {
                        self.down(map[4] * (row as f32 + 0.5) + map[5])
                    } else {
                        Some(([0; 2], 0.0))
                    };
                    // One row of border is like the last.
                    if !core::mem::replace(&mut is_border, down.is_none()) || down.is_some() {
                        dispatch!(worker.level, simd => {
                            if !is_upright {
                                self.locate(simd, &fetches, map, [first, row], len, lines);
                            }
                            if let Some((taps, share)) = down {
                                fetch(frame, &fetches, taps, len, lines);
                                if is_upright {
                                    lines.shares[1][..len].fill(share.to_bits() as i32);
                                }
                            }
                            self.mix(simd, &fetches, (len, down.is_some()), lines);
                        });
                    }
                    for plane in 0..planes {
                        let start = ((plane * height + row) * width + first) * pixel;
                        // SAFETY: the row was dealt to this thread.
                        store(
                            &lines.results,
                            plane,
                            unsafe { y.range(start..start + len * pixel) }?,
                            [pixel, size],
                        );
                    }
                }
            }
        }
        Some(())
    }

    /// The two rows of the frame around a height, and the second's share. Gives `None` outside the frame.
    fn down(&self, y: f32) -> Option<([u32; 2], f32)> {
        let before = (y - 0.5).floor();
        let rows = [before, before + 1.0].map(|row| (row as u32).min(self.frame[1] - 1));
        (0.0..self.frame[1] as f32).contains(&y).then_some((rows, y - 0.5 - before))
    }

    /// Finds the taps of `len` pixels.
    #[inline(always)]
    fn locate<S: Simd>(
        &self,
        simd: S,
        fetches: &Fetches,
        map: [f32; 6],
        [first, row]: [usize; 2],
        len: usize,
        lines: &mut Lines,
    ) {
        let mut farthest = [I32::splat(simd, 0); 3];
        for at in (0..len).step_by(S::LANES) {
            let x = (lane_numbers(simd) + (first + at) as i32).to_f32() + 0.5;
            let (mut is_inside, mut taps) = (I32::splat(simd, -1), [[I32::splat(simd, 0); 2]; 2]);
            for axis in 0..2 {
                let point = x * map[3 * axis] + (map[3 * axis + 1] * (row as f32 + 0.5) + map[3 * axis + 2]);
                is_inside = is_inside & F32::splat(simd, 0.0).le(point) & point.lt(self.frame[axis] as f32);
                let (before, last) = ((point - 0.5).floor(), self.frame[axis] as i32 - 1);
                (point - 0.5 - before).to_bits().store(&mut lines.shares[axis][at..]);
                let before = before.to_i32().max(-1).min(last);
                taps[axis] = [before.max(0), (before + 1).min(last)];
            }
            is_inside.store(&mut lines.is_inside[at..]);
            for (n, farthest) in farthest.iter_mut().enumerate().take(fetches.count) {
                let Sample { start, pitch, step, shifts } = fetches.places[n];
                let columns = [
                    (taps[0][0] >> shifts[0] as i32) * step as i32,
                    (taps[0][1] >> shifts[0] as i32) * step as i32,
                ];
                ((columns[1] - columns[0]) << 3).store(&mut lines.gaps[n][at..]);
                for (down, row) in taps[1].into_iter().enumerate() {
                    let start = (row >> shifts[1] as i32) * pitch as i32 + start as i32;
                    for (side, column) in
                        columns.into_iter().enumerate().take(2 - usize::from(fetches.is_shared[n]))
                    {
                        (start + column).store(&mut lines.places[n][2 * down + side][at..]);
                        *farthest = farthest.max_unsigned(start + column);
                    }
                }
            }
        }
        for (most, all) in lines.farthest.iter_mut().zip(farthest) {
            *most = all.reduce(|a, b| (a as u32).max(b as u32) as i32) as u32;
        }
    }

    #[inline(always)]
    fn mix<S: Simd>(&self, simd: S, fetches: &Fetches, (len, is_in_frame): (usize, bool), lines: &mut Lines) {
        // A sample is not shifted down, so its factors are.
        let mut table = self.table;
        for (n, (_, bit)) in fetches.samples.into_iter().enumerate() {
            table.iter_mut().for_each(|channel| channel[n] /= (1 << bit) as f32);
        }
        let least = if self.numbers == Numbers::I8 { -128.0 } else { 0.0 };
        for at in (0..len).step_by(S::LANES) {
            let is_inside = I32::load(simd, &lines.is_inside[at..]) & -i32::from(is_in_frame);
            let mut levels = [F32::splat(simd, 0.0); 3];
            if is_inside.any() {
                let across = F32::from_bits(I32::load(simd, &lines.shares[0][at..]));
                let down = F32::from_bits(I32::load(simd, &lines.shares[1][at..]));
                let top = Self::between(simd, (fetches, &table), lines, (at, 0), across);
                let bottom = Self::between(simd, (fetches, &table), lines, (at, 2), across);
                for n in 0..3 {
                    levels[n] = (bottom[n] - top[n]).mul_add(down, top[n]);
                }
            }
            let mut bytes = I32::splat(simd, 0);
            for (n, &[.., border, gain, offset]) in self.table.iter().enumerate() {
                let number = levels[n].if_else(is_inside, border).mul_add(gain, offset);
                if self.numbers == Numbers::F32 {
                    number.to_bits().store(&mut lines.results[n][at..]);
                } else {
                    let byte = number.max(least).min(least + 255.0).round_ties_even().to_i32() & 255;
                    bytes = bytes | byte << (8 * n as i32);
                    bytes.store(&mut lines.results[0][at..]);
                }
            }
        }
    }

    /// The levels between a left tap and the one beside it.
    #[inline(always)]
    fn between<S: Simd>(
        simd: S,
        (fetches, table): (&Fetches, &[[f32; 7]; 3]),
        lines: &Lines,
        (at, tap): (usize, usize),
        share: F32<S>,
    ) -> [F32<S>; 3] {
        let mut samples = [[share; 3]; 2];
        for (n, &(fetch, bit)) in fetches.samples.iter().enumerate() {
            let left = I32::load(simd, &lines.words[fetch][tap][at..]);
            let right = match fetches.is_shared[fetch] {
                true => left.shr_unsigned(I32::load(simd, &lines.gaps[fetch][at..]) & 31),
                false => I32::load(simd, &lines.words[fetch][tap + 1][at..]),
            };
            (samples[0][n], samples[1][n]) = ((left & 255 << bit).to_f32(), (right & 255 << bit).to_f32());
        }
        let mut levels = [share; 3];
        for (level, &[a, b, c, constant, ..]) in levels.iter_mut().zip(table) {
            let mut sides = [share; 2];
            for (side, [first, second, third]) in sides.iter_mut().zip(samples) {
                *side = first.mul_add(a, second.mul_add(b, third.mul_add(c, constant))).max(0.0).min(255.0);
            }
            *level = (sides[1] - sides[0]).mul_add(share, sides[0]);
        }
        levels
    }
}

/// Loads the word at each place, moved down by these rows for the top taps and the bottom ones. Bytes past the frame are 0.
#[inline(never)]
fn fetch(frame: &[u8], fetches: &Fetches, rows: [u32; 2], len: usize, lines: &mut Lines) {
    for (n, Sample { pitch, shifts, .. }) in fetches.places.into_iter().enumerate().take(fetches.count) {
        for tap in (0..TAPS).step_by(1 + usize::from(fetches.is_shared[n])) {
            let skipped = ((rows[tap / 2] >> shifts[1]) as usize).saturating_mul(pitch as usize);
            let bytes = frame.get(skipped..).unwrap_or_default();
            // Whole vectors have been located.
            let (words, places) =
                (&mut lines.words[n][tap], &lines.places[n][tap][..len.next_multiple_of(4)]);
            if lines.farthest[n] as usize >= bytes.len().saturating_sub(3) {
                let byte = |place: i32, n: usize| {
                    bytes.get((place as u32 as usize).saturating_add(n)).map_or(0, |&byte| byte)
                };
                words
                    .iter_mut()
                    .zip(places)
                    .for_each(|(word, &at)| *word = i32::from_le_bytes([0, 1, 2, 3].map(|n| byte(at, n))));
                continue;
            }
            for (words, places) in words.as_chunks_mut::<4>().0.iter_mut().zip(places.as_chunks::<4>().0) {
                // SAFETY: there is a word at the farthest of the places.
                let load = |at: i32| unsafe {
                    bytes.as_ptr().add(at as u32 as usize).cast::<i32>().read_unaligned()
                };
                *words = places.map(load).map(i32::from_le);
            }
        }
    }
}

/// Writes one plane of a run, whose pixels and elements have these sizes.
fn store(results: &[Line; 3], plane: usize, y: &mut [u8], sizes: [usize; 2]) {
    match sizes {
        [1, _] => y.iter_mut().zip(&results[0]).for_each(|(y, bytes)| *y = (bytes >> (8 * plane)) as u8),
        [3, _] => {
            // Four pixels are three words.
            let (fours, rest) = y.as_chunks_mut::<12>();
            for (y, &[a, b, c, d]) in fours.iter_mut().zip(results[0].as_chunks().0) {
                *y = bytemuck::cast([a | b << 24, b >> 8 | c << 16, c >> 16 | d << 8].map(i32::to_le));
            }
            for (y, bytes) in rest.chunks_mut(3).zip(&results[0][4 * fours.len()..]) {
                y.copy_from_slice(&bytes.to_le_bytes()[..3]);
            }
        }
        [4, _] => y.copy_from_slice(&bytemuck::cast_slice(&results[plane])[..y.len()]),
        _ => {
            for (n, y) in y.as_chunks_mut::<12>().0.iter_mut().enumerate().take(RUN) {
                *y = bytemuck::cast([results[0][n], results[1][n], results[2][n]]);
            }
        }
    }
}
