//! The operators that scale each row, along the last axis, by a measure of the whole row.

use kernlet_graph::Reduction;

use super::elementwise::*;
use super::quantised::tables::Interpolated;
use super::quantised::{Multiplier, fixed, levels, rescale};
use super::*;
use crate::schema::{ActivationFunctionType as Activation, L2NormOptions, SoftmaxOptions};

pub(super) const OPERATORS: &[Entry] =
    &[(Code::SOFTMAX, softmax), (Code::LOG_SOFTMAX, log_softmax), (Code::L2_NORMALIZATION, unit_length)];

/// A tensor, seen as rows.
#[derive(Clone, Copy)]
struct Rows {
    x: Value,
    len: usize,
}

impl Rows {
    fn of(x: Value) -> Result<Self> {
        x.shape().last().map_or_else(|| malformed("its input has no axes"), |&len| Ok(Self { x, len }))
    }

    /// A tensor with one element for each row, which broadcasts along it.
    fn each(
        self,
        op: &mut Op<'_, '_>,
        element: Element,
        of_row: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Value> {
        let shape = [&self.x.shape()[..self.x.shape().len() - 1], &[1]].concat();
        Ok(op.graph().map(element, &shape, of_row)?)
    }

    /// Reduces `term` of each place in the row of `at`.
    fn reduce(self, reduction: Reduction, at: &[Expr], term: impl FnOnce(&[Expr]) -> Expr) -> Expr {
        Expr::reduce(reduction, &[self.len], |column| term(&[&at[..at.len() - 1], column].concat()))
    }

    /// How far the element at a place is above the greatest of its row: 0 or less.
    fn below_greatest(self, op: &mut Op<'_, '_>) -> Result<impl Fn(&[Expr]) -> Expr + use<>> {
        let element = if is_quantised(self.x) { Element::I32 } else { Element::F32 };
        let greatest = self.each(op, element, |row| self.reduce(Reduction::Max, row, |at| self.x.at(at)))?;
        Ok(move |at: &[Expr]| self.x.at(at) - greatest.at(at))
    }
}

/// Tables by the distance of a byte below its row's greatest.
struct Exponentials {
    /// In Q5. It is -31 where that is out of reach.
    exponents: Value,
    /// In Q0.
    powers: Value,
}

impl Exponentials {
    /// `step` is the exponent of one level.
    fn new(op: &mut Op<'_, '_>, step: f64) -> Result<Self> {
        let Ok([exponents, powers]) = kernlet_ops::int8::parts::exponentials(step) else {
            return Err(Fault::OverLimit("with a scale times beta of 2^-26 or less"));
        };
        let mut table = |entries: [i32; 256]| op.graph().constant_from(&[256], &entries);
        Ok(Self { exponents: table(exponents)?, powers: table(powers)? })
    }

    /// A power in Q12, as it is summed.
    fn term(&self, difference: Expr) -> Expr {
        ((self.powers.at_index(-difference) >> 11) + 1) >> 1
    }
}

fn softmax(op: &mut Op<'_, '_>) -> Result<()> {
    let (rows, beta) = (Rows::of(op.input_of(0, REALS)?)?, op.options::<SoftmaxOptions>()?.beta);
    let step = f64::from(rows.x.quantisation().scale) * f64::from(beta);
    match (rows.x.element(), op.output_element(0)?) {
        (Element::I8, Element::I8 | Element::I16) | (Element::U8, Element::U8 | Element::I16) => {
            softmax_of_bytes(op, rows, step)
        }
        (Element::I16, Element::I16) => softmax_of_int16(op, rows, step),
        (from, to) if from.is_float() && to.is_float() => {
            let difference = rows.below_greatest(op)?;
            let power = |at: &[Expr]| (difference(at) * beta).exp();
            let sums = rows.each(op, Element::F32, |row| rows.reduce(Reduction::Sum, row, power))?;
            op.give_map(rows.x.shape(), |at| power(at) / sums.at(at))
        }
        _ => unsupported_conversion(op),
    }
}

/// The levels of the output span 0 to 1, whatever its scale.
fn softmax_of_bytes(op: &mut Op<'_, '_>, rows: Rows, step: f64) -> Result<()> {
    /// A row of this many terms, each at most 1, cannot overflow a `u32` in Q12.
    const SHORT: usize = 8191;
    /// Nor can one of this many in Q2, where its sum is at most 2^12 too low.
    const LONG: usize = 1 << 21;
    if rows.len > LONG {
        return unsupported(format!("on rows of more than {LONG} bytes"));
    }
    let (table, difference, element) =
        (Exponentials::new(op, step)?, rows.below_greatest(op)?, op.output_element(0)?);
    let sums = rows.each(op, Element::U32, |row| {
        let sum = rows.reduce(Reduction::Sum, row, |at| table.term(difference(at))).to_u32();
        if rows.len <= SHORT {
            return sum;
        }
        let rough = rows.reduce(Reduction::Sum, row, |at| table.term(difference(at)) >> 10);
        rough.ge(1 << 21).select(sum.max(1u32 << 31), sum)
    })?;
    let inverses = rows.each(op, Element::I32, |row| fixed::reciprocal(sums.at(row), 12).0)?;
    let ((least, most), bits) = (levels(element).into_inner(), 8 * element.size() as i32);
    op.give_map(rows.x.shape(), |at| {
        let share = inverses.at(at).high_product(table.powers.at_index(-difference(at)));
        let count = fixed::reciprocal(sums.at(at), 12).1 + (31 - bits);
        (count.gt(31).select(0, share.rounding_shift(count)) + least).clamp(least, most)
    })
}

/// The exponents from -10 to 0 span one table, and the sums from 1 to 2 another.
fn softmax_of_int16(op: &mut Op<'_, '_>, rows: Rows, step: f64) -> Result<()> {
    if rows.len > 1 << 16 {
        return unsupported("on INT16 rows longer than 65536");
    }
    let span = |width: f32, zero_point: i16| Quantisation::new(width / 65535.0, zero_point.into());
    let exp = Interpolated::new(op.graph(), span(10.0, i16::MAX), span(2.0, 0), f32::exp)?;
    let inverse = Interpolated::new(op.graph(), span(1.0, i16::MIN), span(2.0, 0), |x| 1.0 / (1.0 + x))?;
    let saturated = |x: Expr| x.clamp(-0x8000, 0x7fff);
    let (multiplier, difference) = (Multiplier::new(step / (10.0 / 65535.0))?, rows.below_greatest(op)?);
    let power = |at: &[Expr]| exp.at(saturated(multiplier.apply(difference(at)) + 0x7fff));
    let powers = op.graph().map(Element::I16, rows.x.shape(), power)?;
    let sums = rows.each(op, Element::I32, |row| rows.reduce(Reduction::Sum, row, |at| powers.at(at)))?;
    op.give_map(rows.x.shape(), |at| {
        let spare = sums.at(at).leading_zeros() - 1;
        let normal = (((sums.at(at) << &spare) >> 13) + 1) >> 1;
        let share = powers.at(at) * inverse.at(saturated(normal - 0x1_8000));
        (((share >> (-spare + 29)) + 1) >> 1).clamp(0, 0x7fff)
    })
}

fn log_softmax(op: &mut Op<'_, '_>) -> Result<()> {
    let rows = Rows::of(operand(op, &[Element::F32, Element::F16, Element::I8, Element::U8])?)?;
    let (x, difference) = (rows.x, rows.below_greatest(op)?);
    if !is_quantised(x) {
        let logarithms = rows
            .each(op, Element::F32, |row| rows.reduce(Reduction::Sum, row, |at| difference(at).exp()).ln())?;
        return op.give_map(x.shape(), |at| difference(at) - logarithms.at(at));
    }
    let table = Exponentials::new(op, x.quantisation().scale.into())?;
    let sums =
        rows.each(op, Element::I32, |row| rows.reduce(Reduction::Sum, row, |at| table.term(difference(at))))?;
    let logarithms = rows.each(op, Element::I32, |row| fixed::ln(sums.at(row)))?;
    // The levels of the output are 16ths below 0, whatever its scale. So -17 is past the last.
    let (least, most) = levels(x.element()).into_inner();
    op.give_map(x.shape(), |at| {
        let exponent = table.exponents.at_index(-difference(at)).max(-17 << 26);
        ((exponent - logarithms.at(at)).rounding_shift(22) + most).clamp(least, most)
    })
}

fn unit_length(op: &mut Op<'_, '_>) -> Result<()> {
    let rows = Rows::of(operand(op, &[Element::F32, Element::I8, Element::U8])?)?;
    let (x, activation) = (rows.x, op.options::<L2NormOptions>()?.fused_activation_function);
    if activation != Activation::NONE {
        return unsupported(format!("with the activation {activation}"));
    }
    let steps = |at: &[Expr]| x.at(at) - x.quantisation().zero_point;
    let squares = |row: &[Expr]| rows.reduce(Reduction::Sum, row, |at| steps(at) * steps(at));
    if !is_quantised(x) {
        let lengths = rows.each(op, Element::F32, |row| squares(row).max(1e-12).sqrt())?;
        return op.give_map(x.shape(), |at| x.at(at) / lengths.at(at));
    }
    // The levels of the output are 128ths from its middle, whatever its scale.
    let sums = rows.each(op, Element::I32, squares)?;
    let mantissas = rows.each(op, Element::I32, |row| fixed::inverse_root(sums.at(row)).0)?;
    let (least, most) = levels(x.element()).into_inner();
    op.give_map(x.shape(), |at| {
        let (mantissa, shift) = (mantissas.at(at), fixed::inverse_root(sums.at(at)).1);
        let unit = match x.element() {
            Element::U8 => rescale(steps(at) * 128, mantissa, shift),
            _ => rescale(steps(at), mantissa, shift + 7),
        };
        (unit + (least + 128)).clamp(least, most)
    })
}
