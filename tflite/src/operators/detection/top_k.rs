//! The greatest few elements of each row.

use super::*;

pub(super) fn convert(op: &mut Op<'_, '_>) -> Result<()> {
    use Element::{F16, F32, I8, I16, I32, I64, U8};
    let (x, k) = (op.input_of(0, &[F16, F32, I8, I16, I32, I64, U8])?, size(op.integer(1, "k")?, "k")?);
    let Some((&length, leading)) = x.shape().split_last() else { return malformed("its input has no axes") };
    ensure!(k <= length, "it takes {k} elements of {length}");
    let shape = [leading, &[k]].concat();
    let places = top_k(op.graph(), x.reshape(&[x.len() / length, length])?, k.max(1))?;
    let places = places.reshape(&[leading, &[k.max(1)]].concat())?;
    op.give_map(&shape, |at| x.at(&[&at[..leading.len()], &[places.at(at)]].concat()))?;
    op.give_map(&shape, |at| places.at(at))
}

/// The places of the `k` greatest in each of `[rows, length]`, from the greatest down. `k` is from 1 to `length`.
///
/// An element's rank is the count of those that beat it. So that the work grows with `length × k`, elements are ranked
/// within blocks, and each block's best go on to the next round.
pub(super) fn top_k(graph: &mut Graph, x: Value, k: usize) -> Result<Value> {
    let (rows, mut length) = (x.shape()[0], x.shape()[1]);
    let mut places: Option<Value> = None;
    loop {
        let place = |row: &Expr, n: Expr| places.map_or(n.clone(), |places| places.at(&[row, &n]));
        let block = length.min((4 * k).max(64));
        let blocks = length.div_ceil(block);
        // What fills the last block comes after all the rest, and beats none.
        let keys = graph.map(Element::I32, &[rows, blocks, block], |at| {
            let n = &at[1] * block + &at[2];
            n.lt(length).select(key(x.element(), x.at(&[&at[0], &place(&at[0], n.clone())])), i32::MIN)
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

/// An `i32` in the same order. Unlike floats, these give a NaN a rank of its own.
fn key(element: Element, x: Expr) -> Expr {
    if !element.is_float() {
        return x;
    }
    let bits = x.to_bits().to_i32();
    bits.lt(0).select(-(&bits & i32::MAX), &bits)
}
