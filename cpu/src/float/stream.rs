//! The tiles of plain filters whose results lie together, for few pixels. Each weight is read once and in order, and
//! the sums stay in the first cache.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use kernlet_simd::{F32, Level, Simd, dispatch, prefetch};

use super::operands::{Element, Floats};
use super::panels::add;
use super::product::Block;

/// # Safety
///
/// The block is as [`Block`] says, and its inputs have one run.
pub(super) unsafe fn run(level: Level, block: &Block<'_>) {
    let sums = block.sums;
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(bias) = block.bias {
            for pixel in 0..sums.pixels {
                sums.first.add(pixel * sums.pitch).copy_from_nonoverlapping(bias.as_ptr(), sums.results);
            }
        }
        match block.filters {
            Floats::F32(filters) => dispatch!(level, simd => stream_tiles(simd, block, filters.as_ptr())),
            Floats::F16(filters) => dispatch!(level, simd => stream_tiles(simd, block, filters.as_ptr())),
        }
    }
}

#[inline(always)]
unsafe fn stream_tiles<S: Simd, E: Element>(simd: S, block: &Block<'_>, filters: *const E) {
    let (mut term, terms) = (0, block.inputs.run);
    // SAFETY: the caller's promise.
    unsafe {
        while const { S::REGISTERS > 16 } && term + 8 <= terms {
            sweep::<S, E, 8>(simd, block, filters, term);
            term += 8;
        }
        while const { S::REGISTERS <= 16 } && term + 4 <= terms {
            sweep::<S, E, 4>(simd, block, filters, term);
            term += 4;
        }
        for term in term..terms {
            sweep::<S, E, 1>(simd, block, filters, term);
        }
    }
}

/// Adds `TERMS` terms to every sum.
#[inline(always)]
unsafe fn sweep<S: Simd, E: Element, const TERMS: usize>(
    simd: S,
    block: &Block<'_>,
    filters: *const E,
    term: usize,
) {
    let Block { inputs, sums, pitch, .. } = *block;
    let (mut channel, zero) = (0, F32::splat(simd, 0.0));
    // SAFETY: the caller's promise.
    unsafe {
        let filters = filters.add(term * pitch);
        while channel + 3 * S::LANES <= sums.results {
            let mut weights = [[zero; 3]; TERMS];
            // More pixels leave the rows of a block too short for the processor to see them as streams.
            if sums.pixels > 2 {
                let next = filters.wrapping_add(channel).wrapping_add(pitch.wrapping_mul(TERMS));
                unroll!(n in TERMS => for line in (0..3 * S::LANES).step_by(64 / size_of::<E>()) {
                    prefetch(next.wrapping_add(n * pitch + line));
                });
            }
            unroll!(n in TERMS => for (v, weights) in weights[n].iter_mut().enumerate() {
                *weights = E::read(simd, filters.add(n * pitch + channel + v * S::LANES));
            });
            for pixel in 0..sums.pixels {
                let ([x], to) = (inputs.starts(pixel, None), sums.first.add(pixel * sums.pitch + channel));
                let mut row = [zero; 3];
                unroll!(v in 3 => row[v] = F32::read(simd, to.add(v * S::LANES)));
                unroll!(n in TERMS => add(&mut row, *x.add(term + n), &weights[n]));
                unroll!(v in 3 => row[v].write(to.add(v * S::LANES)));
            }
            channel += 3 * S::LANES;
        }
        while channel < sums.results {
            let (count, mut weights) = (S::LANES.min(sums.results - channel), [[zero]; TERMS]);
            unroll!(n in TERMS => {
                let from = filters.add(n * pitch + channel);
                weights[n] = [if count == S::LANES { E::read(simd, from) } else { E::read_first(simd, from, count) }];
            });
            for pixel in 0..sums.pixels {
                let ([x], to) = (inputs.starts(pixel, None), sums.first.add(pixel * sums.pitch + channel));
                let mut row = [f32::read_first(simd, to, count)];
                unroll!(n in TERMS => add(&mut row, *x.add(term + n), &weights[n]));
                simd.store_first(to.cast(), count, row[0].0);
            }
            channel += S::LANES;
        }
    }
}
