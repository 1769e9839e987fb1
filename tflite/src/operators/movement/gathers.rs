//! The operators that read where another tensor says. An index that is computed at run time is clamped to its axis.

use super::*;
use crate::schema::{GatherOptions, OneHotOptions};

pub(super) fn gather(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, options, list) = (op.input(0)?, op.options::<GatherOptions>()?, op.input_shape(1)?);
    let along = axis(options.axis, x.shape().len())?;
    let batches = size(
        i64::from(options.batch_dims) + if options.batch_dims < 0 { list.len() as i64 } else { 0 },
        "batch axes",
    )?;
    let agree = batches <= along && list.get(..batches) == Some(&x.shape()[..batches]);
    ensure!(agree, "{:?} and {list:?} do not share {batches} batch axes before axis {along}", x.shape());
    let shape = [&x.shape()[..along], &list[batches..], &x.shape()[along + 1..]].concat();
    let Some(indices) = indices(op, 1, &x.shape()[along..=along])? else {
        return op.give_map(&shape, |at| x.at(at));
    };
    op.give_map(&shape, |at| {
        let (picks, after) = at[along..].split_at(list.len() - batches);
        x.at(&[&at[..along], &[indices.at(&[&at[..batches], picks].concat())], after].concat())
    })
}

pub(super) fn gather_nd(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, mut shape) = (op.input(0)?, op.input_shape(1)?);
    let Some(depth) = shape.pop().filter(|&depth| depth <= x.shape().len()) else {
        return malformed(format!("its indices do not suit the shape {:?}", x.shape()));
    };
    let outer = shape.len();
    shape.extend(&x.shape()[depth..]);
    let Some(indices) = indices(op, 1, &x.shape()[..depth])? else {
        return op.give_map(&shape, |at| x.at(at));
    };
    give_moved(op, x, &shape, |at, n| match n.checked_sub(depth) {
        Some(inner) => at[outer + inner].clone(),
        None => indices.at(&[&at[..outer], &[n.into()]].concat()),
    })
}

/// A table of bytes gives floats if the output is declared so.
pub(super) fn embedding(op: &mut Op<'_, '_>) -> Result<()> {
    let table = op.input(1)?;
    ensure!(
        table.shape().len() >= 2 && op.input_shape(0)?.len() == 1,
        "it takes a list of indices, and a table of rows"
    );
    let Some(indices) = indices(op, 0, &table.shape()[..1])? else {
        return unsupported("on an empty tensor");
    };
    let shape = [&[indices.len()], &table.shape()[1..]].concat();
    let place = |at: &[Expr]| [&[indices.at(&at[..1])], &at[1..]].concat();
    if table.element().is_float() || !op.output_element(0)?.is_float() {
        return op.give_map(&shape, |at| table.at(&place(at)));
    }
    let channels = op.channels(1)?;
    let scales: Vec<_> = channels.each.iter().map(|channel| channel.scale).collect();
    let scales = op.graph().constant_from(&[scales.len()], &scales)?;
    op.give_map(&shape, |at| {
        let place = place(at);
        // LiteRT has no zero point here, and old files call signed bytes `UINT8`.
        let level =
            if table.element() == Element::U8 { table.at(&place) << 24 >> 24 } else { table.at(&place) };
        level.to_f32() * scales.at_index(&place[channels.axis])
    })
}

pub(super) fn one_hot(op: &mut Op<'_, '_>) -> Result<()> {
    let indices = op.input_of(0, &[Element::I32, Element::I64])?;
    let (depth, on, off) = (size(op.integer(1, "depth")?, "depth")?, scalar(op, 2)?, scalar(op, 3)?);
    let (along, mut shape) =
        (axis(op.options::<OneHotOptions>()?.axis, indices.shape().len() + 1)?, indices.shape().to_vec());
    shape.insert(along, depth);
    op.give_map(&shape, |at| {
        indices.at(&[&at[..along], &at[along + 1..]].concat()).eq(&at[along]).select(on, off)
    })
}

/// Input `n`, unless it is empty. Its elements index axes of these extents in turn, and constant ones must be in range.
fn indices(op: &mut Op<'_, '_>, n: usize, extents: &[usize]) -> Result<Option<Value>> {
    if op.is_constant(n)? {
        for (index, &extent) in op.integers(n, "indices")?.into_iter().zip(extents.iter().cycle()) {
            ensure!((0..extent as i64).contains(&index), "it takes element {index} of {extent}");
        }
    }
    op.has_input(n)?.then(|| op.input_of(n, &[Element::I16, Element::I32, Element::I64])).transpose()
}
