//! Activation functions.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::elementwise::*;
use super::quantised::tables::Sigmoid;
use super::quantised::{Multiplier, fixed};
use super::*;
use crate::schema::{GeluOptions, LeakyReluOptions};

pub(super) const OPERATORS: &[Entry] = &[
    (Code::RELU, |op| rectify(op, 0.0, None)),
    (Code::RELU6, |op| {
        let x = operand(op, REALS)?;
        if !matches!(x.element(), Element::I8 | Element::I16) {
            return rectify(op, 0.0, Some(6.0));
        }
        // TFLite Micro takes no notice of the output's scale here.
        let Quantisation { scale, zero_point, .. } = x.quantisation();
        let six = zero_point.saturating_add((6.0 / scale).round() as i32);
        op.give_map(x.shape(), |at| x.at(at).clamp(zero_point, six))
    }),
    (Code::RELU_N1_TO_1, |op| rectify(op, -1.0, Some(1.0))),
    (Code::RELU_0_TO_1, |op| rectify(op, 0.0, Some(1.0))),
    (Code::LEAKY_RELU, leaky_relu),
    (Code::PRELU, prelu),
    (Code::HARD_SWISH, hard_swish),
    (Code::LOGISTIC, |op| match operand(op, REALS)?.element() {
        Element::I8 => sigmoid_of_int8(op, |x| fixed::logistic(x).rounding_shift(23) - 128),
        Element::I16 => sigmoid_of_int16(op, &[-12.0], Sigmoid::logistic),
        _ => of_reals(op, |x| 1.0 / (1.0 + (-x).exp()), |x| x.sigmoid()),
    }),
    (Code::TANH, |op| match operand(op, REALS)?.element() {
        Element::I8 => sigmoid_of_int8(op, |x| fixed::tanh(x).rounding_shift(24)),
        Element::I16 => sigmoid_of_int16(op, &[-12.0, -11.0], Sigmoid::tanh),
        _ => of_reals(op, f32::tanh, |x| x.tanh()),
    }),
    (Code::ELU, |op| {
        // Near to 0, the exponential less 1 would lose its digits.
        let below = |x: &Expr| x.gt(-0.01).select(x * (x * 0.5 + 1), x.exp() - 1);
        of_reals(op, |x| if x < 0.0 { x.exp() - 1.0 } else { x }, |x| x.lt(0).select(below(&x), x))
    }),
    (Code::GELU, gelu),
];

fn rectify(op: &mut Op<'_, '_>, low: f32, high: Option<f32>) -> Result<()> {
    let x = operand(op, REALS)?;
    if !is_quantised(x) {
        return give_each(op, x, |x| high.iter().fold(x.max(low), |x, &high| x.min(high)));
    }
    let to = op.output_quantisation(0)?.scale;
    let multiplier = product_multiplier(x.element(), [x.quantisation().scale, 1.0], to)?;
    let [low, high] = [low, high.unwrap_or(f32::INFINITY)]
        .map(|bound| (bound / to).round().clamp(-65536.0, 65536.0) as i32);
    give_steps(op, x, |steps| multiplier.apply(steps).clamp(low, high))
}

fn leaky_relu(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, slope) = (operand(op, REALS)?, op.options::<LeakyReluOptions>()?.alpha);
    if !is_quantised(x) {
        return give_each(op, x, |x| x.gt(0).select(&x, &x * slope));
    }
    let (from, to) = (x.quantisation().scale, op.output_quantisation(0)?.scale);
    let [above, below] = [1.0, slope].map(|slope| product_multiplier(x.element(), [from, slope], to));
    let (above, below) = (above?, below?);
    give_steps(op, x, |steps| steps.ge(0).select(above.apply(steps.clone()), below.apply(steps)))
}

fn prelu(op: &mut Op<'_, '_>) -> Result<()> {
    let x = operand(op, REALS)?;
    let slopes = if x.element() == Element::I16 {
        op.input_of(1, &[Element::I8, Element::I16])?
    } else {
        matching(op, 1)?
    };
    if !is_quantised(x) {
        return give_pairs(op, [x, slopes], |x, slope| x.ge(0).select(&x, &x * slope));
    }
    let (from, slope, to) = (x.quantisation(), slopes.quantisation(), op.output_quantisation(0)?);
    let [above, below] =
        [1.0, slope.scale].map(|scale| product_multiplier(x.element(), [from.scale, scale], to.scale));
    let (above, below, level) = (above?, below?, output_level(op)?);
    give_pairs(op, [x, slopes], |x, slopes| {
        let steps = x - from.zero_point;
        let choose = |above: Expr, below: Expr| steps.ge(0).select(above, below);
        let product = &steps * choose(1.into(), slopes - slope.zero_point);
        let mantissa = choose(above.mantissa.into(), below.mantissa.into());
        level(quantised::rescale(product, mantissa, choose(above.shift.into(), below.shift.into())))
    })
}

/// For bytes, the references work in 16 bits, where the gate spans -3 to 3.
fn hard_swish(op: &mut Op<'_, '_>) -> Result<()> {
    let x = operand(op, &[Element::F32, Element::F16, Element::I8, Element::U8])?;
    if !is_quantised(x) {
        return give_each(op, x, |x| x.hard_swish());
    }
    let fine = x.quantisation().scale / 128.0;
    let to_output = Multiplier::new((fine / op.output_quantisation(0)?.scale).into())?;
    let to_gate = Multiplier::new((fine / (3.0 / 32768.0)).into())?;
    if to_output.shift > 0 {
        return unsupported("with an output 128 times as fine as its input");
    }
    let times =
        |x: Expr, by: Multiplier| (x * (((by.mantissa >> 15) + 1) >> 1).min(0x7fff) + (1 << 14)) >> 15;
    let raised = |x: Expr, count: i32| (x << count.clamp(0, 16)).clamp(-0x8000, 0x7fff);
    give_steps(op, x, |steps| {
        let fine = steps << 7;
        let gate = raised(times(raised(fine.clone(), to_gate.shift - 1), to_gate), to_gate.shift.min(1));
        let gate = (gate.rounding_shift((-to_gate.shift).max(0)) + 0x8000) >> 1;
        (gate * times(fine, to_output) / 0x8000).rounding_shift(-to_output.shift)
    })
}

/// `function` takes Q4 to a level. TFLite Micro takes no notice of the output's scale.
fn sigmoid_of_int8(op: &mut Op<'_, '_>, function: fn(Expr) -> Expr) -> Result<()> {
    let x = op.input(0)?;
    let Quantisation { scale, zero_point, .. } = x.quantisation();
    // From a scale of 8 up, the reach is 0.
    let mut multiplier = Multiplier::new(f64::from(scale.min(8.0)))?;
    multiplier.0.shift += 27;
    let reach = ((15i64 << 27) >> multiplier.shift.max(0)) as i32;
    give_each(op, x, |level| {
        let steps = level - zero_point;
        steps
            .le(-reach)
            .select(-128, steps.ge(reach).select(127, function(multiplier.apply(steps.clone())).min(127)))
    })
}

/// A scale that is nearly 2 to one of these `powers` is taken to be just that.
fn sigmoid_of_int16(op: &mut Op<'_, '_>, powers: &[f32], function: fn(Sigmoid, Expr) -> Expr) -> Result<()> {
    let x = op.input(0)?;
    let scale = x.quantisation().scale;
    let scale =
        powers.iter().find(|&power| (scale.log2() - power).abs() < 1e-3).map_or(scale, |power| power.exp2());
    let factor = |shift: i32| f64::from(scale) * 3.0 * 2f64.powi(12 + shift);
    let shift = (0..31).find(|&shift| factor(shift) > 32767.0 / 2.0).unwrap_or(31);
    let (factor, table) = (factor(shift).min(65535.0) as i32, Sigmoid::new(op.graph())?);
    give_each(op, x, |x| function(table, (x * factor + ((1u32 << shift) >> 1) as i32) >> shift))
}

fn gelu(op: &mut Op<'_, '_>) -> Result<()> {
    if op.options::<GeluOptions>()?.approximate {
        const GAIN: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
        const CUBIC: f32 = 0.044_715;
        let on_host = |x: f32| 0.5 * x * (1.0 + (GAIN * (x + CUBIC * x * x * x)).tanh());
        return of_reals(op, on_host, |x| &x * 0.5 * (((&x + &x * &x * &x * CUBIC) * GAIN).tanh() + 1));
    }
    of_reals(
        op,
        |x| 0.5 * x * libm::erfcf(x * -FRAC_1_SQRT_2),
        |x| {
            let tail = complementary_error(x.abs() * FRAC_1_SQRT_2) * 0.5;
            x.lt(0).select(&tail, -&tail + 1) * x
        },
    )
}

/// `erfc` from 0 up, to within 1.5e-7, by formula 7.1.26 of Abramowitz and Stegun.
fn complementary_error(x: Expr) -> Expr {
    const COEFFICIENTS: [f32; 5] = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let t = Expr::from(1) / (&x * 0.327_591_1 + 1);
    COEFFICIENTS.into_iter().fold(Expr::from(0.0), |sum, coefficient| (sum + coefficient) * &t)
        * (-&x * &x).exp()
}
