//! Arithmetic on two tensors or more, with broadcasting.

use std::f32::consts::{FRAC_PI_2, PI};

use super::elementwise::*;
use super::quantised::tables::tabulated;
use super::quantised::{Multiplier, fixed, fused, rescale};
use super::*;
use crate::schema::{ActivationFunctionType as Activation, AddOptions, DivOptions, MulOptions, SubOptions};

pub(super) const OPERATORS: &[Entry] = &[
    (Code::ADD, |op| add(op, op.options::<AddOptions>()?.fused_activation_function, |a, b| a + b)),
    (Code::SUB, |op| add(op, op.options::<SubOptions>()?.fused_activation_function, |a, b| a - b)),
    (Code::MUL, multiply),
    (Code::DIV, divide),
    (Code::SQUARED_DIFFERENCE, squared_difference),
    (Code::ADD_N, add_all),
    (Code::MAXIMUM, |op| plain(op, NUMBERS, |a, b| a.max(b))),
    (Code::MINIMUM, |op| plain(op, NUMBERS, |a, b| a.min(b))),
    (Code::FLOOR_DIV, |op| floor_division(op, |(quotient, _)| quotient)),
    (Code::FLOOR_MOD, |op| floor_division(op, |(_, remainder)| remainder)),
    (Code::POW, |op| match op.input(0)?.element() {
        Element::I32 => plain(op, &[Element::I32], integer_power),
        _ => plain(op, FLOATS, power),
    }),
    (Code::ATAN2, |op| plain(op, FLOATS, angle)),
];

/// Brings the levels of each to one scale, with `bits` more after the point, and gives that scale.
fn aligned(pair: [Value; 2], bits: i32) -> Result<([impl Fn(Expr) -> Expr + use<>; 2], f64)> {
    let scales = pair.map(|x| f64::from(x.quantisation().scale));
    let twice = 2.0 * scales[0].max(scales[1]);
    let [a, b] = [0, 1].map(|n| widened(pair[n], bits, scales[n] / twice));
    Ok(([a?, b?], twice / 2f64.powi(bits)))
}

fn add(op: &mut Op<'_, '_>, activation: Activation, combine: fn(Expr, Expr) -> Expr) -> Result<()> {
    let pair = operands(op, NUMBERS)?;
    let (activate, to) = (fused(op, activation)?, op.output_quantisation(0)?);
    if !is_quantised(pair[0]) {
        return give_pairs(op, pair, |a, b| activate(combine(a, b)));
    }
    let ([left, right], scale) = aligned(pair, if pair[0].element() == Element::I16 { 15 } else { 20 })?;
    let multiplier = Multiplier::new(scale / f64::from(to.scale))?;
    give_pairs(op, pair, |a, b| activate(multiplier.apply(combine(left(a), right(b))) + to.zero_point))
}

fn multiply(op: &mut Op<'_, '_>) -> Result<()> {
    let pair = operands(op, NUMBERS)?;
    let activate = fused(op, op.options::<MulOptions>()?.fused_activation_function)?;
    if !is_quantised(pair[0]) {
        return give_pairs(op, pair, |a, b| activate(a * b));
    }
    let ([left, right], to) = (pair.map(|x| x.quantisation()), op.output_quantisation(0)?);
    let multiplier = product_multiplier(pair[0].element(), [left.scale, right.scale], to.scale)?;
    give_pairs(op, pair, |a, b| {
        activate(multiplier.apply((a - left.zero_point) * (b - right.zero_point)) + to.zero_point)
    })
}

fn divide(op: &mut Op<'_, '_>) -> Result<()> {
    let pair = operands(op, NUMBERS)?;
    let activate = fused(op, op.options::<DivOptions>()?.fused_activation_function)?;
    if !is_quantised(pair[0]) {
        return give_pairs(op, pair, |a, b| activate(a / b));
    }
    let ([left, right], to) = (pair.map(|x| x.quantisation()), op.output_quantisation(0)?);
    let multiplier = Multiplier::new((left.scale / (right.scale * to.scale)).into())?;
    // The references stop at a divisor of 0. Here it is one step.
    let reciprocal = |b: Expr| fixed::reciprocal((b - right.zero_point).abs().max(1), 31);
    let inverse = tabulated(op.graph(), (pair[1].element(), Element::I32), |b| reciprocal(b).0)?;
    give_pairs(op, pair, |a, b| {
        let a = b.lt(right.zero_point).select(-&a + left.zero_point, &a - left.zero_point);
        let spare = (&a ^ (&a >> 31)).leading_zeros() - 1;
        let quotient = (a << &spare).high_product(inverse(b.clone()));
        let shift = -reciprocal(b).1 - spare + multiplier.shift;
        // With no shift down, any quotient but 0 is far past the last level.
        let steps = shift.lt(-31).select(0, rescale(quotient, multiplier.mantissa.into(), shift.min(0)));
        activate(steps + to.zero_point)
    })
}

fn squared_difference(op: &mut Op<'_, '_>) -> Result<()> {
    let (pair, square) = (operands(op, NUMBERS)?, |x: Expr| &x * &x);
    if !is_quantised(pair[0]) {
        return give_pairs(op, pair, |a, b| square(a - b));
    }
    let ([left, right], scale) = aligned(pair, if pair[0].element() == Element::I16 { 0 } else { 7 })?;
    let multiplier = Multiplier::new(scale * scale / f64::from(op.output_quantisation(0)?.scale))?;
    let level = output_level(op)?;
    give_pairs(op, pair, |a, b| level(multiplier.apply(square(left(a) - right(b)))))
}

fn add_all(op: &mut Op<'_, '_>) -> Result<()> {
    let first = operand(op, &[Element::F32, Element::I32, Element::I8])?;
    let total = Total::new(first);
    let mut sum = op.graph().map(total.element, first.shape(), |at| total.term(first.at(at)))?;
    for n in 1..op.input_count() {
        let x = matching(op, n)?;
        ensure!(
            x.shape() == first.shape(),
            "its inputs have the shapes {:?} and {:?}",
            first.shape(),
            x.shape()
        );
        if is_quantised(x) && x.quantisation() != first.quantisation() {
            return unsupported("on inputs of different scales");
        }
        sum = op.graph().map(total.element, x.shape(), |at| sum.at(at) + total.term(x.at(at)))?;
    }
    total.give(op, sum)
}

/// How `ADD_N` and `CUMSUM` add any number of terms.
pub(super) struct Total {
    /// What holds a sum.
    pub(super) element: Element,
    /// Of terms that are quantised.
    from: Option<Quantisation>,
}

impl Total {
    /// How many bits a quantised sum has after the point.
    const BITS: i32 = 19;

    pub(super) fn new(x: Value) -> Self {
        let from = is_quantised(x).then(|| x.quantisation());
        Self { element: if from.is_some() { Element::I32 } else { x.element() }, from }
    }

    pub(super) fn term(&self, x: Expr) -> Expr {
        self.from.iter().fold(x, |x, from| (x - from.zero_point) << Self::BITS)
    }

    pub(super) fn give(&self, op: &mut Op<'_, '_>, sum: Value) -> Result<()> {
        let Some(from) = self.from else { return op.give(sum) };
        let scale = f64::from(from.scale) / f64::from(1 << Self::BITS);
        let multiplier = Multiplier::new(scale / f64::from(op.output_quantisation(0)?.scale))?;
        // TFLite Micro starts each sum with a term of level 0, and not with one that stands for 0.
        give_steps(op, sum, |sum| multiplier.apply(sum + self.term(0.into())))
    }
}

/// `pick` takes the quotient, rounded down, or the remainder, which has the divisor's sign.
fn floor_division(op: &mut Op<'_, '_>, pick: fn((Expr, Expr)) -> Expr) -> Result<()> {
    let is_float = op.input(0)?.element().is_float();
    plain(op, NUMBERS, |a, b| {
        let (quotient, remainder) = if is_float { nearest_division(&a, &b) } else { (&a / &b, &a % &b) };
        let is_over = remainder.ne(0) & (remainder.lt(0) ^ b.lt(0));
        pick((is_over.select(&quotient - 1, &quotient), is_over.select(&remainder + b, &remainder)))
    })
}

/// A whole quotient near to `a / b`, and its remainder. A device's division is not exact, but products of halves are.
fn nearest_division(a: &Expr, b: &Expr) -> (Expr, Expr) {
    let quotient = (a / b).round_ties_even();
    let [times, each] = [&quotient, b].map(|x| {
        let high = (x.to_bits() & !0xfffu32).bits_to_f32();
        [high.clone(), x - high]
    });
    let products = times.iter().flat_map(|times| each.iter().map(move |each| times * each));
    (quotient, products.fold(a.clone(), |rest, product| rest - product))
}

/// As in C, with the bases that WGSL leaves out.
fn power(base: Expr, exponent: Expr) -> Expr {
    let is_whole = |x: Expr| x.floor().eq(x);
    let magnitude = base.eq(0).select(exponent.lt(0).select(f32::INFINITY, 0), base.abs().powf(&exponent));
    let signed = (has_sign(&base) & !is_whole(&exponent * 0.5)).select(-&magnitude, &magnitude);
    let fractional = base.lt(0).select(f32::NAN, magnitude);
    exponent.eq(0).select(1, is_whole(exponent.clone()).select(signed, fractional))
}

/// By repeated squaring. The references stop at a negative exponent, which is 0 here.
fn integer_power(base: Expr, exponent: Expr) -> Expr {
    let squares = std::iter::successors(Some(base), |square| Some(square * square));
    let factor = |(bit, square): (i32, Expr)| (exponent.max(0) >> bit & 1).to_bool().select(square, 1);
    (0..31).zip(squares).map(factor).fold(1.into(), |power, factor| power * factor)
}

/// As C's `atan2`, with the axes that WGSL leaves out.
fn angle(y: Expr, x: Expr) -> Expr {
    let acute = y.eq(0).select(0, x.eq(0).select(FRAC_PI_2, y.abs().atan2(x.abs())));
    let turned = has_sign(&x).select(-&acute + PI, acute);
    has_sign(&y).select(-&turned, turned)
}

/// Whether a float is negative, or -0.
fn has_sign(x: &Expr) -> Expr {
    x.to_bits().to_i32().lt(0)
}
