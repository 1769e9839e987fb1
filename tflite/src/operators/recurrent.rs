//! Operators with a memory that lasts between runs.

mod float_cell;
mod integer_cell;
mod lstm;
mod sequence;
mod streaming;

use kernlet_graph::Graph;

use super::products::{Layer, Rules};
use super::*;
use crate::schema::ActivationFunctionType as Activation;

pub(super) const OPERATORS: &[Entry] = &[
    (Code::UNIDIRECTIONAL_SEQUENCE_LSTM, lstm::over_sequence),
    (Code::LSTM, lstm::one_step),
    (Code::UNIDIRECTIONAL_SEQUENCE_RNN, |op| {
        let options: schema::SequenceRNNOptions = op.options()?;
        rnn(
            op,
            Some(options.time_major),
            options.fused_activation_function,
            options.asymmetric_quantize_inputs,
        )
    }),
    (Code::RNN, |op| {
        let options: schema::RNNOptions = op.options()?;
        rnn(op, None, options.fused_activation_function, options.asymmetric_quantize_inputs)
    }),
    (Code::SVDF, streaming::svdf),
];

pub(super) const CUSTOM: &[CustomEntry] = &[("CIRCULAR_BUFFER", streaming::circular_buffer)];

fn rnn(
    op: &mut Op<'_, '_>,
    is_time_major: Option<bool>,
    activation: Activation,
    is_asymmetric: bool,
) -> Result<()> {
    const STATE: usize = 4;
    let (x, units) = (op.input_of(0, &[Element::F32])?, rows(op, 1)?);
    let (sequence, activate) = (sequence::Sequence::new(op, x, is_time_major)?, function(activation)?);
    let mut state = state(op, STATE, Element::F32, [sequence.batch, units])?;
    let rules = Rules { bias: Some(3), ..Rules::matrix(units, is_asymmetric) };
    let driven = Layer::dense(op, x, &rules, 1.0)?.multiply(op.graph(), x, Element::F32, |y| y)?;
    let recurrent = Layer::dense(op, state, &Rules { weights: 2, bias: None, ..rules }, 1.0)?;
    let y = sequence.unroll(op.graph(), |graph, time| {
        let fed_back = recurrent.multiply(graph, state, Element::F32, |y| y)?;
        state = graph.map(Element::F32, state.shape(), |at| {
            activate(sequence.at(driven, time, at) + fed_back.at(at))
        })?;
        Ok(state)
    })?;
    op.assign(STATE, state)?;
    op.give(y)
}

/// How many rows the matrix that is input `n` has.
fn rows(op: &mut Op<'_, '_>, n: usize) -> Result<usize> {
    match *op.input(n)?.shape() {
        [rows, _] => Ok(rows),
        _ => malformed(format!("input {n} must have 2 axes")),
    }
}

/// The variable that is input `n`, in this shape.
fn state<const N: usize>(
    op: &mut Op<'_, '_>,
    n: usize,
    element: Element,
    shape: [usize; N],
) -> Result<Value> {
    let state = op.input(n)?;
    if state.element() != element {
        return unsupported(format!("with a state of {}", op.input_type(n)?));
    }
    Ok(state.reshape(&shape)?)
}

/// An activation of floats. These operators take more kinds than others do.
fn function(activation: Activation) -> Result<fn(Expr) -> Expr> {
    Ok(match activation {
        Activation::NONE => |x| x,
        Activation::RELU => |x| x.max(0),
        Activation::RELU_N1_TO_1 => |x| x.clamp(-1, 1),
        Activation::RELU6 => |x| x.clamp(0, 6),
        Activation::TANH => |x| x.tanh(),
        other => return unsupported(format!("with the activation {other}")),
    })
}
