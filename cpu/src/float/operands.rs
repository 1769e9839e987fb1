//! The arrays that a product reads and writes.
#![allow(unsafe_code, reason = "loads through pointers")]

use half::f16;
use kernlet_simd::{F32, MAX_LANES, Simd, opaque};

use crate::Output;

/// Numbers of either width.
#[derive(Clone, Copy, Debug)]
pub enum Floats<'a> {
    /// Of 32 bits.
    F32(&'a [f32]),
    /// Of 16 bits.
    F16(&'a [f16]),
}

impl Floats<'_> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::F32(elements) => elements.len(),
            Self::F16(elements) => elements.len(),
        }
    }

    /// Without the first `count`.
    pub(super) fn skip(self, count: usize) -> Self {
        match self {
            Self::F32(elements) => Self::F32(&elements[count..]),
            Self::F16(elements) => Self::F16(&elements[count..]),
        }
    }
}

/// An operand of a batch of products, with its steps in elements.
#[derive(Clone, Copy, Debug)]
pub struct Strided<'a> {
    /// Its numbers.
    pub elements: Floats<'a>,
    /// The step to the next matrix or picture. It is 0 if the batch shares one.
    pub matrix: usize,
    /// The step to an input's next row, or to the filter of the next result.
    pub side: usize,
    /// The step to the next term of a sum. A filter's terms are its `[rows, columns, depth]`.
    pub depth: usize,
}

impl Strided<'_> {
    /// Whether it has this many matrices, sides and terms, and none is 0.
    pub(super) fn holds(&self, counts: [usize; 3]) -> bool {
        let mut steps = counts.into_iter().zip([self.matrix, self.side, self.depth]);
        let last = steps
            .try_fold(0usize, |at, (count, step)| at.checked_add(count.checked_sub(1)?.checked_mul(step)?));
        last.is_some_and(|last| last < self.elements.len())
    }

    /// From this matrix, side and term on.
    pub(super) fn from(&self, matrix: usize, side: usize, term: usize) -> Self {
        let elements = self.elements.skip(matrix * self.matrix + side * self.side + term * self.depth);
        Self { elements, ..*self }
    }
}

/// The filters and the bias.
#[derive(Clone, Copy, Debug)]
pub enum Weights<'a> {
    /// From [`Convolution::pack`](super::Convolution::pack).
    Packed(&'a [f32]),
    /// As a tensor holds them. They are read in place for few pixels, and packed block by block for many.
    Plain {
        /// One for each result.
        filters: Strided<'a>,
        /// A number for each result.
        bias: Option<Floats<'a>>,
    },
}

/// A dense result of either width.
#[derive(Debug)]
pub enum Results<'a> {
    /// Of 32 bits.
    F32(Output<'a, f32>),
    /// Of 16 bits, rounded once, after the last stage.
    F16(Output<'a, f16>),
}

impl Results<'_> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::F32(elements) => elements.as_ptr().len(),
            Self::F16(elements) => elements.as_ptr().len(),
        }
    }
}

/// The addresses of a tile's rows, in turn, from few registers.
pub(super) struct Rows {
    base: *const f32,
    pitch: usize,
}

impl Rows {
    #[inline(always)]
    pub(super) fn new(first: *const f32, pitch: usize) -> Self {
        Self { base: opaque(first), pitch }
    }

    /// `row` is a constant that counts from 0.
    #[inline(always)]
    pub(super) fn next(&mut self, row: usize) -> *const f32 {
        if row > 0 && row.is_multiple_of(4) {
            self.base = opaque(self.base.wrapping_add(self.pitch.wrapping_mul(4)));
        }
        self.base.wrapping_add(self.pitch.wrapping_mul(row % 4))
    }
}

/// What an operand's numbers may be.
pub(super) trait Element: Copy + Into<f32> {
    /// # Safety
    ///
    /// `from` has a number for each lane.
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> F32<S>;

    /// The first `count` lanes from memory, and zeros after them.
    ///
    /// # Safety
    ///
    /// `from` has `count` numbers, which is at most the lanes.
    unsafe fn read_first<S: Simd>(simd: S, from: *const Self, count: usize) -> F32<S>;
}

impl Element for f32 {
    #[inline(always)]
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> F32<S> {
        // SAFETY: the caller's promise.
        unsafe { F32::read(simd, from) }
    }

    #[inline(always)]
    unsafe fn read_first<S: Simd>(simd: S, from: *const Self, count: usize) -> F32<S> {
        // SAFETY: the caller's promise.
        unsafe { F32(simd.load_first(from.cast(), count), simd) }
    }
}

impl Element for f16 {
    #[inline(always)]
    unsafe fn read<S: Simd>(simd: S, from: *const Self) -> F32<S> {
        // SAFETY: the caller's promise.
        unsafe { F32(simd.load_f16(from), simd) }
    }

    #[inline(always)]
    unsafe fn read_first<S: Simd>(simd: S, from: *const Self, count: usize) -> F32<S> {
        let mut lanes = [Self::ZERO; MAX_LANES];
        // SAFETY: the caller's promise, and the array has room for any set's lanes.
        unsafe {
            from.copy_to_nonoverlapping(lanes.as_mut_ptr(), count);
            F32(simd.load_f16(lanes.as_ptr()), simd)
        }
    }
}
