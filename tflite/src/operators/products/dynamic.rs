//! Dynamic-range quantisation: at each run, LiteRT rounds floats to 8 bits before it multiplies them by 8-bit weights.
//!
//! That moves the results by more than floats may differ from it, so Kernlet rounds them too.

use kernlet_graph::Reduction;

use super::*;

/// Quantises each slice along the first axis by its own range. Gives the integers less their zero point, and the steps.
pub(super) fn quantise(graph: &mut Graph, x: Value, is_asymmetric: bool) -> Result<(Value, Value)> {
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
        return Ok((levels, steps));
    }
    let (least, most) =
        (extreme(graph, Reduction::Min, |x| x.min(0))?, extreme(graph, Reduction::Max, |x| x.max(0))?);
    let steps = graph.map(Element::F32, &[count], |at| step(most.at(at) - least.at(at), 255.0))?;
    let zeros = graph
        .map(Element::I32, &[count], |at| nearest(-(least.at(at) / steps.at(at)) - 128).clamp(-128, 127))?;
    let levels = graph.map(Element::I16, x.shape(), |at| {
        let zero = zeros.at(&at[..1]);
        nearest(x.at(at) / steps.at(&at[..1]) + zero.to_f32()).clamp(-128, 127) - zero
    })?;
    Ok((levels, steps))
}

/// Halves go away from zero.
fn nearest(x: Expr) -> Expr {
    (&x + x.lt(0).select(-0.5, 0.5)).to_i32()
}
