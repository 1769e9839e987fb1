//! Evaluates `OpSpecConstantOp`, by the same rules that a kernel computes with.

use half::f16;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, Word};

use super::{Constant, Index, InstructionExt, instruction, malformed};
use crate::error::{Error, Result};
use crate::limits::FOLDED_PARTS;
use crate::value::Scalar;

/// The most parts that one `OpConstantComposite` can list.
const MAX_PARTS: u32 = 65_532;

/// Rebuilds a module's global section, with constants in place of the operations on them.
pub(super) struct Folder<'a> {
    pub index: &'a mut Index,
    pub globals: Vec<Instruction>,
    pub bound: Word,
    /// Constants and parts of constants that have been defined.
    pub parts: usize,
}

impl Folder<'_> {
    pub(super) fn push(&mut self, global: Instruction) -> Result<()> {
        self.index.declare(&global)?;
        self.globals.push(global);
        Ok(())
    }

    /// Declares the constant `id` as `value`.
    pub(super) fn define(&mut self, ty: Word, id: Word, value: Constant) -> Result<()> {
        self.parts += if let Constant::Composite(parts) = &value { parts.len() } else { 1 };
        if self.parts > FOLDED_PARTS {
            return Err(Error::new(format!(
                "specialisation constants fold to more than {FOLDED_PARTS} parts"
            )));
        }
        self.push(constant(self.index, ty, id, value))
    }

    fn fresh(&mut self, ty: Word, value: Constant) -> Result<Word> {
        let id = self.bound;
        self.bound += 1;
        self.define(ty, id, value).map(|()| id)
    }

    pub(super) fn fold(&mut self, operation: &Instruction) -> Result<()> {
        let Some(&Operand::LiteralSpecConstantOpInteger(op)) = operation.operands.first() else {
            return Err(misfit());
        };
        let ty = operation.ty();
        let args: Vec<Word> = operation.args().collect();
        let literals: Vec<u32> = (0..operation.operands.len()).filter_map(|n| operation.literal(n)).collect();
        let value = match (op, &args[..]) {
            (Op::CompositeExtract, &[whole]) => {
                let part = literals.iter().try_fold(whole, |whole, &n| self.part(whole, n))?;
                self.value(part, ty)?
            }
            (Op::CompositeInsert, &[part, whole]) => {
                let whole = self.insert(whole, &literals, part)?;
                self.value(whole, ty)?
            }
            (Op::VectorShuffle, &[first, second]) => {
                let both = [self.components(first)?, self.components(second)?].concat();
                // A selector of all ones asks for an undefined component.
                let pick = |&n: &u32| if n == u32::MAX { Some(0) } else { both.get(n as usize).copied() };
                self.assemble(ty, literals.iter().map(pick).collect::<Option<_>>().ok_or_else(misfit)?)?
            }
            (Op::Select, &[condition, yes, no]) if self.components(condition)?.len() == 1 => {
                self.value(if self.components(condition)?[0] != 0 { yes } else { no }, ty)?
            }
            _ => {
                let (result, len) = self.index.shape(ty).ok_or_else(misfit)?;
                let first = args.first().and_then(|&arg| self.index.shape(self.index.type_of(arg)));
                let (operand, _) = first.ok_or_else(misfit)?;
                let columns = args.iter().map(|&arg| self.components(arg)).collect::<Result<Vec<_>>>()?;
                let component = |n| {
                    let row: Option<Vec<u64>> = columns.iter().map(|column| column.get(n).copied()).collect();
                    evaluate(op, &row.ok_or_else(misfit)?, operand.bits(), result.bits()).ok_or_else(|| {
                        Error::new(format!("Op{op:?} is not supported on specialisation constants"))
                    })
                };
                self.assemble(ty, (0..len as usize).map(component).collect::<Result<_>>()?)?
            }
        };
        self.define(ty, operation.id(), value)
    }

    fn value(&self, id: Word, ty: Word) -> Result<Constant> {
        self.index.constant(id).filter(|_| self.index.type_of(id) == ty).cloned().ok_or_else(misfit)
    }

    fn components(&self, id: Word) -> Result<Vec<u64>> {
        self.index.components(id).ok_or_else(misfit)
    }

    fn assemble(&mut self, ty: Word, components: Vec<u64>) -> Result<Constant> {
        match (self.index.part(ty, 0), &components[..]) {
            (None, &[bits]) => Ok(Constant::Scalar(bits)),
            (Some(of), _) => {
                let parts = components.into_iter().map(|bits| self.fresh(of, Constant::Scalar(bits)));
                Ok(Constant::Composite(parts.collect::<Result<_>>()?))
            }
            _ => Err(misfit()),
        }
    }

    fn part(&mut self, whole: Word, n: u32) -> Result<Word> {
        match (self.index.constant(whole), self.index.part(self.index.type_of(whole), n)) {
            (Some(Constant::Composite(parts)), _) => parts.get(n as usize).copied().ok_or_else(misfit),
            (Some(Constant::Null), Some(ty)) => self.fresh(ty, Constant::Null),
            _ => Err(misfit()),
        }
    }

    fn insert(&mut self, whole: Word, path: &[u32], value: Word) -> Result<Word> {
        let Some((&n, rest)) = path.split_first() else { return Ok(value) };
        let ty = self.index.type_of(whole);
        let len = self.index.parts(ty).filter(|&len| n < len && len <= MAX_PARTS).ok_or_else(misfit)?;
        let mut parts = (0..len).map(|n| self.part(whole, n)).collect::<Result<Vec<_>>>()?;
        parts[n as usize] = self.insert(parts[n as usize], rest, value)?;
        self.fresh(ty, Constant::Composite(parts))
    }
}

fn misfit() -> Error {
    malformed("the operands of an OpSpecConstantOp do not fit it")
}

/// The instruction that declares `id` as the constant `value`.
pub(crate) fn constant(index: &Index, ty: Word, id: Word, value: Constant) -> Instruction {
    let plain = |op, parts: &[Word]| instruction(op, Some(ty), Some(id), parts);
    let literal = |operand| Instruction::new(Op::Constant, Some(ty), Some(id), vec![operand]);
    match (value, index.scalar(ty).unwrap_or(Scalar::Bool)) {
        (Constant::Null, _) => plain(Op::ConstantNull, &[]),
        (Constant::Composite(parts), _) => plain(Op::ConstantComposite, &parts),
        (Constant::Scalar(0), Scalar::Bool) => plain(Op::ConstantFalse, &[]),
        (Constant::Scalar(_), Scalar::Bool) => plain(Op::ConstantTrue, &[]),
        (Constant::Scalar(value), scalar) if scalar.bits() == 64 => literal(Operand::LiteralBit64(value)),
        (Constant::Scalar(value), Scalar::Int { bits, signed: true }) => {
            literal(Operand::LiteralBit32(signed(value, bits) as u32))
        }
        (Constant::Scalar(value), scalar) => {
            literal(Operand::LiteralBit32(value as u32 & (u32::MAX >> (32 - scalar.bits()))))
        }
    }
}

fn signed(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// Rounds `value` to a float of `bits` bits.
pub(crate) fn float_bits(value: f64, bits: u32) -> u64 {
    match bits {
        16 => f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn float(value: u64, bits: u32) -> f64 {
    match bits {
        16 => f16::from_bits(value as u16).to_f64(),
        32 => f32::from_bits(value as u32).into(),
        _ => f64::from_bits(value),
    }
}

/// One component. The first operand is `bits` wide; bits above `result_bits` are dropped later.
pub(crate) fn evaluate(op: Op, operands: &[u64], bits: u32, result_bits: u32) -> Option<u64> {
    let int = |value| signed(value, bits);
    let shift = |count| count & u64::from(bits - 1);
    Some(match (op, operands) {
        (Op::UConvert, &[a]) => a,
        (Op::SConvert, &[a]) => int(a) as u64,
        (Op::FConvert, &[a]) => float_bits(float(a, bits), result_bits),
        (Op::QuantizeToF16, &[a]) => {
            let half = f16::from_f64(float(a, bits));
            let flushed = if half.is_finite() && !half.is_normal() { f16::ZERO.copysign(half) } else { half };
            float_bits(flushed.to_f64(), result_bits)
        }
        (Op::SNegate, &[a]) => a.wrapping_neg(),
        (Op::Not, &[a]) => !a,
        (Op::LogicalNot, &[a]) => a ^ 1,
        (Op::IAdd, &[a, b]) => a.wrapping_add(b),
        (Op::ISub, &[a, b]) => a.wrapping_sub(b),
        (Op::IMul, &[a, b]) => a.wrapping_mul(b),
        (Op::UDiv | Op::SDiv, &[a, 0]) => a,
        (Op::UMod | Op::SRem | Op::SMod, &[_, 0]) => 0,
        (Op::UDiv, &[a, b]) => a / b,
        (Op::UMod, &[a, b]) => a % b,
        (Op::SDiv, &[a, b]) => int(a).checked_div(int(b)).unwrap_or(int(a)) as u64,
        (Op::SRem | Op::SMod, &[a, b]) => {
            let rest = int(a).checked_rem(int(b)).unwrap_or(0);
            (if op == Op::SMod && rest != 0 && (rest < 0) != (int(b) < 0) { rest + int(b) } else { rest })
                as u64
        }
        (Op::ShiftLeftLogical, &[a, b]) => a << shift(b),
        (Op::ShiftRightLogical, &[a, b]) => a >> shift(b),
        (Op::ShiftRightArithmetic, &[a, b]) => (int(a) >> shift(b)) as u64,
        (Op::BitwiseOr | Op::LogicalOr, &[a, b]) => a | b,
        (Op::BitwiseAnd | Op::LogicalAnd, &[a, b]) => a & b,
        (Op::BitwiseXor, &[a, b]) => a ^ b,
        (Op::IEqual | Op::LogicalEqual, &[a, b]) => (a == b).into(),
        (Op::INotEqual | Op::LogicalNotEqual, &[a, b]) => (a != b).into(),
        (Op::ULessThan, &[a, b]) | (Op::UGreaterThan, &[b, a]) => (a < b).into(),
        (Op::ULessThanEqual, &[a, b]) | (Op::UGreaterThanEqual, &[b, a]) => (a <= b).into(),
        (Op::SLessThan, &[a, b]) | (Op::SGreaterThan, &[b, a]) => (int(a) < int(b)).into(),
        (Op::SLessThanEqual, &[a, b]) | (Op::SGreaterThanEqual, &[b, a]) => (int(a) <= int(b)).into(),
        (Op::Select, &[0, _, chosen] | &[_, chosen, _]) => chosen,
        _ => return None,
    })
}
