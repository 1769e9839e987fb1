//! Products with weights that are floats, read row by row where they lie.
#![allow(unsafe_code, reason = "loads through pointers")]

use bytemuck::Pod;
use half::{bf16, f16};
use kernlet_simd::{F32, I32, Simd, prefetch};

use super::weights::PANEL;

/// The rows and the tokens whose sums are in registers together.
const ROWS: usize = 4;
const TILE: usize = 3;

/// A float as it is stored.
pub(super) trait Stored: Pod {
    /// # Safety
    ///
    /// `from` has one for each lane, at any alignment.
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> F32<S>;
}

macro_rules! stored {
    ($($type:ty: |$simd:ident, $from:ident| $read:expr;)*) => {$(
        impl Stored for $type {
            #[inline(always)]
            unsafe fn read<S: Simd>($simd: S, $from: *const Self) -> F32<S> {
                // SAFETY: the caller's promise.
                unsafe { $read }
            }
        }
    )*};
}

stored! {
    f32: |simd, from| F32::read(simd, from);
    f16: |simd, from| F32(simd.load_f16(from), simd);
    bf16: |simd, from| F32::from_bits(I32(simd.load_i16(from.cast()), simd) << 16);
}

/// Multiplies up to a panel of rows by as many tokens as there are rows of `sums`. `columns` is a multiple of the lanes.
#[inline(always)]
pub(super) fn multiply<S: Simd, W: Stored>(
    simd: S,
    panel: &[u8],
    (tokens, columns): (&[f32], usize),
    sums: &mut [[f32; PANEL]],
) {
    let row_bytes = columns * size_of::<W>();
    for (first, rows) in (0..PANEL).step_by(ROWS).zip(panel.chunks(ROWS * row_bytes)) {
        let mut own = [&rows[..row_bytes]; ROWS];
        for (own, row) in own.iter_mut().zip(rows.chunks_exact(row_bytes)) {
            *own = row;
        }
        let (tiles, rest) = sums.as_chunks_mut::<TILE>();
        let (whole, last) = tokens.split_at(tiles.len() * TILE * columns);
        for (sums, x) in tiles.iter_mut().zip(whole.chunks_exact(TILE * columns)) {
            multiply_tile::<S, W, TILE>(simd, own, x, sums, first);
        }
        for (sums, x) in rest.iter_mut().zip(last.chunks_exact(columns)) {
            multiply_tile::<S, W, 1>(simd, own, x, core::array::from_mut(sums), first);
        }
    }
}

#[inline(always)]
fn multiply_tile<S: Simd, W: Stored, const T: usize>(
    simd: S,
    rows: [&[u8]; ROWS],
    x: &[f32],
    totals: &mut [[f32; PANEL]; T],
    first: usize,
) {
    let columns = x.len() / T;
    assert!(rows.iter().all(|row| row.len() == columns * size_of::<W>()));
    let mut sums = [[F32::splat(simd, 0.0); ROWS]; T];
    for column in (0..columns / S::LANES).map(|vector| vector * S::LANES) {
        for row in 0..ROWS {
            let from = rows[row].as_ptr().cast::<W>().wrapping_add(column);
            if T == 1 {
                prefetch(from.wrapping_add(2 * ROWS * columns));
            }
            // SAFETY: each row and each token has the columns.
            unsafe {
                let weights = W::read(simd, from);
                for (token, sums) in sums.iter_mut().enumerate() {
                    sums[row] =
                        weights.mul_add(F32::read(simd, x.as_ptr().add(token * columns + column)), sums[row]);
                }
            }
        }
    }
    for token in 0..T {
        for row in 0..ROWS {
            totals[token][first + row] = sums[token][row].reduce(|a, b| a + b);
        }
    }
}
