//! The cache of keys and values, and how a run's tokens enter it.
//!
//! Each head has its keys and then its values, both in strips that are 32 elements wide. A strip of keys has a row for
//! each element, and 32 positions. A strip of values has a row for each position, and 32 elements.
#![allow(unsafe_code, reason = "stores narrow elements")]

use bytemuck::{Pod, Zeroable, try_cast_slice_mut};
use half::f16;
use kernlet_simd::{F32, Simd, dispatch};

use super::{floats, in_use, integer};
use crate::spans::Pieces;
use crate::{Output, Worker};

pub(super) const STRIP: usize = 32;

/// Causal attention. A token is its queries, its keys and its values, each head after head.
///
/// The operands are the count, the tokens, the first one's position and the table of rotations, and then the cache.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Attention {
    /// The most tokens.
    pub tokens: u32,
    /// The heads of keys, and of values.
    pub heads: u32,
    /// The heads of queries that share each of those.
    pub group: u32,
    /// The elements of a head, up to [`MAX_HEAD`](Self::MAX_HEAD).
    pub head_size: u32,
    /// The positions in the cache.
    pub capacity: u32,
    /// How many of a query's or a key's first elements are rotated. A row of the table has half as many cosines, and then
    /// their sines.
    pub rotated: u32,
    /// If 1, the cache has `f16` and not `f32`.
    pub is_half: u32,
    /// What the scores are multiplied by.
    pub scale: f32,
}

/// The operands of a run, checked.
pub(super) struct Run<'a> {
    pub(super) count: usize,
    /// How many of the tokens have a place in the cache, and the position of the first.
    pub(super) fitting: usize,
    pub(super) start: usize,
    pub(super) size: usize,
    width: usize,
    rotated: usize,
    tokens: &'a [f32],
    table: &'a [f32],
}

impl Attention {
    /// The most elements that a head has.
    pub const MAX_HEAD: usize = 256;

    /// The positions of a head's keys or values, and the elements of each, in whole strips.
    pub(super) fn padded(&self) -> Option<[usize; 2]> {
        let [positions, size] =
            [self.capacity, self.head_size].map(|n| n.checked_next_multiple_of(STRIP as u32));
        Some([positions? as usize, size? as usize])
    }

    /// The elements of the cache.
    pub fn cache_len(&self) -> Option<usize> {
        self.padded()?.into_iter().try_fold(self.heads as usize, usize::checked_mul)?.checked_mul(2)
    }

    pub(super) fn check<'a>(&self, &[count, tokens, start, table]: &[&'a [u8]; 4]) -> Option<Run<'a>> {
        let [size, capacity, rotated] = [self.head_size, self.capacity, self.rotated].map(|n| n as usize);
        let width = self.group.checked_add(2)?.checked_mul(self.heads)?.checked_mul(self.head_size)? as usize;
        let (count, start) =
            (in_use(count, self.tokens)?, usize::try_from(integer(start)?).unwrap_or(capacity));
        let (tokens, table) = (floats(tokens, count, width)?, floats(table, capacity, rotated)?);
        let fitting = count.min(capacity.saturating_sub(start));
        (self.group > 0 && self.cache_len()? > 0 && size <= Self::MAX_HEAD && rotated <= size)
            .then_some(Run { count, fitting, start, size, width, rotated, tokens, table })
    }

    /// Writes the tokens' keys and values in this worker's heads of the cache.
    pub fn append(&self, operands: &[&[u8]], cache: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        let (run, [positions, size]) = (self.check(operands.try_into().ok()?)?, self.padded()?);
        let bytes = self.cache_len()?.checked_mul(if self.is_half == 0 { 4 } else { 2 })?;
        let (heads, mut both) = (self.heads as usize, [[0.0; Self::MAX_HEAD]; 2]);
        for (range, cache) in Pieces::new(cache, bytes, bytes / heads, 4 * run.fitting * size, worker.parts)?
        {
            for (head, cache) in (range.start / (bytes / heads)..).zip(cache.chunks_exact_mut(bytes / heads))
            {
                let own = self.group as usize * heads + head;
                dispatch!(worker.level, simd => {
                for token in 0..run.fitting {
                                   let position = run.start + token;
                                   run.rotate(token, own, &mut both[0]);
                                   both[1][..run.size].copy_from_slice(run.head(token, own + heads));
                                   if self.is_half == 0 {
                                       store(try_cast_slice_mut(cache).ok()?, [positions, size], position, &both);
                                   } else {
                                       store(try_cast_slice_mut(cache).ok()?, [positions, size], position, &halves(simd, &both, size));
                                   }
                                   }
                Some(())
                })?;
            }
        }
        Some(())
    }
}

type Pair<T> = [[T; Attention::MAX_HEAD]; 2];

#[inline(always)]
fn halves<S: Simd>(simd: S, floats: &Pair<f32>, size: usize) -> Pair<f16> {
    let mut halves = [[f16::ZERO; Attention::MAX_HEAD]; 2];
    for (halves, floats) in halves.iter_mut().zip(floats) {
        for (to, from) in halves[..size].chunks_exact_mut(S::LANES).zip(floats.chunks_exact(S::LANES)) {
            // SAFETY: the slice has room for each lane.
            unsafe { simd.store_f16(to.as_mut_ptr(), F32::load(simd, from).0) };
        }
    }
    halves
}

#[inline(always)]
fn store<T: Copy>(head: &mut [T], [positions, size]: [usize; 2], position: usize, [key, value]: &Pair<T>) {
    let (keys, values) = head.split_at_mut(positions * size);
    for (row, &element) in keys[position / STRIP * STRIP * size..].chunks_exact_mut(STRIP).zip(&key[..size]) {
        row[position % STRIP] = element;
    }
    for (strip, part) in values.chunks_exact_mut(positions * STRIP).zip(value.chunks_exact(STRIP)) {
        strip[position * STRIP..][..STRIP].copy_from_slice(part);
    }
}

impl Run<'_> {
    /// One of a token's heads, which are counted through its queries, keys and values.
    #[inline(always)]
    fn head(&self, token: usize, head: usize) -> &[f32] {
        &self.tokens[token * self.width + head * self.size..][..self.size]
    }

    /// A head, rotated for its token's position.
    #[inline(always)]
    pub(super) fn rotate(&self, token: usize, head: usize, y: &mut [f32]) {
        let (x, half) = (self.head(token, head), self.rotated / 2);
        y[..self.size].copy_from_slice(x);
        let (cosines, sines) =
            self.table[(self.start + token) * self.rotated..][..self.rotated].split_at(half);
        let (first, second) = y.split_at_mut(half);
        for ((a, b), (cosine, sine)) in first.iter_mut().zip(second).zip(cosines.iter().zip(sines)) {
            (*a, *b) = (*a * cosine - *b * sine, *b * cosine + *a * sine);
        }
    }
}
