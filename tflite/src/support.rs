//! Finds everything in a model that cannot be imported, so that one error lists it all.

use crate::error::{Error, Result};
use crate::graph::{Graph, Kind, Operator};
use crate::names;
use crate::tensor::{FLOAT32, INT8, INT32, INT64, Tensor, UINT8};

const BYTES: &[i8] = &[INT8, UINT8];
const EDGE: &[i8] = &[INT8, UINT8, FLOAT32];
const INDICES: &[i8] = &[INT32, INT64];

/// What an operator does with a tensor.
#[derive(Clone, Copy)]
enum Role {
    /// It is computed, and has one of these types.
    Value(&'static [i8]),
    Filters,
    /// It is a constant of one of these types, and errors call it by this name.
    Constant(&'static [i8], &'static str),
}

const VALUE: Role = Role::Value(&[INT8]);

/// The roles of an operator's inputs, and that of its result.
fn roles(kind: Kind) -> (&'static [Role], Role) {
    match kind {
        Kind::Conv | Kind::Depthwise | Kind::FullyConnected => {
            (&[VALUE, Role::Filters, Role::Constant(&[INT32], "bias")], VALUE)
        }
        Kind::Add => (&[VALUE, VALUE], VALUE),
        Kind::AveragePool | Kind::MaxPool | Kind::Softmax => (&[VALUE], VALUE),
        Kind::Mean => (&[VALUE, Role::Constant(INDICES, "axes")], VALUE),
        Kind::Pad => (&[VALUE, Role::Constant(INDICES, "padding"), Role::Constant(&[INT8], "value")], VALUE),
        Kind::Reshape => (&[Role::Value(EDGE)], Role::Value(EDGE)),
        Kind::Quantise => (&[Role::Value(EDGE)], Role::Value(BYTES)),
        Kind::Dequantise => (&[Role::Value(BYTES)], Role::Value(&[FLOAT32])),
    }
}

pub(crate) fn check(graph: &Graph<'_>) -> Result<()> {
    let mut lacks = Vec::new();
    for operator in &graph.operators {
        check_operator(graph, operator, &mut lacks)?;
    }
    for &number in graph.inputs.iter().chain(&graph.outputs) {
        let tensor = graph.tensor(number)?;
        if tensor.edge_type().is_none() {
            lacks.push(format!("an input or output of {}", names::element(tensor.element)));
        }
    }
    lacks.sort();
    lacks.dedup();
    if lacks.is_empty() { Ok(()) } else { Err(Error::Unsupported(lacks)) }
}

fn check_operator(graph: &Graph<'_>, operator: &Operator<'_>, lacks: &mut Vec<String>) -> Result<()> {
    let name = &operator.name;
    let Some(kind) = operator.kind else {
        lacks.push(format!("the operator {name}"));
        return Ok(());
    };
    let (inputs, result) = roles(kind);
    if operator.inputs.len() > inputs.len() || operator.outputs.len() != 1 {
        let (number, inputs, outputs) = (operator.number, operator.inputs.len(), operator.outputs.len());
        return Err(Error::Damaged(format!(
            "operator {number} ({name}) has {inputs} inputs and {outputs} outputs"
        )));
    }
    let given = operator.inputs.iter().zip(inputs).filter_map(|(number, role)| Some(((*number)?, *role)));
    for (number, role) in given.chain([(operator.outputs[0], result)]) {
        lacks.extend(fault(&graph.tensor(number)?, role).map(|fault| format!("{name} {fault}")));
    }
    if let activation @ (..0 | 4..) = operator.activation()? {
        lacks.push(format!("{name} with the activation {}", names::activation(activation)));
    }
    if kind == Kind::FullyConnected && operator.option::<i8>(1)?.is_some_and(|format| format != 0) {
        lacks.push(format!("{name} with shuffled weights"));
    }
    Ok(())
}

/// What keeps a tensor from this role, in words that follow the operator's name.
fn fault(tensor: &Tensor<'_>, role: Role) -> Option<String> {
    let (element, constant) = (tensor.element, !tensor.data.is_empty());
    Some(match role {
        _ if tensor.sparse => "on a sparse tensor".into(),
        _ if tensor.variable => "on a tensor that keeps state".into(),
        Role::Value(types) if !types.contains(&element) => format!("on {}", names::element(element)),
        Role::Value(_) if element != FLOAT32 && tensor.scales.len() != 1 => {
            format!("on {} without a single scale", names::element(element))
        }
        Role::Filters if element != INT8 => format!("with weights of {}", names::element(element)),
        Role::Filters if !constant => "with computed weights".into(),
        Role::Filters if tensor.zero_points.iter().any(|zero| zero != 0) => {
            "with weights whose zero point is not 0".into()
        }
        Role::Constant(types, what) if !types.contains(&element) => {
            format!("with {what} of {}", names::element(element))
        }
        Role::Constant(_, what) if !constant && !tensor.shape.contains(&0) => {
            format!("with computed {what}")
        }
        _ => return None,
    })
}
