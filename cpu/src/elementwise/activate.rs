//! Functions of one float.

use kernlet_simd::{F32, Simd, dispatch};

use super::UNIT;
use crate::spans::{Pieces, each_span, holds};
use crate::{Input, Output, Worker};

/// A function of one number.
#[derive(Clone, Copy, Debug)]
pub enum Activation {
    /// `x`.
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// GELU in its approximation by tanh.
    Gelu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
}

/// Applies the function to the first `len` elements.
pub fn activate(
    activation: Activation,
    len: usize,
    x: Input<'_>,
    y: Output<'_, f32>,
    worker: &mut Worker<'_>,
) -> Option<()> {
    holds(x, len)?;
    let cost =
        if matches!(activation, Activation::Identity | Activation::Relu) { UNIT / 2 } else { 2 * UNIT };
    for (range, y) in Pieces::new(y, len, UNIT, cost, worker.parts)? {
        let x = x.map(|x| &x[range]);
        dispatch!(worker.level, simd => piece(simd, activation, x, y));
    }
    Some(())
}

#[inline(always)]
fn piece<S: Simd>(simd: S, activation: Activation, x: Input<'_>, y: &mut [f32]) {
    macro_rules! apply {
        (|$value:ident| $result:expr) => {
            each_span!(simd, 0..y.len(), |span| {
                let $value = span.load(&x.unwrap_or(y)[..y.len()]);
                span.store($result, y);
            })
        };
    }
    match activation {
        Activation::Identity => apply!(|x| x),
        Activation::Relu => apply!(|x| x.max(0.0)),
        Activation::Gelu => apply!(|x| gelu(x)),
        Activation::Sigmoid => apply!(|x| x.sigmoid()),
        Activation::Tanh => apply!(|x| x.tanh()),
    }
}

/// `x × (1 + tanh t) / 2` is `x / (1 + exp(-2t))`.
#[inline(always)]
fn gelu<S: Simd>(x: F32<S>) -> F32<S> {
    // The bounds keep infinities apart, and the exponential from subnormal numbers, which are slow.
    let low = x.max(-12.0);
    let near = low.min(8.0);
    low / ((near * (near * near).mul_add(-0.071_354_81, -1.595_769)).exp() + 1.0)
}
