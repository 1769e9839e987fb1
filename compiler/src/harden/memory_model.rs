//! Makes a barrier publish the writes before it, under either of Vulkan's memory models.

use kernlet_core::{Access, Features};
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, MemoryAccess, MemorySemantics, Op, StorageClass};

use super::editor::Editor;
use crate::shader::{Language, Shader};
use crate::spirv::{InstructionExt, ordering};

pub(super) fn mend(editor: &mut Editor, shader: &Shader) {
    if shader.language == Language::Wgsl {
        widen_subgroup_barriers(editor);
    }
    if !shader.features().contains(Features::MEMORY_MODEL) {
        make_coherent(editor, shader);
    } else if shader.language == Language::Wgsl {
        make_non_private(editor);
    }
}

/// naga's `subgroupBarrier` orders only subgroup memory, which Vulkan lacks, so it orders workgroup memory instead.
fn widen_subgroup_barriers(editor: &mut Editor) {
    let mut functions = std::mem::take(&mut editor.module.functions);
    let code = functions.iter_mut().flat_map(|function| function.all_inst_iter_mut());
    for barrier in code.filter(|instruction| instruction.op() == Op::ControlBarrier) {
        let old = MemorySemantics::from_bits_retain(editor.index.integer(barrier.arg(2)).unwrap_or(0) as u32);
        if old.contains(MemorySemantics::SUBGROUP_MEMORY) {
            let new = (old - MemorySemantics::SUBGROUP_MEMORY) | MemorySemantics::WORKGROUP_MEMORY;
            barrier.operands[2] = Operand::IdMemorySemantics(editor.u32(new.bits()));
        }
    }
    editor.module.functions = functions;
}

/// Under the GLSL450 model a barrier orders only the buffers that are `Coherent`. That may bypass a cache,
/// so kernels that order no storage go without it.
fn make_coherent(editor: &mut Editor, shader: &Shader) {
    let code = shader.module.functions.iter().flat_map(|function| function.all_inst_iter());
    let mut orderings = code.filter_map(|instruction| ordering(&shader.index, instruction));
    if !orderings.any(|semantics| semantics.contains(MemorySemantics::UNIFORM_MEMORY)) {
        return;
    }
    let written = shader.bindings.iter().filter(|binding| binding.access.contains(Access::WRITE));
    for &variable in written.flat_map(|binding| &binding.variables) {
        if shader.index.decoration(variable, Decoration::Coherent).is_none() {
            editor.decorate(variable, Decoration::Coherent, None);
        }
    }
}

/// naga switches to the Vulkan model for cooperative matrices, but writes the same accesses and barriers as
/// before. There an access is private unless it says otherwise, and a barrier publishes nothing unless told to.
fn make_non_private(editor: &mut Editor) {
    let mut functions = std::mem::take(&mut editor.module.functions);
    for instruction in functions.iter_mut().flat_map(|function| function.all_inst_iter_mut()) {
        let plain_operands = match instruction.op() {
            Op::Load => 1,
            Op::Store => 2,
            Op::CooperativeMatrixLoadKHR => 3,
            Op::CooperativeMatrixStoreKHR => 4,
            Op::ControlBarrier | Op::MemoryBarrier => {
                let place = instruction.operands.len() - 1;
                let old = editor.index.integer(instruction.arg(place)).unwrap_or(0) as u32;
                if old & MemorySemantics::ACQUIRE_RELEASE.bits() != 0 {
                    let new = old | (MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE).bits();
                    instruction.operands[place] = Operand::IdMemorySemantics(editor.u32(new));
                }
                continue;
            }
            _ => continue,
        };
        let class = editor.index.pointee(instruction.arg(0)).map(|(class, _)| class);
        if matches!(class, Some(StorageClass::Workgroup | StorageClass::StorageBuffer)) {
            match instruction.operands.get_mut(plain_operands) {
                Some(Operand::MemoryAccess(access)) => *access |= MemoryAccess::NON_PRIVATE_POINTER,
                _ => instruction.operands.push(MemoryAccess::NON_PRIVATE_POINTER.into()),
            }
        }
    }
    editor.module.functions = functions;
    let banned = [Decoration::Coherent, Decoration::Volatile].map(Operand::from);
    editor
        .module
        .annotations
        .retain(|annotation| !banned.iter().any(|banned| annotation.operands.contains(banned)));
}
