//! Products with block weights. The tokens are quantised to 8 bits in blocks too, so the sums are of integers.
#![allow(unsafe_code, reason = "loads and stores narrow elements")]

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use kernlet_simd::{Bytes, DotProduct, F32, I32, Simd, prefetch};

use super::weights::{BLOCK, PANEL, block_bytes};

/// The tokens that share each load of weights.
pub(super) const TILE: usize = 4;
const QUADS: usize = BLOCK / 4;

/// 32 elements of a token.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Block {
    /// A word for each four levels. For a product of 16 bits: their first and third, and then their second and fourth.
    words: [[u32; QUADS]; 2],
    scale: f32,
    /// What a sum starts at, to make up for the zero of the weights' levels.
    start: i32,
}

/// The level of a weight of 0, as the dot product is given it.
const fn zero<D: DotProduct>(bits: usize) -> i32 {
    if bits == 8 && !D::UNSIGNED { 0 } else { 1 << (bits - 1) }
}

/// Quantises a token into its place in a tile, for weights of `bits`.
#[inline(always)]
pub(super) fn quantise<D: DotProduct>(
    dot: D,
    bits: usize,
    x: &[f32],
    tile: &mut [[Block; TILE]],
    place: usize,
) {
    let (simd, lanes) = (dot.simd(), D::Simd::LANES);
    for (x, blocks) in x.as_chunks::<BLOCK>().0.iter().zip(tile) {
        // Compared as integers, a NaN is the greatest, and so reaches the result.
        let mut most = I32::splat(simd, 0);
        for at in 0..BLOCK / lanes {
            most = most.max(F32::load(simd, &x[at * lanes..]).abs().to_bits());
        }
        let most = f32::from_bits(most.reduce(i32::max) as u32);
        let factor = if most > 1e-30 { 127.0 / most } else { 0.0 };
        let (mut sum, mut words) = (I32::splat(simd, 0), [0u32; QUADS]);
        for at in 0..BLOCK / lanes {
            let levels = (F32::load(simd, &x[at * lanes..]) * factor).round_ties_even().to_i32();
            sum = sum + levels;
            // SAFETY: the words have a byte for each element.
            unsafe { simd.store_i8(words.as_mut_ptr().cast::<i8>().add(at * lanes), levels.0) };
        }
        let block = &mut blocks[place];
        block.scale = most / 127.0;
        block.start = sum.reduce(i32::wrapping_add).wrapping_mul(-zero::<D>(bits));
        block.words = [words; 2];
        if D::DEPTH == 2 {
            let [even, odd] = &mut block.words;
            for (even, odd) in cast_slice_mut::<_, i16>(even).iter_mut().zip(cast_slice_mut::<_, i16>(odd)) {
                (*even, *odd) = (*even << 8 >> 8, *odd >> 8);
            }
        }
    }
}

/// Multiplies a panel by as many tokens as there are rows of `sums`.
#[inline(always)]
pub(super) fn multiply<D: DotProduct, const BITS: usize>(
    dot: D,
    panel: &[u8],
    tokens: &[[Block; TILE]],
    sums: &mut [[f32; PANEL]],
) {
    let blocks = panel.len() / block_bytes(BITS);
    for (n, (sums, tile)) in sums.chunks_mut(TILE).zip(tokens.chunks(blocks)).enumerate() {
        if let Ok(sums) = <&mut [_; TILE]>::try_from(&mut *sums) {
            *sums = multiply_tile::<D, BITS, TILE>(dot, panel, tile, 0, n == 0);
        } else {
            for (place, sums) in sums.iter_mut().enumerate() {
                [*sums] = multiply_tile::<D, BITS, 1>(dot, panel, tile, place, n == 0);
            }
        }
    }
}

/// For `T` tokens of a tile, from `first` on. The first tile `prefetches` the weights that follow.
#[inline(always)]
fn multiply_tile<D: DotProduct, const BITS: usize, const T: usize>(
    dot: D,
    panel: &[u8],
    tile: &[[Block; TILE]],
    first: usize,
    prefetches: bool,
) -> [[f32; PANEL]; T] {
    let (simd, lanes) = (dot.simd(), D::Simd::LANES);
    let (vectors, mut totals) = ((PANEL / lanes).min(2), [[0.0; PANEL]; T]);
    let ahead = if T == 1 { 4096 } else { panel.len() };
    for (block, tokens) in panel.chunks_exact(block_bytes(BITS)).zip(tile) {
        let tokens = &tokens[first..][..T];
        for line in 0..if prefetches { block.len().div_ceil(64) } else { 0 } {
            prefetch(block.as_ptr().wrapping_add(ahead + 64 * line));
        }
        for pass in 0..PANEL / (vectors * lanes) {
            let row = |vector: usize| (pass * vectors + vector) * lanes;
            let mut sums = [[dot.begin(simd.splat(0)); 2]; T];
            for (sums, token) in sums.iter_mut().zip(tokens) {
                *sums = [dot.begin(simd.splat(token.start as u32)); 2];
            }
            for quad in 0..QUADS {
                for half in 0..4 / D::DEPTH {
                    let mut levels = [simd.splat(0); 2];
                    for (vector, levels) in levels.iter_mut().enumerate().take(vectors) {
                        let word = simd.load_bytes(&block[(quad * BITS / 8 * PANEL + row(vector)) * 4..]);
                        *levels = unpack::<D, BITS>(I32(word, simd), quad, half).0;
                    }
                    for (sums, token) in sums.iter_mut().zip(tokens) {
                        // The weights have no sign, so they are what the dot product calls its inputs.
                        let x = simd.splat(token.words[half][quad]);
                        for vector in 0..vectors {
                            sums[vector] = dot.dot(sums[vector], levels[vector], x);
                        }
                    }
                }
            }
            for vector in 0..vectors {
                let scales = &block[block.len() - 2 * (PANEL - row(vector))..][..2 * lanes];
                // SAFETY: the slice has a scale for each lane.
                let scales = F32(unsafe { simd.load_f16(scales.as_ptr().cast()) }, simd);
                for token in 0..T {
                    let (total, sum) =
                        (&mut totals[token][row(vector)..], I32(dot.total(sums[token][vector]), simd));
                    sum.to_f32().mul_add(scales * tokens[token].scale, F32::load(simd, total)).store(total);
                }
            }
        }
    }
    totals
}

/// The levels of four columns, or one `half` of those for a product of 16 bits.
#[inline(always)]
fn unpack<D: DotProduct, const BITS: usize>(word: I32<D::Simd>, quad: usize, half: usize) -> I32<D::Simd> {
    let shift = if BITS == 4 { quad % 2 * 4 } else { 0 } + half * 8;
    let mask = ((1u32 << BITS) - 1) * if D::DEPTH == 2 { 0x0001_0001 } else { 0x0101_0101 };
    let flip = if zero::<D>(BITS) == 0 { 0x8080_8080u32 } else { 0 };
    (word.shr_unsigned(shift as i32) & mask as i32) ^ flip as i32
}
