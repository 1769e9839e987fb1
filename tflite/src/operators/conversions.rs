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
    let numbers = |each: &Quantisation| {
        let bits = each.scale.to_bits() as i32;
        let mantissa = bits & FRACTION | LEADING_ONE;
        [mantissa, bits >> 23, (2f64.powi(53) / f64::from(mantissa)).round() as i32, each.zero_point]
    };
    let numbers: Vec<i32> = channels.each.iter().flat_map(numbers).collect();
    let table = op.graph().constant_from(&[channels.each.len(), 4], &numbers)?;
    op.give_map(x.shape(), |at| {
        let channel = at.get(channels.axis).cloned().unwrap_or(0.into());
        let [scale @ .., zero_point] = [0, 1, 2, 3].map(|column| table.at(&[channel.clone(), column.into()]));
        (nearest_steps(x.at(at), scale) + zero_point).clamp(least, most)
    })
}

/// The bits of a float's mantissa that are stored, and the one that is not.
const FRACTION: i32 = 0x7f_ffff;
const LEADING_ONE: i32 = 0x80_0000;

/// `round(x / scale)` with the division of IEEE 754, which devices lack. It stops at about 2^16, and NaN gives 0.
///
/// The scale comes as its mantissa, its exponent, and 2^53 over its mantissa. All is done in integers, so that it is
/// exact in fixed point too.
fn nearest_steps(x: Expr, [divisor, scale_exponent, inverse]: [Expr; 3]) -> Expr {
    let bits = x.to_bits().to_i32();
    let (magnitude, mantissa) = (&bits & i32::MAX, &bits & FRACTION | LEADING_ONE);
    // The quotient of the mantissas is brought to between 1 and 2, and has 23 bits after the point.
    let doublings = mantissa.lt(&divisor).to_i32();
    let dividend = mantissa << &doublings;
    let estimate = (&dividend << 6).high_product(inverse) >> 5;
    // Both sides wrap around, but their difference fits.
    let twice_the_rest = (dividend << 24) - &estimate * &divisor * 2;
    let quotient = estimate + twice_the_rest.gt(divisor).to_i32();

    let count = (scale_exponent - (&magnitude >> 23) + doublings + 22).clamp(6, 30);
    let steps = ((quotient >> count) + 1) >> 1;
    magnitude.gt(f32::INFINITY.to_bits() as i32).select(0, bits.lt(0).select(-&steps, steps))
}
