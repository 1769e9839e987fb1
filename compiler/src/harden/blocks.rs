//! Turns workgroup blocks into one array of words.
//!
//! Blocks have explicit layouts and all start at the same byte. Vulkan runs them only with an extension that
//! few boards have, so each access becomes one to the words that it covers.

use kernlet_core::Features;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{MemoryAccess, Op, Scope, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::bounds::to_u32;
use super::editor::Editor;
use crate::error::{Error, Result};
use crate::lower::{Place, Types};
use crate::shader::Shader;
use crate::spirv::{Constant, InstructionExt, Type, instruction, size};
use crate::value::Scalar;

#[derive(Clone, Copy)]
struct Pointer {
    place: Place,
    /// The id of a `u32`: the bytes that indices add to the place's offset.
    moved: Word,
}

pub(super) struct Blocks<'a> {
    types: Types<'a>,
    /// The array that stands for all the blocks.
    words: Word,
    pointers: FxHashMap<Word, Pointer>,
    /// The memory operands of the load or store that is being rewritten.
    access: Vec<Operand>,
    /// What taking narrow scalars out of words needs.
    pub features: Features,
}

impl<'a> Blocks<'a> {
    /// `None` if the kernel has no workgroup block.
    pub(super) fn new(editor: &mut Editor, shader: &'a Shader) -> Option<Self> {
        let blocks = shader.workgroup_blocks.as_ref()?;
        let (u32_type, len, moved) = (editor.u32_type(), editor.u32(blocks.size / 4), editor.u32(0));
        let array = editor.aggregate_type(Op::TypeArray, &[u32_type, len]);
        let initial = blocks.zeroed.then(|| editor.constant(array, Constant::Null));
        let words = editor.variable(StorageClass::Workgroup, array, initial);
        editor.module.types_global_values.retain(|global| !blocks.variables.contains(&global.id()));
        let whole =
            |&id| Some((id, Pointer { place: Place::whole(shader.index.pointee(id)?.1, true), moved }));
        let pointers = blocks.variables.iter().filter_map(whole).collect();
        Some(Self {
            types: Types::new(shader),
            words,
            pointers,
            access: Vec::new(),
            features: Features::empty(),
        })
    }

    /// Emits what replaces an instruction whose indices have been clamped, and gives back what is left to emit.
    pub(super) fn rewrite(&mut self, editor: &mut Editor, old: Instruction) -> Result<Option<Instruction>> {
        if !old.args().any(|id| self.pointers.contains_key(&id)) {
            return Ok(Some(old));
        }
        let copy = |value| Ok(Some(instruction(Op::CopyObject, old.result_type, old.result_id, &[value])));
        let [first, second] = [0, 1].map(|n| self.pointers.get(&old.arg(n)).copied());
        match (old.op(), first) {
            (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, Some(base)) => {
                let pointer =
                    old.args().skip(1).try_fold(base, |pointer, step| self.step(editor, pointer, step))?;
                self.pointers.insert(old.id(), pointer);
            }
            (Op::Load, Some(from)) => {
                self.access = unaligned(&old.operands[1..]);
                return copy(self.load(editor, from)?);
            }
            (Op::Store, Some(to)) => {
                self.access = unaligned(&old.operands[2..]);
                self.store(editor, to, old.arg(1))?;
            }
            (Op::CopyMemory, _) => {
                self.access.clear();
                let ty = editor.index.pointee(old.arg(0)).map_or(0, |(_, ty)| ty);
                let value = match second {
                    Some(from) => self.load(editor, from)?,
                    None => editor.emit(Op::Load, ty, &[old.arg(1)]),
                };
                match first {
                    Some(to) => self.store(editor, to, value)?,
                    None => editor.statement(Op::Store, &[old.arg(0), value]),
                }
            }
            (op, Some(target)) if old.class.opname.starts_with("Atomic") && bits(editor, target) == 32 => {
                let u32_type = editor.u32_type();
                let mut operands = vec![Operand::IdRef(self.word(editor, target, 0))];
                operands.extend(old.operands[1..].iter().map(|operand| match *operand {
                    Operand::IdRef(value) => Operand::IdRef(editor.bitcast(u32_type, value)),
                    _ => operand.clone(),
                }));
                if op == Op::AtomicStore {
                    return Ok(Some(Instruction::new(op, None, None, operands)));
                }
                let before = editor.emit_with(op, u32_type, operands);
                return copy(editor.bitcast(old.ty(), before));
            }
            (op, _) => {
                return Err(Error::new(format!(
                    "this Op{op:?} is not supported on a workgroup block, which takes loads, stores and 32-bit atomics"
                )));
            }
        }
        Ok(None)
    }

    fn step(&self, editor: &mut Editor, from: Pointer, index: Word) -> Result<Pointer> {
        if let Type::Struct { .. } = editor.index.ty(from.place.ty) {
            return self.part(editor, from, editor.index.integer(index).unwrap_or(0) as u32);
        }
        let (place, stride) = self.types.element(from.place)?;
        let (u32_type, index, stride) = (editor.u32_type(), to_u32(editor, index), editor.u32(stride));
        let bytes = editor.emit(Op::IMul, u32_type, &[index, stride]);
        Ok(Pointer { place, moved: editor.emit(Op::IAdd, u32_type, &[from.moved, bytes]) })
    }

    fn part(&self, editor: &Editor, whole: Pointer, n: u32) -> Result<Pointer> {
        if let Type::Struct { .. } = editor.index.ty(whole.place.ty) {
            return Ok(Pointer { place: self.types.member(whole.place, n)?, ..whole });
        }
        let (mut place, stride) = self.types.element(whole.place)?;
        place.offset += n * stride;
        Ok(Pointer { place, ..whole })
    }

    fn load(&mut self, editor: &mut Editor, from: Pointer) -> Result<Word> {
        let (ty, u32_type) = (from.place.ty, editor.u32_type());
        if let Some(len) = editor.index.parts(ty) {
            size::check_value(editor.index.scalars(ty))?;
            let parts = (0..len).map(|n| self.part(editor, from, n).and_then(|part| self.load(editor, part)));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return Ok(editor.emit(Op::CompositeConstruct, ty, &parts));
        }
        let bits = bits(editor, from);
        let words = (0..bits.div_ceil(32)).map(|n| {
            let pointer = Operand::IdRef(self.word(editor, from, n));
            editor.emit_with(Op::Load, u32_type, [&[pointer][..], &self.access].concat())
        });
        Ok(match words.collect::<Vec<_>>()[..] {
            [word] if bits < 32 => {
                let (shift, lanes) = (shift(editor, from), self.word_of_lanes(editor, ty));
                let lowered = editor.emit(Op::ShiftRightLogical, u32_type, &[word, shift]);
                let lanes = editor.bitcast(lanes, lowered);
                editor.extract(ty, lanes, 0)
            }
            [word] => editor.bitcast(ty, word),
            ref halves => {
                let pair_type = editor.vector_type(u32_type, 2);
                let pair = editor.emit(Op::CompositeConstruct, pair_type, halves);
                editor.bitcast(ty, pair)
            }
        })
    }

    fn store(&mut self, editor: &mut Editor, to: Pointer, value: Word) -> Result<()> {
        let (ty, u32_type) = (to.place.ty, editor.u32_type());
        if let Some(len) = editor.index.parts(ty) {
            size::check_value(editor.index.scalars(ty))?;
            return (0..len).try_for_each(|n| {
                let part = self.part(editor, to, n)?;
                let value = editor.extract(part.place.ty, value, n);
                self.store(editor, part, value)
            });
        }
        let words = match bits(editor, to) {
            32 => vec![editor.bitcast(u32_type, value)],
            64 => {
                let pair_type = editor.vector_type(u32_type, 2);
                let pair = editor.bitcast(pair_type, value);
                (0..2).map(|n| editor.extract(u32_type, pair, n)).collect()
            }
            bits => {
                self.store_narrow(editor, to, value, bits);
                Vec::new()
            }
        };
        for (word, n) in words.into_iter().zip(0..) {
            let operands = [self.word(editor, to, n), word].map(Operand::IdRef);
            editor.code.push(Instruction::new(Op::Store, None, None, [&operands[..], &self.access].concat()));
        }
        Ok(())
    }

    /// Takes two atomics, since other invocations may be writing the rest of the word.
    fn store_narrow(&mut self, editor: &mut Editor, to: Pointer, value: Word, bits: u32) {
        let (u32_type, lanes) = (editor.u32_type(), self.word_of_lanes(editor, to.place.ty));
        let repeated = editor.emit(Op::CompositeConstruct, lanes, &vec![value; 32 / bits as usize]);
        let (repeated, shift) = (editor.bitcast(u32_type, repeated), shift(editor, to));
        let [ones, scope, relaxed] = [(1 << bits) - 1, Scope::Workgroup as u32, 0].map(|n| editor.u32(n));
        let mask = editor.emit(Op::ShiftLeftLogical, u32_type, &[ones, shift]);
        let others = editor.emit(Op::Not, u32_type, &[mask]);
        let own = editor.emit(Op::BitwiseAnd, u32_type, &[repeated, mask]);
        let word = self.word(editor, to, 0);
        editor.emit(Op::AtomicAnd, u32_type, &[word, scope, relaxed, others]);
        editor.emit(Op::AtomicOr, u32_type, &[word, scope, relaxed, own]);
    }

    /// The vector of a narrow scalar type that is as large as a word.
    fn word_of_lanes(&mut self, editor: &mut Editor, ty: Word) -> Word {
        let (feature, lanes) = match editor.index.scalar(ty) {
            Some(Scalar::Float { .. }) => (Features::F16, 2),
            Some(Scalar::Int { bits: 16, .. }) => (Features::INT16, 2),
            _ => (Features::INT8, 4),
        };
        self.features |= feature;
        editor.vector_type(ty, lanes)
    }

    /// A pointer to the word that a scalar starts in, or to the `n`th after it.
    fn word(&self, editor: &mut Editor, scalar: Pointer, n: u32) -> Word {
        let (u32_type, byte, two) = (editor.u32_type(), byte(editor, scalar, 4 * n), editor.u32(2));
        let index = editor.emit(Op::ShiftRightLogical, u32_type, &[byte, two]);
        let pointer_type = editor.pointer_type(StorageClass::Workgroup, u32_type);
        editor.emit(Op::AccessChain, pointer_type, &[self.words, index])
    }
}

/// The width of the scalar that a pointer reaches.
fn bits(editor: &Editor, pointer: Pointer) -> u32 {
    editor.index.scalar(pointer.place.ty).map_or(32, Scalar::bits)
}

fn byte(editor: &mut Editor, pointer: Pointer, ahead: u32) -> Word {
    let (u32_type, offset) = (editor.u32_type(), editor.u32(pointer.place.offset + ahead));
    editor.emit(Op::IAdd, u32_type, &[pointer.moved, offset])
}

/// The number of bits below a narrow scalar in its word.
fn shift(editor: &mut Editor, scalar: Pointer) -> Word {
    let (u32_type, byte, three) = (editor.u32_type(), byte(editor, scalar, 0), editor.u32(3));
    let within = editor.emit(Op::BitwiseAnd, u32_type, &[byte, three]);
    editor.emit(Op::ShiftLeftLogical, u32_type, &[within, three])
}

/// Memory operands without their alignment, which does not hold for each word.
fn unaligned(operands: &[Operand]) -> Vec<Operand> {
    let keep = |operand: &Operand| match *operand {
        Operand::MemoryAccess(access) => Some((access - MemoryAccess::ALIGNED).into()),
        Operand::LiteralBit32(_) => None,
        _ => Some(operand.clone()),
    };
    operands.iter().filter_map(keep).collect()
}
