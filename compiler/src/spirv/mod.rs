//! Reads, checks and simplifies SPIR-V. Both languages come through here.

mod fold;
mod index;
mod layout;
mod load;
mod prune;
mod refuse;
pub(crate) mod size;
mod specialise;
mod tile;
mod typecheck;
mod validate;

use std::fmt::Display;

use rspirv::dr::{Function, Instruction, Operand};
use rspirv::spirv::{GlslStd450Op, MemorySemantics, Op, Word};

#[cfg(test)]
pub(crate) use fold::evaluate;
pub(crate) use fold::{constant, float_bits};
pub(crate) use index::{Constant, Index, Type};
pub(crate) use layout::Layouts;
pub(crate) use load::{Loaded, load};
pub(crate) use prune::prune;
pub(crate) use refuse::{BUILT_INS, capability, refuse_unsupported};
pub(crate) use specialise::{settings, settle_workgroup_size, specialise};
pub(crate) use tile::Tile;
pub(crate) use typecheck::check_types;
pub(crate) use validate::{check_calls, check_ids};

use crate::error::Error;
use crate::source::Position;

pub(crate) fn malformed(what: impl Display) -> Error {
    Error::new(format!("malformed SPIR-V: {what}"))
}

/// Total accessors, for instructions that are not yet known to be well formed. Zero is never a valid id.
pub(crate) trait InstructionExt {
    fn op(&self) -> Op;
    /// The result id, or 0.
    fn id(&self) -> Word;
    /// The result type, or 0.
    fn ty(&self) -> Word;
    /// Operand `n` if it is an id, or 0.
    fn arg(&self, n: usize) -> Word;
    /// Operand `n` if it is a 32-bit literal.
    fn literal(&self, n: usize) -> Option<u32>;
    /// The operands that are ids.
    fn args(&self) -> impl Iterator<Item = Word>;
    /// Which `OpExtInst` this is; GLSL.std.450 is the only set that gets past loading.
    fn glsl(&self) -> Option<GlslStd450Op>;
}

impl InstructionExt for Instruction {
    fn op(&self) -> Op {
        self.class.opcode
    }

    fn id(&self) -> Word {
        self.result_id.unwrap_or(0)
    }

    fn ty(&self) -> Word {
        self.result_type.unwrap_or(0)
    }

    fn arg(&self, n: usize) -> Word {
        self.operands.get(n).and_then(Operand::id_ref_any).unwrap_or(0)
    }

    fn literal(&self, n: usize) -> Option<u32> {
        match self.operands.get(n) {
            Some(&Operand::LiteralBit32(value)) => Some(value),
            _ => None,
        }
    }

    fn args(&self) -> impl Iterator<Item = Word> {
        self.operands.iter().filter_map(Operand::id_ref_any)
    }

    fn glsl(&self) -> Option<GlslStd450Op> {
        match self.operands.get(1) {
            Some(&Operand::LiteralExtInstInteger(number)) => GlslStd450Op::from_u32(number),
            _ => None,
        }
    }
}

/// An instruction whose operands are all ids.
pub(crate) fn instruction(op: Op, ty: Option<Word>, id: Option<Word>, args: &[Word]) -> Instruction {
    Instruction::new(op, ty, id, args.iter().copied().map(Operand::IdRef).collect())
}

/// The instructions in a function's blocks, each with the last source position seen before it.
pub(crate) fn positioned(function: &Function) -> impl Iterator<Item = (&Instruction, Option<Position>)> {
    function.blocks.iter().flat_map(|block| &block.instructions).scan(None, |at, instruction| {
        *at = Position::of(instruction).or(*at);
        Some((instruction, *at))
    })
}

/// The memory semantics of a barrier or an atomic, if they ask for any order.
pub(crate) fn ordering(index: &Index, instruction: &Instruction) -> Option<MemorySemantics> {
    let bits = instruction.operands.iter().filter_map(|operand| match *operand {
        Operand::IdMemorySemantics(id) => index.integer(id),
        _ => None,
    });
    let semantics = MemorySemantics::from_bits_truncate(bits.fold(0, |all, bits| all | bits as u32));
    let orders = MemorySemantics::ACQUIRE
        | MemorySemantics::RELEASE
        | MemorySemantics::ACQUIRE_RELEASE
        | MemorySemantics::SEQUENTIALLY_CONSISTENT;
    semantics.intersects(orders).then_some(semantics)
}
