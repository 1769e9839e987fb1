//! The operators that move elements and compute nothing, on any type. Each is arithmetic on coordinates.

mod blocks;
mod gathers;
mod joins;
mod pads;
mod shapes;
mod slices;

use super::*;

/// These read or change only shapes.
pub(super) const SHAPES: &[Entry] = &[
    (Code::BROADCAST_ARGS, |op| {
        let shape = broadcast(&op.sizes(0, "shape")?, &op.sizes(1, "shape")?)?;
        shapes::give_sizes(op, &[shape.len()], &shape)
    }),
    (Code::EXPAND_DIMS, shapes::expand),
    (Code::RANGE, shapes::range),
    (Code::RANK, |op| op.input_shape(0).and_then(|shape| shapes::give_sizes(op, &[], &[shape.len()]))),
    (Code::RESHAPE, shapes::reshape),
    (Code::SHAPE, |op| op.input_shape(0).and_then(|shape| shapes::give_sizes(op, &[shape.len()], &shape))),
    (Code::SQUEEZE, shapes::squeeze),
];

pub(super) const OPERATORS: &[Entry] = &[
    (Code::BATCH_TO_SPACE_ND, blocks::batch_to_space),
    (Code::BROADCAST_TO, |op| {
        let (x, shape) = (op.input(0)?, op.sizes(1, "shape")?);
        ensure!(
            broadcast(x.shape(), &shape)? == shape,
            "the shape {:?} does not broadcast to {shape:?}",
            x.shape()
        );
        op.give_map(&shape, |at| x.at(at))
    }),
    (Code::CONCATENATION, joins::concatenate),
    // A sparse constant is dense once it is read.
    (Code::DENSIFY, |op| op.input(0).and_then(|x| op.give(x))),
    (Code::DEPTH_TO_SPACE, blocks::depth_to_space),
    (Code::DYNAMIC_UPDATE_SLICE, slices::update),
    (Code::EMBEDDING_LOOKUP, gathers::embedding),
    (Code::FILL, |op| {
        let (shape, value) = (op.sizes(0, "shape")?, scalar(op, 1)?);
        op.give_map(&shape, |_| value)
    }),
    (Code::GATHER, gathers::gather),
    (Code::GATHER_ND, gathers::gather_nd),
    (Code::MIRROR_PAD, pads::mirror),
    (Code::ONE_HOT, gathers::one_hot),
    (Code::PACK, joins::pack),
    (Code::PAD, pads::constant),
    (Code::PADV2, pads::constant),
    (Code::REVERSE_V2, |op| {
        let x = op.input(0)?;
        let axes = op.integers(1, "axes")?.into_iter().map(|named| axis(named, x.shape().len()));
        let axes = axes.collect::<Result<Vec<_>>>()?;
        give_moved(op, x, x.shape(), |at, n| {
            if axes.contains(&n) { -&at[n] + (x.shape()[n] - 1) } else { at[n].clone() }
        })
    }),
    (Code::SLICE, slices::slice),
    (Code::SPACE_TO_BATCH_ND, blocks::space_to_batch),
    (Code::SPACE_TO_DEPTH, blocks::space_to_depth),
    (Code::SPLIT, joins::split),
    (Code::SPLIT_V, joins::split_unevenly),
    (Code::STRIDED_SLICE, slices::strided),
    (Code::TILE, |op| {
        let (x, counts) = (op.input(0)?, op.sizes(1, "multiples")?);
        ensure!(
            counts.len() == x.shape().len(),
            "it has {} multiples for the shape {:?}",
            counts.len(),
            x.shape()
        );
        let shape: Vec<_> =
            x.shape().iter().zip(counts).map(|(extent, count)| extent.saturating_mul(count)).collect();
        give_moved(op, x, &shape, |at, n| &at[n] % x.shape()[n])
    }),
    (Code::TRANSPOSE, |op| {
        let x = op.input(0)?;
        let order = op.integers(1, "permutation")?.into_iter().map(|named| axis(named, x.shape().len()));
        let (order, rank) = (order.collect::<Result<Vec<_>>>()?, x.shape().len());
        ensure!(
            order.len() == rank && (0..rank).all(|n| order.contains(&n)),
            "its permutation must name each of {rank} axes once"
        );
        transposed(op, x, &order).and_then(|y| op.give(y))
    }),
    (Code::UNPACK, joins::unpack),
    (Code::ZEROS_LIKE, |op| {
        let (shape, zero) = (op.input_shape(0)?, number(op.output_element(0)?, 0));
        op.give_map(&shape, |_| zero)
    }),
];

/// Gives the tensor that takes its element `at` from `x`, where the coordinate on axis `n` is `from(at, n)`.
fn give_moved(
    op: &mut Op<'_, '_>,
    x: Value,
    shape: &[usize],
    from: impl Fn(&[Expr], usize) -> Expr,
) -> Result<()> {
    op.give_map(shape, |at| x.at(&(0..x.shape().len()).map(|n| from(at, n)).collect::<Vec<_>>()))
}

/// Axis `n` of the result is axis `order[n]` of `x`.
fn transposed(op: &mut Op<'_, '_>, x: Value, order: &[usize]) -> Result<Value> {
    let shape: Vec<_> = order.iter().map(|&n| x.shape()[n]).collect();
    Ok(op.graph().map(x.element(), &shape, |at| {
        let mut from = at.to_vec();
        order.iter().zip(at).for_each(|(&n, coordinate)| from[n] = coordinate.clone());
        x.at(&from)
    })?)
}

/// The one element of input `n`.
fn scalar(op: &mut Op<'_, '_>, n: usize) -> Result<Expr> {
    let value = op.input(n)?;
    ensure!(value.len() == 1, "input {n} must be one number, but has the shape {:?}", value.shape());
    Ok(value.at_index(0))
}

/// A number, in the type that an element is read as.
fn number(element: Element, number: i32) -> Expr {
    match element {
        Element::Bool => (number != 0).into(),
        Element::U32 => (number as u32).into(),
        Element::F16 | Element::F32 => (number as f32).into(),
        _ => number.into(),
    }
}
