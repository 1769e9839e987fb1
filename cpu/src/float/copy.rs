//! Copies of strided operands, in `f32` and in the order that a tile reads.
//!
//! Each takes a size of `[sides, terms]`, and panics if an array is too short for it.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use half::f16;
use kernlet_simd::{F32, Level, MAX_LANES, Simd, dispatch, prefetch};

use super::layout::PANEL;
use super::operands::{Element, Floats, Strided};

/// With a row of terms for each side, `pitch` apart.
pub(super) fn rows(level: Level, from: &Strided<'_>, size: [usize; 2], to: &mut [f32], pitch: usize) {
    let room = Strided { elements: Floats::F32(to), matrix: 0, side: pitch, depth: 1 };
    assert!(from.holds([1, size[0], size[1]]) && room.holds([1, size[0], size[1]]));
    let (steps, to) = ([from.side, from.depth], to.as_mut_ptr());
    // SAFETY: both arrays hold the size.
    unsafe {
        match from.elements {
            Floats::F32(from) => {
                dispatch!(level, simd => rows_with(simd, from.as_ptr(), steps, size, to, pitch))
            }
            Floats::F16(from) => {
                dispatch!(level, simd => rows_with(simd, from.as_ptr(), steps, size, to, pitch))
            }
        }
    }
}

/// With a row of sides for each term, `pitch` apart.
pub(super) fn columns(level: Level, from: &Strided<'_>, size: [usize; 2], to: &mut [f32], pitch: usize) {
    rows(level, &Strided { side: from.depth, depth: from.side, ..*from }, [size[1], size[0]], to, pitch);
}

/// As `[panels, terms, PANEL]`, with zeros after the last side.
pub(super) fn panels(level: Level, from: &Strided<'_>, [sides, terms]: [usize; 2], to: &mut [f32]) {
    if !sides.is_multiple_of(PANEL) {
        to[sides / PANEL * PANEL * terms..][..PANEL * terms].fill(0.0);
    }
    let whole = if from.side == 1 { sides / PANEL * PANEL } else { 0 };
    if whole > 0 {
        assert!(from.holds([1, whole, terms]) && to.len() >= whole * terms);
        let (step, size, to) = (from.depth, [whole, terms], to.as_mut_ptr());
        // SAFETY: both arrays hold the size.
        unsafe {
            match from.elements {
                Floats::F32(from) => {
                    dispatch!(level, simd => panels_with(simd, from.as_ptr(), step, size, to))
                }
                Floats::F16(from) => {
                    dispatch!(level, simd => panels_with(simd, from.as_ptr(), step, size, to))
                }
            }
        }
    }
    for side in (whole..sides).step_by(PANEL) {
        columns(
            level,
            &from.from(0, side, 0),
            [PANEL.min(sides - side), terms],
            &mut to[side * terms..],
            PANEL,
        );
    }
}

/// For whole panels of sides that lie together.
#[inline(always)]
unsafe fn panels_with<S: Simd, E: Element>(
    simd: S,
    from: *const E,
    step: usize,
    [sides, terms]: [usize; 2],
    to: *mut f32,
) {
    for term in 0..terms {
        for side in (0..sides).step_by(PANEL) {
            // SAFETY: every index is within the size, which the caller has checked.
            unsafe {
                let (from, to) = (from.add(term * step + side), to.add(side * terms + term * PANEL));
                // A block's rows are too short for the processor to see them as streams.
                prefetch(from.wrapping_add(step.wrapping_mul(8)));
                for lane in (0..PANEL).step_by(S::LANES) {
                    E::read(simd, from.add(lane)).write(to.add(lane));
                }
            }
        }
    }
}

/// The first `len` of a bias, and zeros to fill `to`.
pub(super) fn bias(level: Level, from: Option<Floats<'_>>, len: usize, to: &mut [f32]) {
    to.fill(0.0);
    if let Some(elements) = from {
        rows(level, &Strided { elements, matrix: 0, side: 0, depth: 1 }, [1, len], to, 0);
    }
}

/// Rounds each number.
pub(super) fn narrow(level: Level, from: &[f32], to: &mut [f16]) {
    #[inline(always)]
    fn narrow_with<S: Simd>(simd: S, from: &[f32], to: &mut [f16]) {
        for (from, to) in from.chunks(S::LANES).zip(to.chunks_mut(S::LANES)) {
            let (x, mut lanes) = (F32::load_first(simd, from), [f16::ZERO; MAX_LANES]);
            if to.len() == S::LANES {
                // SAFETY: it has room for every lane.
                unsafe { simd.store_f16(to.as_mut_ptr(), x.0) };
            } else {
                // SAFETY: so has the array.
                unsafe { simd.store_f16(lanes.as_mut_ptr(), x.0) };
                to.copy_from_slice(&lanes[..to.len()]);
            }
        }
    }
    dispatch!(level, simd => narrow_with(simd, from, to));
}

#[inline(always)]
unsafe fn rows_with<S: Simd, E: Element>(
    simd: S,
    from: *const E,
    [down, across]: [usize; 2],
    [rows, columns]: [usize; 2],
    to: *mut f32,
    pitch: usize,
) {
    let lanes = S::LANES;
    // SAFETY: every index is within the size, which the caller has checked.
    unsafe {
        if across == 1 && columns >= lanes {
            for row in 0..rows {
                for vector in 0..columns.div_ceil(lanes) {
                    // The last vector overlaps the one before.
                    let column = (vector * lanes).min(columns - lanes);
                    E::read(simd, from.add(row * down + column)).write(to.add(row * pitch + column));
                }
            }
        } else if across == 1 {
            for row in 0..rows {
                let x = E::read_first(simd, from.add(row * down), columns);
                simd.store_first(to.add(row * pitch).cast(), columns, x.0);
            }
        } else if down == 1 && rows >= lanes {
            for left in (0..columns).step_by(lanes) {
                let count = lanes.min(columns - left);
                for square in 0..rows.div_ceil(lanes) {
                    let top = (square * lanes).min(rows - lanes);
                    let mut square = [F32::splat(simd, 0.0); MAX_LANES];
                    unroll!(n in MAX_LANES => if n < lanes && n < count {
                        square[n] = E::read(simd, from.add((left + n) * across + top));
                    });
                    let square = transposed(square);
                    unroll!(n in MAX_LANES => if n < lanes {
                        simd.store_first(to.add((top + n) * pitch + left).cast(), count, square[n].0);
                    });
                }
            }
        } else {
            for row in 0..rows {
                for column in 0..columns {
                    *to.add(row * pitch + column) = (*from.add(row * down + column * across)).into();
                }
            }
        }
    }
}

/// Of as many vectors as there are lanes. Each round moves one bit of the lane's number to the vector's.
#[inline(always)]
fn transposed<S: Simd>(mut square: [F32<S>; MAX_LANES]) -> [F32<S>; MAX_LANES] {
    let (simd, half) = (square[0].1, S::LANES / 2);
    unroll!(round in 4 => if 1 << round < S::LANES {
        let before = square;
        for n in 0..half {
            square[n].0 = simd.evens(before[2 * n].0, before[2 * n + 1].0);
            square[half + n].0 = simd.odds(before[2 * n].0, before[2 * n + 1].0);
        }
    });
    square
}
