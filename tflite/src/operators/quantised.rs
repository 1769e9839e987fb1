//! The arithmetic on quantised integers that several families share, as the references do it.

pub(super) mod fixed;
pub(super) mod tables;

use std::ops::{Deref, RangeInclusive};

pub(super) use kernlet_graph::Wide;
use kernlet_ops::int8::{Fused, parts};

use super::*;
use crate::schema::ActivationFunctionType as Activation;

/// A real factor, which the prebuilt layers round in the same way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Multiplier(pub(super) parts::Multiplier);

impl Multiplier {
    pub(super) fn new(factor: f64) -> Result<Self> {
        ensure!(factor.is_finite(), "its scales give the factor {factor}");
        parts::Multiplier::new(factor)
            .map(Self)
            .ok_or(Fault::OverLimit("with scales that differ by 2^30 or more"))
    }

    pub(super) fn apply(self, x: Expr) -> Expr {
        rescale(x, self.mantissa.into(), self.shift.into())
    }
}

impl Deref for Multiplier {
    type Target = parts::Multiplier;

    fn deref(&self) -> &Self::Target {
        &self.0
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

pub(super) fn activation(named: Activation) -> Result<Fused> {
    Ok(match named {
        Activation::NONE => Fused::None,
        Activation::RELU => Fused::Relu,
        Activation::RELU_N1_TO_1 => Fused::Unit,
        Activation::RELU6 => Fused::Relu6,
        other => return unsupported(format!("with the activation {other}")),
    })
}

/// What a fused activation does to output 0. For integers it also saturates, and takes them with the zero point added.
pub(super) fn fused(op: &Op<'_, '_>, named: Activation) -> Result<impl Fn(Expr) -> Expr + use<>> {
    let (fused, element, to) = (activation(named)?, op.output_element(0)?, op.output_quantisation(0)?);
    let limits = fused.limits().map(|real| real.is_finite().then_some(real));
    let [low, high] = match element {
        _ if element.is_float() => limits.map(|real| real.map(Expr::from)),
        _ if element.size() < 4 => fused.levels(to, levels(element)).map(|level| Some(level.into())),
        _ => limits.map(|real| real.map(|real| (real as i32).into())),
    };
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
