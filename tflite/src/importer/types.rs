//! A tensor's declared type, shape and quantisation, in the graph's terms.

use kernlet_graph::{Element, Quantisation};

use super::Slot;
use crate::fault::{Result, ensure, malformed, unsupported};
use crate::schema::{QuantizationDetails, TensorType};
use crate::tensor::Tensor;

/// What holds a type's elements, or each half of one that [`is_pair`].
pub(super) fn element(declared: TensorType) -> Option<Element> {
    Some(match declared {
        TensorType::BOOL => Element::Bool,
        TensorType::INT8 => Element::I8,
        TensorType::UINT8 => Element::U8,
        TensorType::INT16 => Element::I16,
        TensorType::INT32 => Element::I32,
        TensorType::UINT32 | TensorType::UINT64 => Element::U32,
        TensorType::INT64 => Element::I64,
        TensorType::FLOAT16 => Element::F16,
        TensorType::FLOAT32 | TensorType::COMPLEX64 => Element::F32,
        _ => return None,
    })
}

/// Whether the graph holds it with one more axis, of 2: the real and imaginary parts, or the low and high words.
pub(super) fn is_pair(declared: TensorType) -> bool {
    matches!(declared, TensorType::COMPLEX64 | TensorType::UINT64)
}

pub(super) fn extent(extent: i32) -> Result<usize> {
    usize::try_from(extent).or_else(|_| malformed(format!("a shape has the extent {extent}")))
}

pub(super) fn shape(tensor: &Tensor<'_>) -> Result<Vec<usize>> {
    tensor.shape.iter().copied().map(extent).collect()
}

pub(super) fn stored_shape(tensor: &Tensor<'_>, mut shape: Vec<usize>) -> Vec<usize> {
    shape.extend(is_pair(tensor.element).then_some(2));
    shape
}

/// That of its first channel. Floats, and integers with no scale, stand for themselves.
pub(super) fn quantisation(tensor: &Tensor<'_>) -> Result<Quantisation> {
    if ![QuantizationDetails::NONE, QuantizationDetails::CustomQuantization].contains(&tensor.details) {
        return unsupported(format!("with {}", tensor.details));
    }
    let levels = match tensor.element {
        TensorType::INT4 | TensorType::INT8 => i8::MIN.into()..=i8::MAX.into(),
        TensorType::UINT8 => 0..=u8::MAX.into(),
        TensorType::INT16 => i16::MIN.into()..=i16::MAX.into(),
        TensorType::INT32 | TensorType::INT64 => i64::from(i32::MIN)..=i32::MAX.into(),
        _ => return Ok(Quantisation::NONE),
    };
    let (number, zero_point) = (tensor.number, tensor.zero_points.get(0).unwrap_or(0));
    let Some(scale) = tensor.scales.get(0).filter(|&scale| scale != 0.0) else {
        return Ok(Quantisation::NONE);
    };
    ensure!(scale > 0.0 && scale.is_finite(), "tensor {number} has the scale {scale}");
    ensure!(
        levels.contains(&zero_point),
        "tensor {number} of {} has the zero point {zero_point}",
        tensor.element
    );
    Ok(Quantisation::new(scale, zero_point as i32))
}

/// Gives a slot the quantisation of the tensor that it is to be, which must have its type.
pub(super) fn declared_as<'a>(slot: Slot<'a>, tensor: &Tensor<'_>) -> Result<Slot<'a>> {
    let Slot::Value(value) = slot else { return Ok(slot) };
    let (number, declared, made) = (tensor.number, tensor.element, value.element());
    let Some(element) = element(declared).or((declared == TensorType::INT4).then_some(Element::I8)) else {
        return unsupported(format!("giving {declared}"));
    };
    let has_pairs = !is_pair(declared) || value.shape().last() == Some(&2);
    ensure!(made == element && has_pairs, "tensor {number} is declared as {declared}, but is given {made:?}");
    Ok(Slot::Value(value.with_quantisation(quantisation(tensor)?)))
}

/// The quantisation of a tensor, which may have one for each step along an axis.
pub(crate) struct Channels {
    /// One for the whole tensor, or as many as the axis has steps.
    pub(crate) each: Vec<Quantisation>,
    pub(crate) axis: usize,
}

pub(super) fn channels(tensor: &Tensor<'_>, shape: &[usize]) -> Result<Channels> {
    let (whole, count, number) = (quantisation(tensor)?, tensor.scales.len(), tensor.number);
    if count <= 1 {
        // Weights that are all zeros may have the scale 0.
        let scale = tensor.scales.get(0).filter(|&scale| scale == 0.0).unwrap_or(whole.scale);
        return Ok(Channels { each: vec![Quantisation::new(scale, whole.zero_point)], axis: 0 });
    }
    // Old files give a bias the axis of its weights.
    let axis = if shape.len() == 1 { 0 } else { tensor.axis as usize };
    ensure!(
        shape.get(axis) == Some(&count),
        "tensor {number} of shape {shape:?} has {count} scales along axis {}",
        tensor.axis
    );
    let channel = |(index, scale): (usize, f32)| {
        let zero_point = tensor.zero_points.get(index).unwrap_or(whole.zero_point.into());
        ensure!(scale >= 0.0 && scale.is_finite(), "tensor {number} has the scale {scale}");
        ensure!(i16::try_from(zero_point).is_ok(), "tensor {number} has the zero point {zero_point}");
        Ok(Quantisation::new(scale, zero_point as i32))
    };
    Ok(Channels { each: tensor.scales.iter().enumerate().map(channel).collect::<Result<_>>()?, axis })
}
