//! Variables, pointers, loads, stores, atomics and barriers.

use kernlet_core::Access;
use kernlet_core::package::BindingKind;
use rspirv::dr::Instruction;
use rspirv::spirv::{BuiltIn, MemorySemantics, Op, Scope, StorageClass, Word};

use super::types::{Place, held_as};
use super::values::{Sign, misfit};
use super::{Lowering, NAMED_SCALARS, unsupported};
use crate::error::Result;
use crate::ir::{
    self, Address, Atomic, Binary, Builtin, Encoding, Memory, MemoryId, Ordered, Space, StmtKind, Term, Value,
};
use crate::limits::{COPIED_NAME, VALUE_SCALARS};
use crate::shader::{Language, Shader};
use crate::spirv::{Constant, InstructionExt, Type, malformed, ordering, size};
use crate::value::Scalar;

/// More scalars than this are zeroed by a loop, and so stay in memory.
const UNROLLED_ZEROS: u32 = 64;

#[derive(Clone)]
pub(super) struct Pointer {
    memory: MemoryId,
    place: Place,
    terms: Vec<Term>,
}

/// The memories of the bindings, so that a slot is its own [`MemoryId`].
pub(super) fn bindings(shader: &Shader) -> Vec<Memory> {
    let memory = |(binding, slot): (&crate::reflect::Binding, u32)| {
        let is_open = |&id: &Word| shader.index.pointee(id).is_some_and(|(_, ty)| !shader.index.is_sized(ty));
        // Several views of one binding have only their words in common.
        let views = binding.variables.len() > 1 && binding.variables.iter().any(is_open);
        let stride = if views { binding.min_size.min(4) } else { binding.stride };
        let space = match binding.kind {
            BindingKind::Storage => Space::Storage { slot, written: binding.access.contains(Access::WRITE) },
            _ => Space::Uniform { slot },
        };
        let (id, size) = (binding.variables[0], binding.min_size.saturating_sub(stride));
        Memory { name: binding.name.clone(), id, encoding: Encoding::IEEE, space, size, stride }
    };
    shader.bindings.iter().zip(0..).map(memory).collect()
}

impl Lowering<'_> {
    pub(super) fn pointer(&mut self, id: Word) -> Result<Pointer> {
        if let Some(pointer) = self.frame.pointers.get(&id).or_else(|| self.globals.get(&id)) {
            return Ok(pointer.clone());
        }
        let global = self.code.globals.get(&id).copied().filter(|global| global.op() == Op::Variable);
        let global =
            global.ok_or_else(|| malformed(format!("%{id} is used where its definition does not reach")))?;
        let initialisation = self.collect(|this| {
            this.b.origin = ir::Origin::default();
            let pointer = this.variable(global)?;
            this.globals.insert(id, pointer);
            Ok(())
        })?;
        self.prologue.extend(initialisation);
        Ok(self.globals[&id].clone())
    }

    /// Makes the memory of an `OpVariable`, and initialises it.
    pub(super) fn variable(&mut self, variable: &Instruction) -> Result<Pointer> {
        let (index, id, initial) = (&self.shader.index, variable.id(), variable.arg(1));
        let (class, ty) = index.pointee(id).ok_or_else(misfit)?;
        let binding = self.shader.slot_of(id).map(|slot| MemoryId(slot as u32));
        if let Some(memory) = binding.or_else(|| self.block_memory(id)) {
            return Ok(Pointer { memory, place: Place::whole(ty, true), terms: Vec::new() });
        }
        let space = match class {
            StorageClass::Function | StorageClass::Private | StorageClass::Input => Space::Private,
            StorageClass::Workgroup => {
                Space::Workgroup { zeroed: self.shader.language == Language::Wgsl || initial != 0 }
            }
            _ => return Err(unsupported(format!("the storage class {class:?}"))),
        };
        let (count, name) = (self.types.count(ty), index.name(id));
        size::check_variable(count)?;
        let memory = MemoryId(self.b.kernel.memories.len() as u32);
        let most = if self.options.optimise { NAMED_SCALARS } else { VALUE_SCALARS };
        if let Some(name) = name.filter(|_| space == Space::Private && count <= most) {
            self.spend(count as usize)?;
            let mut symbols = Vec::new();
            self.types.symbols(id, ty, name, &mut symbols);
            self.symbols.extend(symbols.into_iter().zip(0..).map(|(symbol, n)| ((memory, n * 4), symbol)));
        }
        let (name, encoding) =
            (name.map_or_else(|| format!("%{id}"), |name| format!("{name:.COPIED_NAME$}")), Encoding::IEEE);
        self.b.kernel.memories.push(Memory { name, id, encoding, space, size: count * 4, stride: 0 });
        let pointer = Pointer { memory, place: Place::whole(ty, false), terms: Vec::new() };
        if class == StorageClass::Input {
            let values = self.built_in(index.built_in(id).ok_or_else(misfit)?)?;
            self.store(&pointer, &values)?;
        } else if initial != 0 && class != StorageClass::Workgroup {
            self.store_value(&pointer, initial)?;
        }
        Ok(pointer)
    }

    fn built_in(&mut self, built_in: BuiltIn) -> Result<Vec<Value>> {
        let axes = |of: fn(u8) -> Builtin| (0..3).map(of).collect();
        let parts: Vec<_> = match built_in {
            BuiltIn::LocalInvocationIndex => vec![Builtin::LocalIndex],
            BuiltIn::LocalInvocationId => axes(Builtin::LocalId),
            BuiltIn::GlobalInvocationId => axes(Builtin::GlobalId),
            BuiltIn::WorkgroupId => axes(Builtin::GroupId),
            BuiltIn::NumWorkgroups => axes(Builtin::GroupCount),
            _ => return self.subgroup_built_in(built_in),
        };
        Ok(parts.into_iter().map(|part| self.b.op(ir::Type::Word, ir::Op::Builtin(part))).collect())
    }

    pub(super) fn access_chain(&mut self, chain: &Instruction) -> Result<Pointer> {
        let index = &self.shader.index;
        let mut pointer = self.pointer(chain.arg(0))?;
        for step in chain.args().skip(1) {
            let place = pointer.place;
            let constant = index.integer(step).filter(|_| self.bits_of(step).is_ok_and(|bits| bits == 32));
            if let Type::Struct { .. } = index.ty(place.ty) {
                pointer.place = self.types.member(place, index.integer(step).ok_or_else(misfit)? as u32)?;
                continue;
            }
            let (element, stride) = self.types.element(place)?;
            let (len, sure) = (index.parts(place.ty), index.parts(place.ty).unwrap_or(1));
            pointer.place = element;
            if let Some(n) = constant.filter(|&n| n < sure.into()) {
                let offset = u32::try_from(n * u64::from(stride) + u64::from(element.offset));
                pointer.place.offset = offset.map_err(|_| misfit())?;
                continue;
            }
            let length = match len {
                Some(len) => self.b.word(len),
                None => self.run_time_length(pointer.memory, place)?,
            };
            pointer.terms.push(Term { index: self.index_operand(step)?, stride, length: Some(length) });
        }
        Ok(pointer)
    }

    /// An index of any integer type, as a word.
    pub(super) fn index_operand(&mut self, id: Word) -> Result<Value> {
        let index = &self.shader.index;
        let signed = matches!(index.ty(index.type_of(id)), Type::Int { signed: true, .. });
        Ok(match self.numbers(id, if signed { Sign::Signed } else { Sign::Unsigned })?[..] {
            [low, high] if self.is_wide(id) => self.b.saturate([low, high]),
            [index] => index,
            _ => return Err(misfit()),
        })
    }

    fn run_time_length(&mut self, memory: MemoryId, array: Place) -> Result<Value> {
        let (_, stride) = self.types.element(array)?;
        let size = self.b.op(ir::Type::Word, ir::Op::Size(memory));
        let bytes = self.b.with_word(Binary::Sub, size, array.offset);
        Ok(self.b.with_word(Binary::UDiv, bytes, stride))
    }

    pub(super) fn array_length(&mut self, instruction: &Instruction) -> Result<Value> {
        let block = self.pointer(instruction.arg(0))?;
        let array = self.types.member(block.place, instruction.literal(1).ok_or_else(misfit)?)?;
        self.run_time_length(block.memory, array)
    }

    /// The address and type of each scalar that a pointer covers.
    fn addresses(&mut self, pointer: &Pointer) -> Result<Vec<(Address, Scalar)>> {
        let leaves = self.types.leaves(pointer.place)?;
        self.spend(leaves.len() * (pointer.terms.len() + 1))?;
        let address = |(offset, scalar)| {
            let width = pointer.place.width(scalar);
            let mut steps = pointer.terms.iter().map(|term| term.stride).chain([offset]);
            if steps.any(|bytes: u32| !bytes.is_multiple_of(width.into())) {
                return Err(malformed(format!("a scalar of {width} bytes is not aligned to its size")));
            }
            Ok((Address { memory: pointer.memory, offset, terms: pointer.terms.clone(), width }, scalar))
        };
        leaves.into_iter().map(address).collect()
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Vec<Value>> {
        let addresses = self.addresses(pointer)?.into_iter();
        let load = |(address, scalar)| match self.blocks == Some(pointer.memory) {
            true => self.b.load_from_block(address, scalar),
            false => self.b.op(held_as(scalar), ir::Op::Load(address)),
        };
        Ok(addresses.map(load).collect())
    }

    pub(super) fn store(&mut self, pointer: &Pointer, data: &[Value]) -> Result<()> {
        for ((address, _), &value) in self.addresses(pointer)?.into_iter().zip(data) {
            match self.blocks == Some(pointer.memory) {
                true => self.b.store_to_block(address, value),
                false => self.b.push(StmtKind::Store(address, value)),
            }
        }
        Ok(())
    }

    pub(super) fn store_value(&mut self, pointer: &Pointer, id: Word) -> Result<()> {
        let count = self.types.count(pointer.place.ty);
        if count <= UNROLLED_ZEROS
            || !pointer.place.is_packed()
            || self.shader.index.constant(id) != Some(&Constant::Null)
        {
            let data = self.data(id)?;
            return self.store(pointer, &data);
        }
        let (counter, zero, label) = (self.b.variable(ir::Type::Word), self.b.word(0), self.b.label());
        let batch = self.options.zeros_per_iteration;
        let looped = count - count % batch;
        let store = |word: u32, counter: Option<Value>| {
            let step = counter.map(|index| Term { index, stride: 4, length: None });
            let (offset, terms) =
                (pointer.place.offset + 4 * word, pointer.terms.iter().copied().chain(step).collect());
            StmtKind::Store(Address { memory: pointer.memory, offset, terms, width: 4 }, zero)
        };
        (looped..count).for_each(|word| self.b.push(store(word, None)));
        self.b.push(StmtKind::Set(counter, zero));
        let body = self.collect(|Lowering { b, .. }| {
            (0..batch).for_each(|word| b.push(store(word, Some(counter))));
            let next = b.with_word(Binary::Add, counter, batch);
            b.push(StmtKind::Set(counter, next));
            let done = b.with_word(Binary::Eq, counter, looped);
            b.push(StmtKind::If(
                done,
                vec![ir::Stmt { kind: StmtKind::Break(label), origin: b.origin }],
                Vec::new(),
            ));
            Ok(())
        })?;
        self.b.push(StmtKind::Loop(label, body));
        Ok(())
    }

    /// The memory that an instruction's semantics order, if they ask for any order.
    fn ordered(&self, instruction: &Instruction) -> Option<Ordered> {
        ordering(&self.shader.index, instruction).map(|semantics| Ordered {
            workgroup: semantics.contains(MemorySemantics::WORKGROUP_MEMORY),
            storage: semantics.contains(MemorySemantics::UNIFORM_MEMORY),
        })
    }

    pub(super) fn barrier(&mut self, barrier: &Instruction) -> Result<()> {
        match self.shader.index.integer(barrier.arg(0)).and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(Scope::Workgroup) => {}
            Some(Scope::Subgroup) => {
                self.b.push(StmtKind::SubgroupBarrier);
                return Ok(());
            }
            _ => return Err(malformed("a barrier waits for neither a workgroup nor a subgroup")),
        }
        // Old versions of glslang give `barrier()` no semantics, and still mean workgroup memory.
        let ordered = self.ordered(barrier).unwrap_or(Ordered { workgroup: true, storage: false });
        self.b.push(StmtKind::Barrier(ordered));
        Ok(())
    }

    pub(super) fn fence(&mut self, instruction: &Instruction) {
        if let Some(ordered) = self.ordered(instruction).filter(|o| o.workgroup || o.storage) {
            self.b.push(StmtKind::Fence(ordered));
        }
    }

    pub(super) fn atomic(&mut self, instruction: &Instruction) -> Result<()> {
        let (op, pointer) = (instruction.op(), self.pointer(instruction.arg(0))?);
        let (address, _) = self.addresses(&pointer)?.pop().ok_or_else(misfit)?;
        let scalar = self.shader.index.scalar(pointer.place.ty).ok_or_else(misfit)?;
        if !matches!(scalar, Scalar::Int { bits: 32, .. }) {
            return Err(unsupported(format!("Op{op:?} on {scalar}")));
        }
        if !matches!(self.b.kernel[pointer.memory].space, Space::Storage { .. } | Space::Workgroup { .. }) {
            return Err(malformed(format!("an Op{op:?} is on neither storage nor workgroup memory")));
        }
        let mut value = || self.scalar(instruction.arg(3));
        let atomic = match op {
            Op::AtomicLoad => Atomic::Load,
            Op::AtomicStore | Op::AtomicExchange => Atomic::Exchange(value()?),
            Op::AtomicIAdd => Atomic::Update(Binary::Add, value()?),
            Op::AtomicAnd => Atomic::Update(Binary::And, value()?),
            Op::AtomicOr => Atomic::Update(Binary::Or, value()?),
            Op::AtomicXor => Atomic::Update(Binary::Xor, value()?),
            Op::AtomicUMin => Atomic::Update(Binary::UMin, value()?),
            Op::AtomicUMax => Atomic::Update(Binary::UMax, value()?),
            Op::AtomicSMin => Atomic::Update(Binary::SMin, value()?),
            Op::AtomicSMax => Atomic::Update(Binary::SMax, value()?),
            Op::AtomicISub => {
                let value = value()?;
                Atomic::Update(Binary::Add, self.b.negate(value))
            }
            Op::AtomicIIncrement => Atomic::Update(Binary::Add, self.b.word(1)),
            Op::AtomicIDecrement => Atomic::Update(Binary::Add, self.b.word(u32::MAX)),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                Atomic::CompareExchange(self.scalar(instruction.arg(5))?, self.scalar(instruction.arg(4))?)
            }
            _ => return Err(unsupported(format!("Op{op:?}"))),
        };
        self.fence(instruction);
        let old = self.b.op(ir::Type::Word, ir::Op::Atomic(atomic, address));
        self.fence(instruction);
        if op == Op::AtomicStore { Ok(()) } else { self.define(instruction, [old]) }
    }
}
