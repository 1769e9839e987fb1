//! Convolutions and matrix products. Each lays out its operands for the graph's convolution.

use kernlet_graph::{Convolution, Value};

use super::windows::{Span, per_axis, spans, stated};
use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    ("Conv", |op| {
        let (x, filters, bias) = (op.input(0)?, op.input(1)?, op.optional(2));
        convolution(op, &x, &filters, bias)
    }),
    ("ConvTranspose", transposed),
    ("Einsum", einsum),
    ("Gemm", |op| {
        let operand = |n: usize, name: &str| {
            op.ranked(n, 2..=2).map(|x| if op.flag(name, false) { x.transposed(&[1, 0]) } else { x })
        };
        let (a, b, alpha, beta) =
            (operand(0, "transA")?, operand(1, "transB")?, op.float("alpha", 1.0), op.float("beta", 1.0));
        let y = matrix_product(op, &a, &b)?;
        let bias = op.optional(2).map(|bias| within(bias, &y.shape)).transpose()?;
        let times = |x: Expr, factor: f32| if factor == 1.0 { x } else { x * factor };
        op.like(&y, |at| bias.iter().fold(times(y.at(at), alpha), |y, bias| y + times(bias.at(at), beta)))
    }),
    ("MatMul", |op| {
        let (a, b) = (op.input(0)?, op.input(1)?);
        matrix_product(op, &a, &b)
    }),
];

/// The zero points of two operands.
pub(super) type Zeros = [i32; 2];

fn convolve(
    builder: &mut Builder,
    x: Value,
    filters: Value,
    spans: [Span; 2],
    zeros: Zeros,
) -> Result<Value> {
    let mut how = Convolution::default();
    (how.stride, how.dilation, how.padding) =
        (spans.map(|span| span.stride), spans.map(|span| span.dilation), spans.map(|span| span.padding));
    [how.input_zero, how.filter_zero] = zeros;
    builder.spend(0)?;
    Ok(builder.graph.convolve(x, filters, &how)?)
}

/// Multiplies the integers that both were dequantised from, where it can.
pub(super) fn matrix_product(builder: &mut Builder, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let y = match quantised::operands(a, b, b.rank().wrapping_sub(1)).filter(|_| b.rank() > 1) {
        Some([a, b]) => {
            let sums = quantised::matrix_sums(builder, [&a.x, &a.zero], [&b.x, &b.zero])?;
            quantised::rescaled(builder, &sums, [a, b], sums.rank() - 1)?
        }
        None => matrix_sums(builder, a, b, [0; 2])?,
    };
    cast(builder, &y, a.element)
}

/// NumPy's `matmul`. Where `b` has several matrices, they are the groups of a convolution.
pub(super) fn matrix_sums(builder: &mut Builder, a: &Tensor, b: &Tensor, zeros: Zeros) -> Result<Tensor> {
    let (&[ref a_batch @ .., rows, depth], &[ref b_batch @ .., b_depth, columns]) =
        (&a.shape[..], &b.shape[..])
    else {
        ensure!(a.rank() > 0 && b.rank() > 0, "it cannot multiply a scalar");
        let (is_row, is_column) = (a.rank() == 1, b.rank() == 1);
        let a = if is_row { builder.reshape(a, &[1, a.len()])? } else { a.clone() };
        let b = if is_column { builder.reshape(b, &[b.len(), 1])? } else { b.clone() };
        let y = matrix_sums(builder, &a, &b, zeros)?;
        let kept = (0..y.rank())
            .filter(|axis| !(is_row && axis + 2 == y.rank() || is_column && axis + 1 == y.rank()));
        return builder.reshape(&y, &kept.map(|axis| y.shape[axis]).collect::<Vec<_>>());
    };
    ensure!(depth == b_depth, "the shapes {:?} and {:?} cannot be multiplied", a.shape, b.shape);
    let batch = broadcast(a_batch, b_batch)?;
    let (last, shape) =
        (batch.len() + 1, |rows: usize, columns: usize| [&batch[..], &[rows, columns]].concat());
    let b = builder.reshape(b, &[&vec![1; batch.len() - b_batch.len()], &b.shape[..]].concat())?;
    let a = if a_batch == batch {
        a.clone()
    } else {
        builder.map(a.element, &shape(rows, depth), &[], |at| a.at(at))?
    };
    // The axes along which `b` stays the same are pixels, and keep the order that `a` has them in.
    let (groups, pixels): (Vec<usize>, Vec<usize>) =
        a.order.iter().filter(|&&axis| axis < last).partition(|&&axis| axis + 1 < last && b.shape[axis] != 1);
    let count = |axes: &[usize]| product(&axes.iter().map(|&axis| a.shape[axis]).collect::<Vec<_>>());
    let order = [&pixels[..], &groups, &[last]].concat();
    let x = builder.value(&a, &order, &[1, 1, count(&pixels), count(&groups).saturating_mul(depth)])?;
    let filters = builder.value(&b, &order, &[1, 1, depth, count(&groups).saturating_mul(columns)])?;
    Tensor::of(convolve(builder, x, filters, [Span::NONE; 2], zeros)?, &shape(rows, columns), order)
}

/// Multiplies the integers that both were dequantised from, where it can.
pub(super) fn convolution(
    op: &mut Op<'_>,
    x: &Tensor,
    filters: &Tensor,
    bias: Option<Tensor>,
) -> Result<Tensor> {
    let y = match quantised::operands(x, filters, 0) {
        Some([x, filters]) => {
            let sums = quantised::convolution_sums(op, [&x.x, &x.zero], [&filters.x, &filters.zero])?;
            quantised::rescaled(op, &sums, [x, filters], 1)?
        }
        None => convolution_sums(op, x, filters, [0; 2])?,
    };
    biased(op, &y, bias, x.element)
}

fn biased(builder: &mut Builder, y: &Tensor, bias: Option<Tensor>, element: Element) -> Result<Tensor> {
    let Some(bias) = bias.map(|bias| along(builder, &bias, &y.shape, 1)).transpose()? else {
        return cast(builder, y, element);
    };
    builder.map(element, &y.shape, &y.order, |at| y.at(at) + bias.at(at))
}

/// The operator's groups, once its input and its filters are known to have a window of 1 to 3 axes.
fn groups(op: &mut Op<'_>, x: &Tensor, filters: &Tensor) -> Result<usize> {
    ensure!(
        (3..=5).contains(&x.rank()) && filters.rank() == x.rank(),
        "the shape {:?} cannot be convolved with {:?}",
        x.shape,
        filters.shape
    );
    let stated = op.integers("kernel_shape", None)?.map(|taps| sizes(&taps, "kernel_shape")).transpose()?;
    ensure!(
        stated.is_none_or(|taps| taps == filters.shape[2..]),
        "its `kernel_shape` is not that of its filters, {:?}",
        filters.shape
    );
    size(op.integer("group", 1), "group")
}

pub(super) fn convolution_sums(
    op: &mut Op<'_>,
    x: &Tensor,
    filters: &Tensor,
    zeros: Zeros,
) -> Result<Tensor> {
    let groups = groups(op, x, filters)?;
    ensure!(
        filters.shape[1].saturating_mul(groups) == x.shape[1],
        "{groups} groups of filters {:?} do not take {} channels",
        filters.shape,
        x.shape[1]
    );
    let spans = spans(op, &x.shape[2..], &filters.shape[2..])?;
    windowed(op, x, filters, &spans, zeros)
}

/// `x` is `[batch, channels, ...]`, and `filters` is `[results, depth, ...]`.
fn windowed(
    builder: &mut Builder,
    x: &Tensor,
    filters: &Tensor,
    spans: &[Span],
    zeros: Zeros,
) -> Result<Tensor> {
    let (&[batch, channels, ..], &[results, depth, ..]) = (&x.shape[..], &filters.shape[..]) else {
        unreachable!("`groups` has checked")
    };
    let (spatial, shape): (Vec<_>, Vec<_>) = (
        (2..x.rank()).collect(),
        [batch, results].into_iter().chain(spans.iter().map(|span| span.count)).collect(),
    );
    let channels_last = [&[0], &spatial[..], &[1]].concat();
    let (planes, window) = match *spans {
        [across] => (Span::NONE, [Span::NONE, across]),
        [down, across] => (Span::NONE, [down, across]),
        _ => (spans[0], [spans[1], spans[2]]),
    };
    let (input, order) = if spans.len() < 3 {
        (x.clone(), [&spatial[..], &[1, 0]].concat())
    } else {
        // The planes under a window are stacked as channels of one picture.
        let stacked = [batch, channels.saturating_mul(planes.taps), planes.count, x.shape[3], x.shape[4]];
        let plane = |at: &[Expr]| planes.place(&at[2], &(&at[1] % planes.taps));
        let read = |at: &[Expr]| {
            is_inside(&plane(at), planes.len)
                .select(x.at(&moved(&moved(at, 2, plane(at)), 1, &at[1] / planes.taps)), zeros[0])
        };
        (builder.map(x.element, &stacked, &channels_last, read)?, vec![3, 4, 1, 2, 0])
    };
    let input = builder.value(
        &input,
        &channels_last,
        &[batch.saturating_mul(planes.count), window[0].len, window[1].len, input.shape[1]],
    )?;
    let filters = builder.value(
        filters,
        &order,
        &[window[0].taps, window[1].taps, depth.saturating_mul(planes.taps), results],
    )?;
    Tensor::of(convolve(builder, input, filters, window, zeros)?, &shape, channels_last)
}

/// Results that lie alike within a stride take the same taps. So one plain convolution gives each such phase as channels of
/// its own, and a map then interleaves them.
fn transposed(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, weights) = (op.input(0)?, op.input(1)?);
    let (groups, rank) = (groups(op, &x, &weights)?, x.rank() - 2);
    ensure!(
        weights.shape[0] == x.shape[1] && groups > 0 && x.shape[1].is_multiple_of(groups),
        "{groups} groups of filters {:?} do not take {} channels",
        weights.shape,
        x.shape[1]
    );
    let ((auto, given), extra) =
        (stated(op, &x.shape[2..], &weights.shape[2..])?, per_axis(op, "output_padding", rank, 0)?);
    let wanted = op.integers("output_shape", None)?.map(|shape| sizes(&shape, "output_shape")).transpose()?;
    ensure!(
        wanted.as_ref().is_none_or(|shape| shape.len() == rank),
        "its `output_shape` must have {rank} extents"
    );
    let (each, depth) = (weights.shape[1], x.shape[1] / groups);
    let (mut shape, mut starts, mut spans) =
        (vec![x.shape[0], each.saturating_mul(groups)], Vec::new(), Vec::new());
    for (n, span) in given.iter().enumerate() {
        let whole = (span.len - 1).saturating_mul(span.stride).saturating_add(span.reach() + extra[n]);
        let same = auto.starts_with("SAME").then(|| span.len.saturating_mul(span.stride));
        let (start, len) = match wanted.as_ref().map(|shape| shape[n]).or(same) {
            Some(len) => ((whole.saturating_sub(len) + usize::from(auto != "SAME_UPPER")) / 2, len),
            None => (span.padding[0], whole.saturating_sub(span.padding[0] + span.padding[1])),
        };
        ensure!((1..1 << 30).contains(&len) && whole < 1 << 30, "its result cannot have an extent of {len}");
        let (taps, count) =
            (span.reach().div_ceil(span.stride), (start + len).div_ceil(span.stride).max(span.len));
        spans.push(Span { len: span.len, taps, padding: [taps - 1, count - span.len], count, ..Span::NONE });
        starts.push(start);
        shape.push(len);
    }
    let strides: Vec<_> = given.iter().map(|span| span.stride).collect();
    let (phases, phase_step) = (product(&strides), |n: usize| product(&strides[n + 1..]));
    let filters: Vec<_> = [product(&[groups, phases, each]), depth]
        .into_iter()
        .chain(spans.iter().map(|span| span.taps))
        .collect();
    let filters = op.map(weights.element, &filters, &[], |at| {
        let (mut from, mut is_tap) =
            (vec![&at[0] / phases.saturating_mul(each) * depth + &at[1], &at[0] % each], Expr::from(true));
        for (n, span) in given.iter().enumerate() {
            let offset = (-&at[2 + n] + (spans[n].taps - 1)) * span.stride
                + &at[0] / each / phase_step(n) % span.stride;
            is_tap = is_tap & (&offset % span.dilation).eq(0) & offset.lt(span.reach());
            from.push(offset / span.dilation);
        }
        is_tap.select(weights.at(&from), 0)
    })?;
    let sums = windowed(op, &x, &filters, &spans, [0; 2])?;
    let y = op.map(sums.element, &shape, &sums.order, |at| {
        let places = (0..rank).map(|n| (&at[2 + n] + starts[n], strides[n]));
        let phase =
            places.clone().fold(&at[1] / each, |phase, (place, stride)| phase * stride + place % stride);
        sums.at(&[at[0].clone(), phase * each + &at[1] % each]
            .into_iter()
            .chain(places.map(|(place, stride)| place / stride))
            .collect::<Vec<_>>())
    })?;
    let bias = op.optional(2);
    biased(op, &y, bias, x.element)
}

/// A sum of products over the labels that the result lacks.
fn einsum(op: &mut Op<'_>) -> Result<Tensor> {
    let (inputs, equation) = (
        op.inputs()?,
        op.attribute("equation").map_or(String::new(), |equation| equation.text.replace(' ', "")),
    );
    let (terms, result) =
        equation.split_once("->").map_or((&*equation, None), |(terms, result)| (terms, Some(result)));
    ensure!(
        terms.split(',').count() == inputs.len() && equation.len() < 256,
        "the equation `{equation:.256}` does not suit {} inputs",
        inputs.len()
    );
    // The axes under an ellipsis are labelled by how far they are from its end.
    let labels = |term: &str, rank: usize| {
        term.replace(
            "...",
            &(0..(rank + 3).saturating_sub(term.len()) as u8).rev().map(char::from).collect::<String>(),
        )
        .into_bytes()
    };
    let terms: Vec<_> = terms.split(',').zip(&inputs).map(|(term, x)| labels(term, x.rank())).collect();
    let mut extents = std::collections::BTreeMap::new();
    for (term, x) in terms.iter().zip(&inputs) {
        ensure!(term.len() == x.rank(), "the equation `{equation}` does not suit the shape {:?}", x.shape);
        for (&label, &extent) in term.iter().zip(&x.shape) {
            let known = extents.entry(label).or_insert(extent);
            *known = broadcast(&[*known], &[extent])?[0];
        }
    }
    let hidden = extents.keys().filter(|&&label| label < b' ').count();
    let is_once = |label: &u8| {
        label.is_ascii_alphabetic() && terms.iter().flatten().filter(|other| *other == label).count() == 1
    };
    let implied =
        format!("...{}", extents.keys().copied().filter(is_once).map(char::from).collect::<String>());
    let result = result.unwrap_or(&implied);
    let kept = labels(result, (hidden + result.len()).saturating_sub(3));
    ensure!(
        kept.iter().all(|label| extents.contains_key(label)),
        "the equation `{equation}` gives an axis that no input has"
    );
    let summed: Vec<_> = extents.keys().copied().filter(|label| !kept.contains(label)).collect();
    let shape = |labels: &[u8]| labels.iter().map(|label| extents[label]).collect::<Vec<_>>();
    op.map(inputs[0].element, &shape(&kept), &[], |at| {
        Expr::reduce(Reduction::Sum, &shape(&summed), |along| {
            let place: std::collections::HashMap<_, _> =
                kept.iter().zip(at).chain(summed.iter().zip(along)).collect();
            let factor = |n: usize| {
                inputs[n].at(&terms[n].iter().map(|label| place[label].clone()).collect::<Vec<_>>())
            };
            (1..inputs.len()).fold(factor(0), |product, n| product * factor(n))
        })
    })
}
