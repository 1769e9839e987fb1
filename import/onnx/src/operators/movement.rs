//! The operators that move elements and compute nothing. Each is arithmetic on coordinates.

use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    ("CenterCropPad", |op| {
        let (x, extents) = (op.input(0)?, op.required("shape", 1)?);
        let axes = axes(op.integers("axes", None)?, x.rank())?;
        ensure!(axes.len() == extents.len(), "it has {} extents for {} axes", extents.len(), axes.len());
        let mut sides = vec![[0; 2]; x.rank()];
        for (axis, extent) in axes.into_iter().zip(sizes(&extents, "extent")?) {
            let more = extent as i64 - x.shape[axis] as i64;
            sides[axis] = [more / 2, more - more / 2];
        }
        padded(op, &x, &sides, "constant", number(x.element, 0.0))
    }),
    ("Concat", |op| {
        let parts = op.inputs()?;
        let axis = op.axis(0, parts[0].rank())?;
        join(op, &parts, axis)
    }),
    ("DepthToSpace", |op| {
        let (x, block) = (op.ranked(0, 4..=4)?, block_size(op)?);
        let (is_depth_last, depth) =
            (op.choice("mode", &["DCR", "CRD"])? == "DCR", x.shape[1] / (block * block));
        ensure!(
            depth * block * block == x.shape[1],
            "{} channels are not blocks of {block}×{block}",
            x.shape[1]
        );
        op.map(
            x.element,
            &[x.shape[0], depth, x.shape[2].saturating_mul(block), x.shape[3].saturating_mul(block)],
            &x.order,
            |at| {
                let place = &at[2] % block * block + &at[3] % block;
                let channel =
                    if is_depth_last { place * depth + &at[1] } else { &at[1] * (block * block) + place };
                x.at(&[at[0].clone(), channel, &at[2] / block, &at[3] / block])
            },
        )
    }),
    ("Expand", |op| {
        let x = op.input(0)?;
        let shape = broadcast(&x.shape, &sizes(&op.required("shape", 1)?, "extent")?)?;
        op.map(x.element, &shape, &x.order, |at| x.at(at))
    }),
    ("Pad", pad),
    ("ReverseSequence", |op| {
        let x = op.ranked(0, 2..)?;
        let [batch, time] = [axis(op.integer("batch_axis", 1), 2)?, axis(op.integer("time_axis", 0), 2)?];
        let lens = op.input(1).and_then(|lens| along(op, &lens, &x.shape, batch))?;
        op.like(&x, |at| {
            x.at(&moved(at, time, at[time].lt(lens.at(at)).select(lens.at(at) - &at[time] - 1, &at[time])))
        })
    }),
    ("Slice", slice),
    ("SpaceToDepth", |op| {
        let (x, block) = (op.ranked(0, 4..=4)?, block_size(op)?);
        ensure!(
            x.shape[2..].iter().all(|extent| extent.is_multiple_of(block)),
            "the shape {:?} is not blocks of {block}×{block}",
            x.shape
        );
        let depth = x.shape[1];
        op.map(
            x.element,
            &[x.shape[0], depth.saturating_mul(block * block), x.shape[2] / block, x.shape[3] / block],
            &x.order,
            |at| {
                let place = &at[1] / depth;
                x.at(&[
                    at[0].clone(),
                    &at[1] % depth,
                    &at[2] * block + &place / block,
                    &at[3] * block + &place % block,
                ])
            },
        )
    }),
    ("Split", split),
    ("Tile", |op| {
        let (x, counts) = (op.input(0)?, sizes(&op.required("repeats", 1)?, "repeats")?);
        ensure!(counts.len() == x.rank(), "it has {} repeats for the shape {:?}", counts.len(), x.shape);
        let shape: Vec<_> =
            x.shape.iter().zip(counts).map(|(extent, count)| extent.saturating_mul(count)).collect();
        op.map(x.element, &shape, &x.order, |at| {
            x.at(&at.iter().zip(&x.shape).map(|(at, &extent)| at % extent).collect::<Vec<_>>())
        })
    }),
    ("Transpose", |op| {
        let x = op.input(0)?;
        let axes = axes(
            op.integers("perm", None)?.or_else(|| Some((0..x.rank() as i64).rev().collect())),
            x.rank(),
        )?;
        ensure!(axes.len() == x.rank(), "its `perm` must name each of {} axes", x.rank());
        Ok(x.transposed(&axes))
    }),
    ("Trilu", |op| {
        let (x, is_upper) = (op.ranked(0, 2..)?, op.flag("upper", true));
        let k = op.optional(1).map_or(0.into(), |k| k.at(&[]));
        op.like(&x, |at| {
            let diagonal = &at[x.rank() - 1] - &at[x.rank() - 2];
            (if is_upper { diagonal.ge(k) } else { diagonal.le(k) }).select(x.at(at), number(x.element, 0.0))
        })
    }),
];

fn block_size(op: &Op<'_>) -> Result<usize> {
    let block = op.integer("blocksize", 0);
    ensure!((1..1 << 15).contains(&block), "its `blocksize` cannot be {block}");
    Ok(block as usize)
}

/// Puts tensors end to end along an axis. There is at least one.
pub(super) fn join(builder: &mut Builder, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    /// More than these are joined in two rounds, to keep each kernel short.
    const MOST: usize = 32;
    if parts.len() > MOST {
        let joined =
            parts.chunks(MOST).map(|parts| join(builder, parts, axis)).collect::<Result<Vec<_>>>()?;
        return join(builder, &joined, axis);
    }
    let (mut shape, mut starts) = (resized(&parts[0].shape, &[axis], 0), Vec::new());
    for part in parts {
        ensure!(
            resized(&part.shape, &[axis], shape[axis]) == shape && part.element == parts[0].element,
            "{:?} {:?} does not join {:?} {:?} along axis {axis}",
            part.element,
            part.shape,
            parts[0].element,
            parts[0].shape
        );
        starts.extend((part.len() > 0).then_some((shape[axis], part)));
        shape[axis] = shape[axis].saturating_add(part.shape[axis]);
    }
    let leader = parts.iter().max_by_key(|part| part.len()).unwrap_or(&parts[0]);
    builder.map(leader.element, &shape, &leader.order, |at| {
        let read = |&(start, part): &(usize, &Tensor)| part.at(&moved(at, axis, &at[axis] - start));
        starts[1..]
            .iter()
            .fold(read(&starts[0]), |before, part| at[axis].lt(part.0).select(before, read(part)))
    })
}

fn split(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, count) = (op.input(0)?, op.output_count.max(1));
    let axis = op.axis(0, x.rank())?;
    let (whole, each) = (x.shape[axis], x.shape[axis].div_ceil(count));
    ensure!(op.integer("num_outputs", count as i64) == count as i64, "its `num_outputs` is not {count}");
    let extents = match op.integers("split", 1)? {
        Some(named) => sizes(&named, "split")?,
        None => (0..count).map(|n| whole.saturating_sub(n * each).min(each)).collect(),
    };
    ensure!(
        extents.len() == count && extents.iter().copied().fold(0, usize::saturating_add) == whole,
        "an extent of {whole} does not split into {count} parts of {extents:?}"
    );
    let mut start = 0;
    for extent in extents {
        let part = op.map(x.element, &resized(&x.shape, &[axis], extent), &x.order, |at| {
            x.at(&moved(at, axis, &at[axis] + start))
        })?;
        op.others.push(part);
        start += extent;
    }
    Ok(op.others.remove(0))
}

fn slice(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, starts, ends) = (op.input(0)?, op.required("starts", 1)?, op.required("ends", 2)?);
    let axes = axes(op.integers("axes", 3)?.or_else(|| Some((0..starts.len() as i64).collect())), x.rank())?;
    let steps = op.integers("steps", 4)?.unwrap_or(vec![1; starts.len()]);
    ensure!(
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3] && !steps.contains(&0),
        "its starts, ends, axes and steps do not suit one another"
    );
    let (mut shape, mut moves) = (x.shape.clone(), vec![(0, 1); x.rank()]);
    for (n, &axis) in axes.iter().enumerate() {
        let extent = x.shape[axis] as i64;
        let step = steps[n].clamp(-extent.max(1), extent.max(1));
        let place = |named: i64, least: i64| {
            (if named < 0 { named + extent } else { named }).max(least).min(extent - i64::from(step < 0))
        };
        let (start, end) = (place(starts[n], 0), place(ends[n], -i64::from(step < 0)));
        shape[axis] =
            (((end - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs() as usize);
        moves[axis] = (start as i32, step as i32);
    }
    op.map(x.element, &shape, &x.order, |at| {
        x.at(&at.iter().zip(moves).map(|(at, (start, step))| at * step + start).collect::<Vec<_>>())
    })
}

fn pad(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, pads) = (op.input(0)?, op.required("pads", 1)?);
    let (axes, mode) = (
        axes(op.integers("axes", 3)?, x.rank())?,
        op.choice("mode", &["constant", "reflect", "edge", "wrap"])?,
    );
    ensure!(pads.len() == 2 * axes.len(), "it has {} pads for {} axes", pads.len(), axes.len());
    let mut sides = vec![[0; 2]; x.rank()];
    axes.iter().enumerate().for_each(|(n, &axis)| sides[axis] = [pads[n], pads[axes.len() + n]]);
    let border = op
        .optional(2)
        .map_or_else(|| number(x.element, op.float("value", 0.0).into()), |value| value.at(&[]));
    padded(op, &x, &sides, mode, border)
}

/// A side that is negative is cut off first.
fn padded(builder: &mut Builder, x: &Tensor, sides: &[[i64; 2]], mode: &str, border: Expr) -> Result<Tensor> {
    ensure!(
        sides.as_flattened().iter().all(|side| side.unsigned_abs() < 1 << 30),
        "its pads cannot be {sides:?}"
    );
    let extents = |change: fn(i64) -> i64| {
        sizes(
            &x.shape
                .iter()
                .zip(sides)
                .map(|(&extent, side)| extent as i64 + change(side[0]) + change(side[1]))
                .collect::<Vec<_>>(),
            "extent",
        )
    };
    let (shape, kept) = (extents(|side| side)?, extents(|side| side.min(0))?);
    builder.map(x.element, &shape, &x.order, |at| {
        let (mut from, mut is_kept) = (Vec::new(), Expr::from(true));
        for ((at, side), &extent) in at.iter().zip(sides).zip(&kept) {
            let (inner, period) = (at - side[0].max(0) as i32, (2 * extent).saturating_sub(2).max(1));
            is_kept = is_kept & is_inside(&inner, extent);
            let inner = match mode {
                _ if side[0].max(side[1]) <= 0 => inner,
                "edge" => inner.clamp(0, extent.saturating_sub(1)),
                "wrap" => (inner % extent + extent) % extent,
                "reflect" => (inner.abs() % period).min(-(inner.abs() % period) + period),
                _ => inner,
            };
            from.push(inner - side[0].min(0) as i32);
        }
        if mode == "constant" { is_kept.select(x.at(&from), border) } else { x.at(&from) }
    })
}
