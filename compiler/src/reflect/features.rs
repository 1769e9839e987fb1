//! Finds the features that a kernel uses. What it only declares does not count.

use kernlet_core::Features;
use kernlet_core::package::{BindingKind, Role};
use rspirv::dr::{Module, Operand};
use rspirv::spirv::{Capability, Decoration, GroupOperation, MemoryModel, Scope};

use super::Binding;
use crate::source::Position;
use crate::spirv::{BUILT_INS, Index, InstructionExt, Layouts, Type, positioned};
use crate::value::Scalar;

/// One feature, and the first place known to use it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub feature: Features,
    pub position: Option<Position>,
}

pub(crate) fn needs(module: &Module, index: &Index, layouts: &Layouts, bindings: &[Binding]) -> Vec<Need> {
    let mut needs: Vec<Need> = Vec::new();
    let mut add = |features: Features, position: Option<Position>| {
        for feature in features {
            match needs.iter_mut().find(|need| need.feature == feature) {
                Some(need) => need.position = need.position.or(position),
                None => needs.push(Need { feature, position }),
            }
        }
    };
    // Without its capability, a narrow type can only be loaded, stored and converted.
    let declared =
        |capability: Capability| module.capabilities.iter().any(|c| c.operands[0] == capability.into());
    let narrow = [
        (Capability::Float16, Features::F16),
        (Capability::Int16, Features::INT16),
        (Capability::Int8, Features::INT8),
    ];
    let undeclared: Features =
        narrow.iter().filter(|(needed, _)| !declared(*needed)).map(|&(_, feature)| feature).collect();
    let of_type = |ty| match (index.shape(ty), index.ty(ty)) {
        (Some((Scalar::Float { bits: 16 }, _)), _) => Features::F16 - undeclared,
        (Some((Scalar::Float { bits: 64 }, _)), _) => Features::F64,
        (Some((Scalar::Int { bits: 8, .. }, _)), _) => Features::INT8 - undeclared,
        (Some((Scalar::Int { bits: 16, .. }, _)), _) => Features::INT16 - undeclared,
        (Some((Scalar::Int { bits: 64, .. }, _)), _) => Features::INT64,
        (_, Type::Cooperative { .. }) => Features::COOPERATIVE_MATRIX,
        _ => Features::empty(),
    };
    for (instruction, at) in module.functions.iter().flat_map(positioned) {
        add(of_type(instruction.ty()), at);
        let is_integer = matches!(index.shape(instruction.ty()), Some((Scalar::Int { .. }, _)));
        if !is_integer && index.decoration(instruction.id(), Decoration::NoContraction).is_some() {
            add(Features::PRECISE, at);
        }
        let name = instruction.class.opname;
        let target = index.pointee(instruction.arg(0)).map(|(_, ty)| layouts.get(ty).size);
        if name.starts_with("Atomic") && target == Some(8) {
            add(Features::INT64_ATOMICS, at);
        }
        let is_subgroup = |operand: &Operand| matches!(*operand, Operand::IdScope(id) if index.integer(id) == Some(Scope::Subgroup as u64));
        if name.starts_with("GroupNonUniform") || instruction.operands.iter().any(is_subgroup) {
            add(Features::SUBGROUPS, at);
        }
        if name.starts_with("GroupNonUniform") {
            let is_extended = |value| {
                index.shape(index.type_of(value)).is_some_and(|(scalar, _)| {
                    matches!(scalar, Scalar::Int { bits: 8 | 16 | 64, .. } | Scalar::Float { bits: 16 })
                })
            };
            let mut features = Features::empty();
            features.set(
                Features::SUBGROUP_CLUSTERS,
                instruction.operands.contains(&GroupOperation::ClusteredReduce.into()),
            );
            features.set(Features::SUBGROUP_QUADS, name.starts_with("GroupNonUniformQuad"));
            features.set(Features::SUBGROUP_TYPES, instruction.args().any(is_extended));
            add(features, at);
        }
    }
    for global in &module.types_global_values {
        add(of_type(global.id()), None);
        let built_in = BUILT_INS.iter().find(|known| Some(known.0) == index.built_in(global.id()));
        if built_in.is_some_and(|known| known.2 != Capability::Shader) {
            add(Features::SUBGROUPS, None);
        }
    }
    for binding in bindings {
        if binding.role != Role::Buffer {
            add(Features::TEXTURES, binding.position);
        }
        let blocks = binding.variables.iter().filter_map(|&variable| index.pointee(variable));
        let sizes = blocks.fold(0, |sizes, (_, block)| sizes | layouts.get(block).scalar_sizes);
        let (bytes, halves) = match binding.kind {
            BindingKind::Storage => (Features::STORAGE_8BIT, Features::STORAGE_16BIT),
            BindingKind::Uniform => (Features::UNIFORM_8BIT, Features::UNIFORM_16BIT),
            BindingKind::Immediate => {
                add(Features::IMMEDIATES, binding.position);
                continue;
            }
        };
        for (size, feature) in [(1, bytes), (2, halves)] {
            if sizes & size != 0 {
                add(feature, binding.position);
            }
        }
    }
    if module.memory_model.iter().any(|model| model.operands[1] == MemoryModel::Vulkan.into()) {
        add(Features::MEMORY_MODEL, None);
    }
    needs
}
