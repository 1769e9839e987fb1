//! Transposes matrices of 32-bit elements.
#![allow(unsafe_code, reason = "threads write their own parts of one result")]

#[cfg(test)]
mod tests;

use core::ops::Range;

use kernlet_simd::{I32, MAX_LANES, Simd, dispatch};

use crate::spans::{Pieces, each_span};
use crate::{Output, Worker};

/// The rows and columns of a part of a matrix that is not thin.
const PART: [usize; 2] = [256, 32];
/// The longest short side of a thin matrix, whose lanes are picked one vector at a time.
const THIN: usize = 4;
/// The long side of a part of a thin matrix.
const THIN_PART: usize = 2048;

/// The most elements of a matrix that is moved one element at a time.
const SMALL: usize = 96;

/// Makes `y`, which is `[matrices, columns, rows]`, from `x`, which is `[matrices, rows, columns]`.
pub fn transpose(
    [matrices, rows, columns]: [usize; 3],
    x: &[i32],
    y: Output<'_, i32>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    let len = matrices.checked_mul(rows)?.checked_mul(columns)?;
    (len > 0 && len <= x.len().min(y.as_ptr().len())).then_some(())?;
    // A vector is its own transpose.
    let [matrices, rows, columns] =
        if rows.min(columns) == 1 { [1, len, 1] } else { [matrices, rows, columns] };
    if rows * columns <= SMALL {
        return small(rows, columns, &x[..len], y, worker);
    }
    let [height, width] = if rows.min(columns) <= THIN { [THIN_PART; 2] } else { PART };
    let (down, across) = (rows.div_ceil(height), columns.div_ceil(width));
    let cost = rows.min(height) * columns.min(width) + 16;
    while let Some(parts) = worker.parts.next(matrices * down * across, cost) {
        let (strip, top) = (parts.start / down, parts.start % down * height);
        let (start, left) = (strip / across * rows * columns, strip % across * width);
        let blocks = parts.scan((start, top, left), move |next, _| {
            let (start, top, left) = *next;
            *next = match (top + height < rows, left + width < columns) {
                (true, _) => (start, top + height, left),
                (false, true) => (start, 0, left + width),
                (false, false) => (start + rows * columns, 0, 0),
            };
            Some(Block { start, rows: top..rows.min(top + height), columns: left..columns.min(left + width) })
        });
        let matrices = Matrices { rows, columns, x, y: &y };
        match rows.min(columns) {
            1 => blocks.into_iter().try_for_each(|block| matrices.copy(block)),
            2 => dispatch!(worker.level, simd => matrices.thin::<_, 2>(simd, blocks)),
            3 => dispatch!(worker.level, simd => matrices.thin::<_, 3>(simd, blocks)),
            4 => dispatch!(worker.level, simd => matrices.thin::<_, 4>(simd, blocks)),
            _ => dispatch!(worker.level, simd => matrices.tiled(simd, blocks)),
        }?;
    }
    Some(())
}

fn small(rows: usize, columns: usize, x: &[i32], y: Output<'_, i32>, worker: &mut Worker<'_>) -> Option<()> {
    let (len, mut sources) = (rows * columns, [0; SMALL]);
    let places = (0..columns).flat_map(|column| (0..rows).map(move |row| row * columns + column));
    sources.iter_mut().zip(places).for_each(|(source, place)| *source = place);
    for (range, y) in Pieces::new(y, x.len(), len, 4 * len, worker.parts)? {
        for (x, y) in x[range].chunks_exact(len).zip(y.chunks_exact_mut(len)) {
            y.iter_mut().zip(&sources).for_each(|(y, &source)| *y = x[source]);
        }
    }
    Some(())
}

/// A rectangle of the matrix at `start`, which was dealt to this thread.
struct Block {
    start: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

#[derive(Clone, Copy)]
struct Matrices<'a> {
    rows: usize,
    columns: usize,
    x: &'a [i32],
    y: &'a Output<'a, i32>,
}

impl Matrices<'_> {
    fn copy(self, block: Block) -> Option<()> {
        // SAFETY: with one column, the block's rows are its elements of the result.
        unsafe { self.y.range(block.rows.clone()) }.map(|y| y.copy_from_slice(&self.x[block.rows]))
    }

    /// For matrices with a side of `N`. `N` vectors that lie together on one side lie apart on the other.
    #[inline(always)]
    fn thin<S: Simd, const N: usize>(self, simd: S, blocks: impl Iterator<Item = Block>) -> Option<()> {
        let is_tall = self.columns == N;
        // For each lane that is stored, its place among the lanes that were loaded.
        let mut sources = [I32::splat(simd, 0); N];
        for (n, sources) in sources.iter_mut().enumerate() {
            *sources = I32::build(simd, |lane| {
                let at = n * S::LANES + lane;
                (if is_tall { lane * N + n } else { at % N * S::LANES + at / N }) as i32
            });
        }
        let long_side = if is_tall { self.rows } else { self.columns };
        for Block { start, rows, columns } in blocks {
            each_span!(simd, if is_tall { rows.clone() } else { columns.clone() }, |span| {
                let place = |n: usize, together: bool| {
                    if together {
                        let [first, end] = [n, n + 1].map(|n| (n * S::LANES).min(N * span.count));
                        start + span.at * N + first..start + span.at * N + end
                    } else {
                        span.moved(start + n * long_side).range()
                    }
                };
                let mut loaded = sources;
                for (n, vector) in loaded.iter_mut().enumerate() {
                    *vector = I32::load_first(simd, &self.x[place(n, is_tall)]);
                }
                for (n, sources) in sources.into_iter().enumerate() {
                    let (lanes, mut picked) = (sources & (S::LANES as i32 - 1), sources);
                    for (m, vector) in loaded.into_iter().enumerate() {
                        let moved = I32(simd.permute(vector.0, lanes.0), simd);
                        picked = if m == 0 {
                            moved
                        } else {
                            picked.if_else(sources.lt((m * S::LANES) as i32), moved)
                        };
                    }
                    // SAFETY: these are elements of the block's transpose.
                    picked.store_first(unsafe { self.y.range(place(n, !is_tall)) }?);
                }
            });
        }
        Some(())
    }

    #[inline(always)]
    fn tiled<S: Simd>(self, simd: S, blocks: impl Iterator<Item = Block>) -> Option<()> {
        for Block { start, rows, columns } in blocks {
            // A cache line of the result is finished before the next is begun.
            for band in rows.clone().step_by(MAX_LANES) {
                for left in columns.clone().step_by(S::LANES) {
                    for top in (band..rows.end.min(band + MAX_LANES)).step_by(S::LANES) {
                        let (from, to) = (start + top * self.columns + left, start + left * self.rows + top);
                        let (height, width) =
                            (S::LANES.min(rows.end - top), S::LANES.min(columns.end - left));
                        // SAFETY: the tile lies in the block.
                        unsafe {
                            if height == S::LANES && width == S::LANES {
                                self.tile(simd, from, to, S::LANES, S::LANES);
                            } else {
                                self.tile(simd, from, to, height, width);
                            }
                        }
                    }
                }
            }
        }
        Some(())
    }

    /// # Safety
    ///
    /// The tile lies in a matrix, its transpose is this thread's, and its sides are from 1 to the lanes.
    #[inline(always)]
    unsafe fn tile<S: Simd>(self, simd: S, from: usize, to: usize, height: usize, width: usize) {
        let mut tile = [simd.splat(0); MAX_LANES];
        for (n, row) in tile[..S::LANES].iter_mut().enumerate() {
            // SAFETY: the caller's promise. The last row stands in for those past it.
            *row = unsafe {
                simd.load_first(self.x.as_ptr().add(from + n.min(height - 1) * self.columns).cast(), width)
            };
        }
        // Each round moves the highest bit of an element's place to the bottom.
        for _ in 0..S::LANES.ilog2() {
            let old = tile;
            for n in 0..S::LANES / 2 {
                let (a, b) = (old[n], old[n + S::LANES / 2]);
                (tile[2 * n], tile[2 * n + 1]) = (simd.zip_low(a, b), simd.zip_high(a, b));
            }
        }
        for (n, &column) in tile[..S::LANES].iter().enumerate() {
            if n < width {
                // SAFETY: the caller's promise.
                unsafe {
                    simd.store_first(self.y.as_ptr().cast::<u32>().add(to + n * self.rows), height, column)
                };
            }
        }
    }
}
