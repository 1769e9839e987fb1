//! The tiles of packed panels: each term of a few pixels is multiplied by a few vectors of results.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use core::ops::Range;

use kernlet_simd::{F32, Level, Simd, enabled};

use super::blocks::UNITS;
use super::epilogue::Fused;
use super::layout::PANEL;
use super::operands::Floats;
#[cfg(target_arch = "x86_64")]
use super::pairs;
use super::product::Block;

/// The fewest pixels that make whole tiles of every width.
pub(super) const UNIT: usize = UNITS[cfg!(target_arch = "aarch64") as usize];

/// The results of a block that one column of tiles makes.
pub(super) struct Column<'a> {
    pub(super) block: &'a Block<'a>,
    pub(super) fused: &'a Fused,
    pub(super) filters: *const f32,
    pub(super) channel: usize,
    /// How many lanes of its last vector are results.
    pub(super) last: usize,
}

/// # Safety
///
/// The block is as [`Block`] says, and `fused` starts where its sums do.
pub(super) unsafe fn run(level: Level, block: &Block<'_>, fused: &Fused) {
    let Floats::F32(filters) = block.filters else { unreachable!("panels are packed as `f32`") };
    let (lanes, pixels, mut channel) = (level.lanes(), block.sums.pixels, 0);
    while channel < block.sums.results {
        let left = block.sums.results - channel;
        let filters = filters[channel / PANEL * block.pitch + channel % PANEL..].as_ptr();
        #[allow(unused_mut, reason = "only AVX-512 has pairs")]
        let mut done = 0;
        #[cfg(target_arch = "x86_64")]
        if let (Level::Avx512(simd, _), 1..=8 | 17..=24) = (level, left)
            && pixels >= pairs::ROWS
            && block.inputs.run >= 8
        {
            let column = Column { block, fused, filters, channel, last: left % PANEL };
            // SAFETY: the caller's promise, and these are the block's last results.
            done = unsafe { pairs::run(simd, &column, left) };
        }
        // Takes the first width whose pattern has the results that are left, and its heights from the tallest down.
        macro_rules! tiles {
            ($simd:ident: $($left:pat => $vectors:literal by $($rows:literal)+;)+) => {
                match left {$(
                    $left => {
                        let last = lanes.min(left - ($vectors - 1) * lanes);
                        let (column, mut pixel) = (Column { block, fused, filters, channel, last }, done);
                        $(if pixels - pixel >= $rows {
                            let end = pixel + (pixels - pixel) / $rows * $rows;
                            // SAFETY: the caller's promise, and these pixels and results are the block's.
                            enabled!($simd, unsafe { panel_tiles::<_, $rows, $vectors>($simd, &column, pixel..end) });
                            pixel = end;
                        })+
                        debug_assert_eq!(pixel, pixels);
                        $vectors
                    }
                )+}
            };
        }
        // A tile that spans panels starts where one does.
        channel += lanes
            * match level {
                #[cfg(target_arch = "x86_64")]
                Level::Avx512(simd, _) => tiles!(simd:
                    1..=16 => 1 by 8 4 2 1;
                    17..=40 | 49..=64 | 81..=88 => 2 by 8 4 2 1;
                    _ => 3 by 8 4 2 1;
                ),
                #[cfg(target_arch = "x86_64")]
                Level::Avx2(simd, _) => tiles!(simd: 1..=8 => 1 by 8 4 2 1; _ => 2 by 6 4 2 1;),
                #[cfg(target_arch = "aarch64")]
                Level::Neon(simd, _) => tiles!(simd:
                    1..=4 => 1 by 8 4 1;
                    5..=8 => 2 by 8 4 1;
                    9..=12 => 3 by 5 2 1;
                    _ => 4 by 5 4 2 1;
                ),
                Level::Portable(simd) => tiles!(simd: 1..=4 => 1 by 4 1; _ => 2 by 4 1;),
            };
    }
}

#[inline(always)]
unsafe fn panel_tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    column: &Column<'_>,
    pixels: Range<usize>,
) {
    let Column { block, fused, channel, last, .. } = *column;
    let (inputs, mut pixel) = (&block.inputs, pixels.start);
    // Narrow sets take several terms at a time: one lets the loop's own instructions take too large a share.
    let steps = PANEL / S::LANES;
    // SAFETY: the caller's promise.
    unsafe {
        while pixel < pixels.end {
            let mut first = [F32::splat(simd, 0.0); VECTORS];
            if let Some(bias) = block.bias {
                for (v, first) in first.iter_mut().enumerate() {
                    *first = F32::read(simd, bias.as_ptr().add(channel + v * S::LANES));
                }
            }
            let (mut tile, mut filters) = ([first; ROWS], column.filters);
            let (mut starts, mut runs) = (inputs.starts::<ROWS>(pixel, None), inputs.runs);
            loop {
                let mut term = 0;
                while term + steps <= inputs.run {
                    if S::LANES == 4 {
                        // NEON multiplies by one lane of a register, so one load serves four terms.
                        let mut fours = [first[0]; ROWS];
                        unroll!(r in ROWS => fours[r] = F32::read(simd, starts[r].add(term)));
                        unroll!(n in 4 => {
                            let weights = weights(simd, filters.add(n * PANEL), block.pitch);
                            unroll!(r in ROWS => add(&mut tile[r], fours[r].lane(n), &weights));
                        });
                    } else {
                        unroll!(n in 2 => if n < steps {
                            let weights = weights(simd, filters.add(n * PANEL), block.pitch);
                            unroll!(r in ROWS => add(&mut tile[r], *starts[r].add(term + n), &weights));
                        });
                    }
                    (term, filters) = (term + steps, filters.wrapping_add(steps * PANEL));
                }
                while steps > 1 && term < inputs.run {
                    let weights = weights(simd, filters, block.pitch);
                    unroll!(r in ROWS => add(&mut tile[r], *starts[r].add(term), &weights));
                    (term, filters) = (term + 1, filters.wrapping_add(PANEL));
                }
                runs -= 1;
                if runs == 0 {
                    break;
                }
                inputs.advance(&mut starts, pixel, None);
            }
            fused.finish(tile, [ROWS, last], &block.sums, [pixel, channel]);
            pixel += ROWS;
        }
    }
}

/// One term's weights, from panels that are `pitch` apart.
#[inline(always)]
unsafe fn weights<S: Simd, const VECTORS: usize>(
    simd: S,
    first: *const f32,
    pitch: usize,
) -> [F32<S>; VECTORS] {
    let mut weights = [F32::splat(simd, 0.0); VECTORS];
    for (v, weights) in weights.iter_mut().enumerate() {
        // SAFETY: the caller has as many panels.
        *weights = unsafe { F32::read(simd, first.add(v * S::LANES / PANEL * pitch + v * S::LANES % PANEL)) };
    }
    weights
}

#[inline(always)]
pub(super) fn add<S: Simd, const VECTORS: usize>(
    sums: &mut [F32<S>; VECTORS],
    x: f32,
    weights: &[F32<S>; VECTORS],
) {
    for v in 0..VECTORS {
        sums[v] = weights[v].mul_add(x, sums[v]);
    }
}
