//! Refuses, by name, what is outside buffer compute.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, GroupOperation, MemoryModel, Op, StorageClass, Word,
};
use rustc_hash::FxHashMap;

use super::{InstructionExt, positioned};
use crate::error::{Error, Result};
use crate::source::{Position, Sources};

/// The built-in inputs, with the components of each and the capability that it needs.
pub(crate) const BUILT_INS: [(BuiltIn, u32, Capability); 14] = [
    (BuiltIn::NumWorkgroups, 3, Capability::Shader),
    (BuiltIn::WorkgroupId, 3, Capability::Shader),
    (BuiltIn::LocalInvocationId, 3, Capability::Shader),
    (BuiltIn::GlobalInvocationId, 3, Capability::Shader),
    (BuiltIn::LocalInvocationIndex, 1, Capability::Shader),
    (BuiltIn::SubgroupSize, 1, Capability::GroupNonUniform),
    (BuiltIn::NumSubgroups, 1, Capability::GroupNonUniform),
    (BuiltIn::SubgroupId, 1, Capability::GroupNonUniform),
    (BuiltIn::SubgroupLocalInvocationId, 1, Capability::GroupNonUniform),
    (BuiltIn::SubgroupEqMask, 4, Capability::GroupNonUniformBallot),
    (BuiltIn::SubgroupGeMask, 4, Capability::GroupNonUniformBallot),
    (BuiltIn::SubgroupGtMask, 4, Capability::GroupNonUniformBallot),
    (BuiltIn::SubgroupLeMask, 4, Capability::GroupNonUniformBallot),
    (BuiltIn::SubgroupLtMask, 4, Capability::GroupNonUniformBallot),
];

/// The capabilities under which an instruction may fall.
const CAPABILITIES: [Capability; 11] = [
    Capability::Matrix,
    Capability::Shader,
    Capability::GroupNonUniform,
    Capability::GroupNonUniformVote,
    Capability::GroupNonUniformArithmetic,
    Capability::GroupNonUniformBallot,
    Capability::GroupNonUniformShuffle,
    Capability::GroupNonUniformShuffleRelative,
    Capability::CooperativeMatrixKHR,
    Capability::DotProduct,
    Capability::BitInstructions,
];

/// The capability that an instruction needs, if it is one that Kernlet knows.
pub(crate) fn capability(instruction: &Instruction) -> Option<Capability> {
    match instruction.class.capabilities {
        [] => Some(Capability::Shader),
        any => any.iter().copied().find(|capability| CAPABILITIES.contains(capability)),
    }
}

/// Looks only at what the entry point reaches, so that a module may hold render shaders too.
pub(crate) fn refuse_unsupported(
    module: &Module,
    sources: &Sources,
    declared: &FxHashMap<Word, Position>,
) -> Result<()> {
    let globals = module.memory_model.iter().chain(&module.types_global_values);
    let code = || module.functions.iter().flat_map(positioned);
    for (instruction, at) in globals.map(|global| (global, declared.get(&global.id()).copied())).chain(code())
    {
        if let Some(what) = unsupported(instruction) {
            // A type has no line of its own, but the first value of that type may.
            let first_use = || code().find(|(user, _)| user.ty() != 0 && user.ty() == instruction.id())?.1;
            return Err(Error::new(format!("{what} not supported")).at(sources.locate(at.or_else(first_use))));
        }
    }
    Ok(())
}

fn unsupported(instruction: &Instruction) -> Option<String> {
    use StorageClass::{Function, Input, Private, PushConstant, StorageBuffer, Uniform, Workgroup};
    let name = instruction.class.opname;
    let what = match (instruction.op(), &instruction.operands[..]) {
        (Op::TypeImage | Op::TypeSampledImage, _) => "textures (images) are",
        _ if name.starts_with("Image") => "textures (images) are",
        (Op::TypeSampler, _) => "samplers are",
        (Op::TypeRayQueryKHR | Op::TypeAccelerationStructureKHR, _) => "ray queries are",
        (Op::TypeFloat, [_, _]) => "floats in other encodings than IEEE 754 are",
        (Op::MemoryModel, [Operand::AddressingModel(AddressingModel::PhysicalStorageBuffer64), _]) => {
            "physical pointers (buffer references) are"
        }
        (Op::MemoryModel, [Operand::AddressingModel(addressing), Operand::MemoryModel(model)]) => {
            if *addressing == AddressingModel::Logical && *model != MemoryModel::OpenCL {
                return None;
            }
            "OpenCL kernels are"
        }
        (Op::TypePointer, [Operand::StorageClass(class), _]) => match class {
            Function | Input | Private | PushConstant | StorageBuffer | Uniform | Workgroup => return None,
            _ => return Some(format!("variables of the storage class {class:?} are")),
        },
        (Op::PtrAccessChain | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff, _) => "variable pointers are",
        (Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT, _) => "atomic arithmetic on floats is",
        (_, operands) if operands.contains(&GroupOperation::ClusteredReduce.into()) => {
            "clustered subgroup operations are"
        }
        (Op::Kill | Op::TerminateInvocation, _) => {
            return Some(format!("Op{name}, which is for fragment shaders, is"));
        }
        _ if capability(instruction).is_none() => return Some(format!("the instruction Op{name} is")),
        _ => return None,
    };
    Some(what.into())
}
