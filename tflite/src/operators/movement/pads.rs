//! The operators that put a border around a tensor.

use super::*;
use crate::schema::{MirrorPadMode, MirrorPadOptions};

pub(super) fn constant(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input(0)?;
    let sides = sides(op, 1, x.shape().len())?;
    let border = if op.has_input(2)? { scalar(op, 2)? } else { zero(op)? };
    op.give_map(&padded(x.shape(), &sides), |at| {
        let inner: Vec<_> = at.iter().zip(&sides).map(|(coordinate, side)| coordinate - side[0]).collect();
        is_inside(&inner, x.shape()).select(x.at(&inner), border)
    })
}

pub(super) fn mirror(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input(0)?;
    let sides = sides(op, 1, x.shape().len())?;
    // How many elements at an edge are not repeated.
    let skipped: usize = match op.options::<MirrorPadOptions>()?.mode {
        MirrorPadMode::REFLECT => 1,
        MirrorPadMode::SYMMETRIC => 0,
        other => return unsupported(format!("in the mode {other}")),
    };
    let fits = sides.iter().zip(x.shape()).all(|(side, extent)| side[0].max(side[1]) + skipped <= *extent);
    ensure!(fits, "the shape {:?} is too small to mirror into {sides:?}", x.shape());
    give_moved(op, x, &padded(x.shape(), &sides), |at, n| {
        let inner = &at[n] - sides[n][0];
        inner.max(-&inner - (1 - skipped)).min(-&inner + (2 * x.shape()[n] - 1 - skipped))
    })
}

/// From input `n`, how much comes before and after on each of `count` axes.
pub(super) fn sides(op: &mut Op<'_, '_>, n: usize, count: usize) -> Result<Vec<[usize; 2]>> {
    let sizes = op.sizes(n, "borders")?;
    ensure!(sizes.len() == 2 * count, "it has {} borders for {count} axes", sizes.len());
    Ok(sizes.as_chunks().0.to_vec())
}

pub(super) fn padded(shape: &[usize], sides: &[[usize; 2]]) -> Vec<usize> {
    shape.iter().zip(sides).map(|(extent, side)| (extent + side[0]).saturating_add(side[1])).collect()
}

/// The element of the output that stands for zero.
pub(super) fn zero(op: &Op<'_, '_>) -> Result<Expr> {
    Ok(number(op.output_element(0)?, op.output_quantisation(0)?.zero_point))
}

pub(super) fn is_inside(at: &[Expr], shape: &[usize]) -> Expr {
    at.iter()
        .zip(shape)
        .fold(true.into(), |inside, (coordinate, &extent)| inside & coordinate.ge(0) & coordinate.lt(extent))
}
