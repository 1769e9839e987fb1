//! Products of `INT16`, which the references sum in 64 bits.
//!
//! The operands are split into bytes, whose sums fit 32 bits, and those sums are then joined.

use super::layer::Sums;
use super::*;
use crate::operators::quantised::{Multiplier, Wide};

/// A part of a tensor of integers, and how many bits up it belongs.
type Part = (Value, i32);

pub(super) struct WideLayer {
    filters: Vec<Part>,
    /// Whether the sums are too long for the input to stay whole.
    splits_input: bool,
    /// Its low and high words.
    bias: [Value; 2],
    mantissas: Value,
    shifts: Value,
}

impl WideLayer {
    pub(super) fn new(
        graph: &mut Graph,
        filters: Value,
        bias: &[i64],
        multipliers: &[Multiplier],
    ) -> Result<Self> {
        let (terms, is_short) = (product(&filters.shape()[..3]), filters.element() == Element::I8);
        let most = if is_short { 1 << 16 } else { 1 << 15 };
        if terms > most {
            return unsupported(format!("on INT16 with sums of more than {most} terms"));
        }
        if multipliers.iter().any(|by| by.shift > 7) {
            return unsupported("on INT16 with scales that multiply its sums by 128 or more");
        }
        let mut list = |values: Vec<i32>| graph.constant_from(&[values.len()], &values);
        Ok(Self {
            splits_input: !is_short || terms >= 1 << 9,
            bias: [
                list(bias.iter().map(|bias| *bias as i32).collect())?,
                list(bias.iter().map(|bias| (bias >> 32) as i32).collect())?,
            ],
            mantissas: list(multipliers.iter().map(|by| by.mantissa).collect())?,
            shifts: list(multipliers.iter().map(|by| by.shift).collect())?,
            filters: parts(graph, filters, !is_short)?,
        })
    }

    /// Adds a map of `finish`, which is given each rescaled sum.
    pub(super) fn apply(
        &self,
        graph: &mut Graph,
        x: Value,
        sums: &Sums<'_>,
        element: Element,
        finish: impl Fn(Expr) -> Expr,
    ) -> Result<Value> {
        let mut partial: Vec<Part> = Vec::new();
        for (x, up) in parts(graph, x, self.splits_input)? {
            for &(filters, further) in &self.filters {
                partial.push((sums(graph, x, filters, Zeros::NONE)?, up + further));
            }
        }
        Ok(graph.map(element, partial[0].0.shape(), |at| {
            let bias = Wide { low: self.bias[0].at(at).to_u32(), high: self.bias[1].at(at) };
            let total = partial.iter().fold(bias, |total, &(sums, up)| {
                let sum = Wide::from(sums.at(at));
                total + if up == 0 { sum } else { sum << up }
            });
            finish(total.rescale(self.mantissas.at(at), self.shifts.at(at)))
        })?)
    }
}

fn parts(graph: &mut Graph, x: Value, is_split: bool) -> Result<Vec<Part>> {
    if !is_split {
        return Ok(vec![(x, 0)]);
    }
    let low = graph.map(Element::U8, x.shape(), |at| x.at(at) & 0xff)?;
    Ok(vec![(low, 0), (graph.map(Element::I8, x.shape(), |at| x.at(at) >> 8)?, 8)])
}
