//! The operators that scale elements by a measure of those around them.

use Reduction::{Max, Sum};

use super::reductions::reduced;
use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    ("BatchNormalization", batch),
    ("GroupNormalization", |op| {
        let (x, groups) = (op.ranked(0, 2..)?, size(op.integer("num_groups", 0), "num_groups")?);
        let grouped =
            op.reshape(&x, &[&[x.shape[0], groups, x.shape[1] / groups.max(1)], &x.shape[2..]].concat())?;
        let y = standardised(op, &grouped, &plain_order(grouped.rank())[2..], true)?.0;
        // Before version 21 the scale and the bias are for groups, and not for channels.
        let y = if op.version() < 21 {
            by_channel(op, &y)?
        } else {
            op.reshape(&y, &x.shape).and_then(|y| by_channel(op, &y))?
        };
        op.reshape(&y, &x.shape).and_then(|y| cast(op, &y, x.element))
    }),
    ("InstanceNormalization", |op| {
        let x = op.ranked(0, 2..)?;
        let y = standardised(op, &x, &plain_order(x.rank())[2..], true)?.0;
        by_channel(op, &y).and_then(|y| cast(op, &y, x.element))
    }),
    ("LayerNormalization", |op| layer(op, true)),
    ("LogSoftmax", |op| rows(op).and_then(|(x, axes)| softmax(op, &x, &axes, true))),
    ("LpNormalization", |op| {
        let x = op.input(0)?;
        let axes = [op.axis(-1, x.rank())?];
        let lengths = match op.integer("p", 2) {
            1 => reduced(op, &x, &axes, Sum, Expr::abs, |sum, _| sum)?,
            2 => reduced(op, &x, &axes, Sum, |x| x * x, |sum, _| sum.sqrt())?,
            p => return refused(format!("its `p` cannot be {p}")),
        };
        op.like(&x, |at| lengths.at(at).eq(0).select(0.0, x.at(at) / lengths.at(at)))
    }),
    ("LRN", |op| {
        let (x, size) = (op.ranked(0, 2..)?, size(op.integer("size", 0), "size")?);
        let (alpha, beta, bias) = (op.float("alpha", 1e-4), op.float("beta", 0.75), op.float("bias", 1.0));
        op.like(&x, |at| {
            let squares = Expr::reduce(Sum, &[size], |n| {
                let channel = &at[1] + &n[0] - size.saturating_sub(1) / 2;
                let other = x.at(&moved(at, 1, &channel));
                is_inside(&channel, x.shape[1]).select(&other * &other, 0)
            });
            x.at(at) / (squares * (alpha / size as f32) + bias).powf(beta)
        })
    }),
    ("MeanVarianceNormalization", |op| {
        let x = op.input(0)?;
        let axes = axes(op.integers("axes", None)?.or(Some(vec![0, 2, 3])), x.rank())?;
        let [mean, variance] = moments(op, &x, &axes, true)?;
        op.like(&x, |at| (x.at(at) - mean.at(at)) / (variance.at(at).sqrt() + 1e-9))
    }),
    ("RMSNormalization", |op| layer(op, false)),
    ("Softmax", |op| rows(op).and_then(|(x, axes)| softmax(op, &x, &axes, false))),
];

/// The input of a softmax, and the axes of its rows. Before version 13 those run from `axis` to the last.
pub(super) fn rows(op: &Op<'_>) -> Result<(Tensor, Vec<usize>)> {
    let x = op.input(0)?;
    let axes = if op.version() < 13 {
        (op.axis(1, x.rank())?..x.rank()).collect()
    } else {
        vec![op.axis(-1, x.rank())?]
    };
    Ok((x, axes))
}

pub(super) fn softmax(
    builder: &mut Builder,
    x: &Tensor,
    axes: &[usize],
    is_logarithm: bool,
) -> Result<Tensor> {
    let greatest = reduced(builder, x, axes, Max, Expr::clone, |most, _| most)?;
    let powers = builder.map(Element::F32, &x.shape, &x.order, |at| (x.at(at) - greatest.at(at)).exp())?;
    if is_logarithm {
        let logarithms = reduced(builder, &powers, axes, Sum, Expr::clone, |sum, _| sum.ln())?;
        return builder.like(x, |at| x.at(at) - greatest.at(at) - logarithms.at(at));
    }
    let inverses = reduced(builder, &powers, axes, Sum, Expr::clone, |sum, _| Expr::from(1.0) / sum)?;
    builder.like(x, |at| powers.at(at) * inverses.at(at))
}

/// The mean along these axes, or 0 if it is not centred, and the mean square about that.
fn moments(builder: &mut Builder, x: &Tensor, axes: &[usize], is_centred: bool) -> Result<[Tensor; 2]> {
    let (shape, count) =
        (resized(&x.shape, axes, 1), product(&axes.iter().map(|&axis| x.shape[axis]).collect::<Vec<_>>()));
    let mean = builder.map(Element::F32, if is_centred { &shape } else { &[] }, &x.order, |at| {
        if is_centred { x.reduce(Sum, axes, at, |at| x.at(at)) / count } else { 0.0.into() }
    })?;
    let variance = builder.map(Element::F32, &shape, &x.order, |row| {
        x.reduce(Sum, axes, row, |at| (x.at(at) - mean.at(row)) * (x.at(at) - mean.at(row))) / count
    })?;
    Ok([mean, variance])
}

/// `x` less its mean and over its deviation, in `F32`; and that mean, and the inverse of that deviation.
fn standardised(
    op: &mut Op<'_>,
    x: &Tensor,
    axes: &[usize],
    is_centred: bool,
) -> Result<(Tensor, [Tensor; 2])> {
    let ([mean, variance], epsilon) = (moments(op, x, axes, is_centred)?, op.float("epsilon", 1e-5));
    let inverse = op.like(&variance, |at| Expr::from(1.0) / (variance.at(at) + epsilon).sqrt())?;
    Ok((
        op.map(Element::F32, &x.shape, &x.order, |at| (x.at(at) - mean.at(at)) * inverse.at(at))?,
        [mean, inverse],
    ))
}

/// Input `n`, which has a number for each channel of `x`.
fn channels(op: &mut Op<'_>, n: usize, x: &Tensor) -> Result<Tensor> {
    op.input(n).and_then(|list| along(op, &list, &x.shape, 1))
}

/// Times input 1, plus input 2.
fn by_channel(op: &mut Op<'_>, x: &Tensor) -> Result<Tensor> {
    let (scale, bias) = (channels(op, 1, x)?, channels(op, 2, x)?);
    op.like(x, |at| x.at(at) * scale.at(at) + bias.at(at))
}

fn layer(op: &mut Op<'_>, is_centred: bool) -> Result<Tensor> {
    let x = op.input(0)?;
    let (scale, bias) =
        (within(op.input(1)?, &x.shape)?, op.optional(2).map(|bias| within(bias, &x.shape)).transpose()?);
    let axes: Vec<_> = (op.axis(-1, x.rank())?..x.rank()).collect();
    let (y, measures) = standardised(op, &x, &axes, is_centred)?;
    op.others = measures.into();
    op.map(scale.element, &x.shape, &x.order, |at| {
        bias.iter().fold(y.at(at) * scale.at(at), |y, bias| y + bias.at(at))
    })
}

fn batch(op: &mut Op<'_>) -> Result<Tensor> {
    if op.flag("training_mode", false) || !op.flag("spatial", true) {
        return unsupported("in training, or for each pixel");
    }
    let (x, epsilon) = (op.ranked(0, 2..)?, op.float("epsilon", 1e-5));
    let [scale, bias, mean, variance] =
        [channels(op, 1, &x)?, channels(op, 2, &x)?, channels(op, 3, &x)?, channels(op, 4, &x)?];
    let factor =
        elementwise::zip(op, &[scale, variance], Element::F32, |x| &x[0] / (&x[1] + epsilon).sqrt())?;
    let offset =
        elementwise::zip(op, &[bias, mean, factor.clone()], Element::F32, |x| &x[0] - &x[1] * &x[2])?;
    op.like(&x, |at| x.at(at) * factor.at(at) + offset.at(at))
}
