//! Mathematical functions of one number.

use std::f32::consts::TAU;

use super::elementwise::*;
use super::quantised::{Multiplier, fixed, levels, rescale};
use super::*;

pub(super) const OPERATORS: &[Entry] = &[
    (Code::ABS, |op| {
        let x = operand(op, SIGNED)?;
        if !is_quantised(x) {
            return give_each(op, x, |x| x.abs());
        }
        let multiplier = to_output_scale(op, x)?;
        give_steps(op, x, |steps| multiplier.apply(steps.abs()))
    }),
    (Code::NEG, |op| operand(op, SIGNED).and_then(|x| op.give_map(x.shape(), |at| -x.at(at)))),
    (Code::SIGN, |op| of_plain_numbers(op, |x| x.gt(0).select(1, x.lt(0).select(-1, x.eq(0).select(&x, 0))))),
    (Code::SQUARE, |op| of_plain_numbers(op, |x| &x * &x)),
    (Code::FLOOR, |op| of_floats(op, |x| x.floor())),
    (Code::CEIL, |op| of_floats(op, |x| x.ceil())),
    (Code::ROUND, |op| of_floats(op, |x| x.round_ties_even())),
    (Code::SIN, |op| of_floats(op, |x| within_a_turn(x).sin())),
    (Code::COS, |op| of_floats(op, |x| within_a_turn(x).cos())),
    (Code::EXP, |op| of_reals(op, f32::exp, |x| x.exp())),
    (Code::LOG, |op| {
        let to = op.output_quantisation(0)?;
        let least = to.scale * levels(op.output_element(0)?).start().saturating_sub(to.zero_point) as f32;
        of_reals(op, |x| if x > 0.0 { x.ln() } else { least }, |x| x.ln())
    }),
    (Code::SQRT, square_root),
    (Code::RSQRT, inverse_root),
];

const SIGNED: &[Element] =
    &[Element::F32, Element::F16, Element::I8, Element::I16, Element::I32, Element::I64];

fn of_plain_numbers(op: &mut Op<'_, '_>, function: fn(Expr) -> Expr) -> Result<()> {
    let x = operand(op, &[Element::F32, Element::F16, Element::I32, Element::I64])?;
    give_each(op, x, function)
}

/// A device's sine is only sure from -π to π. The turns go in two parts, of which the first is exact.
fn within_a_turn(x: Expr) -> Expr {
    const SHORT_TURN: f32 = 6.28125;
    let turns = (&x * TAU.recip()).round_ties_even();
    x - &turns * SHORT_TURN - turns * (std::f64::consts::TAU - f64::from(SHORT_TURN)) as f32
}

/// LiteRT rounds a quantised root down. It stops at a number below 0, which here and in [`inverse_root`] counts as 0.
fn square_root(op: &mut Op<'_, '_>) -> Result<()> {
    let x = operand(op, REALS)?;
    if !is_quantised(x) {
        return give_each(op, x, |x| x.sqrt());
    }
    let (from, to, (least, most)) =
        (x.quantisation(), op.output_quantisation(0)?, levels(x.element()).into_inner());
    let root = |steps: i32| (((from.scale * steps as f32).sqrt() / to.scale) as i32).min(most - least);
    let roots: Vec<i32> = (0..=most - from.zero_point).map(root).collect();
    let roots = op.graph().constant_from(&[roots.len()], &roots)?;
    give_steps(op, x, |steps| roots.at_index(steps))
}

fn inverse_root(op: &mut Op<'_, '_>) -> Result<()> {
    /// How many bits the root has after the point, before it is scaled.
    const BITS: i32 = 20;
    let x = operand(op, REALS)?;
    if !is_quantised(x) {
        return give_each(op, x, |x| Expr::from(1) / x.sqrt());
    }
    let scale =
        1.0 / (f64::from(x.quantisation().scale).sqrt() * f64::from(op.output_quantisation(0)?.scale));
    let kernlet_ops::int8::parts::Multiplier { mantissa, shift } = *Multiplier::new(scale)?;
    give_steps(op, x, |steps| {
        let (inverse, exponent) = fixed::inverse_root(steps.clone());
        let root = rescale(1.into(), inverse, exponent + BITS);
        steps.gt(0).select(rescale(root, mantissa.into(), (shift - BITS).max(-31).into()), u16::MAX as i32)
    })
}
