//! Converts between floats and the `i32` that an [`Element::Fixed`] is stored as, with one result on every backend.

use super::ieee;
use crate::formula::Op;
use crate::scalar::{Binary, Type, Unary};
use crate::{Element, Expr};

fn unit(fraction_bits: u8) -> f32 {
    0.5f32.powi(fraction_bits.into())
}

/// The float nearest to a stored number.
pub(crate) fn decode(stored: &Expr, fraction_bits: u8) -> Expr {
    stored.to_f32() * unit(fraction_bits)
}

/// The stored number nearest to a float. It saturates, halves go away from zero, and NaN gives 0.
pub(crate) fn encode(x: &Expr, fraction_bits: u8) -> Expr {
    if let Some(stored) = as_loaded(x, fraction_bits) {
        return stored;
    }
    let bits = x.to_bits().to_i32();
    let count = -ieee::exponent(&bits) + (ieee::BIAS + 30 - i32::from(fraction_bits));
    let size = ieee::significand(&bits).rounding_shift(&count);
    let signed = count.lt(0).select(&bits >> 31 ^ i32::MAX, bits.lt(0).select(-&size, &size));
    (count.gt(31) | ieee::is_nan(&bits)).select(0, signed)
}

/// The load that [`decode`] made `x` from. Storing that keeps the bits that a float has no room for.
fn as_loaded(x: &Expr, fraction_bits: u8) -> Option<Expr> {
    let Op::Binary(Binary::Multiply, float, factor) = &x.0.as_ref().ok()?.op else { return None };
    let (Op::Unary(Unary::Convert(Type::F32), stored), &Op::Literal(_, factor)) = (&float.op, &factor.op)
    else {
        return None;
    };
    (matches!(stored.op, Op::Load(_, Element::I32, _)) && factor == unit(fraction_bits).to_bits())
        .then(|| Expr(Ok(stored.clone())))
}
