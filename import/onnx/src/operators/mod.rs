//! ONNX's operators as calls on a graph. Each family has a table, and an operator is one entry of it.
//!
//! An entry gives its first output, and leaves any others in [`Op::others`]. It never panics: every number in the file may
//! be anything. A family's file takes all that is here.

mod attention;
mod elementwise;
mod gathers;
mod movement;
mod normalisations;
mod products;
mod quantised;
mod recurrent;
mod reductions;
mod resize;
mod shapes;
#[cfg(test)]
mod tests;
mod windows;

use kernlet_graph::{Element, Expr, Reduction};

pub(crate) use self::elementwise::cast;
use crate::error::{Result, ensure, refused, unsupported};
use crate::initialisers::{element, size, sizes};
use crate::op::Op;
use crate::tensor::{Builder, Tensor, moved, number, plain_order, product};

pub(crate) type Convert = fn(&mut Op<'_>) -> Result<Tensor>;
type Entry = (&'static str, Convert);

/// Each family, under its name in the manual.
const FAMILIES: &[(&str, &[Entry])] = &[
    ("Arithmetic", elementwise::ARITHMETIC),
    ("Functions", elementwise::FUNCTIONS),
    ("Logic", elementwise::LOGIC),
    ("Products", products::OPERATORS),
    ("Pooling", windows::OPERATORS),
    ("Resampling", resize::OPERATORS),
    ("Reductions", reductions::OPERATORS),
    ("Normalisation", normalisations::OPERATORS),
    ("Attention", attention::OPERATORS),
    ("Recurrent", recurrent::OPERATORS),
    ("Quantised", quantised::OPERATORS),
    ("Movement", movement::OPERATORS),
    ("Indexing", gathers::OPERATORS),
    ("Shapes and constants", shapes::OPERATORS),
];

pub(crate) fn find(name: &str) -> Option<Convert> {
    FAMILIES.iter().flat_map(|family| family.1).find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// One of `rank` axes, which a negative number counts from the end.
pub(crate) fn axis(axis: i64, rank: usize) -> Result<usize> {
    let count = rank as i64;
    ensure!((-count..count).contains(&axis), "it names axis {axis}, but there are {rank}");
    Ok(axis.rem_euclid(count) as usize)
}

/// Several, none of them twice. `None` stands for all.
fn axes(named: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    let Some(named) = named else { return Ok(plain_order(rank)) };
    let axes = named.iter().map(|&named| axis(named, rank)).collect::<Result<Vec<_>>>()?;
    ensure!((0..axes.len()).all(|n| !axes[..n].contains(&axes[n])), "it names an axis twice");
    Ok(axes)
}

/// The shape that both broadcast to.
fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let rank = a.len().max(b.len());
    let extent =
        |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    let both = |axis| match (extent(a, axis), extent(b, axis)) {
        (1, extent) | (extent, 1) => Ok(extent),
        (extent, other) if extent == other => Ok(extent),
        _ => refused(format!("the shapes {a:?} and {b:?} do not broadcast")),
    };
    (0..rank).map(both).collect()
}

/// Gives `x` back if it broadcasts to this shape.
fn within(x: Tensor, shape: &[usize]) -> Result<Tensor> {
    ensure!(broadcast(&x.shape, shape)? == shape, "the shape {:?} does not broadcast to {shape:?}", x.shape);
    Ok(x)
}

/// The same shape, with another extent on these axes.
fn resized(shape: &[usize], axes: &[usize], extent: usize) -> Vec<usize> {
    shape.iter().enumerate().map(|(axis, &own)| if axes.contains(&axis) { extent } else { own }).collect()
}

/// A number, or a list of them, with the axes of `shape`. The list lies along `axis`.
fn along(builder: &mut Builder, list: &Tensor, shape: &[usize], axis: usize) -> Result<Tensor> {
    within(builder.reshape(list, &resized(&vec![1; shape.len()], &[axis], list.len()))?, shape)
}

/// Whether a coordinate lies on an axis of this extent.
fn is_inside(coordinate: &Expr, extent: usize) -> Expr {
    coordinate.ge(0) & coordinate.lt(extent)
}
