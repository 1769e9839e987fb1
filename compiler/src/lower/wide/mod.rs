//! Instructions on 64-bit integers. Each is a pair of words, and `pairs` has the arithmetic on those.

mod pairs;

use pairs::Pair;
use rspirv::dr::Instruction;
use rspirv::spirv::{GlslStd450Op as Glsl, Op, Word};

use super::values::Sign::{self, Signed, Unsigned};
use super::values::misfit;
use super::{Lowering, unsupported};
use crate::error::Result;
use crate::ir::Binary::{self, *};
use crate::ir::{Builder, Unary, Value};
use crate::spirv::InstructionExt;
use crate::value::Scalar;

impl Lowering<'_> {
    /// Whether a value is a 64-bit integer, or a vector of them.
    pub(super) fn is_wide(&self, id: Word) -> bool {
        let index = &self.shader.index;
        matches!(index.shape(index.type_of(id)), Some((Scalar::Int { bits: 64, .. }, _)))
    }

    /// The components of an integer of any width, extended to 64 bits.
    fn pairs(&mut self, id: Word, sign: Sign) -> Result<Vec<Pair>> {
        let words = self.numbers(id, sign)?;
        Ok(match self.is_wide(id) {
            true => words.as_chunks().0.to_vec(),
            false => words.into_iter().map(|word| self.b.extend(word, sign)).collect(),
        })
    }

    /// Computes each component from those of the integer operands. A scalar operand serves every component.
    fn components<const N: usize, T>(
        &mut self,
        instruction: &Instruction,
        sign: Sign,
        mut compute: impl FnMut(&mut Builder, [Pair; N]) -> T,
    ) -> Result<Vec<T>> {
        let ids = instruction.args().skip(usize::from(instruction.glsl().is_some()));
        let operands = ids.map(|id| self.pairs(id, sign)).collect::<Result<Vec<_>>>()?;
        let operands: [_; N] = operands.try_into().map_err(|_| misfit())?;
        let component =
            |n: usize| compute(&mut self.b, operands.each_ref().map(|pairs| pairs[n % pairs.len()]));
        Ok((0..operands[0].len()).map(component).collect())
    }

    /// Defines a result that is an integer of any width.
    fn map_pairs<const N: usize>(
        &mut self,
        instruction: &Instruction,
        sign: Sign,
        compute: impl FnMut(&mut Builder, [Pair; N]) -> Pair,
    ) -> Result<()> {
        let words = self.words_of(instruction.id());
        let results = self.components(instruction, sign, compute)?;
        let results: Vec<_> = results.iter().flat_map(|pair| &pair[..words]).copied().collect();
        self.define_numbers(instruction, &results)
    }

    /// Lowers an instruction that computes, and whose result or one of whose operands has 64 bits.
    pub(super) fn wide(&mut self, i: &Instruction) -> Result<()> {
        let mut plain = |op| self.map_pairs(i, Unsigned, |b, [x, y]| b.on_pairs(op, x, y));
        match (i.op(), i.glsl()) {
            (Op::IAdd, _) => plain(Add),
            (Op::ISub, _) => plain(Sub),
            (Op::IMul, _) => plain(Mul),
            (Op::BitwiseAnd, _) => plain(And),
            (Op::BitwiseOr, _) => plain(Or),
            (Op::BitwiseXor, _) => plain(Xor),
            (_, Some(Glsl::UMin)) => plain(UMin),
            (_, Some(Glsl::UMax)) => plain(UMax),
            (_, Some(Glsl::SMin)) => plain(SMin),
            (_, Some(Glsl::SMax)) => plain(SMax),
            (_, Some(clamp @ (Glsl::UClamp | Glsl::SClamp))) => {
                self.map_pairs(i, Unsigned, |b, [x, low, high]| {
                    let [max, min] = if clamp == Glsl::UClamp { [UMax, UMin] } else { [SMax, SMin] };
                    let raised = b.on_pairs(max, x, low);
                    b.on_pairs(min, raised, high)
                })
            }
            (_, Some(Glsl::SAbs)) => self.map_pairs(i, Signed, |b, [x]| b.with_sign_of(x, x[1])),
            (_, Some(Glsl::SSign)) => self.map_pairs(i, Signed, |b, [x]| {
                let [minus, plus] = [u64::MAX, 1].map(|bits| b.wide(bits));
                let raised = b.on_pairs(SMax, x, minus);
                b.on_pairs(SMin, raised, plus)
            }),
            (Op::SNegate, _) => self.map_pairs(i, Signed, |b, [x]| b.negate_pair(x)),
            (Op::Not, _) => self.map_pairs(i, Unsigned, |b, [x]| x.map(|word| b.unary(Unary::Not, word))),
            (Op::UConvert, _) => self.map_pairs(i, Unsigned, |_, [x]| x),
            (Op::SConvert, _) => self.map_pairs(i, Signed, |_, [x]| x),
            (Op::UDiv, _) => self.map_pairs(i, Unsigned, |b, [x, y]| b.divide(x, y)[0]),
            (Op::UMod, _) => self.map_pairs(i, Unsigned, |b, [x, y]| b.divide(x, y)[1]),
            (op @ (Op::SDiv | Op::SRem | Op::SMod), _) => {
                self.map_pairs(i, Signed, |b, [x, y]| signed_division(b, op, x, y))
            }
            (Op::ShiftLeftLogical, _) => self.shift_pairs(i, Shl, Unsigned),
            (Op::ShiftRightLogical, _) => self.shift_pairs(i, UShr, Unsigned),
            (Op::ShiftRightArithmetic, _) => self.shift_pairs(i, SShr, Signed),
            (Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended, _) => {
                let results = self.components(i, Unsigned, |b, [x, y]| both_halves(b, i.op(), x, y))?;
                let (low, high): (Vec<_>, Vec<_>) = results.into_iter().unzip();
                self.define(i, [low, high].concat().concat())
            }
            (Op::ConvertUToF | Op::ConvertSToF | Op::ConvertFToU | Op::ConvertFToS, _)
            | (_, Some(Glsl::Ldexp)) => self.pairs_and_floats(i),
            _ if ["Equal", "Than"].iter().any(|end| i.class.opname.ends_with(end)) => self.compare_pairs(i),
            _ => self.bits_of_pairs(i),
        }
    }

    fn shift_pairs(&mut self, instruction: &Instruction, op: Binary, sign: Sign) -> Result<()> {
        let bits = self.bits_of(instruction.arg(0))?;
        self.map_pairs(instruction, sign, |b, [x, [count, _]]| {
            let count = b.with_word(And, count, bits - 1);
            b.shift_pair(op, x, count)
        })
    }

    fn compare_pairs(&mut self, instruction: &Instruction) -> Result<()> {
        let name = instruction.class.opname;
        let less = if name.starts_with('S') { SLt } else { ULt };
        let results = self.components(instruction, Unsigned, |b, [x, y]| {
            let (truth, is_opposite) = match &name[1..] {
                "LessThan" => (b.is_less(less, x, y), false),
                "GreaterThan" => (b.is_less(less, y, x), false),
                "LessThanEqual" => (b.is_less(less, y, x), true),
                "GreaterThanEqual" => (b.is_less(less, x, y), true),
                _ => (b.are_equal(x, y), instruction.op() == Op::INotEqual),
            };
            if is_opposite { b.unary(Unary::Not, truth) } else { truth }
        })?;
        self.define(instruction, results)
    }

    fn pairs_and_floats(&mut self, i: &Instruction) -> Result<()> {
        let sign = if matches!(i.op(), Op::ConvertUToF | Op::ConvertFToU) { Unsigned } else { Signed };
        let results: Vec<_> = match i.op() {
            Op::ConvertUToF | Op::ConvertSToF => {
                self.components(i, sign, |b, [x]| b.pair_to_float(x, sign))?
            }
            Op::ConvertFToU | Op::ConvertFToS => {
                let (floats, bits) = (self.numbers(i.arg(0), sign)?, self.bits_of(i.arg(0))?);
                floats.into_iter().flat_map(|x| self.b.float_to_pair(x, bits, sign)).collect()
            }
            _ => {
                let (floats, exponents, b) =
                    (self.numbers(i.arg(2), sign)?, self.pairs(i.arg(3), sign)?, &mut self.b);
                // Either end is far past the range of every float.
                let [low, high] = [i16::MIN, i16::MAX].map(|end| b.wide(i64::from(end) as u64));
                let scale = |(x, exponent)| {
                    let raised = b.on_pairs(SMax, exponent, low);
                    let [exponent, _] = b.on_pairs(SMin, raised, high);
                    b.scale_by_power(x, exponent)
                };
                floats.into_iter().zip(exponents).map(scale).collect()
            }
        };
        self.define_numbers(i, &results)
    }

    fn bits_of_pairs(&mut self, i: &Instruction) -> Result<()> {
        let bits = self.bits_of(i.id())?;
        match (i.op(), i.glsl()) {
            (Op::BitCount, _) => self.map_pairs(i, Unsigned, |b, [x]| {
                let counts = x.map(|word| b.unary(Unary::CountOnes, word));
                [b.reduce(Add, &counts), b.word(0)]
            }),
            (Op::BitReverse, _) => self.map_pairs(i, Unsigned, |b, [[low, high]]| {
                [high, low].map(|word| b.unary(Unary::ReverseBits, word))
            }),
            (Op::BitFieldInsert, _) => self.map_pairs(i, Unsigned, |b, [base, insert, offset, count]| {
                let (offset, mask) = field(b, bits, offset, count);
                let [mask, insert] = [mask, insert].map(|pair| b.shift_pair(Shl, pair, offset));
                let different = b.on_pairs(Xor, base, insert);
                let flips = b.on_pairs(And, different, mask);
                b.on_pairs(Xor, base, flips)
            }),
            (op @ (Op::BitFieldUExtract | Op::BitFieldSExtract), _) => {
                self.map_pairs(i, Unsigned, |b, [base, offset, count]| {
                    let (offset, mask) = field(b, bits, offset, count);
                    let (shifted, one) = (b.shift_pair(UShr, base, offset), b.word(1));
                    let value = b.on_pairs(And, shifted, mask);
                    if op == Op::BitFieldUExtract {
                        return value;
                    }
                    let rest = b.shift_pair(UShr, mask, one);
                    let sign_bit = b.on_pairs(Xor, mask, rest);
                    let biased = b.on_pairs(Xor, value, sign_bit);
                    b.on_pairs(Sub, biased, sign_bit)
                })
            }
            (_, Some(find @ (Glsl::FindUMsb | Glsl::FindSMsb | Glsl::FindILsb))) => {
                self.map_pairs(i, Unsigned, |b, [x]| {
                    let position = match find {
                        Glsl::FindILsb => b.lowest_of(&x),
                        Glsl::FindUMsb => b.highest_of(&x),
                        _ => {
                            let sign = b.with_word(SShr, x[1], 31);
                            let unlike_sign = b.on_pairs(Xor, x, [sign; 2]);
                            b.highest_of(&unlike_sign)
                        }
                    };
                    b.extend(position, Signed)
                })
            }
            (op, _) => Err(unsupported(format!("Op{op:?} on 64-bit integers"))),
        }
    }
}

/// A field's offset and as many low ones as it has bits, after cutting it to fit a value of `bits` bits.
fn field(b: &mut Builder, bits: u32, offset: Pair, count: Pair) -> (Value, Pair) {
    let ([offset, count], width) = ([offset, count].map(|pair| b.saturate(pair)), b.word(bits));
    let offset = b.binary(UMin, offset, width);
    let room = b.binary(Sub, width, offset);
    let count = b.binary(UMin, count, room);
    (offset, b.ones_below(count))
}

/// Dividing the magnitudes gives WGSL's answers for a zero divisor and for the quotient that overflows.
fn signed_division(b: &mut Builder, op: Op, x: Pair, y: Pair) -> Pair {
    let [dividend, divisor] = [x, y].map(|pair| b.with_sign_of(pair, pair[1]));
    let [quotient, rest] = b.divide(dividend, divisor);
    let signs = b.binary(Xor, x[1], y[1]);
    if op == Op::SDiv {
        return b.with_sign_of(quotient, signs);
    }
    let rest = b.with_sign_of(rest, x[1]);
    if op == Op::SRem {
        return rest;
    }
    let any = b.reduce(Or, &rest);
    let (differ, some) = (b.with_word(SLt, signs, 0), b.with_word(Ne, any, 0));
    let (wrong, moved) = (b.binary(And, differ, some), b.on_pairs(Add, rest, y));
    b.select_pair(wrong, moved, rest)
}

/// The low and the high half of a sum, a difference or a product.
fn both_halves(b: &mut Builder, op: Op, x: Pair, y: Pair) -> (Pair, Pair) {
    let [zero, one] = [0, 1].map(|bits| b.wide(bits));
    if matches!(op, Op::IAddCarry | Op::ISubBorrow) {
        let result = b.on_pairs(if op == Op::IAddCarry { Add } else { Sub }, x, y);
        let carries = if op == Op::IAddCarry { b.is_less(ULt, result, x) } else { b.is_less(ULt, x, y) };
        return (result, b.select_pair(carries, one, zero));
    }
    // Long multiplication, in which a product of two words has room for two more to be added.
    let mut step = |p: Value, q: Value, carried: [Value; 2]| {
        let product = [b.binary(Mul, p, q), b.binary(UMulHigh, p, q)];
        carried.into_iter().fold(product, |sum, word| b.on_pairs(Add, sum, [word, zero[0]]))
    };
    let [first, carry] = step(x[0], y[0], zero);
    let [middle, upper] = step(x[1], y[0], [carry, zero[0]]);
    let [second, carry] = step(x[0], y[1], [middle, zero[0]]);
    let mut high = step(x[1], y[1], [upper, carry]);
    // Read as unsigned, a negative factor is 2^64 too large.
    for (factor, other) in [(x, y), (y, x)].into_iter().filter(|_| op == Op::SMulExtended) {
        let sign = b.with_word(SShr, factor[1], 31);
        let excess = b.on_pairs(And, other, [sign; 2]);
        high = b.on_pairs(Sub, high, excess);
    }
    ([first, second], high)
}
