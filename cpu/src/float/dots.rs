//! The tiles of filters whose terms lie together: vectors of terms are multiplied, and their lanes added at the end.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use kernlet_simd::{F32, Level, MAX_LANES, Simd, dispatch, enabled};

use super::operands::{Element, Floats};
use super::product::Block;

/// # Safety
///
/// The block is as [`Block`] says.
pub(super) unsafe fn run(level: Level, block: &Block<'_>) {
    // SAFETY: the caller's promise.
    unsafe {
        match block.filters {
            Floats::F32(filters) => dispatch!(level, simd => choose(simd, block, filters.as_ptr())),
            Floats::F16(filters) => dispatch!(level, simd => choose(simd, block, filters.as_ptr())),
        }
    }
}

/// Takes the tile that wastes least.
#[inline(always)]
unsafe fn choose<S: Simd, E: Element>(simd: S, block: &Block<'_>, filters: *const E) {
    // SAFETY: the caller's promise.
    unsafe {
        match (block.sums.pixels, block.sums.results) {
            (1, 2..) => enabled!(simd, dot_tiles::<S, E, 1, 8>(simd, block, filters)),
            (_, 1) => enabled!(simd, dot_tiles::<S, E, 8, 1>(simd, block, filters)),
            (_, 3 | 4 | 7..) if const { S::REGISTERS > 16 } => {
                enabled!(simd, dot_tiles::<S, E, 4, 4>(simd, block, filters))
            }
            _ => enabled!(simd, dot_tiles::<S, E, 4, 2>(simd, block, filters)),
        }
    }
}

/// A tile at an edge repeats its last pixel or result, and drops those sums.
#[inline(always)]
unsafe fn dot_tiles<S: Simd, E: Element, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    block: &Block<'_>,
    filters: *const E,
) {
    let Block { inputs, sums, .. } = *block;
    let (last, zero) = (Some(sums.pixels - 1), F32::splat(simd, 0.0));
    // SAFETY: the caller's promise.
    unsafe {
        for left in (0..sums.results).step_by(COLUMNS) {
            for top in (0..sums.pixels).step_by(ROWS) {
                let (mut tile, mut columns) = ([zero; MAX_LANES], [filters; COLUMNS]);
                unroll!(c in COLUMNS => columns[c] = filters.add((left + c).min(sums.results - 1) * block.pitch));
                let (mut starts, mut runs) = (inputs.starts::<ROWS>(top, last), inputs.runs);
                loop {
                    let mut term = 0;
                    macro_rules! step {
                        ($read:ident($($count:expr)?)) => {
                            let mut weights = [zero; COLUMNS];
                            unroll!(c in COLUMNS => weights[c] = E::$read(simd, columns[c].add(term), $($count)?));
                            unroll!(r in ROWS => {
                                let x = f32::$read(simd, starts[r].add(term), $($count)?);
                                for c in 0..COLUMNS {
                                    tile[r * COLUMNS + c] = x.mul_add(weights[c], tile[r * COLUMNS + c]);
                                }
                            });
                        };
                    }
                    while term + S::LANES <= inputs.run {
                        step!(read());
                        term += S::LANES;
                    }
                    if term < inputs.run {
                        step!(read_first(inputs.run % S::LANES));
                    }
                    runs -= 1;
                    if runs == 0 {
                        break;
                    }
                    inputs.advance(&mut starts, top, last);
                    unroll!(c in COLUMNS => columns[c] = columns[c].add(inputs.run));
                }
                let totals = totals(tile, ROWS * COLUMNS);
                unroll!(r in ROWS => if top + r < sums.pixels {
                    unroll!(c in COLUMNS => if left + c < sums.results {
                        let to = sums.first.add((top + r) * sums.pitch + left + c);
                        let from = block.bias.map_or(to.cast_const(), |bias| bias.as_ptr().add(left + c));
                        *to = *from + totals[r * COLUMNS + c];
                    });
                });
            }
        }
    }
}

/// The sum of the lanes of each of the first `count` vectors, which is a power of two.
#[inline(always)]
fn totals<S: Simd>(mut vectors: [F32<S>; MAX_LANES], count: usize) -> [f32; MAX_LANES] {
    let simd = vectors[0].1;
    unroll!(round in 4 => if 1 << round < S::LANES {
        for n in 0..(count >> (round + 1)).max(1) {
            let (a, b) = (vectors[2 * n].0, vectors[2 * n + usize::from(count >> round > 1)].0);
            vectors[n].0 = simd.add_f32(simd.evens(a, b), simd.odds(a, b));
        }
    });
    let mut totals = [0.0; MAX_LANES];
    for n in 0..count.div_ceil(S::LANES) {
        vectors[n].store(&mut totals[n * S::LANES..]);
    }
    totals
}
