//! Quantised tensors. Every form becomes a dequantisation, an operator on floats, and a quantisation. A product then finds the
//! integers behind its operands, and multiplies those.

use std::rc::Rc;

use super::*;
use crate::tensor::Levels;

pub(super) const OPERATORS: &[Entry] = &[
    ("ConvInteger", |op| {
        let (x, filters) = (op.input(0)?, op.input(1)?);
        let zeros = [parameter(op, 2, &x, 1)?, parameter(op, 3, &filters, 0)?];
        convolution_sums(op, [&x, &zeros[0]], [&filters, &zeros[1]])
    }),
    ("DequantizeLinear", |op| {
        let (axis, to) = (op.integer("axis", 1), op.integer("output_dtype", 0));
        let y = dequantised(op, 0, axis)?;
        if to == 0 { Ok(y) } else { cast(op, &y, element(to)?) }
    }),
    ("DynamicQuantizeLinear", dynamic),
    ("MatMulInteger", |op| {
        let (a, b) = (op.input(0)?, op.input(1)?);
        let zeros = [parameter(op, 2, &a, -2)?, parameter(op, 3, &b, -1)?];
        matrix_sums(op, [&a, &zeros[0]], [&b, &zeros[1]])
    }),
    ("QLinearConv", |op| {
        let (x, filters) = (dequantised(op, 0, 1)?, dequantised(op, 3, 0)?);
        let scaled = |op: &mut Op<'_>, bias: Tensor| {
            let inputs = [bias, op.input(1)?, op.input(4)?];
            elementwise::zip(op, &inputs, Element::F32, |x| x[0].to_f32() * (&x[1] * &x[2]))
        };
        let bias = op.optional(8).map(|bias| scaled(op, bias)).transpose()?;
        products::convolution(op, &x, &filters, bias).and_then(|y| quantised(op, &y, 6, 1))
    }),
    ("QLinearMatMul", |op| {
        let (a, b) = (dequantised(op, 0, -2)?, dequantised(op, 3, -1)?);
        // The product is not rounded to its scales' type.
        let (levels, mut a) = (a.levels.clone(), cast(op, &a, Element::F32)?);
        a.levels = levels;
        products::matrix_product(op, &a, &b).and_then(|y| quantised(op, &y, 6, -2))
    }),
    ("QuantizeLinear", |op| {
        let (x, axis) = (op.input(0)?, op.integer("axis", 1));
        quantised(op, &x, 1, axis)
    }),
];

/// Input `n`, which has the scales or the zero points of `x`, as a tensor of as many axes that broadcasts to it.
fn parameter(op: &mut Op<'_>, n: usize, x: &Tensor, named: i64) -> Result<Tensor> {
    let (block, ones) = (size(op.integer("block_size", 0), "block_size")?, vec![1; x.rank()]);
    match op.optional(n) {
        None => op.map(Element::I32, &ones, &[], |_| 0.into()),
        Some(given) if given.len() == 1 => op.reshape(&given, &ones),
        Some(given) if block > 0 => {
            let axis = axis(named, x.rank())?;
            ensure!(
                given.shape == resized(&x.shape, &[axis], x.shape[axis].div_ceil(block)),
                "blocks of {block} in {:?} do not have the shape {:?}",
                x.shape,
                given.shape
            );
            op.map(given.element, &x.shape, &x.order, |at| given.at(&moved(at, axis, &at[axis] / block)))
        }
        Some(given) if given.rank() == x.rank() && given.rank() > 1 => within(given, &x.shape),
        Some(given) => along(op, &given, &x.shape, axis(named, x.rank())?),
    }
}

/// What input `n` stands for, by the scale and the zero point that follow it.
fn dequantised(op: &mut Op<'_>, n: usize, axis: i64) -> Result<Tensor> {
    let x = op.input(n)?;
    let (scale, zero) =
        (op.input(n + 1).and_then(|_| parameter(op, n + 1, &x, axis))?, parameter(op, n + 2, &x, axis)?);
    let mut y =
        op.map(scale.element, &x.shape, &x.order, |at| (x.at(at) - zero.at(at)).to_f32() * scale.at(at))?;
    y.levels = Some(Rc::new(Levels { x, scale, zero }));
    Ok(y)
}

/// `x` in the scale of input `n`, and the zero point that follows it.
fn quantised(op: &mut Op<'_>, x: &Tensor, n: usize, axis: i64) -> Result<Tensor> {
    let (scale, zero) =
        (op.input(n).and_then(|_| parameter(op, n, x, axis))?, parameter(op, n + 1, x, axis)?);
    let to = match (op.integer("output_dtype", 0), op.optional(n + 1)) {
        (0, zero) => zero.map_or(Element::U8, |zero| zero.element),
        (named, _) => element(named)?,
    };
    let (least, most) = match to {
        Element::U8 => (0, 255),
        Element::I8 => (-128, 127),
        Element::I16 => (-32_768, 32_767),
        other => return unsupported(format!("to {other:?}")),
    };
    op.map(to, &x.shape, &x.order, |at| {
        ((x.at(at).to_f32() / scale.at(at)).round_ties_even() + zero.at(at).to_f32())
            .clamp(least, most)
            .to_i32()
    })
}

fn dynamic(op: &mut Op<'_>) -> Result<Tensor> {
    let x = op.input(0)?;
    let mut extreme = |how| {
        reductions::reduced(op, &x, &plain_order(x.rank()), how, Expr::clone, |extreme, _| extreme)
            .map(|extreme| extreme.at(&[]))
    };
    let (least, most) = (extreme(Reduction::Min)?.min(0), extreme(Reduction::Max)?.max(0));
    let scale = op.map(Element::F32, &[], &[], |_| most.eq(&least).select(1.0, (&most - &least) / 255))?;
    let zero =
        op.map(Element::U8, &[], &[], |_| (-least / scale.at(&[])).round_ties_even().clamp(0, 255).to_i32())?;
    let y = op.map(Element::U8, &x.shape, &x.order, |at| {
        ((x.at(at) / scale.at(&[])).round_ties_even().to_i32() + zero.at(&[])).clamp(0, 255)
    });
    op.others = vec![scale, zero];
    y
}

/// The bytes behind two operands, if the first has one scale, and the second one for each place on `axis` at most.
pub(super) fn operands<'a>(x: &'a Tensor, weights: &'a Tensor, axis: usize) -> Option<[&'a Levels; 2]> {
    let (x, weights) = (x.levels.as_deref()?, weights.levels.as_deref()?);
    let is_per_channel = product(&resized(&weights.scale.shape, &[axis], 1)) == 1;
    (x.scale.len() == 1 && is_per_channel && x.x.element.size() == 1 && weights.x.element.size() == 1)
        .then_some([x, weights])
}

/// What the sums of two operands' integers stand for. Their channels lie along `axis`.
pub(super) fn rescaled(
    builder: &mut Builder,
    sums: &Tensor,
    [x, weights]: [&Levels; 2],
    axis: usize,
) -> Result<Tensor> {
    let scales = along(builder, &weights.scale, &sums.shape, axis)?;
    let scales = builder.map(Element::F32, &scales.shape, &[], |at| scales.at(at) * x.scale.at(&[]))?;
    builder.map(Element::F32, &sums.shape, &sums.order, |at| sums.at(at).to_f32() * scales.at(at))
}

/// A tensor and its zero point as a number. If there is no one such number, it is subtracted here.
fn centred(builder: &mut Builder, [x, zero]: [&Tensor; 2]) -> Result<(Tensor, i32)> {
    let zero = cast(builder, zero, Element::I32)?;
    match builder.bytes(&zero).map(|bytes| bytes.as_chunks().0) {
        Some([first, rest @ ..]) if rest.iter().all(|other| other == first) => {
            Ok((x.clone(), i32::from_le_bytes(*first)))
        }
        _ => Ok((builder.map(Element::I16, &x.shape, &x.order, |at| x.at(at) - zero.at(at))?, 0)),
    }
}

pub(super) fn convolution_sums(op: &mut Op<'_>, x: [&Tensor; 2], filters: [&Tensor; 2]) -> Result<Tensor> {
    let ((x, x_zero), (filters, filter_zero)) = (centred(op, x)?, centred(op, filters)?);
    products::convolution_sums(op, &x, &filters, [x_zero, filter_zero])
}

pub(super) fn matrix_sums(
    builder: &mut Builder,
    [a, a_zero]: [&Tensor; 2],
    b: [&Tensor; 2],
) -> Result<Tensor> {
    let (b, b_zero) = centred(builder, b)?;
    if a_zero.len() > 1 || builder.bytes(a_zero).is_some() || a.rank().min(b.rank()) < 2 {
        let (a, a_zero) = centred(builder, [a, a_zero])?;
        return products::matrix_sums(builder, &a, &b, [a_zero, b_zero]);
    }
    // A zero point that is computed at run time leaves the sums afterwards, so that bytes are multiplied.
    let (sums, depth) = (products::matrix_sums(builder, a, &b, [0, b_zero])?, [b.rank() - 2]);
    let totals = builder.map(Element::I32, &resized(&b.shape, &depth, 1), &[], |at| {
        b.reduce(Reduction::Sum, &depth, at, |at| b.at(at) - b_zero)
    })?;
    builder.like(&sums, |at| sums.at(at) - a_zero.at(&[]) * totals.at(at))
}
