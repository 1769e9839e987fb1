//! An LSTM's step in integers, as TFLite Micro has it: the gates and the cell state have 16 bits.

use super::lstm::{Cell, Drive, NORMS, PEEPHOLES, PROJECTION, Settings, State};
use super::*;
use crate::operators::quantised::tables::Sigmoid;
use crate::operators::quantised::{Multiplier, levels};

/// The step of what a gate's activation is given.
pub(super) const GATE_STEP: f32 = 1.0 / 4096.0;
/// The step of what it gives.
const SHARE_STEP: f64 = 1.0 / 32768.0;

pub(super) struct IntegerCell {
    sigmoid: Sigmoid,
    /// From a share of the cell state to that state.
    kept: Multiplier,
    /// From the product of two shares to the cell state.
    taken: Multiplier,
    /// From the same to the hidden state.
    given: Multiplier,
    hidden_zero: i32,
    cell_clip: Option<i32>,
    /// The cell state's step is `GATE_STEP` times 2 to this power.
    cell_power: i32,
}

impl IntegerCell {
    pub(super) fn new(
        op: &mut Op<'_, '_>,
        settings: &Settings,
        state: State,
        is_coupled: bool,
    ) -> Result<Self> {
        let variants = [
            (PEEPHOLES[1], "peepholes"),
            (Some(PROJECTION), "a projection"),
            (Some(NORMS + 1), "layer normalisation"),
        ];
        for (input, variant) in variants {
            if input.map_or(Ok(false), |n| op.has_input(n))? {
                return unsupported(format!("on integers with {variant}"));
            }
        }
        if is_coupled {
            return unsupported("on integers with no input gate");
        }
        if settings.activation != Activation::TANH {
            return unsupported(format!("on integers with the activation {}", settings.activation));
        }
        let (hidden, step) = (state.hidden.quantisation(), f64::from(state.cell.quantisation().scale));
        let cell_power = (step / f64::from(GATE_STEP)).log2().round() as i32;
        if !(-14..=14).contains(&cell_power) {
            return unsupported(format!("with a cell state in steps of {step}"));
        }
        Ok(Self {
            sigmoid: Sigmoid::new(op.graph())?,
            kept: Multiplier::new(SHARE_STEP)?,
            taken: Multiplier::new(SHARE_STEP * SHARE_STEP / step)?,
            given: Multiplier::new(SHARE_STEP * SHARE_STEP / f64::from(hidden.scale))?,
            hidden_zero: hidden.zero_point,
            cell_clip: (settings.cell_clip > 0.0)
                .then(|| ((f64::from(settings.cell_clip) / step) as i16).into()),
            cell_power,
        })
    }

    fn tanh_of_cell(&self, cell: Expr) -> Expr {
        self.sigmoid.tanh(match self.cell_power {
            power @ 0.. => cell * (3 << power),
            power => (cell * 3 + (1 << (-power - 1))) >> -power,
        })
    }
}

impl Cell for IntegerCell {
    fn step(&self, graph: &mut Graph, before: State, drive: &Drive<'_>) -> Result<State> {
        let saturate = |x: Expr, element: Element| x.clamp(*levels(element).start(), *levels(element).end());
        let share = |gate: usize, at: &[Expr]| self.sigmoid.logistic(drive(gate, at) * 3);
        let cell = graph.map(Element::I16, before.cell.shape(), |at| {
            let kept = self.kept.apply(share(1, at) * before.cell.at(at));
            let taken = self.taken.apply(share(0, at) * self.sigmoid.tanh(drive(2, at) * 3));
            let sum = saturate(saturate(kept, Element::I16) + saturate(taken, Element::I16), Element::I16);
            self.cell_clip.iter().fold(sum, |sum, &clip| sum.clamp(-clip, clip))
        })?;
        let element = before.hidden.element();
        let hidden = graph.map(element, cell.shape(), |at| {
            saturate(
                self.given.apply(share(3, at) * self.tanh_of_cell(cell.at(at))) + self.hidden_zero,
                element,
            )
        })?;
        Ok(State { hidden, cell })
    }
}
