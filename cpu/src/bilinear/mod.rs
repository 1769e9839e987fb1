//! Bilinear resizing of a model's tensors, with TFLite's arithmetic. A row of the result is a part.
#![allow(unsafe_code, reason = "loads and stores bytes through pointers")]

#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable, try_cast_slice, try_cast_slice_mut};
use kernlet_simd::{F32, I32, MAX_LANES, Simd, dispatch};

use crate::spans::Pieces;
use crate::{Output, Scratch, Worker};

/// The two pixels that a row or a column of the result lies between, and the second's share.
pub type Tap = [u32; 3];

/// The elements of the pictures, and so the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Numbers(u32);

impl Numbers {
    /// A share is the bits of a float.
    pub const F32: Self = Self(0);
    /// Likewise. Each pixel is multiplied by its row's weight and then by its column's, and halves are rounded up.
    pub const U8: Self = Self(1);
    /// A share is in 1,024ths. The sum is exact, and halves are rounded away from zero.
    pub const I8: Self = Self(2);
}

/// The shapes of `[batch, height, width, channels]` pictures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Bilinear {
    /// How many there are.
    pub batch: u32,
    /// The height and width of the input.
    pub input: [u32; 2],
    /// Those of the result.
    pub result: [u32; 2],
    /// Of both.
    pub channels: u32,
    /// Of both.
    pub numbers: Numbers,
}

/// A row's words on their way. Each has a vector to spare.
struct Rows<'a> {
    /// The two rows of the input, weighted. Unless they are `U8`, the first has their sum.
    weighted: [&'a mut [i32]; 2],
    result: &'a mut [i32],
}

impl Bilinear {
    /// The memory for a [`Scratch`] that it needs.
    pub fn scratch_bytes(&self) -> usize {
        Scratch::bytes_for(&self.row_lens().map(|len| len.saturating_mul(4)))
    }

    fn row_lens(&self) -> [usize; 3] {
        [self.input[1], self.input[1], self.result[1]]
            .map(|width| (width as usize).saturating_mul(self.channels as usize).saturating_add(MAX_LANES))
    }

    /// Makes this worker's parts of `y`. There is a tap for each row, and then for each column.
    pub fn run(&self, taps: &[Tap], x: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        let size = *[4, 1, 1].get(self.numbers.0 as usize)?;
        let bytes = |[height, width]: [u32; 2]| {
            let row = width.checked_mul(self.channels)?.checked_mul(size)?;
            Some([row as usize, row.checked_mul(height)?.checked_mul(self.batch)? as usize])
        };
        let ([pitch, given], [row_bytes, len]) = (bytes(self.input)?, bytes(self.result)?);
        let (down, across) = taps.split_at_checked(self.result[0] as usize)?;
        let are_inside = |taps: &[Tap], len: u32| taps.iter().all(|tap| tap[0].max(tap[1]) < len);
        let fit = given <= x.len() && across.len() == self.result[1] as usize;
        (fit && are_inside(down, self.input[0]) && are_inside(across, self.input[1])).then_some(())?;
        let [first, second, result] = self.row_lens().map(|len| worker.scratch.take(len));
        let mut rows = Rows { weighted: [first?, second?], result: result? };
        let cost = across.len() * (self.channels as usize).div_ceil(worker.level.lanes()) * 12;
        for (range, y) in Pieces::new(y, len, row_bytes, cost, worker.parts)? {
            for (row, y) in (range.start / row_bytes..).zip(y.chunks_exact_mut(row_bytes)) {
                let (top, [above, below, share]) =
                    (row / down.len() * self.input[0] as usize, down[row % down.len()]);
                let x = [above, below].map(|row| &x[(top + row as usize) * pitch..][..pitch]);
                dispatch!(worker.level, simd => self.row(simd, (x, share), across, &mut rows, y))?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn row<S: Simd>(
        &self,
        simd: S,
        (x, share): ([&[u8]; 2], u32),
        taps: &[Tap],
        rows: &mut Rows<'_>,
        y: &mut [u8],
    ) -> Option<()> {
        let (Rows { weighted: [above, below], result }, channels) = (rows, self.channels as usize);
        let weights = |share: u32| [1.0 - f32::from_bits(share), f32::from_bits(share)];
        let down = weights(share);
        // Each vector may run over into the next pixel, which is written later.
        macro_rules! each_vector {
            (|$left:ident, $right:ident, $share:ident, $to:ident| $code:expr) => {
                for (pixel, &[left, right, $share]) in taps.iter().enumerate() {
                    for at in (0..channels.div_ceil(S::LANES)).map(|n| n * S::LANES) {
                        let [$left, $right, $to] = [
                            left as usize * channels + at,
                            right as usize * channels + at,
                            pixel * channels + at,
                        ];
                        $code;
                    }
                }
            };
        }
        if self.numbers == Numbers::F32 {
            let (x, y) =
                ([try_cast_slice(x[0]).ok()?, try_cast_slice(x[1]).ok()?], try_cast_slice_mut(y).ok()?);
            for at in (0..x[0].len()).step_by(S::LANES) {
                let [a, b] = [F32::load_first(simd, &x[0][at..]), F32::load_first(simd, &x[1][at..])];
                (a * down[0] + b * down[1]).to_bits().store(&mut above[at..]);
            }
            each_vector!(|left, right, share, to| {
                let across = weights(share);
                (floats(simd, &above[left..]) * across[0] + floats(simd, &above[right..]) * across[1])
                    .store_first(&mut y[to..])
            });
            return Some(());
        }
        if self.numbers == Numbers::U8 {
            for at in (0..x[0].len()).step_by(S::LANES) {
                (widened(simd, &x[0][at..]).to_f32() * down[0]).to_bits().store(&mut above[at..]);
                (widened(simd, &x[1][at..]).to_f32() * down[1]).to_bits().store(&mut below[at..]);
            }
            each_vector!(|left, right, share, to| {
                let across = weights(share);
                let sum = floats(simd, &above[left..]) * across[0] + floats(simd, &below[left..]) * across[0];
                let sum = sum
                    + floats(simd, &above[right..]) * across[1]
                    + floats(simd, &below[right..]) * across[1];
                (sum + 0.5).to_i32().store(&mut result[to..])
            });
        } else {
            for at in (0..x[0].len()).step_by(S::LANES) {
                let [a, b] = [widened(simd, &x[0][at..]) << 24 >> 24, widened(simd, &x[1][at..]) << 24 >> 24];
                mix(a, b, share).store(&mut above[at..]);
            }
            each_vector!(|left, right, share, to| {
                let sum = mix(I32::load(simd, &above[left..]), I32::load(simd, &above[right..]), share);
                ((sum + (sum >> 31) + (1 << 19)) >> 20).store(&mut result[to..])
            });
        }
        for (y, words) in y.chunks_mut(S::LANES).zip(result.chunks_exact(S::LANES)) {
            let mut last = [0; MAX_LANES];
            // SAFETY: each has room for a byte of each lane.
            unsafe {
                simd.store_u8(
                    if y.len() == S::LANES { y.as_mut_ptr() } else { last.as_mut_ptr() },
                    I32::load(simd, words).0,
                )
            };
            if y.len() < S::LANES {
                y.copy_from_slice(&last[..y.len()]);
            }
        }
        Some(())
    }
}

#[inline(always)]
fn floats<S: Simd>(simd: S, words: &[i32]) -> F32<S> {
    F32::from_bits(I32::load(simd, words))
}

/// With ten more bits after the point.
#[inline(always)]
fn mix<S: Simd>(first: I32<S>, second: I32<S>, share: u32) -> I32<S> {
    (first << 10) + (second - first) * share as i32
}

/// A lane for each of the first bytes, with no sign. Those that the slice lacks are 0.
#[inline(always)]
fn widened<S: Simd>(simd: S, bytes: &[u8]) -> I32<S> {
    let mut last = [0; MAX_LANES];
    if bytes.len() < S::LANES {
        last[..bytes.len()].copy_from_slice(bytes);
    }
    // SAFETY: each has a byte for each lane.
    I32(unsafe { simd.load_u8(if bytes.len() < S::LANES { last.as_ptr() } else { bytes.as_ptr() }) }, simd)
}
