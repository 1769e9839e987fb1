//! Copies a block between any two layouts, which is also how it is broadcast, transposed and gathered.
#![allow(unsafe_code, reason = "moves bytes through pointers whose bounds have been checked")]

use core::ptr;

use kernlet_simd::{Simd, enabled};

/// Rows of at least this many bytes go to the system's `memmove`.
const LONG_ROW: usize = 1024;

/// Where the elements of a block are: the first, and the bytes to the next row and to the next column.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub first: *const u8,
    pub row: isize,
    pub column: isize,
}

impl Grid {
    /// Whether its elements follow one another, in order.
    #[inline(always)]
    pub(super) fn is_dense(self, [rows, columns]: [usize; 2], size: usize) -> bool {
        (columns == 1 || self.column == size as isize) && (rows == 1 || self.row == (columns * size) as isize)
    }

    /// Whether each row starts where the last would go on.
    #[inline(always)]
    pub(super) fn is_one_row(self, columns: usize) -> bool {
        self.row == self.column.wrapping_mul(columns as isize)
    }

    #[inline(always)]
    pub(super) fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }
}

/// Row `n` starts `min(indices[n] + shift, last)` elements after a grid's first.
#[derive(Clone, Copy)]
pub(super) struct Indices {
    pub indices: *const u32,
    pub shift: u32,
    pub last: u32,
}

/// # Safety
///
/// Both grids have `shape`, which is not empty, and elements of `size` bytes: 1, 2, 4 or 8. `to` may be written.
#[inline(never)]
pub(super) unsafe fn copy<S: Simd>(simd: S, mut from: Grid, mut to: Grid, shape: [usize; 2], size: usize) {
    let [mut rows, mut columns] = shape;
    if from.is_one_row(columns) && to.is_one_row(columns) {
        (rows, columns) = (1, rows * columns);
    } else if columns == 1 || (columns < rows.min(8) && !has_runs(from, to, size)) {
        (from, to, rows, columns) = (from.transposed(), to.transposed(), columns, rows);
    }
    let row = |n: usize| from.first.wrapping_offset(from.row.wrapping_mul(n as isize));
    // SAFETY: these are the caller's elements, in another order.
    enabled!(simd, unsafe { copy_rows(simd, row, from, to, [rows, columns], size) })
}

/// # Safety
///
/// As for [`copy`]. There is an index for each row, and `from` has a whole row at any start that they may give.
#[inline(never)]
pub(super) unsafe fn gather<S: Simd>(
    simd: S,
    (from, Indices { indices, shift, last }): (Grid, Indices),
    to: Grid,
    [rows, columns]: [usize; 2],
    size: usize,
) {
    // SAFETY: the caller's promises.
    unsafe {
        let start = |n: usize| indices.add(n).read_unaligned().wrapping_add(shift).min(last) as usize;
        match (columns, size) {
            (1, 1) => gather_elements::<1>(from.first, start, to, rows),
            (1, 2) => gather_elements::<2>(from.first, start, to, rows),
            (1, 4) => gather_elements::<4>(from.first, start, to, rows),
            _ => {
                let row = |n: usize| from.first.wrapping_add(start(n).wrapping_mul(size));
                enabled!(simd, copy_rows(simd, row, from, to, [rows, columns], size));
            }
        }
    }
}

#[inline(always)]
unsafe fn gather_elements<const SIZE: usize>(
    first: *const u8,
    start: impl Fn(usize) -> usize,
    to: Grid,
    count: usize,
) {
    let mut target = to.first.cast_mut();
    for n in 0..count {
        // SAFETY: the promises of `gather`.
        unsafe { move_bytes::<SIZE>(first.cast::<[u8; SIZE]>().add(start(n)).cast(), target) };
        target = target.wrapping_offset(to.row);
    }
}

/// Whether each row is a run of bytes that is copied, or filled with one element.
#[inline(always)]
fn has_runs(from: Grid, to: Grid, size: usize) -> bool {
    to.column == size as isize && (from.column == to.column || (from.column == 0 && size <= 4))
}

/// # Safety
///
/// As for [`copy`], where `row` gives the start of each row of `from`.
#[inline(always)]
unsafe fn copy_rows<S: Simd>(
    simd: S,
    row: impl Fn(usize) -> *const u8,
    from: Grid,
    to: Grid,
    [rows, columns]: [usize; 2],
    size: usize,
) {
    let bytes = columns * size;
    macro_rules! each_row {
        (|$source:ident, $target:ident| $code:expr) => {{
            let mut $target = to.first.cast_mut();
            for n in 0..rows {
                let $source = row(n);
                // SAFETY: it keeps to this row of each grid.
                unsafe { $code };
                $target = $target.wrapping_offset(to.row);
            }
        }};
    }
    macro_rules! runs {
        ($chunk:literal) => {
            if from.column == 0 {
                each_row!(|source, target| {
                    let pattern = simd.splat(repeated(source, size));
                    cover::<S, $chunk>(bytes, |at| {
                        move_bytes::<$chunk>((&raw const pattern).cast(), target.add(at));
                    })
                })
            } else {
                each_row!(|source, target| {
                    cover::<S, $chunk>(bytes, |at| move_bytes::<$chunk>(source.add(at), target.add(at)))
                })
            }
        };
    }
    macro_rules! elements {
        ($size:literal) => {
            each_row!(|source, target| {
                let (mut source, mut target) = (source, target);
                for _ in 0..columns {
                    move_bytes::<$size>(source, target);
                    (source, target) =
                        (source.wrapping_offset(from.column), target.wrapping_offset(to.column));
                }
            })
        };
    }
    if !has_runs(from, to, size) {
        return match size {
            1 => elements!(1),
            2 => elements!(2),
            4 => elements!(4),
            _ => elements!(8),
        };
    }
    match bytes {
        LONG_ROW.. if from.column != 0 => each_row!(|source, target| ptr::copy(source, target, bytes)),
        64.. if S::LANES >= 16 => runs!(64),
        32.. if S::LANES >= 8 => runs!(32),
        16.. => runs!(16),
        8.. => runs!(8),
        4.. => runs!(4),
        2.. => runs!(2),
        _ => runs!(1),
    }
}

/// Covers `bytes` with chunks, of which the last may overlap. Only a whole register is repeated more than twice.
#[inline(always)]
fn cover<S: Simd, const CHUNK: usize>(bytes: usize, chunk_at: impl Fn(usize)) {
    let last = bytes.wrapping_sub(CHUNK);
    if last > 0 {
        chunk_at(0);
        let mut at = CHUNK;
        while CHUNK == size_of::<S::Register>() && at < last {
            chunk_at(at);
            at = at.wrapping_add(CHUNK);
        }
    }
    chunk_at(last);
}

/// A word full of the element at `from`.
#[inline(always)]
unsafe fn repeated(from: *const u8, size: usize) -> u32 {
    // SAFETY: the caller has an element of this size there.
    unsafe {
        match size {
            4 => from.cast::<u32>().read_unaligned(),
            2 => u32::from(from.cast::<u16>().read_unaligned()) * 0x1_0001,
            _ => u32::from(from.read()) * 0x101_0101,
        }
    }
}

#[inline(always)]
unsafe fn move_bytes<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller has this many bytes at each. They may overlap.
    unsafe { ptr::copy(from, to, N) }
}
