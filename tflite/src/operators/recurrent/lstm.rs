//! The LSTM operators: where their inputs are, and the products that feed their gates.

use super::float_cell::FloatCell;
use super::integer_cell::{self, IntegerCell};
use super::sequence::Sequence;
use super::*;
use crate::operators::quantised::levels;

// Gates come in the order: input, forget, cell, output. These are the numbers of the first gate's inputs.
const INPUT_WEIGHTS: usize = 1;
const RECURRENT_WEIGHTS: usize = 5;
pub(super) const BIASES: usize = 12;
pub(super) const NORMS: usize = 20;
/// The cell gate has none.
pub(super) const PEEPHOLES: [Option<usize>; 4] = [Some(9), Some(10), None, Some(11)];
/// Its bias is the next input.
pub(super) const PROJECTION: usize = 16;
const HIDDEN_STATE: usize = 18;
const CELL_STATE: usize = 19;

pub(super) struct Settings {
    is_time_major: Option<bool>,
    pub(super) activation: Activation,
    /// A clip of 0 is none.
    pub(super) cell_clip: f32,
    pub(super) projection_clip: f32,
    pub(super) is_asymmetric: bool,
}

/// Both have a row for each of the batch.
#[derive(Clone, Copy)]
pub(super) struct State {
    pub(super) hidden: Value,
    pub(super) cell: Value,
}

/// What the input and the hidden state add up to, for a gate by its number and at a place in the cell state.
pub(super) type Drive<'a> = dyn Fn(usize, &[Expr]) -> Expr + 'a;

/// The arithmetic of one step.
pub(super) trait Cell {
    fn step(&self, graph: &mut Graph, before: State, drive: &Drive<'_>) -> Result<State>;
}

pub(super) fn over_sequence(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::UnidirectionalSequenceLSTMOptions = op.options()?;
    if options.diagonal_recurrent_tensors {
        return unsupported("with diagonal recurrent weights");
    }
    let settings = Settings {
        is_time_major: Some(options.time_major),
        activation: options.fused_activation_function,
        cell_clip: options.cell_clip,
        projection_clip: options.proj_clip,
        is_asymmetric: options.asymmetric_quantize_inputs,
    };
    let x = op.input_of(0, &[Element::F32, Element::I8, Element::I16])?;
    lstm(op, x, &settings)
}

/// TFLite Micro lacks it, and LiteRT has other arithmetic for its integers.
pub(super) fn one_step(op: &mut Op<'_, '_>) -> Result<()> {
    let options: schema::LSTMOptions = op.options()?;
    if options.kernel_type != schema::LSTMKernelType::FULL {
        return unsupported(format!("with the kernel {}", options.kernel_type));
    }
    let settings = Settings {
        is_time_major: None,
        activation: options.fused_activation_function,
        cell_clip: options.cell_clip,
        projection_clip: options.proj_clip,
        is_asymmetric: options.asymmetric_quantize_inputs,
    };
    let x = op.input_of(0, &[Element::F32])?;
    lstm(op, x, &settings)
}

fn lstm(op: &mut Op<'_, '_>, x: Value, settings: &Settings) -> Result<()> {
    let (sequence, is_float) = (Sequence::new(op, x, settings.is_time_major)?, x.element().is_float());
    let cells = rows(op, INPUT_WEIGHTS + 1)?;
    let outputs = if op.has_input(PROJECTION)? { rows(op, PROJECTION)? } else { cells };
    let element = if is_float { Element::F32 } else { Element::I16 };
    let mut now = State {
        hidden: state(op, HIDDEN_STATE, x.element(), [sequence.batch, outputs])?,
        cell: state(op, CELL_STATE, element, [sequence.batch, cells])?,
    };
    // Without an input gate, the cell takes in as much as it forgets.
    let is_coupled = !op.has_input(INPUT_WEIGHTS)?;
    let cell: Box<dyn Cell> = if is_float {
        Box::new(FloatCell::new(op, settings, now, is_coupled)?)
    } else {
        Box::new(IntegerCell::new(op, settings, now, is_coupled)?)
    };
    let (least, most) = levels(element).into_inner();
    let saturate = |y: Expr| if is_float { y } else { y.clamp(least, most) };

    // The input's share of each gate is computed for all times at once.
    let (first, mut gates) = (usize::from(is_coupled), Vec::new());
    for gate in first..4 {
        let bias = (!op.has_input(NORMS + gate)?).then_some(BIASES + gate);
        let rules =
            Rules { weights: INPUT_WEIGHTS + gate, bias, ..Rules::matrix(cells, settings.is_asymmetric) };
        let driven = Layer::dense(op, x, &rules, integer_cell::GATE_STEP)?.multiply(
            op.graph(),
            x,
            element,
            saturate,
        )?;
        let rules = Rules { weights: RECURRENT_WEIGHTS + gate, bias: None, ..rules };
        gates.push((driven, Layer::dense(op, now.hidden, &rules, integer_cell::GATE_STEP)?));
    }
    let y = sequence.unroll(op.graph(), |graph, time| {
        let fed_back = gates.iter().map(|(_, layer)| layer.multiply(graph, now.hidden, element, saturate));
        let fed_back = fed_back.collect::<Result<Vec<_>>>()?;
        now = cell.step(graph, now, &|gate, at| {
            saturate(sequence.at(gates[gate - first].0, time, at) + fed_back[gate - first].at(at))
        })?;
        Ok(now.hidden)
    })?;
    op.assign(HIDDEN_STATE, now.hidden)?;
    op.assign(CELL_STATE, now.cell)?;
    op.give(y)
}
