//! The operators that make each element from those at the same place.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

use super::*;

pub(super) const ARITHMETIC: &[Entry] = &[
    ("Abs", |op| if op.input(0)?.element == Element::U32 { op.input(0) } else { each(op, Expr::abs) }),
    ("Add", |op| arithmetic(op, |a, b| a + b)),
    ("BitCast", bit_cast),
    ("Cast", |op| {
        let (x, to) = (op.input(0)?, element(op.integer("to", 0))?);
        cast(op, &x, to)
    }),
    ("CastLike", |op| {
        let (x, to) = (op.input(0)?, op.input(1)?.element);
        cast(op, &x, to)
    }),
    ("Clip", |op| {
        let x = op.input(0)?;
        let bound = |n: usize, name: &str| match op.optional(n) {
            Some(bound) => within(bound, &vec![1; x.rank().max(1)]).map(|bound| Some(bound.at(&[]))),
            None => Ok(op.attribute(name).map(|bound| Expr::from(bound.float))),
        };
        let (low, high) = (bound(1, "min")?, bound(2, "max")?);
        each(op, |x| high.iter().fold(low.iter().fold(x.clone(), |x, low| x.max(low)), |x, high| x.min(high)))
    }),
    ("Div", |op| arithmetic(op, |a, b| a / b)),
    ("Max", |op| fold(op, None, |a, b| a.max(b))),
    ("Mean", |op| {
        let (count, sum) = (op.inputs()?.len(), fold(op, None, |a, b| a + b)?);
        op.like(&sum, |at| sum.at(at) / count)
    }),
    ("Min", |op| fold(op, None, |a, b| a.min(b))),
    ("Mod", |op| {
        let is_truncated = op.flag("fmod", false);
        arithmetic(op, |a, b| match a % &b {
            rest if is_truncated => rest,
            rest => (rest.ne(0) & (rest.lt(0) ^ b.lt(0))).select(&rest + &b, rest),
        })
    }),
    ("Mul", |op| arithmetic(op, |a, b| a * b)),
    ("Neg", |op| each(op, |x| -x)),
    ("Pow", power),
    ("Reciprocal", |op| each(op, |x| Expr::from(1.0) / x)),
    ("Sign", |op| {
        let one = number(op.input(0)?.element, 1.0);
        each(op, |x| x.gt(0).select(&one, x.lt(0).select(Expr::from(0) - &one, x)))
    }),
    ("Sub", |op| arithmetic(op, |a, b| a - b)),
    ("Sum", |op| arithmetic(op, |a, b| a + b)),
];

pub(super) const FUNCTIONS: &[Entry] = &[
    ("Acos", |op| each(op, |x| cosine_of(x).atan2(x))),
    ("Acosh", |op| each(op, |x| (x + ((x - 1) * (x + 1)).sqrt()).ln())),
    ("Asin", |op| each(op, |x| x.atan2(cosine_of(x)))),
    ("Asinh", |op| each(op, |x| with_sign(x, ln_1p(&(x.abs() + x * x / ((x * x + 1).sqrt() + 1)))))),
    ("Atan", |op| each(op, |x| x.atan2(1))),
    ("Atanh", |op| each(op, |x| (ln_1p(x) - ln_1p(&-x)) * 0.5)),
    ("Ceil", |op| each(op, Expr::ceil)),
    ("Celu", |op| with(op, [("alpha", 1.0)], |x, [alpha]| x.gt(0).select(x, exp_m1(&(x / alpha)) * alpha))),
    ("Cos", |op| each(op, Expr::cos)),
    ("Cosh", |op| each(op, cosh)),
    ("Elu", |op| with(op, [("alpha", 1.0)], |x, [alpha]| x.gt(0).select(x, exp_m1(x) * alpha))),
    ("Erf", |op| each(op, |x| erf_exponent(x).tanh())),
    ("Exp", |op| each(op, Expr::exp)),
    ("Floor", |op| each(op, Expr::floor)),
    ("Gelu", |op| match op.choice("approximate", &["none", "tanh"])? {
        "none" => each(op, |x| x * (erf_exponent(&(x * FRAC_1_SQRT_2)) * 2).sigmoid()),
        _ => each(op, |x| x * (x * (x * x * 0.044_715 + 1) * 1.595_769).sigmoid()),
    }),
    ("HardSigmoid", |op| {
        with(op, [("alpha", 0.2), ("beta", 0.5)], |x, [alpha, beta]| (x * alpha + beta).clamp(0, 1))
    }),
    ("HardSwish", |op| each(op, Expr::hard_swish)),
    ("LeakyRelu", |op| with(op, [("alpha", 0.01)], |x, [alpha]| x.ge(0).select(x, x * alpha))),
    ("Log", |op| each(op, Expr::ln)),
    ("Mish", |op| each(op, |x| x * softplus(x).tanh())),
    ("PRelu", |op| fold(op, None, |x, slope| x.ge(0).select(&x, &x * slope))),
    ("Relu", |op| each(op, |x| x.max(0))),
    ("Round", |op| each(op, Expr::round_ties_even)),
    ("Selu", |op| {
        with(op, [("alpha", 1.673_263_2), ("gamma", 1.050_701)], |x, [alpha, gamma]| {
            x.gt(0).select(x, exp_m1(x) * alpha) * gamma
        })
    }),
    ("Shrink", |op| {
        with(op, [("lambd", 0.5), ("bias", 0.0)], |x, [lambda, bias]| {
            x.lt(-lambda).select(x + bias, x.gt(lambda).select(x - bias, 0))
        })
    }),
    ("Sigmoid", |op| each(op, Expr::sigmoid)),
    ("Sin", |op| each(op, Expr::sin)),
    ("Sinh", |op| each(op, |x| x.tanh() * cosh(x))),
    ("Softplus", |op| each(op, softplus)),
    ("Softsign", |op| each(op, |x| x / (x.abs() + 1))),
    ("Sqrt", |op| each(op, Expr::sqrt)),
    ("Swish", |op| {
        with(op, [("alpha", 1.0)], |x, [alpha]| {
            x * if alpha == 1.0 { x.sigmoid() } else { (x * alpha).sigmoid() }
        })
    }),
    ("Tan", |op| each(op, |x| x.sin() / x.cos())),
    ("Tanh", |op| each(op, Expr::tanh)),
    ("ThresholdedRelu", |op| with(op, [("alpha", 1.0)], |x, [alpha]| x.gt(alpha).select(x, 0))),
];

const INFINITY_BITS: u32 = f32::INFINITY.to_bits();

pub(super) const LOGIC: &[Entry] = &[
    ("And", |op| fold(op, None, |a, b| a & b)),
    ("BitShift", |op| match op.choice("direction", &["LEFT", "RIGHT"])? {
        "LEFT" => fold(op, None, |a, b| b.lt(32).select(a << &b, 0)),
        _ => fold(op, None, |a, b| b.lt(32).select(a >> &b, 0)),
    }),
    ("BitwiseAnd", |op| fold(op, None, |a, b| a & b)),
    ("BitwiseNot", |op| each(op, |x| !x)),
    ("BitwiseOr", |op| fold(op, None, |a, b| a | b)),
    ("BitwiseXor", |op| fold(op, None, |a, b| a ^ b)),
    ("Equal", |op| fold(op, Some(Element::Bool), |a, b| a.eq(b))),
    ("Greater", |op| fold(op, Some(Element::Bool), |a, b| a.gt(b))),
    ("GreaterOrEqual", |op| fold(op, Some(Element::Bool), |a, b| a.ge(b))),
    ("If", branch),
    ("IsInf", |op| {
        let (x, signs) = (op.input(0)?, [op.flag("detect_positive", true), op.flag("detect_negative", true)]);
        let is =
            |at: &[Expr], sign: u32| x.at(at).to_bits().eq(sign << 31 | INFINITY_BITS) & signs[sign as usize];
        op.map(Element::Bool, &x.shape, &x.order, |at| is(at, 0) | is(at, 1))
    }),
    ("IsNaN", |op| {
        let x = op.input(0)?;
        op.map(Element::Bool, &x.shape, &x.order, |at| (x.at(at).to_bits() & i32::MAX).gt(INFINITY_BITS))
    }),
    ("Less", |op| fold(op, Some(Element::Bool), |a, b| a.lt(b))),
    ("LessOrEqual", |op| fold(op, Some(Element::Bool), |a, b| a.le(b))),
    ("Not", |op| each(op, |x| !x)),
    ("Or", |op| fold(op, None, |a, b| a | b)),
    ("Where", |op| {
        let inputs = [op.input(0)?, op.input(1)?, op.input(2)?];
        zip(op, &inputs, inputs[1].element, |x| x[0].select(&x[1], &x[2]))
    }),
    ("Xor", |op| fold(op, None, |a, b| a ^ b)),
];

fn each(op: &mut Op<'_>, function: impl FnOnce(&Expr) -> Expr) -> Result<Tensor> {
    let x = op.input(0)?;
    op.like(&x, |at| function(&x.at(at)))
}

/// The same, with these attributes and their defaults.
fn with<const N: usize>(
    op: &mut Op<'_>,
    attributes: [(&str, f32); N],
    function: fn(&Expr, [f32; N]) -> Expr,
) -> Result<Tensor> {
    let values = attributes.map(|(name, default)| op.float(name, default));
    each(op, |x| function(x, values))
}

/// A function of tensors that broadcast. It is stored like the largest that is computed, since constants cost nothing to move.
pub(super) fn zip(
    builder: &mut Builder,
    inputs: &[Tensor],
    element: Element,
    function: impl FnOnce(&[Expr]) -> Expr,
) -> Result<Tensor> {
    let shape = inputs.iter().try_fold(Vec::new(), |shape, x| broadcast(&shape, &x.shape))?;
    let leader = inputs
        .iter()
        .max_by_key(|x| (x.rank() == shape.len(), builder.bytes(x).is_none(), x.len(), !x.order.is_sorted()));
    builder.map(element, &shape, leader.map_or(&[], |x| &x.order), |at| {
        function(&inputs.iter().map(|x| x.at(at)).collect::<Vec<_>>())
    })
}

/// Combines all the inputs, from the first on. The result has their element, unless another is given.
fn fold(op: &mut Op<'_>, element: Option<Element>, combine: impl Fn(Expr, Expr) -> Expr) -> Result<Tensor> {
    let inputs = op.inputs()?;
    zip(op, &inputs, element.unwrap_or(inputs[0].element), |x| {
        x[1..].iter().cloned().fold(x[0].clone(), combine)
    })
}

/// The same, where an `int64` that is known at import is checked to fit the 32 bits that it is computed in.
fn arithmetic(op: &mut Op<'_>, combine: impl Fn(Expr, Expr) -> Expr) -> Result<Tensor> {
    let inputs = op.inputs()?;
    if inputs[0].element == Element::I64 {
        inputs.iter().try_for_each(|x| check_narrow(op, x))?;
        if inputs.iter().all(|x| op.bytes(x).is_some()) {
            let rough = zip(op, &inputs, Element::I64, |x| {
                x[1..].iter().map(Expr::to_f32).fold(x[0].to_f32(), &combine).to_i32()
            })?;
            check_narrow(op, &rough)?;
        }
    }
    fold(op, None, combine)
}

/// Refuses a constant `int64` that is at the edge of 32 bits, where any larger one has stopped.
pub(super) fn check_narrow(builder: &Builder, x: &Tensor) -> Result<()> {
    let integers = builder.bytes(x).filter(|_| x.element == Element::I64).unwrap_or_default().as_chunks().0;
    if integers.iter().any(|&bytes| i64::from_le_bytes(bytes).unsigned_abs() >= 0x7fff_ff80) {
        unsupported("on an int64 beyond 32 bits")
    } else {
        Ok(())
    }
}

pub(crate) fn cast(builder: &mut Builder, x: &Tensor, to: Element) -> Result<Tensor> {
    if x.element == to {
        return Ok(x.clone());
    }
    check_narrow(builder, x)?;
    builder.map(to, &x.shape, &x.order, |at| match to {
        Element::Bool => x.at(at).to_bool(),
        Element::U32 => x.at(at).to_u32(),
        Element::F16 | Element::F32 => x.at(at).to_f32(),
        _ => x.at(at).to_i32(),
    })
}

fn bit_cast(op: &mut Op<'_>) -> Result<Tensor> {
    let (x, to) = (op.input(0)?, element(op.integer("to", 0))?);
    match (x.element, to) {
        (from, to) if from.size() != to.size() || from.size() != 4 && from.is_float() != to.is_float() => {
            unsupported(format!("from {from:?} to {to:?}"))
        }
        (Element::F32, Element::I32) => op.map(to, &x.shape, &x.order, |at| x.at(at).to_bits().to_i32()),
        (Element::F32, Element::U32) => op.map(to, &x.shape, &x.order, |at| x.at(at).to_bits()),
        (_, Element::F32) => op.map(to, &x.shape, &x.order, |at| x.at(at).bits_to_f32()),
        _ => cast(op, &x, to),
    }
}

/// The graph's own power takes only positive floats.
fn power(op: &mut Op<'_>) -> Result<Tensor> {
    let inputs = [op.input(0)?, op.input(1)?];
    let [base, exponent] = &inputs;
    let is_known = exponent.len() == 1 && op.bytes(exponent).is_some() && base.element.is_float();
    let known: Vec<f32> = if is_known { op.known(exponent, Element::F32, "exponent")? } else { Vec::new() };
    zip(op, &inputs, base.element, |pair| {
        let (x, y) = (pair[0].to_f32(), pair[1].to_f32());
        let (is_whole, at_zero) = (y.floor().eq(&y), y.eq(0).select(1.0, y.gt(0).select(0.0, f32::INFINITY)));
        let magnitude = x.eq(0).select(at_zero, x.abs().powf(&y));
        let signed = x
            .lt(0)
            .select(is_whole.select((&y % 2).eq(0).select(&magnitude, -&magnitude), f32::NAN), &magnitude);
        match known[..] {
            [0.5] => x.sqrt(),
            [1.0] => x,
            [2.0] => &x * &x,
            [3.0] => &x * &x * &x,
            _ if base.element.is_float() => signed,
            _ => {
                let (count, start) = (pair[1].to_i32(), (Expr::from(1), pair[0].to_i32()));
                let exact = (0..31).fold(start, |(power, square), bit| {
                    ((&count & 1 << bit).ne(0).select(&power * &square, power), &square * &square)
                });
                (is_whole & y.ge(0)).select(exact.0, signed.to_i32())
            }
        }
    })
}

/// With a condition that is computed at run time, both branches are.
fn branch(op: &mut Op<'_>) -> Result<Tensor> {
    let condition = within(op.input(0)?, &[1; 16])?;
    let names = ["else_branch", "then_branch"];
    ensure!(names.iter().all(|name| op.attribute(name).is_some()), "it lacks a branch");
    op.others = if let Some(&[truth]) = op.bytes(&condition) {
        op.branch(names[usize::from(truth != 0)])?
    } else {
        let advice = "its condition is computed at run time, so both branches must suit the inputs. Make the input that decides it a constant";
        let [no, yes] = names.map(|name| {
            op.branch(name).or_else(|fault| refused(format!("{advice}. In its {name}: {}", fault.at(name))))
        });
        let pick = |(yes, no): (Tensor, Tensor)| {
            if yes.shape != no.shape {
                return unsupported(
                    "whose condition is computed at run time, and whose branches give different shapes",
                );
            }
            op.like(&yes, |at| condition.at(&[]).select(yes.at(at), no.at(at)))
        };
        yes?.into_iter().zip(no?).map(pick).collect::<Result<_>>()?
    };
    ensure!(!op.others.is_empty(), "its branches have no outputs");
    Ok(op.others.remove(0))
}

fn cosine_of(sine: &Expr) -> Expr {
    ((-sine + 1) * (sine + 1)).sqrt()
}

fn with_sign(x: &Expr, magnitude: Expr) -> Expr {
    x.lt(0).select(-&magnitude, magnitude)
}

fn cosh(x: &Expr) -> Expr {
    (x - LN_2).exp() + (-x - LN_2).exp()
}

/// `ln(1 + x)`, which stays exact near 0.
fn ln_1p(x: &Expr) -> Expr {
    x.abs().lt(0.01).select(x * ((x / 3 - 0.5) * x + 1), (x + 1).ln())
}

/// `e^x - 1`, which stays exact near 0.
fn exp_m1(x: &Expr) -> Expr {
    x.abs().lt(0.01).select(x * ((x / 6 + 0.5) * x + 1), x.exp() - 1)
}

fn softplus(x: &Expr) -> Expr {
    x.max(0) + ln_1p(&(-x.abs()).exp())
}

/// A polynomial whose `tanh` is within 10⁻⁷ of the error function. It is a minimax fit from 0 to 4.
fn erf_exponent(x: &Expr) -> Expr {
    const TERMS: [f32; 6] =
        [-5.985_691e-6, 8.971_259e-5, -6.257_196e-4, -1.843_836_8e-4, 0.102_765_48, 1.128_379_7];
    let x = x.clamp(-5, 5);
    let square = &x * &x;
    TERMS.into_iter().fold(Expr::from(1.589_602_4e-7), |sum, term| sum * &square + term) * x
}
