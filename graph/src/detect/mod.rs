//! What follows a model: the best classes, boxes, and masks. Each has a fixed capacity, and needs no trip to the host.
//!
//! [`Detector`] is the whole way from a known family's outputs to a table of detections. The other items are its parts.
//! Scores and boxes may be floats or quantised integers.

mod anchors;
mod detector;
mod mask;
mod suppress;
mod top_k;

pub use anchors::{AnchorCoding, decode_anchors};
pub use detector::{Detection, Detector};
pub use mask::resize_mask;
pub use suppress::{Kept, Suppression, suppress};
pub use top_k::top_k;

use crate::{Element, Expr, Graph, Quantisation, Result, Value};

/// What an element stands for. Only the elements that are read are converted, since scores are many.
#[doc(hidden)]
pub fn real(x: Value, at: &[&Expr]) -> Expr {
    meaning(x, x.at(at))
}

/// What a number of `x` stands for.
fn meaning(x: Value, number: Expr) -> Expr {
    let Quantisation { scale, zero_point, .. } = x.quantisation();
    if is_real(x) { number } else { (number - zero_point).to_f32() * scale }
}

fn is_real(x: Value) -> bool {
    x.element().is_float() || matches!(x.element(), Element::Fixed(_))
}

/// An `i32` in the same order as the number. Unlike floats, these give a NaN a rank of its own.
fn key(x: Value, number: Expr) -> Expr {
    if is_real(x) { float_key(&number) } else { number }
}

fn float_key(number: &Expr) -> Expr {
    let bits = number.to_bits().to_i32();
    bits.lt(0).select(-(&bits & i32::MAX), &bits)
}

fn check_numbers(graph: &Graph, what: &str, x: Value) -> Result<()> {
    graph.check_own(&x)?;
    match x.element() {
        element @ (Element::Bool | Element::U32) => Err(graph.error(format!("{what} cannot be {element:?}"))),
        _ => Ok(()),
    }
}
