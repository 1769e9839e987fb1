//! Dispatches on an instruction's opcode, and lowers those that only move scalars around.

use std::ops::Range;

use rspirv::dr::Instruction;
use rspirv::spirv::{Op, Word};

use super::types::bits;
use super::values::{Sign, misfit};
use super::{Lowering, unsupported};
use crate::error::Result;
use crate::ir::{Binary, Type, Unary, Value};
use crate::spirv::InstructionExt;

impl Lowering<'_> {
    /// Lowers anything but control flow.
    pub(super) fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        let (index, op, id) = (&self.shader.index, instruction.op(), instruction.id());
        if index.pointee(id).is_some() {
            let pointer = match op {
                Op::Variable => self.variable(instruction)?,
                Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(instruction)?,
                Op::CopyObject => self.pointer(instruction.arg(0))?,
                _ => return Err(unsupported(format!("a pointer from Op{op:?}"))),
            };
            self.frame.pointers.insert(id, pointer);
            return Ok(());
        }
        let name = instruction.class.opname;
        match op {
            Op::Load => {
                let pointer = self.pointer(instruction.arg(0))?;
                let data = self.load(&pointer)?;
                self.define(instruction, data)
            }
            Op::Store => {
                let pointer = self.pointer(instruction.arg(0))?;
                self.store_value(&pointer, instruction.arg(1))
            }
            Op::CopyMemory => {
                let (to, from) = (self.pointer(instruction.arg(0))?, self.pointer(instruction.arg(1))?);
                let data = self.load(&from)?;
                self.store(&to, &data)
            }
            Op::ArrayLength => {
                let length = self.array_length(instruction)?;
                self.define(instruction, [length])
            }
            Op::ControlBarrier => self.barrier(instruction),
            Op::MemoryBarrier => {
                self.fence(instruction);
                Ok(())
            }
            Op::ExtInst if self.is_wide(id) => self.wide(instruction),
            Op::ExtInst => self.extended(instruction),
            _ if name.starts_with("Atomic") => self.atomic(instruction),
            _ if name.starts_with("GroupNonUniform") => self.subgroup(instruction),
            _ => match self.rearrange(instruction)? {
                Some(data) => self.define(instruction, data),
                None if instruction.args().chain([id]).any(|value| self.is_wide(value)) => {
                    self.wide(instruction)
                }
                None => self
                    .integer(instruction)
                    .or_else(|| self.float(instruction))
                    .unwrap_or_else(|| Err(unsupported(format!("Op{name}")))),
            },
        }
    }

    /// The result of an instruction that computes nothing, if this is one.
    fn rearrange(&mut self, instruction: &Instruction) -> Result<Option<Vec<Value>>> {
        let arg = |n| instruction.arg(n);
        Ok(Some(match instruction.op() {
            Op::Undef => self.zeros(instruction.ty())?.to_vec(),
            Op::CopyObject | Op::CopyLogical | Op::CompositeConstruct => {
                instruction.args().map(|part| self.data(part)).collect::<Result<Vec<_>>>()?.concat()
            }
            Op::CompositeExtract => self.data(arg(0))?[self.part(instruction, arg(0), 1)?].to_vec(),
            Op::CompositeInsert => {
                let mut data = self.data(arg(1))?.to_vec();
                data.splice(self.part(instruction, arg(1), 2)?, self.data(arg(0))?.iter().copied());
                data
            }
            Op::VectorShuffle => {
                let both = [self.data(arg(0))?, self.data(arg(1))?].concat();
                let both: Vec<_> = both.chunks(self.words_of(arg(0))).collect();
                // A pick that is out of range is the one that means "undefined".
                let pick = |n| *both.get(instruction.literal(n).unwrap_or(0) as usize).unwrap_or(&both[0]);
                (2..instruction.operands.len()).flat_map(pick).copied().collect()
            }
            Op::VectorExtractDynamic => {
                let (vector, at, words) =
                    (self.data(arg(0))?, self.index_operand(arg(1))?, self.words_of(arg(0)));
                let (others, last) = vector.split_at(vector.len() - words);
                let mut picked = last.to_vec();
                for (component, n) in others.chunks(words).zip(0..) {
                    let here = self.b.with_word(Binary::Eq, at, n);
                    picked = self.b.select_all(here, component, &picked);
                }
                picked
            }
            Op::VectorInsertDynamic => {
                let (vector, new, at) = (self.data(arg(0))?, self.data(arg(1))?, self.index_operand(arg(2))?);
                let at = self.b.with_word(Binary::UMin, at, (vector.len() / new.len()) as u32 - 1);
                let insert = |(old, n)| {
                    let here = self.b.with_word(Binary::Eq, at, n);
                    self.b.select_all(here, &new, old)
                };
                vector.chunks(new.len()).zip(0..).flat_map(insert).collect()
            }
            Op::Select => {
                let (conditions, yes, no) = (self.data(arg(0))?, self.data(arg(1))?, self.data(arg(2))?);
                let each = yes.len() / conditions.len();
                let picks = conditions.iter().zip(yes.chunks(each).zip(no.chunks(each)));
                picks.flat_map(|(&condition, (yes, no))| self.b.select_all(condition, yes, no)).collect()
            }
            Op::Transpose => {
                let (matrix, columns) = (self.data(arg(0))?, self.columns(arg(0)));
                let rows = matrix.len() / columns;
                (0..matrix.len()).map(|n| matrix[n % columns * rows + n / columns]).collect()
            }
            Op::Bitcast => self.bitcast(instruction)?,
            _ => return Ok(None),
        }))
    }

    /// The columns of a matrix value; 1 for anything else.
    pub(super) fn columns(&self, id: Word) -> usize {
        match *self.shader.index.ty(self.shader.index.type_of(id)) {
            crate::spirv::Type::Matrix { len, .. } => len as usize,
            _ => 1,
        }
    }

    /// The scalars of `composite` that the literals from operand `first` on lead to.
    fn part(&self, instruction: &Instruction, composite: Word, first: usize) -> Result<Range<usize>> {
        let (mut ty, mut start) = (self.shader.index.type_of(composite), 0);
        for n in first..instruction.operands.len() {
            let (part, before) = self.types.part(ty, instruction.literal(n).ok_or_else(misfit)?)?;
            (ty, start) = (part, start + before as usize);
        }
        Ok(start..start + self.types.count(ty) as usize)
    }

    fn bitcast(&mut self, instruction: &Instruction) -> Result<Vec<Value>> {
        let (data, target) = (self.data(instruction.arg(0))?, self.types.scalars(instruction.ty())?[0]);
        let (from, to, b) = (self.bits_of(instruction.arg(0))?.min(32), bits(target), &mut self.b);
        let as_word = |&value: &Value| {
            if b.kernel[value].ty == Type::Float { b.unary(Unary::ToBits, value) } else { value }
        };
        let mut words: Vec<_> = data.iter().map(as_word).collect();
        if from < to {
            words = words.chunks((to / from) as usize).map(|parts| b.join(parts, from)).collect();
        } else if from > to {
            let fields = words.iter().flat_map(|&word| (0..from / to).map(move |n| (word, n * to)));
            words = fields.map(|(word, offset)| b.field(word, offset, to, Sign::Unsigned)).collect();
        }
        if super::types::held_as(target) == Type::Float {
            words.iter_mut().for_each(|word| *word = b.unary(Unary::FromBits, *word));
        }
        Ok(words)
    }
}
