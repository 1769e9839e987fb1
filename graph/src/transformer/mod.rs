//! The parts of a transformer: norms, rotary embedding, products with large weights, and attention over a cache.
//!
//! Tokens are the rows of an `F32` tensor. A program is compiled for the most tokens that one run may have, and an `I32`
//! called the *count* says how many of them a run has. [`embed`], [`Linear`] and [`attention`] work only on those, and
//! leave any values in the other rows. So one program reads a prompt in batches, and then makes a token at a time.

mod attention;
mod layer;
mod linear;
mod maps;
mod weights;

pub use attention::{Attention, attention};
pub use kernlet_cpu::transformer::weights::Format;
pub(crate) use layer::{Form, Layer};
pub use linear::{Linear, embed};
pub use maps::{layer_norm, rms_norm, rotary, rotary_table};
pub use weights::Weights;

use crate::{Element, Graph, Result, Value};

/// The same numbers as an `element` in the arena or among the constants, where a layer reads them.
fn operand(graph: &mut Graph, what: &str, x: Value, element: Element) -> Result<Value> {
    graph.check_own(&x)?;
    if x.element().ty() != element.ty() {
        return Err(graph.error(format!(
            "{what} must be read as `{}`, but is {}",
            element.ty(),
            x.outline()
        )));
    }
    if x.element() == element && !graph.bound.contains(&x.node) {
        return Ok(x);
    }
    graph.map(element, x.shape(), |at| x.at(at))
}

/// The same, for one that must have `len` elements.
fn sized(graph: &mut Graph, what: &str, x: Value, element: Element, len: usize) -> Result<Value> {
    if x.len() != len {
        return Err(graph.error(format!("{what} must have {len} elements, but is {}", x.outline())));
    }
    operand(graph, what, x, element)
}

/// A count of tokens, which is all of them unless one is given.
fn count(graph: &mut Graph, given: Option<Value>, tokens: usize) -> Result<Value> {
    match given {
        Some(count) => sized(graph, "the count", count, Element::I32, 1),
        None => graph.constant_from(&[], &[tokens as i32]),
    }
}

/// The rows of a tensor, and the elements of each.
fn rows(x: Value) -> (usize, usize) {
    let columns = x.shape().last().copied().unwrap_or(1);
    (x.len() / columns, columns)
}

/// The shape of `x`, with rows of another length.
fn with_columns(x: Value, columns: usize) -> Vec<usize> {
    [&x.shape()[..x.shape().len().saturating_sub(1)], &[columns]].concat()
}
