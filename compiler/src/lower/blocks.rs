//! Workgroup blocks, which are views of one memory in layouts of their own.
//!
//! That memory holds words, so that a float keeps its IEEE bits in fixed point too, and a narrow scalar is a
//! field of one.

use rspirv::spirv::Word;

use super::Lowering;
use super::types::held_as;
use crate::ir::Binary::{Add, And, Mul, Or, Shl, Sub, UMin, UShr};
use crate::ir::{
    Address, Atomic, Builder, Encoding, Memory, MemoryId, Op, Space, StmtKind, Term, Type, Unary, Value,
};
use crate::limits::COPIED_NAME;
use crate::value::Scalar;

impl Lowering<'_> {
    /// The memory of the variable `id`, if that is a workgroup block.
    pub(super) fn block_memory(&mut self, id: Word) -> Option<MemoryId> {
        let blocks = self.shader.workgroup_blocks.as_ref().filter(|blocks| blocks.variables.contains(&id))?;
        let memories = &mut self.b.kernel.memories;
        Some(*self.blocks.get_or_insert_with(|| {
            let id = blocks.variables[0];
            let name = self
                .shader
                .index
                .name(id)
                .map_or_else(|| format!("%{id}"), |name| format!("{name:.COPIED_NAME$}"));
            let space = Space::Workgroup { zeroed: blocks.zeroed };
            memories.push(Memory { name, id, encoding: Encoding::IEEE, space, size: blocks.size, stride: 0 });
            MemoryId(memories.len() as u32 - 1)
        }))
    }
}

impl Builder {
    pub(super) fn load_from_block(&mut self, address: Address, scalar: Scalar) -> Value {
        if address.width == 4 {
            let word = self.op(Type::Word, Op::Load(address));
            return if held_as(scalar) == Type::Float { self.unary(Unary::FromBits, word) } else { word };
        }
        let (word, shift, ones) = self.field_of(&address);
        // Other invocations may be writing the rest of the word.
        let word = self.op(Type::Word, Op::Atomic(Atomic::Load, word));
        let lowered = self.binary(UShr, word, shift);
        self.binary(And, lowered, ones)
    }

    pub(super) fn store_to_block(&mut self, address: Address, value: Value) {
        if address.width == 4 {
            let word =
                if self.kernel[value].ty == Type::Float { self.unary(Unary::ToBits, value) } else { value };
            return self.push(StmtKind::Store(address, word));
        }
        let (word, shift, ones) = self.field_of(&address);
        let (mask, own) = (self.binary(Shl, ones, shift), self.binary(Shl, value, shift));
        let others = self.unary(Unary::Not, mask);
        self.op(Type::Word, Op::Atomic(Atomic::Update(And, others), word.clone()));
        self.op(Type::Word, Op::Atomic(Atomic::Update(Or, own), word));
    }

    /// The word that a narrow scalar lies in, the number of bits below it there, and its width as a mask.
    fn field_of(&mut self, address: &Address) -> (Address, Value, Value) {
        let mut byte = self.word(address.offset);
        for term in &address.terms {
            let last = term.length.map(|length| self.with_word(Sub, length, 1));
            let index = last.map_or(term.index, |last| self.binary(UMin, term.index, last));
            let bytes = self.with_word(Mul, index, term.stride);
            byte = self.binary(Add, byte, bytes);
        }
        let (index, within) = (self.with_word(UShr, byte, 2), self.with_word(And, byte, 3));
        let terms = vec![Term { index, stride: 4, length: None }];
        let word = Address { memory: address.memory, offset: 0, terms, width: 4 };
        (word, self.with_word(Shl, within, 3), self.word((1 << (8 * address.width)) - 1))
    }
}
