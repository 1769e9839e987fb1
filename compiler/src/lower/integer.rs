//! Integer, bit and logical instructions.

use rspirv::dr::Instruction;
use rspirv::spirv::Op;

use super::values::Sign::{self, Signed, Unsigned};
use super::values::misfit;
use super::{Lowering, unsupported};
use crate::error::Result;
use crate::ir::{Binary, Builder, Unary, Value};
use crate::spirv::InstructionExt;

impl Lowering<'_> {
    /// Lowers an instruction, or gives `None` if it is of another kind.
    pub(super) fn integer(&mut self, i: &Instruction) -> Option<Result<()>> {
        use Binary::*;
        let mut plain = |op, sign| self.map(i, sign, |b, [x, y]| b.binary(op, x, y));
        Some(match i.op() {
            Op::IAdd => plain(Add, Unsigned),
            Op::ISub => plain(Sub, Unsigned),
            Op::IMul => plain(Mul, Unsigned),
            Op::UDiv => plain(UDiv, Unsigned),
            Op::SDiv => plain(SDiv, Signed),
            Op::UMod => plain(URem, Unsigned),
            Op::SRem => plain(SRem, Signed),
            Op::BitwiseAnd | Op::LogicalAnd => plain(And, Unsigned),
            Op::BitwiseOr | Op::LogicalOr => plain(Or, Unsigned),
            Op::BitwiseXor | Op::LogicalNotEqual => plain(Xor, Unsigned),
            Op::IEqual => plain(Eq, Unsigned),
            Op::INotEqual => plain(Ne, Unsigned),
            Op::ULessThan => plain(ULt, Unsigned),
            Op::ULessThanEqual => plain(ULe, Unsigned),
            Op::SLessThan => plain(SLt, Signed),
            Op::SLessThanEqual => plain(SLe, Signed),
            Op::UGreaterThan => self.map(i, Unsigned, |b, [x, y]| b.binary(ULt, y, x)),
            Op::UGreaterThanEqual => self.map(i, Unsigned, |b, [x, y]| b.binary(ULe, y, x)),
            Op::SGreaterThan => self.map(i, Signed, |b, [x, y]| b.binary(SLt, y, x)),
            Op::SGreaterThanEqual => self.map(i, Signed, |b, [x, y]| b.binary(SLe, y, x)),
            Op::LogicalEqual => self.map(i, Unsigned, |b, [x, y]| b.not(Xor, x, y)),
            Op::Not | Op::LogicalNot => self.map(i, Unsigned, |b, [x]| b.unary(Unary::Not, x)),
            Op::SNegate => self.map(i, Unsigned, |b, [x]| b.negate(x)),
            Op::SMod => self.map(i, Signed, |b, [x, y]| b.signed_modulo(x, y)),
            Op::UConvert => self.map(i, Unsigned, |_, [x]| x),
            Op::SConvert => self.map(i, Signed, |_, [x]| x),
            Op::BitCount => self.map(i, Unsigned, |b, [x]| b.unary(Unary::CountOnes, x)),
            Op::ShiftLeftLogical => self.shift(i, Shl, Unsigned),
            Op::ShiftRightLogical => self.shift(i, UShr, Unsigned),
            Op::ShiftRightArithmetic => self.shift(i, SShr, Signed),
            Op::Any | Op::All => self.operands(i, Unsigned).and_then(|[vector]| {
                let result = self.b.reduce(if i.op() == Op::Any { Or } else { And }, &vector);
                self.define(i, [result])
            }),
            Op::BitReverse | Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
                self.bit_field(i)
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.double_word(i),
            Op::SDot | Op::SDotAccSat => self.integer_dot(i, [Signed, Signed]),
            Op::UDot | Op::UDotAccSat => self.integer_dot(i, [Unsigned, Unsigned]),
            Op::SUDot | Op::SUDotAccSat => self.integer_dot(i, [Signed, Unsigned]),
            _ => return None,
        })
    }

    fn shift(&mut self, instruction: &Instruction, op: Binary, sign: Sign) -> Result<()> {
        let bits = self.bits_of(instruction.arg(0))?;
        self.map(instruction, sign, |b, [x, count]| {
            let count = if bits < 32 { b.with_word(Binary::And, count, bits - 1) } else { count };
            b.binary(op, x, count)
        })
    }

    fn bit_field(&mut self, i: &Instruction) -> Result<()> {
        use Binary::*;
        if let bits @ ..32 = self.bits_of(i.arg(0))? {
            return Err(unsupported(format!("Op{:?} on {bits}-bit integers", i.op())));
        }
        match i.op() {
            Op::BitReverse => self.map(i, Unsigned, |b, [x]| b.unary(Unary::ReverseBits, x)),
            Op::BitFieldInsert => self.map(i, Unsigned, |b, [base, insert, offset, count]| {
                let (offset, mask) = b.bit_mask(offset, count);
                let (mask, insert) = (b.binary(Shl, mask, offset), b.binary(Shl, insert, offset));
                let different = b.binary(Xor, base, insert);
                let flips = b.binary(And, different, mask);
                b.binary(Xor, base, flips)
            }),
            op => self.map(i, Unsigned, |b, [base, offset, count]| {
                let (offset, mask) = b.bit_mask(offset, count);
                let shifted = b.binary(UShr, base, offset);
                let field = b.binary(And, shifted, mask);
                if op == Op::BitFieldUExtract {
                    return field;
                }
                let rest = b.with_word(UShr, mask, 1);
                let sign_bit = b.binary(Xor, mask, rest);
                let biased = b.binary(Xor, field, sign_bit);
                b.binary(Sub, biased, sign_bit)
            }),
        }
    }

    /// The instructions whose result is a struct of the low words and the high words.
    fn double_word(&mut self, instruction: &Instruction) -> Result<()> {
        use Binary::*;
        let (bits, sign) = (
            self.bits_of(instruction.arg(0))?,
            if instruction.op() == Op::SMulExtended { Signed } else { Unsigned },
        );
        let [xs, ys] = self.operands(instruction, sign)?;
        let b = &mut self.b;
        let both = |(x, y)| match instruction.op() {
            // A word holds the whole of a narrow sum or product.
            op @ (Op::IAddCarry | Op::UMulExtended | Op::SMulExtended) if bits < 32 => {
                let whole = b.binary(if op == Op::IAddCarry { Add } else { Mul }, x, y);
                (whole, b.with_word(UShr, whole, bits))
            }
            Op::IAddCarry => {
                let sum = b.binary(Add, x, y);
                (sum, b.count(ULt, sum, x))
            }
            Op::ISubBorrow => (b.binary(Sub, x, y), b.count(ULt, x, y)),
            op => {
                let mut high = b.binary(UMulHigh, x, y);
                // Read as unsigned, a negative factor is 2^32 too large.
                for (factor, other) in [(x, y), (y, x)].into_iter().filter(|_| op == Op::SMulExtended) {
                    let sign = b.with_word(SShr, factor, 31);
                    let excess = b.binary(And, sign, other);
                    high = b.binary(Sub, high, excess);
                }
                (b.binary(Mul, x, y), high)
            }
        };
        let (low, high): (Vec<_>, Vec<_>) = xs.into_iter().zip(ys).map(both).unzip();
        self.define_numbers(instruction, &[low, high].concat())
    }

    fn integer_dot(&mut self, instruction: &Instruction, signs: [Sign; 2]) -> Result<()> {
        let xs = self.numbers(instruction.arg(0), signs[0])?;
        let ys = self.numbers(instruction.arg(1), signs[1])?;
        let b = &mut self.b;
        let products: Vec<_> = match (&xs[..], &ys[..], signs) {
            (&[x], &[y], [Signed, Signed]) => vec![b.binary(Binary::SDot4, x, y)],
            (&[x], &[y], [Unsigned, _]) => vec![b.binary(Binary::UDot4, x, y)],
            (&[x], &[y], _) => [0, 8, 16, 24]
                .map(|offset| {
                    let (x, y) = (b.field(x, offset, 8, Signed), b.field(y, offset, 8, Unsigned));
                    b.binary(Binary::Mul, x, y)
                })
                .into(),
            _ => xs.iter().zip(&ys).map(|(&x, &y)| b.binary(Binary::Mul, x, y)).collect(),
        };
        let mut sum = b.reduce(Binary::Add, &products);
        if instruction.class.opname.ends_with("AccSat") {
            let bits = self.bits_of(instruction.arg(2))?;
            let start = *self.numbers(instruction.arg(2), signs[0])?.first().ok_or_else(misfit)?;
            sum = self.b.saturating_add(start, sum, bits, signs[0]);
        }
        self.define_numbers(instruction, &[sum])
    }
}

impl Builder {
    pub(super) fn negate(&mut self, x: Value) -> Value {
        let zero = self.word(0);
        self.binary(Binary::Sub, zero, x)
    }

    /// `!(x OP y)`.
    pub(super) fn not(&mut self, op: Binary, x: Value, y: Value) -> Value {
        let result = self.binary(op, x, y);
        self.unary(Unary::Not, result)
    }

    /// 1 if `x OP y`, else 0.
    pub(super) fn count(&mut self, op: Binary, x: Value, y: Value) -> Value {
        let (holds, one, zero) = (self.binary(op, x, y), self.word(1), self.word(0));
        self.select(holds, one, zero)
    }

    pub(super) fn clamp_signed(&mut self, x: Value, low: i32, high: i32) -> Value {
        let raised = self.with_word(Binary::SMax, x, low as u32);
        self.with_word(Binary::SMin, raised, high as u32)
    }

    /// Zero-extended fields of `bits` bits in one word, the first lowest.
    pub(super) fn join(&mut self, fields: &[Value], bits: u32) -> Value {
        let placed: Vec<_> =
            fields.iter().zip(0..).map(|(&field, n)| self.with_word(Binary::Shl, field, n * bits)).collect();
        self.reduce(Binary::Or, &placed)
    }

    /// The remainder with the divisor's sign.
    fn signed_modulo(&mut self, x: Value, y: Value) -> Value {
        use Binary::*;
        let rest = self.binary(SRem, x, y);
        let signs = self.binary(Xor, rest, y);
        let (differ, some) = (self.with_word(SLt, signs, 0), self.with_word(Ne, rest, 0));
        let (wrong, moved) = (self.binary(And, differ, some), self.binary(Add, rest, y));
        self.select(wrong, moved, rest)
    }

    /// A field's offset and as many low ones as it has bits, after cutting it to fit the word.
    pub(super) fn bit_mask(&mut self, offset: Value, count: Value) -> (Value, Value) {
        use Binary::*;
        let (offset, width, ones) = (self.with_word(UMin, offset, 32), self.word(32), self.word(u32::MAX));
        let room = self.binary(Sub, width, offset);
        let count = self.binary(UMin, count, room);
        let (whole, above) = (self.binary(Eq, count, width), self.binary(Shl, ones, count));
        let below = self.unary(Unary::Not, above);
        (offset, self.select(whole, ones, below))
    }

    fn saturating_add(&mut self, x: Value, y: Value, bits: u32, sign: Sign) -> Value {
        use Binary::*;
        let sum = self.binary(Add, x, y);
        if sign == Unsigned {
            let (wrapped, most) = (self.binary(ULt, sum, x), self.word(u32::MAX));
            let sum = self.select(wrapped, most, sum);
            return self.with_word(UMin, sum, u32::MAX >> (32 - bits));
        }
        let (against_x, against_y) = (self.binary(Xor, sum, x), self.binary(Xor, sum, y));
        let against_both = self.binary(And, against_x, against_y);
        let (wrapped, sign) = (self.with_word(SLt, against_both, 0), self.with_word(SShr, x, 31));
        let limit = self.with_word(Xor, sign, i32::MAX as u32);
        let sum = self.select(wrapped, limit, sum);
        if bits == 32 { sum } else { self.clamp_signed(sum, -1 << (bits - 1), (1 << (bits - 1)) - 1) }
    }
}
