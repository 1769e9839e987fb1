//! Combines the terms of a block along one of its axes.
#![allow(unsafe_code, reason = "loads and stores through pointers whose bounds have been checked")]

use kernlet_simd::{MAX_LANES, Simd, enabled};

use super::Axis;
use super::lanes::{Kernel, MAX_INPUTS};
use super::operations::{self, Operation};

/// One step of a reduction.
#[derive(Clone, Copy)]
pub(super) struct Fold {
    /// One for each element of the other axis, with room up to a whole vector.
    pub totals: *mut u32,
    pub terms: *const u32,
    pub shape: [usize; 2],
    /// The term that changes nothing.
    pub identity: u32,
}

impl Fold {
    /// Gives `None` for an operation that no reduction has.
    ///
    /// # Safety
    ///
    /// The terms and the totals are there.
    #[inline(never)]
    pub(super) unsafe fn run<S: Simd>(self, simd: S, operation: Operation, axis: Axis) -> Option<()> {
        let [rows, columns] = self.shape;
        macro_rules! reductions {
            ($($name:ident),*) => {
                match operation {
                    // SAFETY: the caller's promise. One column has the terms of one row.
                    $(Operation::$name => enabled!(simd, unsafe {
                        match axis {
                            Axis::Rows if columns > 1 => self.down::<S, operations::$name>(simd),
                            _ => {
                                let shape = if axis == Axis::Rows { [1, rows] } else { self.shape };
                                Self { shape, ..self }.across::<S, operations::$name>(simd)
                            }
                        }
                    }),)*
                    _ => return None,
                }
            };
        }
        reductions!(AddF32, MultiplyF32, MinF32, MaxF32, Add, Multiply, Min, Max, MinU32, MaxU32);
        Some(())
    }

    #[inline(always)]
    unsafe fn down<S: Simd, K: Kernel>(self, simd: S) {
        let [rows, columns] = self.shape;
        let mut column = 0;
        while column < columns {
            // SAFETY: it reads only the columns that there are, and the totals fill their last vector.
            unsafe {
                let (totals, count) = (self.totals.add(column), S::LANES.min(columns - column));
                let total = simd.load_first(totals, S::LANES);
                let total = chain::<S, K>(simd, total, self.terms.add(column), [rows, columns, count]);
                simd.store_first(totals, S::LANES, total);
            }
            column += S::LANES;
        }
    }

    /// Makes a vector of each row, and then combines neighbouring lanes until each row has one.
    #[inline(always)]
    unsafe fn across<S: Simd, K: Kernel>(self, simd: S) {
        let ([rows, columns], identity) = (self.shape, simd.splat(self.identity));
        let (whole, rest) = (columns / S::LANES, columns % S::LANES);
        let is_in_rest = simd.lt_i32(simd.build(|lane| lane as u32), simd.splat(rest as u32));
        let mut first = 0;
        while first < rows {
            let mut vectors = [identity; MAX_LANES];
            for (row, vector) in (first..rows).zip(&mut vectors[..S::LANES]) {
                // SAFETY: it reads the row's terms, and no more.
                unsafe {
                    let terms = self.terms.add(row * columns);
                    let last = simd.load_first(terms.add(whole * S::LANES), rest);
                    let last = simd.select(is_in_rest, last, identity);
                    *vector = chain::<S, K>(simd, last, terms, [whole, S::LANES, S::LANES]);
                }
            }
            for level in 1..=S::LANES.ilog2() {
                for n in 0..S::LANES >> level {
                    let (a, b) = (vectors[2 * n], vectors[2 * n + 1]);
                    vectors[n] = combine::<S, K>(simd, simd.evens(a, b), simd.odds(a, b));
                }
            }
            // SAFETY: the totals fill their last vector.
            unsafe {
                let totals = self.totals.add(first);
                let total = combine::<S, K>(simd, simd.load_first(totals, S::LANES), vectors[0]);
                simd.store_first(totals, S::LANES, total);
            }
            first += S::LANES;
        }
    }
}

/// Combines `total` with `count` vectors of `lanes` terms, which are `step` apart. Four at a time hide the latency.
#[inline(always)]
unsafe fn chain<S: Simd, K: Kernel>(
    simd: S,
    mut total: S::Register,
    mut terms: *const u32,
    [count, step, lanes]: [usize; 3],
) -> S::Register {
    macro_rules! next {
        () => {{
            // SAFETY: the caller has the terms.
            let vector = unsafe { simd.load_first(terms, lanes) };
            terms = terms.wrapping_add(step);
            vector
        }};
    }
    for _ in 0..count / 4 {
        let pairs = [combine::<S, K>(simd, next!(), next!()), combine::<S, K>(simd, next!(), next!())];
        total = combine::<S, K>(simd, total, combine::<S, K>(simd, pairs[0], pairs[1]));
    }
    for _ in 0..count % 4 {
        total = combine::<S, K>(simd, total, next!());
    }
    total
}

#[inline(always)]
fn combine<S: Simd, K: Kernel>(simd: S, a: S::Register, b: S::Register) -> S::Register {
    let mut inputs = [b; MAX_INPUTS];
    inputs[0] = a;
    K::apply(simd, inputs)
}
