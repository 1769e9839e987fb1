//! Reads operands and defines results, widening narrow types for arithmetic and narrowing them after it.

use rspirv::dr::Instruction;
use rspirv::spirv::Word;

use super::types::held_as;
use super::{Lowering, NAMED_SCALARS, Scalars};
use crate::error::{Error, Result};
use crate::ir::{Binary, Builder, Unary, Value};
use crate::spirv::{Constant, InstructionExt, malformed};
use crate::value::Scalar;

/// How an instruction reads integers narrower than 32 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

pub(super) fn misfit() -> Error {
    malformed("an instruction's operands do not fit it")
}

impl Builder {
    pub(super) fn half_to_float(&mut self, half: Value) -> Value {
        let bits = self.unary(Unary::HalfToSingle, half);
        self.unary(Unary::FromBits, bits)
    }

    pub(super) fn float_to_half(&mut self, float: Value) -> Value {
        let bits = self.unary(Unary::ToBits, float);
        self.unary(Unary::SingleToHalf, bits)
    }

    /// The `bits` bits of a word that start at bit `offset`, extended to a word.
    pub(super) fn field(&mut self, word: Value, offset: u32, bits: u32, sign: Sign) -> Value {
        if sign == Sign::Signed {
            let top = self.with_word(Binary::Shl, word, 32 - offset - bits);
            return self.with_word(Binary::SShr, top, 32 - bits);
        }
        let low = self.with_word(Binary::UShr, word, offset);
        self.with_word(Binary::And, low, u32::MAX >> (32 - bits))
    }

    /// A select of each pair of scalars.
    pub(super) fn select_all(&mut self, condition: Value, yes: &[Value], no: &[Value]) -> Vec<Value> {
        yes.iter().zip(no).map(|(&yes, &no)| self.select(condition, yes, no)).collect()
    }

    /// Combines values from the left. There must be at least one.
    pub(super) fn reduce(&mut self, op: Binary, values: &[Value]) -> Value {
        values[1..].iter().fold(values[0], |sum, &value| self.binary(op, sum, value))
    }
}

impl Lowering<'_> {
    /// A value's scalars as they are held. There is at least one.
    pub(super) fn data(&mut self, id: Word) -> Result<Scalars> {
        let known = self.frame.values.get(&id).or_else(|| self.constants.get(&id)).cloned();
        let data = known.map_or_else(|| self.constant(id), Ok)?;
        self.spend(data.len())?;
        Ok(data)
    }

    pub(super) fn scalar(&mut self, id: Word) -> Result<Value> {
        <[Value; 1]>::try_from(&*self.data(id)?).map(|[value]| value).map_err(|_| misfit())
    }

    fn constant(&mut self, id: Word) -> Result<Scalars> {
        let index = &self.shader.index;
        let scalars = self.types.scalars(index.type_of(id))?;
        let data = match index.constant(id) {
            Some(&Constant::Scalar(bits)) if scalars[0] == Scalar::Bool => [self.b.bool(bits != 0)].into(),
            Some(&Constant::Scalar(bits)) if scalars.len() == 2 => self.b.wide(bits).into(),
            Some(&Constant::Scalar(bits)) => [self.b.constant(held_as(scalars[0]), bits as u32)].into(),
            Some(Constant::Composite(parts)) => {
                parts.iter().map(|&part| self.data(part)).collect::<Result<Vec<_>>>()?.concat().into()
            }
            None if !self.code.globals.contains_key(&id) => {
                return Err(malformed(format!("%{id} is used where its definition does not reach")));
            }
            // What is left of the globals that hold data is `OpUndef`.
            Some(Constant::Null) | None => self.zeros(index.type_of(id))?,
        };
        self.constants.insert(id, Scalars::clone(&data));
        Ok(data)
    }

    pub(super) fn zeros(&mut self, ty: Word) -> Result<Scalars> {
        Ok(self.types.scalars(ty)?.into_iter().map(|scalar| self.b.constant(held_as(scalar), 0)).collect())
    }

    /// A new variable for each scalar of a type.
    pub(super) fn variables(&mut self, ty: Word) -> Result<Scalars> {
        self.spend(self.types.count(ty) as usize)?;
        Ok(self.types.scalars(ty)?.into_iter().map(|scalar| self.b.variable(held_as(scalar))).collect())
    }

    /// A value's scalars as 32-bit numbers.
    pub(super) fn numbers(&mut self, id: Word, sign: Sign) -> Result<Vec<Value>> {
        let (data, scalars) = (self.data(id)?, self.types.scalars(self.shader.index.type_of(id))?);
        let widen = |(&value, scalar)| match scalar {
            Scalar::Float { bits: 16 } => self.b.half_to_float(value),
            Scalar::Int { bits: bits @ ..32, .. } if sign == Sign::Signed => {
                self.b.field(value, 0, bits, sign)
            }
            _ => value,
        };
        Ok(data.iter().zip(scalars).map(widen).collect())
    }

    /// 32-bit numbers as the scalars of `ty`.
    pub(super) fn narrow(&mut self, ty: Word, numbers: &[Value]) -> Result<Vec<Value>> {
        let scalars = self.types.scalars(ty)?;
        if scalars.len() != numbers.len() {
            return Err(misfit());
        }
        let narrow = |(&value, scalar)| match scalar {
            Scalar::Float { bits: 16 } => self.b.float_to_half(value),
            Scalar::Int { bits: bits @ ..32, .. } => self.b.with_word(Binary::And, value, (1 << bits) - 1),
            _ => value,
        };
        Ok(numbers.iter().zip(scalars).map(narrow).collect())
    }

    pub(super) fn define(&mut self, instruction: &Instruction, data: impl Into<Scalars>) -> Result<()> {
        let (id, ty, mut data) = (instruction.id(), instruction.ty(), data.into());
        let scalars = self.types.scalars(ty)?;
        self.spend(scalars.len())?;
        if !data.iter().map(|&value| self.b.kernel[value].ty).eq(scalars.into_iter().map(held_as)) {
            return Err(misfit());
        }
        let optimise = self.options.optimise;
        if let Some(name) =
            self.shader.index.name(id).filter(|_| !optimise || data.len() <= NAMED_SCALARS as usize)
        {
            let mut symbols = Vec::new();
            self.types.symbols(id, ty, name, &mut symbols);
            if !optimise {
                data = data.iter().map(|&value| self.b.copy(value)).collect();
            }
            for (&value, symbol) in data.iter().zip(symbols) {
                self.b.kernel.name(value, Some(symbol));
            }
        }
        self.frame.values.insert(id, data);
        Ok(())
    }

    pub(super) fn define_numbers(&mut self, instruction: &Instruction, numbers: &[Value]) -> Result<()> {
        let data = self.narrow(instruction.ty(), numbers)?;
        self.define(instruction, data)
    }

    /// The `N` operands that carry data, as numbers.
    pub(super) fn operands<const N: usize>(
        &mut self,
        instruction: &Instruction,
        sign: Sign,
    ) -> Result<[Vec<Value>; N]> {
        let ids = instruction.args().skip(usize::from(instruction.glsl().is_some()));
        ids.map(|id| self.numbers(id, sign)).collect::<Result<Vec<_>>>()?.try_into().map_err(|_| misfit())
    }

    /// Defines a result whose components each depend on the same component of the operands. A scalar
    /// operand serves every component.
    pub(super) fn map<const N: usize>(
        &mut self,
        instruction: &Instruction,
        sign: Sign,
        mut compute: impl FnMut(&mut Builder, [Value; N]) -> Value,
    ) -> Result<()> {
        let operands = self.operands::<N>(instruction, sign)?;
        let component =
            |n: usize| compute(&mut self.b, operands.each_ref().map(|values| values[n % values.len()]));
        let results: Vec<_> = (0..operands[0].len()).map(component).collect();
        self.define_numbers(instruction, &results)
    }

    /// The scalars that hold one component of a scalar or vector value: two for a 64-bit integer.
    pub(super) fn words_of(&self, id: Word) -> usize {
        if self.is_wide(id) { 2 } else { 1 }
    }

    /// The width of the components of a scalar or vector value.
    pub(super) fn bits_of(&self, id: Word) -> Result<u32> {
        let (scalar, _) = self.shader.index.shape(self.shader.index.type_of(id)).ok_or_else(misfit)?;
        Ok(super::types::bits(scalar))
    }
}
