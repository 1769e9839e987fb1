//! Instructions that take floats apart or pack them.
//!
//! In fixed point they work on IEEE bits with integers, since a scale such as 65535 does not fit.

use super::float::SIGN_BIT;
use super::values::Sign;
use crate::ir::Binary::*;
use crate::ir::{Builder, Unary, Value};

const FRACTION_BITS: u32 = 23;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
const BIAS: u32 = 127;

/// The integer that stands for 1 in a normalised field.
fn full_scale(bits: u32, sign: Sign) -> u32 {
    (1 << (bits - u32::from(sign == Sign::Signed))) - 1
}

impl Builder {
    fn biased_exponent(&mut self, bits: Value) -> Value {
        self.field(bits, FRACTION_BITS, 8, Sign::Unsigned)
    }

    /// `value`, or 0 if `word` is 0.
    fn unless_zero(&mut self, word: Value, value: Value) -> Value {
        let (is_zero, zero) = (self.with_word(Eq, word, 0), self.word(0));
        self.select(is_zero, zero, value)
    }

    /// `x × 2^exponent`.
    pub(super) fn scale_by_power(&mut self, x: Value, exponent: Value) -> Value {
        let exponent = self.clamp_signed(exponent, -252, 254);
        if self.is_fixed() {
            let bits = self.unary(Unary::ToBits, x);
            let old = self.biased_exponent(bits);
            let new = self.binary(Add, old, exponent);
            let new = self.clamp_signed(new, 0, 255);
            let new = self.unless_zero(old, new);
            let finite = self.with_word(Ne, new, 255);
            let (kept, sign) =
                (self.with_word(And, bits, SIGN_BIT | FRACTION), self.with_word(And, bits, SIGN_BIT));
            let (kept, placed) = (self.select(finite, kept, sign), self.with_word(Shl, new, FRACTION_BITS));
            let bits = self.binary(Or, kept, placed);
            let bits = self.unless_zero(new, bits);
            // A value that is only moved would keep these bits; a sum rounds and saturates them.
            let scaled = self.unary(Unary::FromBits, bits);
            return self.with_float(FAdd, scaled, 0.0);
        }
        // Each half of the exponent is that of a normal float.
        let half = self.with_word(SShr, exponent, 1);
        [half, self.binary(Sub, exponent, half)].into_iter().fold(x, |x, exponent| {
            let biased = self.with_word(Add, exponent, BIAS);
            let bits = self.with_word(Shl, biased, FRACTION_BITS);
            let power = self.unary(Unary::FromBits, bits);
            self.binary(FMul, x, power)
        })
    }

    /// `(f, e)` with `x = f × 2^e` and `|f|` from 0.5 up to 1; zeros for 0.
    pub(super) fn fraction_and_exponent(&mut self, x: Value) -> (Value, Value) {
        let bits = self.unary(Unary::ToBits, x);
        let (sign, magnitude) = (self.with_word(And, bits, SIGN_BIT), self.with_word(And, bits, !SIGN_BIT));
        // A subnormal is first shifted until it looks like a float with the least normal exponent.
        let zeros = self.unary(Unary::LeadingZeros, magnitude);
        let zeros = self.with_word(UMax, zeros, 8);
        let shift = self.with_word(Sub, zeros, 8);
        let normal = self.binary(Shl, magnitude, shift);
        let biased = self.biased_exponent(normal);
        let biased = self.binary(Sub, biased, shift);
        let (exponent, fraction) =
            (self.with_word(Sub, biased, BIAS - 1), self.with_word(And, normal, FRACTION));
        let fraction = self.with_word(Or, fraction, 0.5_f32.to_bits());
        let fraction = self.unless_zero(magnitude, fraction);
        let fraction = self.binary(Or, fraction, sign);
        (self.unary(Unary::FromBits, fraction), self.unless_zero(magnitude, exponent))
    }

    /// One word of normalised fields.
    pub(super) fn pack(&mut self, floats: &[Value], bits: u32, sign: Sign) -> Value {
        let (low, high) = (self.float(if sign == Sign::Signed { -1.0 } else { 0.0 }), self.float(1.0));
        let field = |&x: &Value| {
            let x = self.clamp(FMax, FMin, [x, low, high]);
            let integer = self.round_scaled(x, full_scale(bits, sign));
            self.with_word(And, integer, (1 << bits) - 1)
        };
        let fields: Vec<_> = floats.iter().map(field).collect();
        self.join(&fields, bits)
    }

    /// WGSL's `⌊0.5 + x × scale⌋`, for `|x|` up to 1.
    fn round_scaled(&mut self, x: Value, scale: u32) -> Value {
        if !self.is_fixed() {
            // The half is added to an integer, so that it cannot be fused with the product and round otherwise.
            let twice = self.with_float(FMul, x, 2.0 * scale as f32);
            let twice = self.unary(Unary::Floor, twice);
            let twice = self.unary(Unary::FloatToSigned, twice);
            let raised = self.with_word(Add, twice, 1);
            return self.with_word(SShr, raised, 1);
        }
        let (bits, bias) = (self.unary(Unary::ToBits, x), self.word(BIAS));
        let (exponent, digits) = (self.biased_exponent(bits), self.with_word(Shl, bits, 8));
        let (shift, digits) = (self.binary(Sub, bias, exponent), self.with_word(Or, digits, SIGN_BIT));
        let shift = self.with_word(UMin, shift, 31);
        // |x| × 2^31, and then twice the result, rounded down.
        let magnitude = self.binary(UShr, digits, shift);
        let twice = self.with_word(UMulHigh, magnitude, scale * 4);
        let magnitude = self.halve_rounding_up(twice);
        let (negative, negated) = (self.with_word(SLt, bits, 0), self.negate(magnitude));
        let nearest = self.select(negative, negated, magnitude);
        // The scale is odd, so ±0.5 are the only ties, and the negative one has been rounded down.
        let (is_tie, up) = (self.with_word(Eq, bits, (-0.5_f32).to_bits()), self.with_word(Add, nearest, 1));
        self.select(is_tie, up, nearest)
    }

    fn halve_rounding_up(&mut self, x: Value) -> Value {
        let x = self.with_word(Add, x, 1);
        self.with_word(UShr, x, 1)
    }

    /// The floats that a word of normalised fields stands for.
    pub(super) fn unpack(&mut self, word: Value, bits: u32, sign: Sign) -> Vec<Value> {
        let scale = full_scale(bits, sign);
        let float = |n| {
            let field = self.field(word, n * bits, bits, sign);
            let field = self.with_word(SMax, field, scale.wrapping_neg());
            self.ratio(field, scale)
        };
        (0..32 / bits).map(float).collect()
    }

    /// `n / scale`, for `|n|` up to `scale`, which is one less than a power of two.
    fn ratio(&mut self, n: Value, scale: u32) -> Value {
        if !self.is_fixed() {
            let n = self.unary(Unary::SignedToFloat, n);
            return self.with_float(FDiv, n, scale as f32);
        }
        let (width, magnitude) = (scale.count_ones(), self.magnitude(n));
        let top = self.with_word(Shl, magnitude, 32 - width);
        // The result times 2^31, which is then written as an IEEE float.
        let scaled = self.with_word(UMulHigh, top, (1_u64 << (31 + width)).div_ceil(scale.into()) as u32);
        let (zeros, below_bias) = (self.unary(Unary::LeadingZeros, scaled), self.word(BIAS - 1));
        let normal = self.binary(Shl, scaled, zeros);
        let twice = self.with_word(UShr, normal, 30 - FRACTION_BITS);
        // The leading one of the digits adds the last 1 to the exponent.
        let (digits, exponent) = (self.halve_rounding_up(twice), self.binary(Sub, below_bias, zeros));
        let (exponent, sign) =
            (self.with_word(Shl, exponent, FRACTION_BITS), self.with_word(And, n, SIGN_BIT));
        let bits = self.reduce(Add, &[digits, exponent, sign]);
        let bits = self.unless_zero(n, bits);
        self.unary(Unary::FromBits, bits)
    }
}
