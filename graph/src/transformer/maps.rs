//! The parts that are plain maps, and so compute every row.

use super::{rows, sized, with_columns};
use crate::{Element, Expr, Graph, Reduction, Result, Value};

/// The mean of a function of each row's elements, with an axis of 1 in the row's place.
fn mean(graph: &mut Graph, x: Value, term: impl FnOnce(&[&Expr]) -> Expr) -> Result<Value> {
    let columns = rows(x).1;
    graph.map(Element::F32, &with_columns(x, 1), |at| {
        let row = at[..at.len() - 1].iter();
        Expr::reduce(Reduction::Sum, &[columns], |k| term(&row.chain(k).collect::<Vec<_>>())) / columns
    })
}

/// Adds each row divided by the root of its mean square plus `epsilon`, and multiplied by `gain`.
pub fn rms_norm(graph: &mut Graph, x: Value, gain: Value, epsilon: f32) -> Result<Value> {
    let gain = sized(graph, "the gain", gain, Element::F32, rows(x).1)?;
    let square = mean(graph, x, |at| x.at(at) * x.at(at))?;
    graph.map(Element::F32, x.shape(), |at| x.at(at) / (square.at(at) + epsilon).sqrt() * gain.at(at))
}

/// Adds the [`rms_norm`] of each row less its mean, plus `bias`.
pub fn layer_norm(graph: &mut Graph, x: Value, gain: Value, bias: Value, epsilon: f32) -> Result<Value> {
    let bias = sized(graph, "the bias", bias, Element::F32, rows(x).1)?;
    let mean = mean(graph, x, |at| x.at(at))?;
    let centred = graph.map(Element::F32, x.shape(), |at| x.at(at) - mean.at(at))?;
    let scaled = rms_norm(graph, centred, gain, epsilon)?;
    graph.map(Element::F32, x.shape(), |at| scaled.at(at) + bias.at(at))
}

/// Adds a constant with a row for each position: the cosines of `position × frequency`, and then their sines.
pub fn rotary_table(graph: &mut Graph, frequencies: &[f32], positions: usize) -> Result<Value> {
    let shape = [positions, 2 * frequencies.len()];
    graph.describe(Element::F32, &shape)?;
    let row = |position: usize| {
        let angles = frequencies.iter().map(move |frequency| position as f32 * frequency);
        angles.clone().map(f32::cos).chain(angles.map(f32::sin))
    };
    graph.constant_from(&shape, &(0..positions).flat_map(row).collect::<Vec<_>>())
}

/// Adds the rotary embedding of `x`, which is `[tokens, heads, head_size]`. The first token is at the position `start`.
///
/// With `n` frequencies in the [table](rotary_table), element `i` of a head turns with element `i + n`, and those from
/// `2 × n` on stay as they are. That is how the Llama family is stored in safetensors.
pub fn rotary(graph: &mut Graph, x: Value, table: Value, start: Value) -> Result<Value> {
    let half = rows(table).1 / 2;
    if !matches!((x.shape(), table.shape()), (&[_, _, size], &[_, rotated]) if rotated == 2 * half && rotated <= size)
    {
        return Err(graph.error(format!(
            "{} cannot be rotated by a table of {}",
            x.outline(),
            table.outline()
        )));
    }
    let start = sized(graph, "the start", start, Element::I32, 1)?;
    graph.map(Element::F32, x.shape(), |at| {
        let (position, pair) = (start.at_index(0) + &at[0], &at[2] % half);
        let [a, b] = [0, half].map(|first| x.at(&[&at[0], &at[1], &(&pair + first)]));
        let [cosine, sine] = [0, half].map(|first| table.at(&[&position, &(&pair + first)]));
        let turned = at[2].lt(half).select(&a * &cosine - &b * &sine, b * cosine + a * sine);
        at[2].lt(2 * half).select(turned, x.at(at))
    })
}
