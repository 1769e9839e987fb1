//! The arithmetic on quantised integers that several families share, as the references do it.

pub(super) mod fixed;
pub(super) mod tables;
mod wide;

use std::ops::RangeInclusive;

pub(super) use wide::Wide;

use super::*;
use crate::schema::ActivationFunctionType as Activation;

/// A real factor as `mantissa × 2^(shift − 31)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Multiplier {
    pub(super) mantissa: i32,
    pub(super) shift: i32,
}

impl Multiplier {
    pub(super) fn new(factor: f64) -> Result<Self> {
        ensure!(factor.is_finite(), "its scales give the factor {factor}");
        // Too small a factor shifts every bit out.
        if factor.abs() < 0.5f64.powi(40) {
            return Ok(Self { mantissa: 0, shift: 0 });
        }
        let exponent = (factor.abs().to_bits() >> 52) as i32 - 1022;
        let mantissa = (factor * 2f64.powi(31 - exponent)).round() as i64;
        Ok(match if mantissa == 1 << 31 { (1 << 30, exponent + 1) } else { (mantissa as i32, exponent) } {
            (_, ..-31) => Self { mantissa: 0, shift: 0 },
            (_, 31..) => return unsupported("with scales that differ by 2^30 or more"),
            (mantissa, shift) => Self { mantissa, shift },
        })
    }

    pub(super) fn apply(self, x: Expr) -> Expr {
        rescale(x, self.mantissa.into(), self.shift.into())
    }
}

/// An `i32` times a [`Multiplier`], rounded twice as TFLite Micro does.
pub(super) fn rescale(x: Expr, mantissa: Expr, shift: Expr) -> Expr {
    (x << shift.max(0)).high_product(mantissa).rounding_shift((-shift).max(0))
}

/// The integers that an element holds, as far as an `i32` does.
pub(super) fn levels(element: Element) -> RangeInclusive<i32> {
    match element {
        Element::I8 => i8::MIN.into()..=i8::MAX.into(),
        Element::U8 => 0..=u8::MAX.into(),
        Element::I16 => i16::MIN.into()..=i16::MAX.into(),
        _ => i32::MIN..=i32::MAX,
    }
}

/// What a fused activation does to output 0. For integers it also saturates, and takes them with the zero point added.
pub(super) fn fused(op: &Op<'_, '_>, activation: Activation) -> Result<impl Fn(Expr) -> Expr + use<>> {
    let (low, high) = match activation {
        Activation::NONE => (None, None),
        Activation::RELU => (Some(0.0), None),
        Activation::RELU_N1_TO_1 => (Some(-1.0), Some(1.0)),
        Activation::RELU6 => (Some(0.0), Some(6.0)),
        other => return unsupported(format!("with the activation {other}")),
    };
    let (element, to) = (op.output_element(0)?, op.output_quantisation(0)?);
    let (least, most) = levels(element).into_inner();
    let is_narrow = element.size() < 4;
    let bound = |real: Option<f32>, end: i32| match real {
        Some(real) if element.is_float() => Some(Expr::from(real)),
        Some(real) if is_narrow => {
            Some(to.zero_point.saturating_add((real / to.scale).round() as i32).clamp(least, most).into())
        }
        Some(real) => Some((real as i32).into()),
        None => (is_narrow && !element.is_float()).then(|| end.into()),
    };
    let (low, high) = (bound(low, least), bound(high, most));
    Ok(move |x: Expr| high.iter().fold(low.iter().fold(x, |x, low| x.max(low)), |x, high| x.min(high)))
}

/// Any function of an 8-bit tensor, as a table that is worked out at import. It saturates to `element`.
pub(super) fn look_up(
    op: &mut Op<'_, '_>,
    x: Value,
    element: Element,
    function: impl Fn(i32) -> i32,
) -> Result<Value> {
    if !matches!(x.element(), Element::I8 | Element::U8) {
        return unsupported(format!("on {}", op.input_type(0)?));
    }
    let (from, to) = (levels(x.element()), levels(element));
    let entry = |level| i64::from(function(level).clamp(*to.start(), *to.end())).to_le_bytes();
    let bytes: Vec<u8> =
        from.clone().flat_map(|level| entry(level).into_iter().take(element.size())).collect();
    let table = op.graph().constant(element, &[256], &bytes)?;
    Ok(op.graph().map(element, x.shape(), |at| table.at_index(x.at(at) - *from.start()))?)
}

/// The `F32` that input `n` stands for, by the scale of each of its channels.
pub(super) fn dequantised(op: &mut Op<'_, '_>, n: usize) -> Result<Value> {
    let x =
        op.input_of(n, &[Element::F32, Element::F16, Element::I8, Element::U8, Element::I16, Element::I32])?;
    if x.element() == Element::F32 {
        return Ok(x);
    }
    if x.element() == Element::F16 {
        return Ok(op.graph().map(Element::F32, x.shape(), |at| x.at(at))?);
    }
    let channels = op.channels(n)?;
    let (scales, zero_points): (Vec<f32>, Vec<i32>) =
        channels.each.iter().map(|each| (each.scale, each.zero_point)).unzip();
    let (graph, shape) = (op.graph(), [scales.len()]);
    let (scales, zero_points) =
        (graph.constant_from(&shape, &scales)?, graph.constant_from(&shape, &zero_points)?);
    Ok(graph.map(Element::F32, x.shape(), |at| {
        let channel = at.get(channels.axis).cloned().unwrap_or(0.into());
        (x.at(at) - zero_points.at_index(&channel)).to_f32() * scales.at_index(channel)
    })?)
}
