//! The operators that change a shape or tell it.

use super::*;
use crate::importer::Slot;
use crate::schema::{ReshapeOptions, SqueezeOptions};

pub(super) fn reshape(op: &mut Op<'_, '_>) -> Result<()> {
    let from = op.input_shape(0)?;
    let is_listed = op.input_count() > 1 && op.declared_input(1).is_ok() && op.input_shape(1)?.len() == 1;
    let declared: Vec<i64> = op.declared_output(0)?.shape.iter().map(|&extent| extent.into()).collect();
    let old: Vec<i64> = op.options::<ReshapeOptions<'_>>()?.new_shape.iter().map(i64::from).collect();
    let extents = match old[..] {
        // As in TFLite Micro, the file's shape stands for one that is computed at each run.
        _ if is_listed && !op.is_constant(1)? && op.input_shape(1)? == [declared.len()] => declared,
        _ if is_listed => op.integers(1, "shape")?,
        // Old files write a scalar's shape as [0].
        [0] => Vec::new(),
        [] if declared == [0] && product(&from) == 1 => Vec::new(),
        [] => declared,
        _ => old,
    };
    let known = |&extent: &i64| if extent == -1 { Ok(1) } else { size(extent, "extent") };
    let mut shape = extents.iter().map(known).collect::<Result<Vec<_>>>()?;
    if let Some(open) = extents.iter().position(|&extent| extent == -1) {
        ensure!(!extents[open + 1..].contains(&-1), "its shape leaves more than one extent as -1");
        shape[open] = product(&from) / product(&shape).max(1);
    }
    ensure!(
        product(&shape) == product(&from),
        "the shape {from:?} cannot become {:?}",
        &extents[..extents.len().min(8)]
    );
    give_reshaped(op, shape)
}

pub(super) fn squeeze(op: &mut Op<'_, '_>) -> Result<()> {
    let (from, options) = (op.input_shape(0)?, op.options::<SqueezeOptions<'_>>()?);
    let axes =
        options.squeeze_dims.iter().map(|named| axis(named, from.len())).collect::<Result<Vec<_>>>()?;
    ensure!(axes.iter().all(|&n| from[n] == 1), "it drops an axis of {from:?} whose extent is not 1");
    let is_kept = |&n: &usize| if axes.is_empty() { from[n] != 1 } else { !axes.contains(&n) };
    give_reshaped(op, (0..from.len()).filter(is_kept).map(|n| from[n]).collect())
}

pub(super) fn expand(op: &mut Op<'_, '_>) -> Result<()> {
    let mut shape = op.input_shape(0)?;
    shape.insert(axis(op.integer(1, "axis")?, shape.len() + 1)?, 1);
    give_reshaped(op, shape)
}

fn give_reshaped(op: &mut Op<'_, '_>, mut shape: Vec<usize>) -> Result<()> {
    if shape.contains(&0) {
        return op.give_slot(Slot::Empty(shape));
    }
    // That keeps the axis for the halves of a pair.
    let x = op.stored_input(0)?;
    shape.extend(&x.shape()[op.input_shape(0)?.len()..]);
    op.give(x.reshape(&shape)?)
}

/// Gives a constant, in the declared type.
pub(super) fn give_sizes(op: &mut Op<'_, '_>, shape: &[usize], sizes: &[usize]) -> Result<()> {
    if sizes.is_empty() {
        return op.give_slot(Slot::Empty(shape.into()));
    }
    let sizes: Vec<i32> = sizes.iter().map(|&size| size.try_into().unwrap_or(i32::MAX)).collect();
    let sizes = op.graph().constant_from(shape, &sizes)?;
    op.give_map(shape, |at| sizes.at(at))
}

pub(super) fn range(op: &mut Op<'_, '_>) -> Result<()> {
    let (start, step) = (scalar(op, 0)?, scalar(op, 2)?);
    let is_float = op.input(0)?.element().is_float();
    let mut bound = |n| {
        Ok::<_, Fault>(if is_float {
            op.floats(n, "bounds")?.first().map_or(f64::NAN, |&x| x.into())
        } else {
            op.integer(n, "bounds")? as f64
        })
    };
    let (first, end, by) = (bound(0)?, bound(1)?, bound(2)?);
    let steps = if is_float { ((end as f32 - first as f32) / by as f32).into() } else { (end - first) / by };
    ensure!(steps.is_finite() && steps >= 0.0, "steps of {by} do not lead from {first} to {end}");
    op.give_map(&[steps.ceil() as usize], |at| {
        start + step * if is_float { at[0].to_f32() } else { at[0].clone() }
    })
}
