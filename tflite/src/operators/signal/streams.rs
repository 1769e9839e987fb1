//! The operators that carry samples from run to run.
//!
//! A frame that is not yet whole is all 0. TFLite Micro leaves it unwritten.

use super::*;

pub(super) fn delay(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, &[Element::I16])?;
    let (samples, length) = (rows(x)?.0, size_option(op, "delay_length")?);
    let stream = after_history(op, samples, length)?;
    let delayed = op.graph().map(Element::I16, samples.shape(), |at| stream.at(at))?;
    op.give(delayed.reshape(x.shape())?)
}

/// Cuts a stream into frames that overlap, and says whether all of this run's are whole.
pub(super) fn framer(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, &[Element::I16])?;
    let (size, step) = (positive_option(op, "frame_size")?, positive_option(op, "frame_step")?);
    let (samples, length) = rows(x)?;
    ensure!(length % step == 0, "its {length} samples are not whole steps of {step}");
    // Unless zeros come before the stream, the first frame waits for whole steps to fill it.
    let (history, wait) = if op.custom_integer("prefill")? != 0 {
        ensure!(size >= step, "it cannot prefill frames of {size} that are {step} apart");
        (size - step, 0)
    } else {
        ((size - 1) / step * step, (size - 1) / step)
    };
    let (stream, count) = (after_history(op, samples, history)?, length / step);
    let seen = op.zeroed_state(Element::I32, &[])?;
    let next = op.graph().map(Element::I32, &[], |_| (seen.at_index(0) + count).min(wait))?;
    op.update(seen, next)?;
    let is_whole = |frame: &Expr| (seen.at_index(0) + frame).ge(wait);
    let frames = op.graph().map(Element::I16, &[samples.shape()[0], count, size], |at| {
        is_whole(&at[1]).select(stream.at(&[&at[0], &(&at[1] * step + &at[2])]), 0)
    })?;
    op.give(frames.reshape(&ending(x.shape(), 1, &[count, size]))?)?;
    op.give_map(&[], |_| is_whole(&0.into()))
}

/// Joins each few frames with those around them, and says whether this run gives such a stack.
pub(super) fn stacker(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, channels) = (op.input_of(0, &[Element::I16])?, positive_option(op, "num_channels")?);
    let (left, right) = (size_option(op, "stacker_left_context")?, size_option(op, "stacker_right_context")?);
    let (step, count) = (positive_option(op, "stacker_step")?, left + right + 1);
    ensure!(channels <= x.len(), "it has {channels} channels, but its input has {}", x.len());
    ensure!(step <= count, "it steps by {step} frames, but stacks only {count}");
    // `runs` counts up to the first stack, and then goes round.
    let before = op.zeroed_state(Element::I16, &[count, channels])?;
    let runs = op.zeroed_state(Element::I32, &[])?;
    let run = runs.at_index(0);
    let next = op.graph().map(Element::I32, &[], |_| run.lt(right + step).select(&run + 1, right + 1))?;
    op.update(runs, next)?;
    // The first frame also stands for all that came before it.
    let stack = op.graph().map(Element::I16, before.shape(), |at| {
        (run.eq(0) | at[0].eq(count - 1)).select(x.at_index(&at[1]), before.at(&[&(&at[0] + 1), &at[1]]))
    })?;
    op.update(before, stack)?;
    let is_whole = run.eq(right) | run.eq(right + step);
    op.give_map(&[stack.len()], |at| is_whole.select(stack.at_index(&at[0]), 0))?;
    op.give_map(&[], |_| is_whole)
}

/// Adds up frames that overlap. Integers saturate after each frame.
pub(super) fn overlap_add(op: &mut Op<'_, '_>) -> Result<()> {
    /// The sum is unrolled, to keep its order.
    const MAX_OVERLAP: usize = 128;
    let (x, step) = (op.input_of(0, &[Element::F32, Element::I16])?, positive_option(op, "frame_step")?);
    let &[.., count, size] = x.shape() else { return malformed("its input must have two axes or more") };
    ensure!(step <= size, "its frames of {size} cannot be {step} apart");
    let (element, rows, length, overlap) =
        (x.element(), x.len() / (count * size), count * step, size.div_ceil(step));
    if overlap.min(count) > MAX_OVERLAP {
        return unsupported(format!("with more than {MAX_OVERLAP} frames over one sample"));
    }
    let (frames, before) = (x.reshape(&[rows, count, size])?, op.zeroed_state(element, &[rows, size])?);
    let sum = |row: &Expr, place: Expr| {
        let first = (&place / step - (overlap - 1)).max(0);
        (0..overlap.min(count)).fold(place.lt(size).select(before.at(&[row, &place]), 0), |sum, n| {
            let frame = &first + n;
            let offset = &place - &frame * step;
            let is_over = frame.lt(count) & offset.ge(0) & offset.lt(size);
            let sum = sum + is_over.select(frames.at(&[row, &frame, &offset]), 0);
            if element.is_float() { sum } else { saturate_to_i16(sum) }
        })
    };
    let done = op.graph().map(element, &[rows, length], |at| sum(&at[0], at[1].clone()))?;
    let rest = op.graph().map(element, &[rows, size], |at| sum(&at[0], &at[1] + length))?;
    op.update(before, rest)?;
    op.give(done.reshape(&ending(x.shape(), 2, &[length]))?)
}

/// Each row after the `history` samples that came before it, which start as zeros.
fn after_history(op: &mut Op<'_, '_>, samples: Value, history: usize) -> Result<Value> {
    if history == 0 {
        return Ok(samples);
    }
    let (rows, length) = (samples.shape()[0], samples.shape()[1]);
    let before = op.zeroed_state(Element::I16, &[rows, history])?;
    let stream = op.graph().map(Element::I16, &[rows, history + length], |at| {
        at[1].lt(history).select(before.at(at), samples.at(&[&at[0], &(&at[1] - history)]))
    })?;
    let next = op.graph().map(Element::I16, before.shape(), |at| stream.at(&[&at[0], &(&at[1] + length)]))?;
    op.update(before, next)?;
    Ok(stream)
}
