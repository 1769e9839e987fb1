//! Takes offsets and strides off the types of workgroup variables, where Vulkan forbids them.
//!
//! naga gives every array and struct a layout. One that no buffer holds just loses it; one that a buffer
//! holds too gets a twin without it, and values are copied between the two.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::downgrade::copy_logical;
use super::editor::Editor;
use crate::error::Result;
use crate::shader::{Language, Shader};
use crate::spirv::{Index, InstructionExt, Type};

#[derive(Default)]
pub(super) struct Twins {
    /// The types in buffers, which keep their layouts.
    laid_out: FxHashSet<Word>,
    twins: FxHashMap<Word, Word>,
}

fn inner_types(index: &Index, ty: Word) -> Vec<Word> {
    match index.ty(ty) {
        Type::Array { of, .. } | Type::RuntimeArray { of } => vec![*of],
        Type::Struct { members } => members.clone(),
        _ => Vec::new(),
    }
}

impl Twins {
    /// Gives the workgroup variables their new types.
    pub(super) fn new(editor: &mut Editor, shader: &Shader) -> Self {
        let mut this = Self::default();
        if shader.language != Language::Wgsl {
            return this;
        }
        let variables = shader.bindings.iter().flat_map(|binding| &binding.variables);
        let mut pending: Vec<Word> = variables.filter_map(|&id| Some(shader.index.pointee(id)?.1)).collect();
        while let Some(ty) = pending.pop() {
            if this.laid_out.insert(ty) {
                pending.extend(inner_types(&shader.index, ty));
            }
        }
        let layout =
            [Decoration::ArrayStride, Decoration::Offset, Decoration::MatrixStride, Decoration::ColMajor]
                .map(Operand::from);
        editor.module.annotations.retain(|annotation| {
            this.laid_out.contains(&annotation.arg(0))
                || !annotation.operands.iter().any(|operand| layout.contains(operand))
        });
        let is_shared = |global: &mut Instruction| {
            global.op() == Op::Variable && global.operands[0] == StorageClass::Workgroup.into()
        };
        let shared: Vec<_> = editor.module.types_global_values.extract_if(.., is_shared).collect();
        for mut variable in shared {
            this.retype_pointer(editor, &mut variable);
            editor.declare(variable);
        }
        this
    }

    fn twin(&mut self, editor: &mut Editor, ty: Word) -> Word {
        let inner = inner_types(&editor.index, ty);
        if let Some(twin) = self.twins.get(&ty).copied().or(inner.is_empty().then_some(ty)) {
            return twin;
        }
        let mut parts: Vec<Word> = inner.iter().map(|&part| self.twin(editor, part)).collect();
        let mut twin = ty;
        if parts != inner || self.laid_out.contains(&ty) {
            let mut op = Op::TypeStruct;
            if let Type::Array { len, .. } = *editor.index.ty(ty) {
                op = Op::TypeArray;
                parts.push(editor.u32(len));
            }
            twin = editor.aggregate_type(op, &parts);
        }
        self.twins.insert(ty, twin);
        twin
    }

    fn retype_pointer(&mut self, editor: &mut Editor, pointer: &mut Instruction) {
        if let Type::Pointer { class: StorageClass::Workgroup, to } = *editor.index.ty(pointer.ty()) {
            let twin = self.twin(editor, to);
            if twin != to {
                pointer.result_type = Some(editor.pointer_type(StorageClass::Workgroup, twin));
                editor.index.set_type(pointer.id(), pointer.ty());
            }
        }
    }

    /// Emits what `instruction` needs before it, and gives back what is left to emit.
    pub(super) fn retype(
        &mut self,
        editor: &mut Editor,
        mut instruction: Instruction,
    ) -> Result<Instruction> {
        if self.twins.is_empty() {
            return Ok(instruction);
        }
        self.retype_pointer(editor, &mut instruction);
        match (instruction.op(), editor.index.pointee(instruction.arg(0))) {
            (Op::Load, Some((StorageClass::Workgroup, twin))) if twin != instruction.ty() => {
                let loaded = editor.emit_with(Op::Load, twin, instruction.operands);
                let copy = copy_logical(editor, loaded, instruction.result_type.unwrap_or(twin))?;
                return Ok(crate::spirv::instruction(
                    Op::CopyObject,
                    instruction.result_type,
                    instruction.result_id,
                    &[copy],
                ));
            }
            (Op::Store, Some((StorageClass::Workgroup, twin))) => {
                instruction.operands[1] = Operand::IdRef(copy_logical(editor, instruction.arg(1), twin)?);
            }
            _ => {}
        }
        Ok(instruction)
    }
}
