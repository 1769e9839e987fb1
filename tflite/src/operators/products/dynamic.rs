//! Dynamic-range quantisation: at each run, LiteRT rounds floats to 8 bits before it multiplies them by 8-bit weights.
//!
//! That moves the results by more than floats may differ from it, so Kernlet rounds them too.

use kernlet_graph::Reduction;

use super::*;

/// Quantises each slice along the first axis by its own range. Gives the bytes, the steps and any zero points.
pub(super) fn quantise(
    graph: &mut Graph,
    x: Value,
    is_asymmetric: bool,
) -> Result<(Value, Value, Option<Value>)> {
    let count = x.shape()[0];
    let slices = x.reshape(&[count, x.len() / count])?;
    let extreme = |graph: &mut Graph, reduction: Reduction, term: fn(&Expr) -> Expr| {
        graph.map(Element::F32, &[count], |at| {
            Expr::reduce(reduction, &slices.shape()[1..], |place| term(&slices.at(&[&at[0], &place[0]])))
        })
    };
    let step = |range: Expr, levels: f32| range.gt(0).select(&range / levels, 1.0);
    if !is_asymmetric {
        let most = extreme(graph, Reduction::Max, Expr::abs)?;
        let steps = graph.map(Element::F32, &[count], |at| step(most.at(at), 127.0))?;
        let levels = graph
            .map(Element::I8, x.shape(), |at| nearest(x.at(at) / steps.at(&at[..1])).clamp(-127, 127))?;
        return Ok((levels, steps, None));
    }
    let (least, most) =
        (extreme(graph, Reduction::Min, |x| x.min(0))?, extreme(graph, Reduction::Max, |x| x.max(0))?);
    let steps = graph.map(Element::F32, &[count], |at| step(most.at(at) - least.at(at), 255.0))?;
    let zeros = graph
        .map(Element::I32, &[count], |at| nearest(-(least.at(at) / steps.at(at)) - 128).clamp(-128, 127))?;
    let levels = graph.map(Element::I8, x.shape(), |at| {
        nearest(x.at(at) / steps.at(&at[..1]) + zeros.at(&at[..1]).to_f32()).clamp(-128, 127)
    })?;
    Ok((levels, steps, Some(zeros)))
}

/// The sums of bytes whose pictures each have a zero point. Those fill the padding, and leave the sums afterwards.
pub(super) fn convolve(
    graph: &mut Graph,
    [mut x, zeros]: [Value; 2],
    filters: Value,
    mut how: Convolution,
) -> Result<Value> {
    let ([batch, height, width, channels], [down, across]) =
        (picture(x, "input")?, std::mem::take(&mut how.padding));
    if [down, across] != [[0; 2]; 2] {
        let shape = [batch, height + down[0] + down[1], width + across[0] + across[1], channels];
        x = graph.map(Element::I8, &shape, |at| {
            let (row, column) = (&at[1] - down[0], &at[2] - across[0]);
            let is_inside = row.ge(0) & row.lt(height) & column.ge(0) & column.lt(width);
            is_inside.select(x.at(&[&at[0], &row, &column, &at[3]]), zeros.at(&at[..1]))
        })?;
    }
    let (sums, (terms, results)) = (graph.convolve(x, filters, &how)?, filters.shape().split_at(3));
    let totals = graph.map(Element::I32, results, |at| {
        Expr::reduce(Reduction::Sum, terms, |term| filters.at(&[term, at].concat()))
    })?;
    Ok(graph.map(Element::I32, sums.shape(), |at| sums.at(at) - zeros.at(&at[..1]) * totals.at(at))?)
}

/// Halves go away from zero.
fn nearest(x: Expr) -> Expr {
    (&x + x.lt(0).select(-0.5, 0.5)).to_i32()
}
