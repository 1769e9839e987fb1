//! Functions of two floats, with broadcasting.
#![allow(unsafe_code, reason = "a result may be one of its operands")]

use kernlet_simd::{F32, I32, Simd, dispatch};

use super::UNIT;
use crate::spans::{Pieces, Span, lane_numbers, permuted};
use crate::{Input, Output, Worker};

const MAX_AXES: usize = 8;

/// A function of two numbers.
#[derive(Clone, Copy, Debug)]
pub enum Operator {
    /// `a + b`.
    Add,
    /// `a - b`.
    Subtract,
    /// `a × b`.
    Multiply,
    /// `a / b`.
    Divide,
    /// The lesser.
    Min,
    /// The greater.
    Max,
}

impl Operator {
    #[inline(always)]
    fn of<S: Simd>(self, a: F32<S>, b: F32<S>) -> F32<S> {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

/// An axis of a result.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Its elements.
    pub extent: usize,
    /// Each operand's step along it, which is 0 to broadcast.
    pub strides: [usize; 2],
}

/// Applies the operator over 1 to 8 axes. The innermost comes first, and has strides of 0 or 1.
pub fn arithmetic(
    operator: Operator,
    axes: &[Axis],
    operands: [Input<'_>; 2],
    y: Output<'_, f32>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    let [inner, outer @ ..] = axes else { return None };
    if axes.len() > MAX_AXES || inner.strides.iter().any(|&stride| stride > 1) {
        return None;
    }
    let (mut len, mut last) = (1usize, [0usize; 2]);
    for axis in axes {
        for ((last, stride), operand) in last.iter_mut().zip(axis.strides).zip(operands) {
            *last = last.checked_add(axis.extent.checked_sub(1)?.checked_mul(stride)?)?;
            operand.map_or(stride == len || axis.extent == 1, |x| *last < x.len()).then_some(())?;
        }
        len = len.checked_mul(axis.extent)?;
    }
    let cost = UNIT / 2 + 16 * UNIT / inner.extent.max(16);
    for (range, y) in Pieces::new(y, len, UNIT, cost, worker.parts)? {
        let rows = Rows::from(outer, range.start / inner.extent);
        let column = range.start % inner.extent;
        dispatch!(worker.level, simd => piece(simd, operator, *inner, rows, column, operands, y));
    }
    Some(())
}

/// Counts through the axes outside the innermost.
struct Rows<'a> {
    axes: &'a [Axis],
    position: [usize; MAX_AXES],
    /// Where the row starts in each operand.
    starts: [usize; 2],
}

impl<'a> Rows<'a> {
    fn from(axes: &'a [Axis], mut row: usize) -> Self {
        let (mut position, mut starts) = ([0; MAX_AXES], [0; 2]);
        for (axis, along) in axes.iter().zip(&mut position) {
            (*along, row) = (row % axis.extent, row / axis.extent);
            starts = [0, 1].map(|n| starts[n] + *along * axis.strides[n]);
        }
        Self { axes, position, starts }
    }

    /// Moves on by `count` rows, which must not pass the end of the first axis.
    #[inline(always)]
    fn advance(&mut self, mut count: usize) {
        for (Axis { extent, strides }, along) in self.axes.iter().zip(&mut self.position) {
            let [a, b] = self.starts;
            if *along + count < *extent {
                (*along, self.starts) = (*along + count, [a + count * strides[0], b + count * strides[1]]);
                return;
            }
            (*along, self.starts, count) = (0, [a - *along * strides[0], b - *along * strides[1]], 1);
        }
    }
}

/// Makes `y`, which starts at `column` of the first of `rows`.
#[inline(always)]
fn piece<S: Simd>(
    simd: S,
    operator: Operator,
    inner: Axis,
    mut rows: Rows<'_>,
    mut column: usize,
    operands: [Input<'_>; 2],
    mut y: &mut [f32],
) {
    let short = rows.axes.first().and_then(|&next| Short::new(simd, inner, next));
    while !y.is_empty() {
        let from_here = |n: usize| operands[n].map(|x| &x[rows.starts[n] + column * inner.strides[n]..]);
        let operands = [from_here(0), from_here(1)];
        let made;
        if let Some(short) = short.as_ref().filter(|_| column == 0 && y.len() >= inner.extent) {
            let left = short.next.extent - rows.position[0];
            let count = if left * inner.extent <= y.len() { left } else { y.len() / inner.extent };
            (made, y) = y.split_at_mut(count * inner.extent);
            short.make(operator, operands, made);
            rows.advance(count);
        } else {
            (made, y) = y.split_at_mut(y.len().min(inner.extent - column));
            row(simd, operator, operands, inner.strides, made);
            rows.advance(1);
        }
        column = 0;
    }
}

/// Makes a row, or a part of one.
#[inline(always)]
fn row<S: Simd>(simd: S, operator: Operator, operands: [Input<'_>; 2], strides: [usize; 2], y: &mut [f32]) {
    let (len, y) = (y.len(), y.as_mut_ptr());
    // An operand that is broadcast is read from a vector of copies, so that one loop serves all.
    let mut copies = [F32::splat(simd, 0.0); 2];
    let mut from = [y.cast_const(); 2];
    for (n, copies) in copies.iter_mut().enumerate() {
        match operands[n] {
            Some(x) if strides[n] == 0 => {
                *copies = F32::splat(simd, x[0]);
                from[n] = (&raw const copies.0).cast();
            }
            Some(x) => from[n] = x[..len].as_ptr(),
            None => {}
        }
    }
    let (whole, rest) = (len / S::LANES * S::LANES, len % S::LANES);
    // SAFETY: an operand has `len` elements, or else a stride of 0 and a whole vector.
    unsafe {
        macro_rules! each_vector {
            ($($operator:ident),*) => {
                match operator {$(
                    Operator::$operator => for at in (0..len / S::LANES).map(|n| n * S::LANES) {
                        let (a, b) = (from[0].add(at * strides[0]), from[1].add(at * strides[1]));
                        Operator::$operator.of(F32::read(simd, a), F32::read(simd, b)).write(y.add(at));
                    }
                )*}
            };
        }
        each_vector!(Add, Subtract, Multiply, Divide, Min, Max);
        if rest > 0 {
            let a = F32(simd.load_first(from[0].add(whole * strides[0]).cast(), rest), simd);
            let b = F32(simd.load_first(from[1].add(whole * strides[1]).cast(), rest), simd);
            simd.store_first(y.add(whole).cast(), rest, operator.of(a, b).0);
        }
    }
}

/// Rows so short that a vector holds several.
struct Short<S: Simd> {
    /// The axis that counts them.
    next: Axis,
    /// The rows in a vector, and their elements.
    rows: usize,
    len: usize,
    /// For each operand, the element that each lane takes.
    sources: [I32<S>; 2],
}

impl<S: Simd> Short<S> {
    #[inline(always)]
    fn new(simd: S, inner: Axis, next: Axis) -> Option<Self> {
        if inner.extent > S::LANES || next.strides[0].max(next.strides[1]) > inner.extent {
            return None;
        }
        let (lanes, rows) = (lane_numbers(simd), S::LANES / inner.extent);
        let row = (lanes.to_f32() / inner.extent as f32).to_i32();
        let column = lanes - row * inner.extent as i32;
        let a = row * next.strides[0] as i32 + column * inner.strides[0] as i32;
        let b = row * next.strides[1] as i32 + column * inner.strides[1] as i32;
        Some(Self { next, rows, len: rows * inner.extent, sources: [a, b] })
    }

    #[inline(always)]
    fn make(&self, operator: Operator, [a, b]: [Input<'_>; 2], y: &mut [f32]) {
        let (simd, mut at, mut row) = (self.sources[0].1, 0, 0);
        while at < y.len() {
            let a = F32::load_first(simd, &a.unwrap_or(y)[row * self.next.strides[0]..]);
            let b = F32::load_first(simd, &b.unwrap_or(y)[row * self.next.strides[1]..]);
            let result = operator.of(permuted(a, self.sources[0]), permuted(b, self.sources[1]));
            Span { simd, at, count: self.len.min(y.len() - at) }.store(result, y);
            (at, row) = (at + self.len, row + self.rows);
        }
    }
}
