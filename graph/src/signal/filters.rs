//! Filters of streams. Each row is a stream, which starts with zeros and goes on from run to run.

use kernlet_signal::normalised_section;

use super::{in_place_of_rows, rows, table, zeroed_state};
use crate::{Element, Expr, Graph, Reduction, Result, UserKernel, Value};

/// Mesa 22's llvmpipe ends an invocation's loops after 65,535 iterations.
const MOST_ITERATIONS: usize = 50_000;
const WORKGROUP: usize = 64;

/// A causal filter: `y[i]` is the sum of `taps[k] × x[i - k]`. Of each `decimation` results it keeps the first.
pub fn fir(graph: &mut Graph, x: Value, taps: &[f64], decimation: usize) -> Result<Value> {
    let (samples, [count, len]) = rows(graph, x)?;
    if taps.is_empty() || !len.is_multiple_of(decimation) {
        return Err(
            graph.error("a filter has a tap, and takes a whole number of samples for each that it gives")
        );
    }
    let (kept, weights) = (taps.len(), table(graph, &[taps.len()], |n| taps[taps.len() - 1 - n])?);
    let before = zeroed_state(graph, Element::F32, &[count, kept])?;
    let stream = graph.map(Element::F32, &[count, kept + len], |at| {
        at[1].lt(kept).select(before.at(at), samples.at(&[&at[0], &(&at[1] - kept)]))
    })?;
    let next = graph.map(Element::F32, before.shape(), |at| stream.at(&[&at[0], &(&at[1] + len)]))?;
    graph.update(before, next)?;
    let y = graph.map(Element::F32, &[count, len / decimation], |at| {
        Expr::reduce(Reduction::Sum, &[kept], |k| {
            stream.at(&[&at[0], &(&at[1] * decimation + &k[0] + 1)]) * weights.at(k)
        })
    })?;
    in_place_of_rows(y, x, &[len / decimation])
}

/// A cascade of sections, each `[b0, b1, b2, a0, a1, a2]`. The sections times a row's samples are at most 50,000.
///
/// It is a [kernel](Graph::kernel) with one invocation for each row, so the [evaluator](Graph::evaluator) cannot run it.
pub fn biquads(graph: &mut Graph, x: Value, sections: &[[f64; 6]]) -> Result<Value> {
    let (samples, [count, len]) = rows(graph, x)?;
    let factors: Vec<f64> = sections.iter().flat_map(normalised_section).collect();
    if factors.is_empty() || !factors.iter().all(|&factor| (factor as f32).is_finite()) {
        return Err(graph.error("a cascade has a section, whose coefficients over its a0 are finite"));
    }
    if sections.len().saturating_mul(len) > MOST_ITERATIONS {
        return Err(
            graph.error(format!("a cascade's sections times a row's samples are at most {MOST_ITERATIONS}"))
        );
    }
    let samples = graph.map(Element::F32, samples.shape(), |at| samples.at(at))?;
    let factors = table(graph, &[factors.len()], |n| factors[n])?;
    let before = zeroed_state(graph, Element::F32, &[count, sections.len(), 4])?;
    let kernel = UserKernel::new(include_str!("biquads.wgsl"), [count.div_ceil(WORKGROUP) as u32, 1, 1])
        .params(&[count, len, sections.len()].map(|size| size as u32));
    let results = [(Element::F32, x.shape()), (Element::F32, before.shape())];
    let results = graph.kernel(&kernel, &[samples, factors, before], &results)?;
    graph.update(before, results[1])?;
    Ok(results[0])
}
