//! The greatest few elements of each row.

use super::{check_numbers, key};
use crate::{Element, Expr, Graph, Reduction, Result, Value};

/// Adds the `k` greatest along the last axis of `x`, from the greatest down, and their places as `I32`.
///
/// Among equals the first comes first, so a `k` of 1 is the arg-max. Quantised scores stay quantised.
pub fn top_k(graph: &mut Graph, x: Value, k: usize) -> Result<[Value; 2]> {
    check_numbers(graph, "scores", x)?;
    let (&length, leading) = x.shape().split_last().unwrap_or((&1, &[]));
    if !(1..=length).contains(&k) {
        return Err(graph.error(format!("the best {k} cannot be taken from {length} scores")));
    }
    let rows = x.reshape(&[x.len() / length, length])?;
    let places = if k == 1 { arg_max(graph, rows) } else { ranked(graph, rows, k) }?;
    let scores = graph.map(x.element(), places.shape(), |at| rows.at(&[&at[0], &places.at(at)]))?;
    let shape = [leading, &[k]].concat();
    Ok([scores.with_quantisation(x.quantisation()).reshape(&shape)?, places.reshape(&shape)?])
}

fn arg_max(graph: &mut Graph, x: Value) -> Result<Value> {
    let (shape, length) = ([x.shape()[0], 1], x.shape()[1]);
    let key = |at: &[Expr], n: &[Expr]| key(x, x.at(&[&at[0], &n[0]]));
    let best =
        graph.map(Element::I32, &shape, |at| Expr::reduce(Reduction::Max, &[length], |n| key(at, n)))?;
    graph.map(Element::I32, &shape, |at| {
        Expr::reduce(Reduction::Min, &[length], |n| key(at, n).eq(best.at(at)).select(&n[0], length - 1))
    })
}

/// An element's rank is the count of those that beat it. So that the work grows with `length × k`, elements are ranked
/// within blocks, and each block's best go on to the next round.
fn ranked(graph: &mut Graph, x: Value, k: usize) -> Result<Value> {
    let (rows, mut length) = (x.shape()[0], x.shape()[1]);
    let mut places: Option<Value> = None;
    loop {
        let place = |row: &Expr, n: Expr| places.map_or(n.clone(), |places| places.at(&[row, &n]));
        let block = length.min((4 * k).max(64));
        let blocks = length.div_ceil(block);
        // What fills the last block comes after all the rest, and beats none.
        let keys = graph.map(Element::I32, &[rows, blocks, block], |at| {
            let n = &at[1] * block + &at[2];
            n.lt(length).select(key(x, x.at(&[&at[0], &place(&at[0], n.clone())])), i32::MIN)
        })?;
        let ranks = graph.map(Element::I32, keys.shape(), |at| {
            Expr::reduce(Reduction::Sum, &[block], |n| {
                let (own, other) = (keys.at(at), keys.at(&[&at[0], &at[1], &n[0]]));
                n[0].lt(&at[2]).select(other.ge(&own), other.gt(own)).to_i32()
            })
        })?;
        length = (blocks - 1) * k + k.min(length - (blocks - 1) * block);
        let winners = graph.map(Element::I32, &[rows, length], |at| {
            let (own, rank) = (&at[1] / k, &at[1] % k);
            let has_rank = |n: &[Expr]| ranks.at(&[&at[0], &own, &n[0]]).eq(&rank).select(&n[0], 0);
            place(&at[0], &own * block + Expr::reduce(Reduction::Max, &[block], has_rank))
        })?;
        if blocks == 1 {
            return Ok(winners);
        }
        places = Some(winners);
    }
}
