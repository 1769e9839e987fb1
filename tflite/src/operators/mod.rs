//! TFLite's operators as calls on a graph. Each family has a table, and an operator is one entry of it:
//!
//! ```text
//! (Code::SIN, |op| {
//!     let x = op.input_of(0, &[Element::F32])?;
//!     op.give_map(x.shape(), |at| x.at(at).sin())
//! }),
//! ```
//!
//! [`Op`] has the inputs, the options and the outputs. An entry refuses with [`unsupported`], [`malformed`] or
//! [`ensure!`], and never panics: every number in the file may be anything. A family's file takes all that is here.

mod activations;
mod arithmetic;
mod control;
mod conversions;
mod detection;
mod elementwise;
mod functions;
mod logic;
mod movement;
mod normalisations;
mod prebuilt;
mod products;
mod quantised;
mod recurrent;
mod reductions;
mod signal;
mod windows;

use kernlet_graph::{Element, Expr, Quantisation, Value};

pub(crate) use self::prebuilt::{may_be_prebuilt, offer};
use crate::fault::{Fault, Result, ensure, malformed, unsupported};
use crate::file::Operator;
use crate::importer::Op;
use crate::options::{CustomOperator, Supplied};
use crate::schema::{self, BuiltinOperator as Code};
use crate::tensor::product;

type Convert = fn(&mut Op<'_, '_>) -> Result<()>;
type Entry = (Code, Convert);
/// A custom operator goes by its name.
type CustomEntry = (&'static str, Convert);

const BUILTIN: &[&[Entry]] = &[
    activations::OPERATORS,
    arithmetic::OPERATORS,
    control::OPERATORS,
    conversions::OPERATORS,
    detection::OPERATORS,
    functions::OPERATORS,
    logic::OPERATORS,
    movement::OPERATORS,
    movement::SHAPES,
    normalisations::OPERATORS,
    products::OPERATORS,
    recurrent::OPERATORS,
    reductions::OPERATORS,
    signal::OPERATORS,
    windows::OPERATORS,
];
const CUSTOM: &[&[CustomEntry]] =
    &[detection::CUSTOM, products::CUSTOM, recurrent::CUSTOM, signal::CUSTOM, windows::CUSTOM];

pub(crate) fn find(operator: &Operator<'_>) -> Option<Convert> {
    if operator.code == Code::CUSTOM {
        let mut entries = CUSTOM.iter().copied().flatten();
        return entries.find(|entry| entry.0.as_bytes() == operator.custom.bytes).map(|entry| entry.1);
    }
    BUILTIN.iter().copied().flatten().find(|entry| entry.0 == operator.code).map(|entry| entry.1)
}

/// Whether it only moves elements, whatever they are.
pub(crate) fn moves(operator: &Operator<'_>) -> bool {
    movement::OPERATORS.iter().any(|entry| entry.0 == operator.code)
}

/// Imports a custom operator that the user has supplied.
pub(crate) fn supplied(op: &mut Op<'_, '_>, Supplied(build): &Supplied) -> Result<()> {
    let mut inputs = Vec::new();
    for n in 0..op.input_count() {
        inputs.extend(op.has_input(n)?.then(|| op.stored_input(n)).transpose()?);
    }
    let declared = |n| Ok((op.output_element(n)?, op.declared_shape(n)?));
    let outputs = (0..op.output_count()).map(declared).collect::<Result<_>>()?;
    let operator = CustomOperator { inputs, outputs, options: op.custom_bytes()? };
    let values = build(op.graph(), &operator).map_err(|error| Fault::Refused(error.to_string()))?;
    let given: Vec<_> = values.iter().map(Value::element).collect();
    let needed: Vec<_> = operator.outputs.iter().map(|output| output.0).collect();
    if given != needed {
        return Err(Fault::Refused(format!(
            "what was supplied for it gives {given:?}, but the model needs {needed:?}"
        )));
    }
    values.into_iter().try_for_each(|value| op.give(value))
}

/// A number from the file that must be from 0 to `i32::MAX`. `what` names it in the error.
pub(crate) fn size(value: impl Into<i64>, what: &str) -> Result<usize> {
    let value = value.into();
    ensure!((0..=i32::MAX.into()).contains(&value), "its {what} cannot be {value}");
    Ok(value as usize)
}

/// The same, from 1.
fn positive(value: impl Into<i64>, what: &str) -> Result<usize> {
    let value = size(value, what)?;
    ensure!(value > 0, "its {what} cannot be 0");
    Ok(value)
}

/// One of `rank` axes, which a negative number counts from the end.
fn axis(axis: impl Into<i64>, rank: usize) -> Result<usize> {
    let (axis, count) = (axis.into(), rank as i64);
    ensure!((-count..count).contains(&axis), "it names axis {axis}, but there are {rank}");
    Ok(axis.rem_euclid(count) as usize)
}

/// The shape that both broadcast to.
fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (mut shape, short) = if a.len() < b.len() { (b.to_vec(), a) } else { (a.to_vec(), b) };
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(
            *extent == other || *extent == 1 || other == 1,
            "the shapes {a:?} and {b:?} do not broadcast"
        );
        *extent = if other == 1 { *extent } else { other };
    }
    Ok(shape)
}

#[cfg(test)]
mod tests;
