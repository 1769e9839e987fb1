//! Operators that keep their last few inputs, and drop the oldest at each run.

use kernlet_graph::Reduction;

use super::*;
use crate::operators::quantised::{Multiplier, dequantised, fused, levels};

/// Each filter weighs the features of the input, and then its own last results. A unit adds up `rank` filters.
pub(super) fn svdf(op: &mut Op<'_, '_>) -> Result<()> {
    const STATE: usize = 4;
    let options: schema::SVDFOptions = op.options()?;
    let x = op.input_of(0, &[Element::F32, Element::I8])?;
    let is_float = x.element().is_float();
    let weights = if is_float { dequantised(op, 2)? } else { op.input_of(2, &[Element::I8, Element::I16])? };
    let (&[batch, _], &[filters, memory]) = (x.shape(), weights.shape()) else {
        return malformed("its input and its weights must have 2 axes");
    };
    let rank = positive(options.rank, "rank")?;
    ensure!(filters % rank == 0, "its {filters} filters do not make units of {rank}");
    let (units, element) = (filters / rank, weights.element());
    let before = state(op, STATE, element, [batch, filters, memory])?;
    let Quantisation { scale: step, zero_point: zero, .. } = before.quantisation();

    let rules = Rules { bias: None, ..Rules::matrix(filters, options.asymmetric_quantize_inputs) };
    let (least, most) = levels(element).into_inner();
    let stored = |y: Expr| if is_float { y } else { (y + zero).clamp(least, most) };
    let newest = Layer::dense(op, x, &rules, step)?.multiply(op.graph(), x, element, stored)?;
    let after = shift(op.graph(), before, newest.reshape(&[batch, filters, 1])?, 2)?;
    op.assign(STATE, after)?;

    let (terms, sum_element) = (rank * memory, if is_float { Element::F32 } else { Element::I32 });
    let (history, by) = (after.reshape(&[batch, units, terms])?, weights.reshape(&[units, terms])?);
    let bias = op
        .has_input(3)?
        .then(|| Ok::<_, Fault>(op.input_of(3, &[sum_element])?.reshape(&[units])?))
        .transpose()?;
    let sum = |at: &[Expr]| {
        let sum = Expr::reduce(Reduction::Sum, &[terms], |term| {
            (history.at(&[&at[0], &at[1], &term[0]]) - zero) * by.at(&[&at[1], &term[0]])
        });
        bias.iter().fold(sum, |sum, bias| sum + bias.at(at))
    };
    if is_float {
        let activate = function(options.fused_activation_function)?;
        return op.give_map(&[batch, units], |at| activate(sum(at)));
    }
    // The references apply no activation to integers, and leave it to the range of the result.
    let (to, saturate) = (op.output_quantisation(0)?, fused(op, Activation::NONE)?);
    let multiplier =
        Multiplier::new(f64::from(step) * f64::from(weights.quantisation().scale) / f64::from(to.scale))?;
    op.give_map(&[batch, units], |at| saturate(multiplier.apply(sum(at)) + to.zero_point))
}

/// Its second output, if it has one, is true at the end of each period.
pub(super) fn circular_buffer(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, shape) = (op.input_of(0, &[Element::I8])?, op.declared_shape(0)?);
    let (&[1, 1, width, depth], &[1, slots, ..]) = (x.shape(), &shape[..]) else {
        return unsupported(format!("from the shape {:?} to {shape:?}", x.shape()));
    };
    ensure!(shape[2..] == [width, depth], "a buffer of shape {shape:?} cannot take {:?}", x.shape());
    let period = match op.custom_number("cycles_max")?.map_or(0, |period| period as i32) {
        period @ 1.. => period,
        // TFLite Micro guesses it from the shape, and for one shape also from the models that it has loaded before.
        _ if matches!(slots, 5 | 13 | 25) => 1,
        _ if (width, depth) == (2, 96) => return unsupported("with no period"),
        _ => 2,
    };
    if period > 1 && op.output_count() == 1 {
        return unsupported("that ends some runs early");
    }
    // It holds each integer less the zero point, wrapped around, so that zeros are what it starts with.
    let zero = op.output_quantisation(0)?.zero_point;
    let before = op.zeroed_state(Element::I8, &shape)?;
    let newest = op.graph().map(Element::I8, x.shape(), |at| x.at(at) - zero)?;
    let after = shift(op.graph(), before, newest, 1)?;
    op.update(before, after)?;
    op.give_map(&shape, |at| after.at(at) + zero)?;
    if op.output_count() == 1 {
        return Ok(());
    }
    let (before, shape) = (op.zeroed_state(Element::I32, &[])?, op.declared_shape(1)?);
    let runs = op.graph().map(Element::I32, &[], |_| (before.at_index(0) + 1) % period)?;
    op.update(before, runs)?;
    op.give_map(&shape, |_| runs.at_index(0).eq(0))
}

/// Drops the first of `history` along an axis, and puts `newest` last.
fn shift(graph: &mut Graph, history: Value, newest: Value, axis: usize) -> Result<Value> {
    Ok(graph.map(history.element(), history.shape(), |at| {
        let mut next = at.to_vec();
        next[axis] = &at[axis] + 1;
        next[axis].lt(history.shape()[axis]).select(history.at(&next), newest.at(at))
    })?)
}
