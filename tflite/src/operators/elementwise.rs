//! What the operators that work on each element alone have in common.

use super::quantised::tables::{Interpolated, tabulated};
use super::quantised::{Multiplier, levels, look_up};
use super::*;

pub(super) const FLOATS: &[Element] = &[Element::F32, Element::F16];
/// Floats, and the integers that stand for them.
pub(super) const REALS: &[Element] = &[Element::F32, Element::F16, Element::I8, Element::U8, Element::I16];
pub(super) const NUMBERS: &[Element] = &[
    Element::F32,
    Element::F16,
    Element::I8,
    Element::U8,
    Element::I16,
    Element::I32,
    Element::U32,
    Element::I64,
];

pub(super) fn is_quantised(x: Value) -> bool {
    matches!(x.element(), Element::I8 | Element::U8 | Element::I16)
}

/// Input 0, which has one of these elements, and that of the output.
pub(super) fn operand(op: &mut Op<'_, '_>, elements: &[Element]) -> Result<Value> {
    let x = op.input_of(0, elements)?;
    if x.element() == op.output_element(0)? { Ok(x) } else { unsupported_conversion(op) }
}

pub(super) fn unsupported_conversion<T>(op: &Op<'_, '_>) -> Result<T> {
    unsupported(format!("from {} to {}", op.input_type(0)?, op.output_type(0)?))
}

/// Input `n`, which has the element of input 0.
pub(super) fn matching(op: &mut Op<'_, '_>, n: usize) -> Result<Value> {
    let (first, other) = (op.input(0)?, op.input(n)?);
    if first.element() == other.element() {
        return Ok(other);
    }
    unsupported(format!("on {} and {}", op.input_type(0)?, op.input_type(n)?))
}

/// Gives a function of each element. For 8 bits it becomes a table.
pub(super) fn give_each(op: &mut Op<'_, '_>, x: Value, function: impl Fn(Expr) -> Expr) -> Result<()> {
    let elements = (x.element(), op.output_element(0)?);
    let function = tabulated(op.graph(), elements, function)?;
    op.give_map(x.shape(), |at| function(x.at(at)))
}

/// The same, from the steps above the zero point of `x` to those above the output's, which saturate.
pub(super) fn give_steps(op: &mut Op<'_, '_>, x: Value, function: impl Fn(Expr) -> Expr) -> Result<()> {
    let level = output_level(op)?;
    give_each(op, x, |level_of_x| level(function(level_of_x - x.quantisation().zero_point)))
}

/// From steps above the output's zero point to its nearest level.
pub(super) fn output_level(op: &Op<'_, '_>) -> Result<impl Fn(Expr) -> Expr + use<>> {
    let ((least, most), to) = (levels(op.output_element(0)?).into_inner(), op.output_quantisation(0)?);
    Ok(move |steps: Expr| (steps + to.zero_point).clamp(least, most))
}

/// Gives a function of each pair of elements, with broadcasting.
pub(super) fn give_pairs(
    op: &mut Op<'_, '_>,
    [a, b]: [Value; 2],
    function: impl FnOnce(Expr, Expr) -> Expr,
) -> Result<()> {
    op.give_map(&broadcast(a.shape(), b.shape())?, |at| function(a.at(at), b.at(at)))
}

/// Inputs 0 and 1, which are both as [`operand`] has it.
pub(super) fn operands(op: &mut Op<'_, '_>, elements: &[Element]) -> Result<[Value; 2]> {
    Ok([operand(op, elements)?, matching(op, 1)?])
}

/// An operator that takes no notice of scales.
pub(super) fn plain(
    op: &mut Op<'_, '_>,
    elements: &[Element],
    function: impl FnOnce(Expr, Expr) -> Expr,
) -> Result<()> {
    let pair = operands(op, elements)?;
    give_pairs(op, pair, function)
}

/// A function of floats alone.
pub(super) fn of_floats(op: &mut Op<'_, '_>, function: impl Fn(Expr) -> Expr) -> Result<()> {
    let x = operand(op, FLOATS)?;
    give_each(op, x, function)
}

/// A function of floats, which for integers is a table of `on_host`.
pub(super) fn of_reals(
    op: &mut Op<'_, '_>,
    on_host: impl Fn(f32) -> f32,
    function: impl Fn(Expr) -> Expr,
) -> Result<()> {
    let x = operand(op, REALS)?;
    let (from, to) = (x.quantisation(), op.output_quantisation(0)?);
    match x.element() {
        Element::I8 | Element::U8 => {
            let steps = |level: i32| {
                (on_host(from.scale * (level - from.zero_point) as f32) * to.scale.recip()).round()
            };
            let y = look_up(op, x, x.element(), |level| (steps(level) as i32).saturating_add(to.zero_point))?;
            op.give(y)
        }
        Element::I16 => {
            let table = Interpolated::new(op.graph(), from, to, on_host)?;
            give_each(op, x, |x| table.at(x))
        }
        _ => give_each(op, x, function),
    }
}

/// From the scale of `x` to the output's, by a division in `f64`.
pub(super) fn to_output_scale(op: &Op<'_, '_>, x: Value) -> Result<Multiplier> {
    Multiplier::new(f64::from(x.quantisation().scale) / f64::from(op.output_quantisation(0)?.scale))
}

/// The multiplier for the product of two scales over a third. LiteRT, which rules `UINT8`, works it out in `f32`.
pub(super) fn product_multiplier(element: Element, [a, b]: [f32; 2], to: f32) -> Result<Multiplier> {
    Multiplier::new(if element == Element::U8 {
        (a * b / to).into()
    } else {
        f64::from(a) * f64::from(b) / f64::from(to)
    })
}

/// From a level of `x` to its steps, with `bits` more after the point, times `factor`.
pub(super) fn widened(x: Value, bits: i32, factor: f64) -> Result<impl Fn(Expr) -> Expr + use<>> {
    let multiplier = Multiplier::new(factor)?;
    Ok(move |level: Expr| multiplier.apply((level - x.quantisation().zero_point) << bits))
}
