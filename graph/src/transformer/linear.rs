//! Products of tokens and weights, and tokens that are rows of weights.

use kernlet_cpu::transformer as loops;

use super::{Form, Layer, Weights, count, operand, rows, sized, with_columns};
use crate::{Element, Graph, Result, Value};

/// Adds the row of `table` that each of `numbers` names, as `[numbers.len(), columns]`. A number is clamped to the rows.
///
/// With a `count`, only so many are looked up.
pub fn embed(graph: &mut Graph, table: Weights, numbers: Value, count: Option<Value>) -> Result<Value> {
    let (tokens, numbers) = (numbers.len(), operand(graph, "the tokens' numbers", numbers, Element::I32)?);
    let count = super::count(graph, count, tokens)?;
    let [rows, columns] = [table.rows, table.columns].map(|n| n as u32);
    let embedding = loops::Embedding {
        tokens: tokens as u32,
        format: table.format as u32,
        columns,
        all_rows: rows,
        first: 0,
        rows,
    };
    let layer = Layer::new(Form::Embedding(embedding), [count, numbers], &[table], &[]);
    layer.add(graph, Element::F32, &[tokens, table.columns], 0)
}

/// The product of each token with matrices of weights. With the norm before it and the sums after it, it is one step.
///
/// For [`Q8`](super::Format::Q8) and [`Q4`](super::Format::Q4) weights, a host's processor rounds each 32 elements of a
/// token to 8 bits and a scale. A GPU keeps them as floats.
#[derive(Clone, Debug)]
#[must_use]
pub struct Linear {
    matrices: Vec<Weights>,
    is_gated: bool,
    norm: Option<(Value, f32)>,
    bias: Option<Value>,
    residual: Option<Value>,
    count: Option<Value>,
}

impl Linear {
    /// With one to three matrices of one format, whose results lie side by side: queries, keys and values, say.
    pub fn new(matrices: &[Weights]) -> Self {
        Self {
            matrices: matrices.into(),
            is_gated: false,
            norm: None,
            bias: None,
            residual: None,
            count: None,
        }
    }

    /// SwiGLU: `silu(x · gate) × (x · up)`, of two matrices with one shape and format.
    pub fn gated(gate: Weights, up: Weights) -> Self {
        Self { is_gated: true, ..Self::new(&[gate, up]) }
    }

    /// Applies [`rms_norm`](super::rms_norm) to the tokens first.
    pub fn rms_norm(self, gain: Value, epsilon: f32) -> Self {
        Self { norm: Some((gain, epsilon)), ..self }
    }

    /// Adds one row to every token's results.
    pub fn bias(self, bias: Value) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Adds a tensor of the result's size.
    pub fn residual(self, residual: Value) -> Self {
        Self { residual: Some(residual), ..self }
    }

    /// Computes only as many tokens as this integer says.
    pub fn count(self, count: Value) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Adds the product with the rows of `x`.
    pub fn apply(&self, graph: &mut Graph, x: Value) -> Result<Value> {
        let ((tokens, columns), matrices) = (rows(x), &self.matrices[..]);
        let ([first] | [first, _] | [first, _, _]) = matrices else {
            return Err(graph.error(format!("a product takes 1 to 3 matrices, not {}", matrices.len())));
        };
        let suits = |other: &Weights| {
            (other.format, other.columns) == (first.format, columns)
                && (!self.is_gated || other.rows == first.rows)
        };
        if !matrices.iter().all(suits) {
            let given = matrices.iter().map(|m| format!("{:?} [{}, {}]", m.format, m.rows, m.columns));
            let given = given.collect::<Vec<_>>().join(" and ");
            return Err(graph.error(format!("tokens of {columns} elements cannot be multiplied by {given}")));
        }
        let sides = if self.is_gated { 2 } else { 1 };
        let rows = [0, 1, 2].map(|n| matrices.get(n * sides).map_or(0, |matrix| matrix.rows as u32));
        let (results, epsilon) =
            (rows.iter().sum::<u32>() as usize, self.norm.map_or(0.0, |(_, epsilon)| epsilon));
        if !(0.0..f32::INFINITY).contains(&epsilon) {
            return Err(graph.error(format!("a norm's epsilon cannot be {epsilon}")));
        }
        let optional = [
            ("the gain", self.norm.map(|(gain, _)| gain), columns),
            ("the bias", self.bias, results),
            ("the residual", self.residual, tokens.saturating_mul(results)),
        ];
        let rest =
            optional.iter().filter_map(|&(what, x, len)| Some(sized(graph, what, x?, Element::F32, len)));
        let rest = rest.collect::<Result<Vec<_>>>()?;
        let [has_gain, has_bias, has_residual] = optional.map(|(_, x, _)| x.is_some().into());
        let linear = loops::Linear {
            tokens: tokens as u32,
            format: first.format as u32,
            columns: columns as u32,
            results: results as u32,
            first: 0,
            rows,
            is_gated: self.is_gated.into(),
            has_gain,
            epsilon,
            has_bias,
            has_residual,
        };
        let first = [count(graph, self.count, tokens)?, operand(graph, "the tokens", x, Element::F32)?];
        let (shape, macs) = (with_columns(x, results), x.len().saturating_mul(results * sides));
        Layer::new(Form::Linear(linear), first, matrices, &rest).add(graph, Element::F32, &shape, macs)
    }
}
