//! An LSTM's step in floats, with any of peepholes, layer normalisation and a projection.

use kernlet_graph::Reduction;

use super::lstm::{BIASES, Cell, Drive, NORMS, PEEPHOLES, PROJECTION, Settings, State};
use super::*;
use crate::operators::quantised::dequantised;

pub(super) struct FloatCell {
    gates: Vec<Gate>,
    is_coupled: bool,
    activate: fn(Expr) -> Expr,
    cell_clip: f32,
    /// With its clip.
    projection: Option<(Layer, f32)>,
}

struct Gate {
    peephole: Option<Value>,
    /// The weights and the bias that follow normalisation.
    norm: Option<(Value, Value)>,
}

impl FloatCell {
    pub(super) fn new(
        op: &mut Op<'_, '_>,
        settings: &Settings,
        state: State,
        is_coupled: bool,
    ) -> Result<Self> {
        let cells = state.cell.shape()[1];
        let mut vector = |n: Option<usize>| match n {
            Some(n) if op.has_input(n)? => Ok::<_, Fault>(Some(dequantised(op, n)?.reshape(&[cells])?)),
            _ => Ok(None),
        };
        let mut gates = Vec::new();
        for (gate, peephole) in PEEPHOLES.into_iter().enumerate() {
            let (weights, bias) = (vector(Some(NORMS + gate))?, vector(Some(BIASES + gate))?);
            ensure!(weights.is_none() || bias.is_some(), "input {} is missing", BIASES + gate);
            gates.push(Gate { peephole: vector(peephole)?, norm: weights.zip(bias) });
        }
        let rules = Rules::matrix(state.hidden.shape()[1], settings.is_asymmetric);
        let rules = Rules { weights: PROJECTION, bias: Some(PROJECTION + 1), ..rules };
        let projection =
            op.has_input(PROJECTION)?.then(|| Layer::dense(op, state.cell, &rules, 1.0)).transpose()?;
        Ok(Self {
            gates,
            is_coupled,
            activate: function(settings.activation)?,
            cell_clip: settings.cell_clip,
            projection: projection.map(|layer| (layer, settings.projection_clip)),
        })
    }

    /// What a gate's activation is given. Its peephole sees `cell`.
    fn gate(&self, graph: &mut Graph, number: usize, cell: Value, drive: &Drive<'_>) -> Result<Value> {
        let (Gate { peephole, norm }, shape) = (&self.gates[number], cell.shape());
        let sum = graph.map(Element::F32, shape, |at| {
            peephole.iter().fold(drive(number, at), |sum, weights| sum + weights.at(at) * cell.at(at))
        })?;
        let Some((weights, bias)) = norm else { return Ok(sum) };
        let mut mean_of = |term: &dyn Fn(&[&Expr]) -> Expr| {
            graph.map(Element::F32, &[shape[0], 1], |at| {
                Expr::reduce(Reduction::Sum, &shape[1..], |place| term(&[&at[0], &place[0]])) / shape[1]
            })
        };
        let mean = mean_of(&|at| sum.at(at))?;
        let variance = mean_of(&|at| (sum.at(at) - mean.at(at)) * (sum.at(at) - mean.at(at)))?;
        Ok(graph.map(Element::F32, shape, |at| {
            (sum.at(at) - mean.at(at)) / (variance.at(at) + 1e-8).sqrt() * weights.at(at) + bias.at(at)
        })?)
    }
}

impl Cell for FloatCell {
    fn step(&self, graph: &mut Graph, before: State, drive: &Drive<'_>) -> Result<State> {
        let mut gate = |number: usize| self.gate(graph, number, before.cell, drive);
        let (input, forget, candidate) =
            ((!self.is_coupled).then(|| gate(0)).transpose()?, gate(1)?, gate(2)?);
        let cell = graph.map(Element::F32, before.cell.shape(), |at| {
            let kept = forget.at(at).sigmoid();
            let taken = input.map_or_else(|| -&kept + 1, |input| input.at(at).sigmoid());
            clip(kept * before.cell.at(at) + taken * (self.activate)(candidate.at(at)), self.cell_clip)
        })?;
        let output = self.gate(graph, 3, cell, drive)?;
        let hidden = graph
            .map(Element::F32, cell.shape(), |at| output.at(at).sigmoid() * (self.activate)(cell.at(at)))?;
        let Some((layer, limit)) = &self.projection else { return Ok(State { hidden, cell }) };
        Ok(State { hidden: layer.multiply(graph, hidden, Element::F32, |y| clip(y, *limit))?, cell })
    }
}

fn clip(x: Expr, limit: f32) -> Expr {
    if limit > 0.0 { x.clamp(-limit, limit) } else { x }
}
