//! The core float instructions: arithmetic, comparisons, conversions and matrix products.

use rspirv::dr::Instruction;
use rspirv::spirv::Op;

use super::Lowering;
use super::values::Sign::{self, Signed, Unsigned};
use crate::error::Result;
use crate::ir::{Arithmetic, Binary, Builder, Unary, Value};
use crate::spirv::InstructionExt;

pub(super) const SIGN_BIT: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

impl Lowering<'_> {
    /// Lowers an instruction, or gives `None` if it is of another kind.
    pub(super) fn float(&mut self, i: &Instruction) -> Option<Result<()>> {
        use Binary::*;
        let mut pairs = |compute: fn(&mut Builder, Value, Value) -> Value| {
            self.map(i, Unsigned, |b, [x, y]| compute(b, x, y))
        };
        Some(match i.op() {
            Op::FAdd => pairs(|b, x, y| b.binary(FAdd, x, y)),
            Op::FSub => pairs(|b, x, y| b.binary(FSub, x, y)),
            Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => pairs(|b, x, y| b.binary(FMul, x, y)),
            Op::FDiv => pairs(|b, x, y| b.binary(FDiv, x, y)),
            Op::FRem => pairs(|b, x, y| b.binary(FRem, x, y)),
            Op::FMod => pairs(Builder::float_modulo),
            Op::FOrdEqual => pairs(|b, x, y| b.binary(FEq, x, y)),
            Op::FOrdNotEqual => pairs(Builder::differ),
            Op::FOrdLessThan => pairs(|b, x, y| b.binary(FLt, x, y)),
            Op::FOrdLessThanEqual => pairs(|b, x, y| b.binary(FLe, x, y)),
            Op::FOrdGreaterThan => pairs(|b, x, y| b.binary(FLt, y, x)),
            Op::FOrdGreaterThanEqual => pairs(|b, x, y| b.binary(FLe, y, x)),
            Op::FUnordEqual => pairs(|b, x, y| {
                let differ = b.differ(x, y);
                b.unary(Unary::Not, differ)
            }),
            Op::FUnordNotEqual => pairs(|b, x, y| b.binary(FNe, x, y)),
            Op::FUnordLessThan => pairs(|b, x, y| b.not(FLe, y, x)),
            Op::FUnordLessThanEqual => pairs(|b, x, y| b.not(FLt, y, x)),
            Op::FUnordGreaterThan => pairs(|b, x, y| b.not(FLe, x, y)),
            Op::FUnordGreaterThanEqual => pairs(|b, x, y| b.not(FLt, x, y)),
            Op::FNegate => self.map(i, Unsigned, |b, [x]| b.unary(Unary::FNeg, x)),
            Op::IsNan => self.map(i, Unsigned, |b, [x]| b.is_nan(x)),
            Op::IsInf => self.map(i, Unsigned, |b, [x]| b.compare_with_infinity(Eq, x)),
            Op::FConvert => self.map(i, Unsigned, |_, [x]| x),
            Op::QuantizeToF16 => self.map(i, Unsigned, |b, [x]| b.quantise(x)),
            Op::ConvertSToF => self.map(i, Signed, |b, [x]| b.unary(Unary::SignedToFloat, x)),
            Op::ConvertUToF => self.map(i, Unsigned, |b, [x]| b.unary(Unary::UnsignedToFloat, x)),
            Op::ConvertFToS => self.float_to_integer(i, Signed),
            Op::ConvertFToU => self.float_to_integer(i, Unsigned),
            Op::Dot
            | Op::VectorTimesMatrix
            | Op::MatrixTimesVector
            | Op::MatrixTimesMatrix
            | Op::OuterProduct => self.product(i),
            _ => return None,
        })
    }

    fn float_to_integer(&mut self, instruction: &Instruction, sign: Sign) -> Result<()> {
        let widths = [self.bits_of(instruction.arg(0))?, self.bits_of(instruction.id())?];
        self.map(instruction, Unsigned, |b, [x]| b.truncate(x, widths, sign))
    }

    /// Every product of vectors and matrices, as one of two column-major matrices.
    fn product(&mut self, instruction: &Instruction) -> Result<()> {
        let [left, right] = self.operands(instruction, Unsigned)?;
        let inner = match instruction.op() {
            Op::Dot | Op::VectorTimesMatrix => left.len(),
            _ => self.columns(instruction.arg(0)),
        };
        let rows = left.len() / inner;
        let mut results = Vec::new();
        for column in right.chunks(inner) {
            for row in 0..rows {
                let row: Vec<_> = left.iter().copied().skip(row).step_by(rows).collect();
                results.push(self.b.dot(&row, column));
            }
        }
        self.define_numbers(instruction, &results)
    }
}

impl Builder {
    pub(super) fn is_fixed(&self) -> bool {
        self.kernel.arithmetic == Arithmetic::Fixed
    }

    /// Converts a float that had `from` bits to at most 32, clamping to the integers that both types hold.
    pub(super) fn truncate(&mut self, x: Value, [from, to]: [u32; 2], sign: Sign) -> Value {
        let mut high = u32::MAX >> (32 - to + u32::from(sign == Signed));
        let mut low = i32::MIN >> (32 - to);
        if from == 16 {
            // A half has 11 significant bits, and ends at 65504.
            high = high.min(u16::MAX.into());
            high &= !(high >> 11);
            low = low.max(-65504);
        }
        let word = self.unary(if sign == Signed { Unary::FloatToSigned } else { Unary::FloatToUnsigned }, x);
        match sign {
            _ if from == to && to == 32 => word,
            Signed => self.clamp_signed(word, low, high as i32),
            Unsigned => self.with_word(Binary::UMin, word, high),
        }
    }

    pub(super) fn dot(&mut self, xs: &[Value], ys: &[Value]) -> Value {
        let first = self.binary(Binary::FMul, xs[0], ys[0]);
        xs.iter().zip(ys).skip(1).fold(first, |sum, (&x, &y)| {
            let product = self.binary(Binary::FMul, x, y);
            self.binary(Binary::FAdd, sum, product)
        })
    }

    /// `x != y`, and false if either is NaN.
    fn differ(&mut self, x: Value, y: Value) -> Value {
        let (below, above) = (self.binary(Binary::FLt, x, y), self.binary(Binary::FLt, y, x));
        self.binary(Binary::Or, below, above)
    }

    /// Tests the bits, since a driver may assume that floats are finite.
    fn compare_with_infinity(&mut self, op: Binary, x: Value) -> Value {
        if self.is_fixed() {
            return self.bool(false);
        }
        let (bits, infinity) = (self.unary(Unary::ToBits, x), self.word(INFINITY));
        let magnitude = self.with_word(Binary::And, bits, !SIGN_BIT);
        self.binary(op, infinity, magnitude)
    }

    pub(super) fn is_nan(&mut self, x: Value) -> Value {
        self.compare_with_infinity(Binary::ULt, x)
    }

    /// The remainder with the divisor's sign.
    fn float_modulo(&mut self, x: Value, y: Value) -> Value {
        use Binary::*;
        if !self.is_fixed() {
            let quotient = self.binary(FDiv, x, y);
            let whole = self.unary(Unary::Floor, quotient);
            let taken = self.binary(FMul, y, whole);
            return self.binary(FSub, x, taken);
        }
        // The quotient need not fit.
        let rest = self.binary(FRem, x, y);
        let signs = [rest, y].map(|value| self.with_float(FLt, value, 0.0));
        let (differ, some) = (self.reduce(Xor, &signs), self.with_float(FNe, rest, 0.0));
        let (wrong, moved) = (self.binary(And, differ, some), self.binary(FAdd, rest, y));
        self.select(wrong, moved, rest)
    }

    /// The nearest half, or zero where that is subnormal, as `OpQuantizeToF16` asks.
    fn quantise(&mut self, x: Value) -> Value {
        let half = self.float_to_half(x);
        let (exponent, zero) =
            (self.with_word(Binary::And, half, 0x7c00), self.with_word(Binary::And, half, 0x8000));
        let subnormal = self.with_word(Binary::Eq, exponent, 0);
        let half = self.select(subnormal, zero, half);
        self.half_to_float(half)
    }
}
