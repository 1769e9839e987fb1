//! Works out the length of a run-time array of structs whose first member is not at offset 0.
//!
//! NVIDIA's driver 580 takes such an array to start where that member does, and so miscounts it. The buffer is
//! declared a second time as plain words, and their count gives the length.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op, Word};
use rustc_hash::FxHashMap;

use super::editor::Editor;
use crate::spirv::{Index, InstructionExt, Type};

/// Runs on the finished module, whose bindings and storage classes the second declarations copy.
pub(super) fn measure_in_words(editor: &mut Editor) {
    let mut functions = std::mem::take(&mut editor.module.functions);
    let (mut copied, mut as_words) = (FxHashMap::default(), FxHashMap::default());
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for instruction in std::mem::take(&mut block.instructions) {
            let variable = copied.get(&instruction.arg(0)).copied().unwrap_or(instruction.arg(0));
            if instruction.op() == Op::CopyObject {
                copied.insert(instruction.id(), variable);
            }
            let array =
                (instruction.op() == Op::ArrayLength).then(|| late_array(&editor.index, variable)).flatten();
            let words =
                array.and_then(|_| *as_words.entry(variable).or_insert_with(|| redeclare(editor, variable)));
            let Some(((offset, stride), words)) = array.zip(words) else {
                editor.code.push(instruction);
                continue;
            };
            let (ty, [four, offset, stride]) =
                (editor.u32_type(), [4, offset, stride].map(|n| editor.u32(n)));
            let count = editor.emit_with(Op::ArrayLength, ty, vec![Operand::IdRef(words), 0u32.into()]);
            let bytes = editor.emit(Op::IMul, ty, &[count, four]);
            // A device binds no range that ends before the array's first element does.
            let room = editor.emit(Op::ISub, ty, &[bytes, offset]);
            editor.emit(Op::UDiv, ty, &[room, stride]);
            editor.yields(instruction.id());
        }
        block.instructions = std::mem::take(&mut editor.code);
    }
    editor.module.functions = functions;
}

/// The offset and stride of a buffer's run-time array, if its elements' first scalar is not at their start.
fn late_array(index: &Index, variable: Word) -> Option<(u32, u32)> {
    let (_, block) = index.pointee(variable)?;
    let member = index.parts(block)? - 1;
    let array = index.part(block, member)?;
    let starts_late = std::iter::successors(Some(array), |&ty| index.part(ty, 0)).any(|ty| {
        matches!(index.ty(ty), Type::Struct { .. })
            && index.member_decoration(ty, 0, Decoration::Offset) != Some(0)
    });
    let offset = index.member_decoration(block, member, Decoration::Offset)?;
    starts_late.then_some((offset, index.decoration(array, Decoration::ArrayStride)?))
}

/// A variable for the same buffer, as an array of `u32`.
fn redeclare(editor: &mut Editor, variable: Word) -> Option<Word> {
    let (_, old_block) = editor.index.pointee(variable)?;
    let declared =
        editor.module.types_global_values.iter().find(|global| global.result_id == Some(variable))?;
    let class = declared.operands[0].clone();
    let word = editor.u32_type();
    let [array, block, pointer, words] = [(); 4].map(|()| editor.fresh());
    editor.module.types_global_values.extend([
        Instruction::new(Op::TypeRuntimeArray, None, Some(array), vec![Operand::IdRef(word)]),
        Instruction::new(Op::TypeStruct, None, Some(block), vec![Operand::IdRef(array)]),
        Instruction::new(Op::TypePointer, None, Some(pointer), vec![class.clone(), Operand::IdRef(block)]),
        Instruction::new(Op::Variable, Some(pointer), Some(words), vec![class]),
    ]);
    let inherited =
        editor.module.annotations.iter().filter(|old| old.op() == Op::Decorate).filter_map(|old| {
            let (_, heir) =
                [(variable, words), (old_block, block)].into_iter().find(|pair| pair.0 == old.arg(0))?;
            let mut new = old.clone();
            new.operands[0] = Operand::IdRef(heir);
            Some(new)
        });
    let offset = vec![Operand::IdRef(block), 0u32.into(), Decoration::Offset.into(), 0u32.into()];
    let added: Vec<_> = inherited.chain([Instruction::new(Op::MemberDecorate, None, None, offset)]).collect();
    editor.module.annotations.extend(added);
    editor.decorate(array, Decoration::ArrayStride, Some(4u32.into()));
    Some(words)
}
