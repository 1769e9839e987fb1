//! Arithmetic on the IEEE encodings of floats, in `i32`. A fixed-point device does it at any magnitude.

use crate::Expr;

pub(super) const BIAS: i32 = 127;
const INFINITY: i32 = f32::INFINITY.to_bits() as i32;

/// With its bias.
pub(super) fn exponent(bits: &Expr) -> Expr {
    bits >> 23 & 0xff
}

/// That of a normal float, from 2^30 up to 2^31.
pub(super) fn significand(bits: &Expr) -> Expr {
    (bits & 0x7f_ffff | 0x80_0000) << 7
}

pub(super) fn is_nan(bits: &Expr) -> Expr {
    (bits & i32::MAX).gt(INFINITY)
}

/// The float nearest to an integer.
pub(super) fn from_integer(n: &Expr, is_signed: bool) -> Expr {
    let (size, sign) = if is_signed { (n.abs(), n & i32::MIN) } else { (n.clone(), 0.into()) };
    let zeros = size.leading_zeros();
    let top = (size << &zeros).to_u32();
    let digits = &top >> 8;
    let rounded = &digits + ((top & 0xff) + (&digits & 1)).gt(0x80).to_u32();
    // The leading one of the digits adds the last 1 to the exponent.
    n.eq(0).select(0, (((-zeros + (BIAS + 30)) << 23) + rounded.to_i32()) | sign)
}

/// As [`Expr::to_i32`] has it.
pub(super) fn to_integer(bits: &Expr) -> Expr {
    let count = -exponent(bits) + (BIAS + 30);
    let size = significand(bits) >> count.min(31);
    let end = bits.lt(0).select(i32::MIN, 0x7fff_ff80);
    is_nan(bits).select(0, count.lt(0).select(end, bits.lt(0).select(-&size, &size)))
}

/// Right to the last place but one. As in fixed point, a NaN counts as 0. So does a subnormal.
pub(super) fn product(a: &Expr, b: &Expr) -> Expr {
    let whole = significand(a).high_product(significand(b));
    let carry = &whole >> 30;
    let digits = ((whole >> (&carry + 5)) + 1) >> 1;
    let power = exponent(a) + exponent(b) + carry - BIAS;
    let size = power.ge(0xff).select(INFINITY, ((&power - 1) << 23) + digits);
    let is_zero = |x: &Expr| exponent(x).eq(0) | is_nan(x);
    (is_zero(a) | is_zero(b) | power.le(0)).select(0, size | (a ^ b) & i32::MIN)
}
