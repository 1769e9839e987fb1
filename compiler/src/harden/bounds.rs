//! Clamps every index to the last element of what it indexes. A negative index counts as a large one.
//!
//! Vulkan's robust buffer access would not stop at a tensor's end, or cover workgroup arrays.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op as Glsl, Op, Word};
use rustc_hash::FxHashMap;

use super::editor::Editor;
use super::range::{Ranges, signed_max};
use crate::error::{Error, Result};
use crate::spirv::{InstructionExt, Tile, Type};
use crate::value::Scalar;

/// The greatest valid index.
#[derive(Clone, Copy)]
enum Last {
    Fixed(u32),
    /// The id of a `u32`.
    Computed(Word),
}

/// What is known of the pointers in one function.
#[derive(Default)]
pub(super) struct Bounds {
    /// Code for the start of the function, so that no loop measures a buffer again.
    pub prologue: Vec<Instruction>,
    /// The variable or parameter that each derived pointer points into.
    origins: FxHashMap<Word, Word>,
    /// The last index of each variable's run-time array.
    lasts: FxHashMap<Word, Word>,
    /// The guarded chain behind each pointer to an element of an array, and that array's last index.
    elements: FxHashMap<Word, (Instruction, Last)>,
}

impl Bounds {
    /// Emits what `instruction` needs before it, and gives it back to be emitted.
    pub(super) fn guard(
        &mut self,
        editor: &mut Editor,
        ranges: &Ranges,
        mut instruction: Instruction,
    ) -> Result<Instruction> {
        let (id, base) = (instruction.id(), instruction.arg(0));
        let origin = self.origins.get(&base).copied().unwrap_or(base);
        match instruction.op() {
            Op::AccessChain | Op::InBoundsAccessChain => {
                let mut ty = editor.index.pointee(base).map_or(0, |(_, ty)| ty);
                let mut array = None;
                for operand in &mut instruction.operands[1..] {
                    let step = operand.id_ref_any().unwrap_or(0);
                    let last = self.last(editor, ty, origin);
                    array = last.filter(|_| {
                        matches!(editor.index.ty(ty), Type::Array { .. } | Type::RuntimeArray { .. })
                    });
                    if let Some(last) = last {
                        *operand = Operand::IdRef(clamp(editor, ranges, step, last));
                    }
                    ty = editor.index.select(ty, step).unwrap_or(0);
                }
                self.origins.insert(id, origin);
                self.elements.extend(array.map(|last| (id, (instruction.clone(), last))));
            }
            Op::CopyObject if editor.index.pointee(base).is_some() => {
                self.origins.insert(id, origin);
                self.elements.extend(self.elements.get(&base).cloned().map(|element| (id, element)));
            }
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                let place = instruction.operands.len() - 1;
                let last = Last::Fixed(editor.index.parts(editor.index.type_of(base)).unwrap_or(1) - 1);
                instruction.operands[place] =
                    Operand::IdRef(clamp(editor, ranges, instruction.arg(place), last));
            }
            _ => {
                if let Some(tile) = Tile::of(&editor.index, &instruction) {
                    self.confine(editor, &mut instruction, tile)?;
                }
            }
        }
        Ok(instruction)
    }

    /// `None` for a struct, whose indices are constants that have been checked.
    fn last(&mut self, editor: &mut Editor, ty: Word, origin: Word) -> Option<Last> {
        let before = |editor: &mut Editor, op, operands| {
            let (u32_type, one) = (editor.u32_type(), editor.u32(1));
            let len = editor.emit_with(op, u32_type, operands);
            // A driver that miscounts one element as none must not switch the bound off.
            let len = editor.glsl(Glsl::UMax, u32_type, &[len, one]);
            editor.emit(Op::ISub, u32_type, &[len, one])
        };
        Some(match *editor.index.ty(ty) {
            Type::Vector { len, .. } | Type::Matrix { len, .. } | Type::Array { len, .. } => {
                Last::Fixed(len - 1)
            }
            // It is the last member of its variable, and a device binds no range too short for one element.
            Type::RuntimeArray { .. } => {
                let member = editor.index.parts(editor.index.pointee(origin)?.1)? - 1;
                Last::Computed(*self.lasts.entry(origin).or_insert_with(|| {
                    std::mem::swap(&mut editor.code, &mut self.prologue);
                    let last = before(editor, Op::ArrayLength, vec![Operand::IdRef(origin), member.into()]);
                    std::mem::swap(&mut editor.code, &mut self.prologue);
                    last
                }))
            }
            Type::Cooperative { .. } => {
                Last::Computed(before(editor, Op::CooperativeMatrixLengthKHR, vec![Operand::IdRef(ty)]))
            }
            _ => return None,
        })
    }

    /// Moves a cooperative load or store that would leave its array to the start of that array.
    fn confine(&self, editor: &mut Editor, instruction: &mut Instruction, tile: Tile) -> Result<()> {
        let Some((chain, last)) = self.elements.get(&instruction.arg(0)) else {
            return Err(Error::new(
                "a cooperative matrix must be loaded from or stored to an element of an array",
            ));
        };
        let last = match *last {
            Last::Fixed(last) if tile.least_elements() - 1 > last.into() => {
                return Err(Error::new(format!(
                    "an array of {} elements is too short for this cooperative matrix",
                    last + 1
                )));
            }
            Last::Fixed(last) => editor.u32(last),
            // Reflection has raised the binding's least size to hold the tile.
            Last::Computed(last) => last,
        };
        let (mut chain, ty) = (chain.clone(), editor.u32_type());
        let place = chain.operands.len() - 1;
        let [start, stride] =
            [chain.arg(place), instruction.arg(tile.stride_operand)].map(|value| to_u32(editor, value));
        let [zero, gaps, rest_of_line, spare_stride] =
            [0, tile.lines - 1, tile.line_elements - 1, tile.spare_stride].map(|value| editor.u32(value));
        let room = editor.emit(Op::ISub, ty, &[last, rest_of_line]);
        let divisor = editor.u32((tile.lines - 1).max(1));
        let widest = editor.emit(Op::UDiv, ty, &[room, divisor]);
        let stride_fits = editor.test(Op::ULessThanEqual, &[stride, widest]);
        let span = editor.emit(Op::IMul, ty, &[stride, gaps]);
        let latest = editor.emit(Op::ISub, ty, &[room, span]);
        let start_fits = editor.test(Op::ULessThanEqual, &[start, latest]);
        let fits = editor.test(Op::LogicalAnd, &[stride_fits, start_fits]);
        chain.operands[place] = Operand::IdRef(editor.emit(Op::Select, ty, &[fits, start, zero]));
        // This does not depend on the start, so a constant stride stays one, which drivers need for wide loads.
        instruction.operands[tile.stride_operand] =
            Operand::IdRef(editor.emit(Op::Select, ty, &[stride_fits, stride, spare_stride]));
        instruction.operands[0] = Operand::IdRef(editor.emit_with(chain.op(), chain.ty(), chain.operands));
        Ok(())
    }
}

pub(super) fn to_u32(editor: &mut Editor, value: Word) -> Word {
    let ty = editor.u32_type();
    match editor.index.scalar(editor.index.type_of(value)) {
        Some(Scalar::Int { bits: 32, signed: false }) => value,
        Some(Scalar::Int { bits: 32, .. }) => editor.emit(Op::Bitcast, ty, &[value]),
        Some(Scalar::Int { signed: true, .. }) => editor.emit(Op::SConvert, ty, &[value]),
        _ => editor.emit(Op::UConvert, ty, &[value]),
    }
}

fn clamp(editor: &mut Editor, ranges: &Ranges, index: Word, last: Last) -> Word {
    let Some(Scalar::Int { bits, .. }) = editor.index.scalar(editor.index.type_of(index)) else {
        return index;
    };
    let range = ranges.of(&editor.index, index);
    let last = match last {
        Last::Fixed(last) if range.max <= signed_max(bits).min(last.into()) => return index,
        Last::Fixed(last) if range.min >= last.into() => return editor.u32(last),
        Last::Fixed(last) => editor.u32(last),
        Last::Computed(_) if range.max == 0 => return index,
        Last::Computed(last) => last,
    };
    let ty = editor.int_type(bits.max(32), false);
    let (index, last) = match bits {
        64 => (index, editor.emit(Op::UConvert, ty, &[last])),
        32 => (index, last),
        _ => (to_u32(editor, index), last),
    };
    editor.glsl(Glsl::UMin, ty, &[index, last])
}
