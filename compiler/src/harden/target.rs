//! Fits a guarded module to the Vulkan backend: its bindings, and the least version and capabilities.

use std::collections::BTreeSet;

use kernlet_core::package::BindingKind;
use kernlet_core::{Access, Features};
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Capability, Decoration, ExecutionModel, MemoryModel, Op, StorageClass, Word};

use super::editor::Editor;
use crate::error::Result;
use crate::shader::Shader;
use crate::spirv::{BUILT_INS, InstructionExt, capability, prune};

/// What each feature allows a module to declare.
const GRANTS: [(Features, Capability, Option<&str>); 17] = [
    (Features::F16, Capability::Float16, None),
    (Features::F64, Capability::Float64, None),
    (Features::INT8, Capability::Int8, None),
    (Features::INT16, Capability::Int16, None),
    (Features::INT64, Capability::Int64, None),
    (Features::INT64_ATOMICS, Capability::Int64Atomics, None),
    (Features::STORAGE_8BIT, Capability::StorageBuffer8BitAccess, Some("SPV_KHR_8bit_storage")),
    (Features::UNIFORM_8BIT, Capability::UniformAndStorageBuffer8BitAccess, Some("SPV_KHR_8bit_storage")),
    (Features::STORAGE_16BIT, Capability::StorageBuffer16BitAccess, Some("SPV_KHR_16bit_storage")),
    (Features::UNIFORM_16BIT, Capability::UniformAndStorageBuffer16BitAccess, Some("SPV_KHR_16bit_storage")),
    (Features::SUBGROUPS, Capability::GroupNonUniform, None),
    (Features::SUBGROUP_CLUSTERS, Capability::GroupNonUniformClustered, None),
    (Features::COOPERATIVE_MATRIX, Capability::CooperativeMatrixKHR, Some("SPV_KHR_cooperative_matrix")),
    (Features::DOT_PRODUCT, Capability::DotProduct, Some("SPV_KHR_integer_dot_product")),
    (Features::DOT_PRODUCT, Capability::DotProductInput4x8BitPacked, None),
    (Features::MEMORY_MODEL, Capability::VulkanMemoryModel, Some("SPV_KHR_vulkan_memory_model")),
    (Features::MEMORY_MODEL, Capability::VulkanMemoryModelDeviceScope, None),
];

/// Returns the features that the finished module needs: the source's, and those that hardening has `added`.
pub(super) fn finish(editor: &mut Editor, shader: &Shader, added: Features) -> Result<Features> {
    refuse_unlisted_features(shader)?;
    let mut features = shader.features() | added;
    let blocks = |wanted: fn(BindingKind) -> bool| {
        let variables =
            shader.bindings.iter().filter(move |binding| wanted(binding.kind)).flat_map(|b| &b.variables);
        variables.filter_map(|&variable| shader.index.pointee(variable)).map(|(_, block)| block)
    };
    if blocks(|kind| kind == BindingKind::Uniform).any(|block| shader.layouts.get(block).scalar_only[1])
        || blocks(|_| true).any(|block| shader.layouts.get(block).scalar_only[0])
    {
        features |= Features::SCALAR_LAYOUT;
    }
    rebind(editor, shader);

    let module = &mut editor.module;
    let storage: Vec<Word> = blocks(|kind| kind == BindingKind::Storage).collect();
    let needs_vulkan_1_1 = features
        .intersects(Features::SUBGROUPS | Features::COOPERATIVE_MATRIX | Features::MEMORY_MODEL)
        || blocks(|kind| kind != BindingKind::Storage).any(|block| storage.contains(&block));
    let mut extensions = BTreeSet::new();
    if features.intersects(Features::STORAGE_8BIT | Features::UNIFORM_8BIT) && !needs_vulkan_1_1 {
        extensions.insert("SPV_KHR_storage_buffer_storage_class");
    } else if !needs_vulkan_1_1 {
        use_buffer_blocks(module, &storage);
    }
    if let Some(header) = &mut module.header {
        header.set_version(1, if needs_vulkan_1_1 { 3 } else { 0 });
    }

    let inputs = module.types_global_values.iter().filter(|global| global.op() == Op::Variable);
    let inputs = inputs.filter(|variable| variable.operands[0] == StorageClass::Input.into());
    let head = [ExecutionModel::GLCompute.into(), Operand::IdRef(shader.entry), "main".into()];
    module.entry_points[0].operands =
        head.into_iter().chain(inputs.map(|input| Operand::IdRef(input.id()))).collect();
    module.debug_names.clear();
    prune(module);

    let granted = GRANTS.iter().filter(|grant| features.contains(grant.0));
    extensions.extend(granted.clone().filter_map(|grant| grant.2));
    let built_ins = module.types_global_values.iter().filter_map(|global| shader.index.built_in(global.id()));
    let mut capabilities: BTreeSet<Capability> = (granted.map(|grant| grant.1))
        .chain(module.functions.iter().flat_map(|function| function.all_inst_iter()).filter_map(capability))
        .chain(built_ins.filter_map(|used| Some(BUILT_INS.iter().find(|known| known.0 == used)?.2)))
        .collect();
    capabilities.retain(|implied| !matches!(implied, Capability::Matrix | Capability::BitInstructions));
    let declare = |op, operand| Instruction::new(op, None, None, vec![operand]);
    module.capabilities =
        capabilities.into_iter().map(|needed| declare(Op::Capability, needed.into())).collect();
    module.extensions = extensions.into_iter().map(|name| declare(Op::Extension, name.into())).collect();
    if let (Some(model), false) = (&mut module.memory_model, features.contains(Features::MEMORY_MODEL)) {
        model.operands[1] = MemoryModel::GLSL450.into();
    }
    Ok(features)
}

/// Refuses what Vulkan offers only under features that [`Features`] has no name for.
fn refuse_unlisted_features(shader: &Shader) -> Result<()> {
    let index = &shader.index;
    for binding in shader.bindings.iter().filter(|binding| binding.kind == BindingKind::Immediate) {
        if index
            .pointee(binding.variables[0])
            .is_some_and(|(_, block)| shader.layouts.get(block).scalar_sizes & 3 != 0)
        {
            return Err(shader.error(
                binding.position,
                "8- and 16-bit values in an immediate block are not supported on Vulkan",
            ));
        }
    }
    Ok(())
}

/// Moves each binding to set 0 under its slot, and drops the decorations that are only hints.
///
/// Bindings are declared not to overlap. The backend takes that back for a dispatch that works in place.
fn rebind(editor: &mut Editor, shader: &Shader) {
    editor.module.annotations.retain(|annotation| {
        use Decoration::*;
        let on_member = annotation.op() == Op::MemberDecorate;
        match annotation.operands[1 + usize::from(on_member)] {
            // Those of buffers are given below, by what the kernel really does to each binding.
            Operand::Decoration(Aliased) => shader.slot_of(annotation.arg(0)).is_none(),
            // `RelaxedPrecision` goes too: it would let a driver cut integers, and so guards, to 16 bits.
            Operand::Decoration(decoration) => matches!(
                decoration,
                Block
                    | BufferBlock
                    | RowMajor
                    | ColMajor
                    | ArrayStride
                    | MatrixStride
                    | Offset
                    | BuiltIn
                    | Volatile
                    | Coherent
                    | NoContraction
                    | FPRoundingMode
            ),
            _ => false,
        }
    });
    for (binding, slot) in
        shader.bindings.iter().zip(0u32..).filter(|(b, _)| b.kind != BindingKind::Immediate)
    {
        for &variable in &binding.variables {
            editor.decorate(variable, Decoration::DescriptorSet, Some(0u32.into()));
            editor.decorate(variable, Decoration::Binding, Some(slot.into()));
            if binding.kind == BindingKind::Storage && !binding.access.contains(Access::WRITE) {
                editor.decorate(variable, Decoration::NonWritable, None);
            } else if binding.variables.len() > 1 {
                editor.decorate(variable, Decoration::Aliased, None);
            }
        }
    }
}

/// Spells storage buffers as Vulkan 1.0 does without an extension.
fn use_buffer_blocks(module: &mut Module, storage: &[Word]) {
    for operand in module.types_global_values.iter_mut().flat_map(|global| &mut global.operands) {
        if *operand == StorageClass::StorageBuffer.into() {
            *operand = StorageClass::Uniform.into();
        }
    }
    for annotation in &mut module.annotations {
        if annotation.operands[1] == Decoration::Block.into() && storage.contains(&annotation.arg(0)) {
            annotation.operands[1] = Decoration::BufferBlock.into();
        }
    }
}
