//! Compares arrays within a tolerance, and says where and by how much they differ.

use std::fmt;

use super::number::Number;
use crate::backend::Backend;
use crate::{Element, Tensor};

/// How many of the first differences a failure lists.
const LISTED: usize = 5;

/// How far a value may be from what is expected: `absolute + relative × |expected|`, as in NumPy's `allclose`.
///
/// A NaN matches only a NaN, and an infinity only itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    /// Only equal values match.
    pub const EXACT: Self = Self::new(0.0, 0.0);

    /// The sum of both kinds.
    pub const fn new(absolute: f64, relative: f64) -> Self {
        Self { absolute, relative }
    }

    /// The same distance for every value.
    pub const fn absolute(absolute: f64) -> Self {
        Self::new(absolute, 0.0)
    }

    /// A share of the expected value.
    pub const fn relative(relative: f64) -> Self {
        Self::new(0.0, relative)
    }

    /// The distance between the two, if it is too great.
    fn excess(self, actual: Number, expected: Number) -> Option<f64> {
        let distance = match (actual, expected, actual.real(), expected.real()) {
            (Number::Int(a), Number::Int(b), ..) => a.abs_diff(b) as f64,
            (.., a, b) if a == b || (a.is_nan() && b.is_nan()) => return None,
            (.., a, b) if !a.is_finite() || !b.is_finite() => return Some(f64::INFINITY),
            (.., a, b) => (a - b).abs(),
        };
        let close = distance <= self.absolute + self.relative * expected.real().abs();
        (!close).then_some(distance)
    }
}

/// How two arrays differ. It displays the first differences and the greatest, with their indices.
#[derive(Clone, PartialEq, thiserror::Error)]
#[error("{text}")]
#[non_exhaustive]
pub struct Mismatch {
    /// How many elements are out of tolerance, or missing from one of the two.
    pub count: usize,
    /// The index of the one that is furthest off. Empty if the lengths differ.
    pub worst: Vec<usize>,
    /// How far off it is.
    pub distance: f64,
    text: String,
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Compares two arrays of one shape. Their types may differ, so that a reference can be computed in `f64`.
pub fn compare<A: Element, E: Element>(
    actual: &[A],
    expected: &[E],
    shape: &[usize],
    tolerance: Tolerance,
) -> Result<(), Mismatch> {
    let len = actual.len();
    if expected.len() != len || shape.iter().try_fold(1usize, |all, &axis| all.checked_mul(axis)) != Some(len)
    {
        let text =
            format!("there are {len} elements for the shape {shape:?}, and {} are expected", expected.len());
        return Err(Mismatch {
            count: len.abs_diff(expected.len()),
            worst: Vec::new(),
            distance: f64::INFINITY,
            text,
        });
    }
    let pair = |at: usize| (Number::of(&actual[at]), Number::of(&expected[at]));
    let wrong = (0..len).filter_map(|at| Some((at, tolerance.excess(pair(at).0, pair(at).1)?)));
    let Some(worst) = wrong.clone().reduce(|worst, next| if next.1 > worst.1 { next } else { worst }) else {
        return Ok(());
    };
    let index = |at: usize| -> Vec<_> {
        (0..shape.len()).map(|axis| at / shape[axis + 1..].iter().product::<usize>() % shape[axis]).collect()
    };
    let line = |(at, distance): (usize, f64)| {
        let (actual, expected) = pair(at);
        format!("{:?}: {actual}, but {expected} is expected; off by {distance:.3e}", index(at))
    };
    let (count, Tolerance { absolute, relative }) = (wrong.clone().count(), tolerance);
    let mut text =
        format!("{count} of {len} elements are off by more than {absolute:?} + {relative:?} × |expected|");
    wrong.take(LISTED).for_each(|difference| text += &format!("\n  at {}", line(difference)));
    if count > 1 {
        text += &format!("\n  the worst is at {}", line(worst));
    }
    Err(Mismatch { count, worst: index(worst.0), distance: worst.1, text })
}

/// Reads a tensor, and panics with the [`Mismatch`] unless it is close to `expected`.
#[track_caller]
pub fn assert_close<B: Backend, A: Element, E: Element>(
    device: &kernlet_core::Device<B>,
    tensor: Tensor<A>,
    expected: &[E],
    tolerance: Tolerance,
) {
    match device.to_vec(tensor).map(|actual| compare(&actual, expected, tensor.shape(), tolerance)) {
        Ok(Ok(())) => {}
        Ok(Err(mismatch)) => panic!("on {}, {mismatch}", device.name()),
        Err(error) => panic!("on {}, the tensor cannot be read: {error}", device.name()),
    }
}
