//! Conversions between types and between scales.

use super::elementwise::*;
use super::quantised::{dequantised, levels};
use super::*;
use crate::schema::TensorType;

pub(super) const OPERATORS: &[Entry] = &[
    (Code::QUANTIZE, |op| {
        let (x, element) = (op.input(0)?, op.output_element(0)?);
        match (x.element(), element) {
            (Element::F32, Element::I8 | Element::U8 | Element::I16) => quantise(op, x),
            (
                Element::I8 | Element::U8 | Element::I16 | Element::I32,
                Element::I8 | Element::U8 | Element::I16 | Element::I32,
            ) => {
                if op.channels(0)?.each.len() > 1 || op.output_channels(0, x.shape())?.each.len() > 1 {
                    return unsupported("between scales for each channel");
                }
                let multiplier = to_output_scale(op, x)?;
                give_steps(op, x, |steps| multiplier.apply(steps))
            }
            _ => unsupported_conversion(op),
        }
    }),
    (Code::DEQUANTIZE, |op| {
        let x = dequantised(op, 0)?;
        if op.output_element(0)? == Element::F32 { op.give(x) } else { of_type(op, x) }
    }),
    (Code::CAST, cast),
];

fn cast(op: &mut Op<'_, '_>) -> Result<()> {
    let is_complex = |declared| declared == TensorType::COMPLEX64;
    let mut shape = op.input_shape(0)?;
    match (is_complex(op.input_type(0)?), is_complex(op.output_type(0)?)) {
        _ if op.output_type(0)? == TensorType::UINT64 => unsupported_conversion(op),
        _ if !op.has_input(0)? => op.give_slot(crate::importer::Slot::Empty(shape)),
        (true, true) => op.stored_input(0).and_then(|x| op.give(x)),
        (true, false) => {
            let pairs = op.stored_input(0)?;
            let real = op.graph().map(Element::F32, &shape, |at| pairs.at(&[at, &[0.into()]].concat()))?;
            of_type(op, real)
        }
        (false, true) => {
            let (x, rank) = (op.input(0)?, shape.len());
            shape.push(2);
            op.give_map(&shape, |at| at[rank].eq(0).select(x.at(&at[..rank]).to_f32(), 0))
        }
        (false, false) => op.input(0).and_then(|x| of_type(op, x)),
    }
}

/// Gives `x` in the output's type, as C converts it.
fn of_type(op: &mut Op<'_, '_>, x: Value) -> Result<()> {
    let convert = match op.output_element(0)? {
        Element::Bool => Expr::to_bool,
        Element::U32 => Expr::to_u32,
        Element::F16 | Element::F32 => Expr::to_f32,
        _ => Expr::to_i32,
    };
    op.give_map(x.shape(), |at| convert(&x.at(at)))
}

fn quantise(op: &mut Op<'_, '_>, x: Value) -> Result<()> {
    let (channels, (least, most)) =
        (op.output_channels(0, x.shape())?, levels(op.output_element(0)?).into_inner());
    if channels.each.iter().any(|each| !(1e-30..1e30).contains(&each.scale)) {
        return unsupported("with a scale below 1e-30 or above 1e30");
    }
    let numbers = |each: &Quantisation| [each.scale, each.scale.recip(), each.zero_point as f32];
    let numbers: Vec<f32> = channels.each.iter().flat_map(numbers).collect();
    let table = op.graph().constant_from(&[channels.each.len(), 3], &numbers)?;
    op.give_map(x.shape(), |at| {
        let channel = at.get(channels.axis).cloned().unwrap_or(0.into());
        let [scale, inverse, zero_point] =
            [0, 1, 2].map(|column| table.at(&[channel.clone(), column.into()]));
        (nearest_steps(x.at(at), scale, inverse) + zero_point.to_i32()).clamp(least, most)
    })
}

/// `round(x / scale)` with the division of IEEE 754, which devices lack. It stops at about 2^16, and NaN gives 0.
///
/// A product with the inverse decides, unless it is very near to a half. There the mantissas are compared as integers.
fn nearest_steps(x: Expr, scale: Expr, inverse: Expr) -> Expr {
    let parts = |bits: Expr| (&bits & 0x7f_ffff | 0x80_0000, bits >> 23);
    let bits = x.to_bits().to_i32();
    let magnitude = &bits & i32::MAX;
    let estimate = magnitude.min((&scale * 65536.0).to_bits().to_i32()).bits_to_f32() * inverse;
    let half = estimate.floor() + 0.5;

    // A quotient rounds to `half` from midway between that and the float below.
    let (below, below_exponent) = parts(half.to_bits().to_i32() - 1);
    let [(x, x_exponent), (scale, scale_exponent)] = [magnitude.clone(), scale.to_bits().to_i32()].map(parts);
    // Both sides wrap around, but near to a half their difference fits.
    let excess = (x << (x_exponent - scale_exponent - below_exponent + 151)) - (below * 2 + 1) * scale;

    let is_near = (&estimate - &half).abs().lt(&half * 0.5f32.powi(20));
    let steps = estimate.to_i32() + is_near.select(excess.ge(0), estimate.gt(half)).to_i32();
    magnitude.gt(f32::INFINITY.to_bits() as i32).select(0, bits.lt(0).select(-&steps, steps))
}
