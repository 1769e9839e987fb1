//! AVX-512's tiles for the last 8 or 24 results, which would leave half a vector idle. A vector holds two terms for each
//! of 8 results, and its pairs of lanes are added at the end.
#![allow(unsafe_code, reason = "loads through pointers, and uses the instructions that were detected")]

use core::arch::x86_64::*;

use kernlet_simd::{Avx512, F32, Simd, enabled};

use super::layout::PANEL;
use super::panels::Column;

/// The pixels of a tile.
pub(super) const ROWS: usize = 8;

/// Makes as many of the block's pixels as fill tiles, and gives their number.
///
/// # Safety
///
/// As for [`panels::run`](super::panels::run). The column has the block's last `results`: 1 to 8, or 17 to 24.
pub(super) unsafe fn run(simd: Avx512, column: &Column<'_>, results: usize) -> usize {
    let pixels = column.block.sums.pixels / ROWS * ROWS;
    // SAFETY: the caller's promise.
    unsafe {
        match results {
            ..PANEL => enabled!(simd, pair_tiles::<1, 1>(simd, column, pixels)),
            _ => enabled!(simd, pair_tiles::<2, 3>(simd, column, pixels)),
        }
    }
    pixels
}

#[inline(always)]
unsafe fn pair_tiles<const VECTORS: usize, const HALVES: usize>(
    simd: Avx512,
    column: &Column<'_>,
    pixels: usize,
) {
    let Column { block, fused, channel, last, .. } = *column;
    let (inputs, zero) = (&block.inputs, F32::splat(simd, 0.0));
    let zips =
        [simd.build(|n| (n / 2 + n % 2 * PANEL) as u32), simd.build(|n| (8 + n / 2 + n % 2 * PANEL) as u32)];
    // SAFETY: the caller's promise, and `simd` proves the instruction set.
    unsafe {
        macro_rules! zip {
            ($half:expr, $even:expr, $odd:expr) => {
                F32(_mm512_permutex2var_epi32($even.0, zips[$half % 2], $odd.0), simd)
            };
        }
        for pixel in (0..pixels).step_by(ROWS) {
            let mut first = [zero; HALVES];
            if let Some(bias) = block.bias {
                unroll!(h in HALVES => first[h] = zip!(h, F32::read(simd, bias.as_ptr().add(channel + h / 2 * PANEL)), zero));
            }
            let (mut tile, mut filters) = ([first; ROWS], column.filters);
            let (mut starts, mut runs) = (inputs.starts::<ROWS>(pixel, None), inputs.runs);
            loop {
                let mut term = 0;
                // Adds one term or two, whose inputs are a `$word`.
                macro_rules! step {
                    ($terms:literal, $word:ty) => {
                        let mut weights = [zero; HALVES];
                        unroll!(h in HALVES => {
                            let even = filters.add(h / 2 * block.pitch);
                            let odd = if $terms == 2 { F32::read(simd, even.add(PANEL)) } else { zero };
                            weights[h] = zip!(h, F32::read(simd, even), odd);
                        });
                        unroll!(r in ROWS => {
                            let pair = u64::from(starts[r].add(term).cast::<$word>().read_unaligned());
                            let x = F32(_mm512_set1_epi64(pair.cast_signed()), simd);
                            unroll!(h in HALVES => tile[r][h] = x.mul_add(weights[h], tile[r][h]));
                        });
                        filters = filters.wrapping_add($terms * PANEL);
                    };
                }
                while term + 2 <= inputs.run {
                    step!(2, u64);
                    term += 2;
                }
                if term < inputs.run {
                    step!(1, u32);
                }
                runs -= 1;
                if runs == 0 {
                    break;
                }
                inputs.advance(&mut starts, pixel, None);
            }
            let mut sums = [[zero; VECTORS]; ROWS];
            unroll!(r in ROWS => unroll!(v in VECTORS => {
                let (low, high) = (tile[r][2 * v].0, tile[r][(2 * v + 1).min(HALVES - 1)].0);
                sums[r][v].0 = simd.add_f32(simd.evens(low, high), simd.odds(low, high));
            }));
            fused.finish(sums, [ROWS, last], &block.sums, [pixel, channel]);
        }
    }
}
