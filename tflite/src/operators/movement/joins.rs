//! The operators that join tensors along an axis, and that split them.

use super::*;
use crate::operators::quantised::look_up;
use crate::schema::{ActivationFunctionType, ConcatenationOptions, PackOptions, UnpackOptions};

pub(super) fn concatenate(op: &mut Op<'_, '_>) -> Result<()> {
    let options: ConcatenationOptions = op.options()?;
    if options.fused_activation_function != ActivationFunctionType::NONE {
        op.lack(format!("with the activation {}", options.fused_activation_function));
    }
    // Scalars join as lists of one.
    let listed = |shape: Vec<usize>| if shape.is_empty() { vec![1] } else { shape };
    let mut shape = listed(op.input_shape(0)?);
    let along = axis(options.axis, shape.len())?;
    let mut parts = Vec::new();
    shape[along] = 0;
    for n in 0..op.input_count() {
        let own = listed(op.input_shape(n)?);
        let fits = own.len() == shape.len() && (0..own.len()).all(|n| n == along || own[n] == shape[n]);
        ensure!(fits, "input {n} has the shape {own:?}, which does not join the first along axis {along}");
        if op.has_input(n)? {
            parts.push((shape[along], part(op, n)?.reshape(&own)?));
        }
        shape[along] = shape[along].saturating_add(own[along]);
    }
    give_joined(op, &shape, along, &parts)
}

pub(super) fn pack(op: &mut Op<'_, '_>) -> Result<()> {
    let each = op.input_shape(0)?;
    let along = axis(op.options::<PackOptions>()?.axis, each.len() + 1)?;
    let with = |extent| [&each[..along], &[extent], &each[along..]].concat();
    let mut parts = Vec::new();
    for n in 0..op.input_count() {
        ensure!(op.input_shape(n)? == each, "input {n} does not have the shape of the first, {each:?}");
        if op.has_input(n)? {
            parts.push((n, part(op, n)?.reshape(&with(1))?));
        }
    }
    give_joined(op, &with(op.input_count()), along, &parts)
}

/// Input `n`. One of bytes is rescaled to the output, as LiteRT does for `UINT8`. The references copy wider types.
fn part(op: &mut Op<'_, '_>, n: usize) -> Result<Value> {
    let (x, to) = (op.input(n)?, op.output_quantisation(0)?);
    let from = x.quantisation();
    ensure!(x.element() == op.output_element(0)?, "input {n} is not of the output's type");
    if !matches!(x.element(), Element::U8 | Element::I8) || from == to {
        return Ok(x);
    }
    let scale = from.scale * (1.0 / to.scale);
    let bias = -from.zero_point as f32 * scale;
    look_up(op, x, x.element(), |level| {
        ((level as f32 * scale + bias).round() as i32).saturating_add(to.zero_point)
    })
}

/// Each part comes with where it starts.
fn give_joined(op: &mut Op<'_, '_>, shape: &[usize], along: usize, parts: &[(usize, Value)]) -> Result<()> {
    op.give_map(shape, |at| {
        let read = |&(start, part): &(usize, Value)| {
            let mut from = at.to_vec();
            from[along] = &at[along] - start;
            part.at(&from)
        };
        parts[1..]
            .iter()
            .fold(read(&parts[0]), |before, part| at[along].lt(part.0).select(before, read(part)))
    })
}

pub(super) fn split(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, count) = (op.input(1)?, op.output_count());
    let along = axis(op.integer(0, "axis")?, x.shape().len())?;
    let extent = x.shape()[along];
    ensure!(extent.is_multiple_of(count), "an extent of {extent} does not split into {count} equal parts");
    give_parts(op, x, along, &vec![extent / count; count])
}

pub(super) fn split_unevenly(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, extents) = (op.input(0)?, op.integers(1, "sizes")?);
    let along = axis(op.integer(2, "axis")?, x.shape().len())?;
    ensure!(
        extents.len() == op.output_count(),
        "it has {} sizes for {} outputs",
        extents.len(),
        op.output_count()
    );
    let (whole, open) = (x.shape()[along], extents.iter().position(|&extent| extent == -1));
    let known = |(n, &extent): (usize, &i64)| if Some(n) == open { Ok(0) } else { size(extent, "sizes") };
    let mut sizes = extents.iter().enumerate().map(known).collect::<Result<Vec<_>>>()?;
    match (whole.checked_sub(sizes.iter().copied().fold(0, usize::saturating_add)), open) {
        (Some(rest), Some(open)) => sizes[open] = rest,
        (Some(0), None) => {}
        _ => return malformed(format!("the sizes {extents:?} do not add up to {whole}")),
    }
    give_parts(op, x, along, &sizes)
}

fn give_parts(op: &mut Op<'_, '_>, x: Value, along: usize, sizes: &[usize]) -> Result<()> {
    let (mut shape, mut start) = (x.shape().to_vec(), 0);
    for &size in sizes {
        shape[along] = size;
        give_moved(op, x, &shape, |at, n| &at[n] + if n == along { start } else { 0 })?;
        start += size;
    }
    Ok(())
}

pub(super) fn unpack(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input(0)?;
    let (along, mut shape) =
        (axis(op.options::<UnpackOptions>()?.axis, x.shape().len())?, x.shape().to_vec());
    let count = shape.remove(along);
    ensure!(count == op.output_count(), "it has {} outputs for an extent of {count}", op.output_count());
    (0..count).try_for_each(|step| {
        op.give_map(&shape, |at| x.at(&[&at[..along], &[step.into()], &at[along..]].concat()))
    })
}
