//! Finds everything in a model that cannot be imported, so that one error lists it all.

use super::{Kind, Layers, activation};
use crate::error::{Error, Result};
use crate::file::Operator;
use crate::schema::{
    ActivationFunctionType as Activation, FullyConnectedOptions,
    FullyConnectedOptionsWeightsFormat as Format, TensorType as Type,
};
use crate::tensor::Tensor;

const BYTES: &[Type] = &[Type::INT8, Type::UINT8];
const EDGE: &[Type] = &[Type::INT8, Type::UINT8, Type::FLOAT32];
const INDICES: &[Type] = &[Type::INT32, Type::INT64];

/// What an operator does with a tensor.
#[derive(Clone, Copy)]
enum Role {
    /// It is computed, and has one of these types.
    Value(&'static [Type]),
    Filters,
    /// It is a constant of one of these types, and errors call it by this name.
    Constant(&'static [Type], &'static str),
}

const VALUE: Role = Role::Value(&[Type::INT8]);

/// The roles of an operator's inputs, and that of its result.
fn roles(kind: Kind) -> (&'static [Role], Role) {
    match kind {
        Kind::Conv | Kind::Depthwise | Kind::FullyConnected => {
            (&[VALUE, Role::Filters, Role::Constant(&[Type::INT32], "bias")], VALUE)
        }
        Kind::Add => (&[VALUE, VALUE], VALUE),
        Kind::AveragePool | Kind::MaxPool | Kind::Softmax => (&[VALUE], VALUE),
        Kind::Mean => (&[VALUE, Role::Constant(INDICES, "axes")], VALUE),
        Kind::Pad => {
            (&[VALUE, Role::Constant(INDICES, "padding"), Role::Constant(&[Type::INT8], "value")], VALUE)
        }
        Kind::Reshape => (&[Role::Value(EDGE)], Role::Value(EDGE)),
        Kind::Quantise => (&[Role::Value(EDGE)], Role::Value(BYTES)),
        Kind::Dequantise => (&[Role::Value(BYTES)], Role::Value(&[Type::FLOAT32])),
    }
}

pub(super) fn check(layers: &Layers<'_>) -> Result<()> {
    let mut lacks = Vec::new();
    for operator in &layers.operators {
        check_operator(layers, operator, &mut lacks)?;
    }
    for &number in layers.main.inputs.iter().chain(&layers.main.outputs) {
        let tensor = layers.tensor(number)?;
        if tensor.edge_type().is_none() {
            lacks.push(format!("an input or output of {}", tensor.element));
        }
    }
    lacks.sort();
    lacks.dedup();
    if lacks.is_empty() { Ok(()) } else { Err(Error::Unsupported(lacks)) }
}

fn check_operator(layers: &Layers<'_>, operator: &Operator<'_>, lacks: &mut Vec<String>) -> Result<()> {
    let name = operator.name();
    let Some(kind) = Kind::of(operator) else {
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
        lacks.extend(fault(&layers.tensor(number)?, role).map(|fault| format!("{name} {fault}")));
    }
    let activation = activation(operator)?;
    if ![Activation::NONE, Activation::RELU, Activation::RELU_N1_TO_1, Activation::RELU6]
        .contains(&activation)
    {
        lacks.push(format!("{name} with the activation {activation}"));
    }
    if kind == Kind::FullyConnected
        && operator.options::<FullyConnectedOptions<'_>>()?.weights_format != Format::DEFAULT
    {
        lacks.push(format!("{name} with shuffled weights"));
    }
    Ok(())
}

/// What keeps a tensor from this role, in words that follow the operator's name.
fn fault(tensor: &Tensor<'_>, role: Role) -> Option<String> {
    let (element, constant) = (tensor.element, !tensor.data.is_empty());
    Some(match role {
        _ if tensor.sparsity.is_some() => "on a sparse tensor".into(),
        _ if tensor.variable => "on a tensor that keeps state".into(),
        Role::Value(types) if !types.contains(&element) => format!("on {element}"),
        Role::Value(_) if element != Type::FLOAT32 && tensor.scales.len() != 1 => {
            format!("on {element} without a single scale")
        }
        Role::Filters if element != Type::INT8 => format!("with weights of {element}"),
        Role::Filters if !constant => "with computed weights".into(),
        Role::Filters if tensor.zero_points.iter().any(|zero| zero != 0) => {
            "with weights whose zero point is not 0".into()
        }
        Role::Constant(types, what) if !types.contains(&element) => {
            format!("with {what} of {element}")
        }
        Role::Constant(_, what) if !constant && !tensor.shape.contains(&0) => {
            format!("with computed {what}")
        }
        _ => return None,
    })
}
