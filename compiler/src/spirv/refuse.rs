//! Refuses, by name, what is outside compute on buffers.

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, GroupOperation, MemoryModel, Op, StorageClass, Word,
};
use rustc_hash::FxHashMap;

use super::{Index, InstructionExt, Type, positioned};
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
const CAPABILITIES: [Capability; 12] = [
    Capability::Matrix,
    Capability::Shader,
    Capability::GroupNonUniform,
    Capability::GroupNonUniformVote,
    Capability::GroupNonUniformArithmetic,
    Capability::GroupNonUniformBallot,
    Capability::GroupNonUniformShuffle,
    Capability::GroupNonUniformShuffleRelative,
    Capability::GroupNonUniformQuad,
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
    annotations: &Index,
    sources: &Sources,
    declared: &FxHashMap<Word, Position>,
) -> Result<()> {
    let types = module.types_global_values.iter().filter(|global| global.class.opname.starts_with("Type"));
    let types = Declarations { types: types.map(|ty| (ty.id(), ty)).collect(), annotations };
    let globals = module.memory_model.iter().chain(&module.types_global_values);
    let code = || module.functions.iter().flat_map(positioned);
    for (instruction, at) in globals.map(|global| (global, declared.get(&global.id()).copied())).chain(code())
    {
        if let Some(what) = unsupported(instruction).or_else(|| types.unsupported(instruction)) {
            // A type has no line of its own, but the first value of that type may.
            let first_use = || code().find(|(user, _)| user.ty() != 0 && user.ty() == instruction.id())?.1;
            return Err(Error::new(format!("{what} not supported")).at(sources.locate(at.or_else(first_use))));
        }
    }
    Ok(())
}

fn is_partitioned(operand: &Operand) -> bool {
    use GroupOperation::{ClusteredReduce, ExclusiveScan, InclusiveScan, Reduce};
    matches!(operand, Operand::GroupOperation(other) if ![Reduce, InclusiveScan, ExclusiveScan, ClusteredReduce].contains(other))
}

fn unsupported(instruction: &Instruction) -> Option<String> {
    use StorageClass::{Function, Input, Private, PushConstant, StorageBuffer, Uniform, Workgroup};
    let name = instruction.class.opname;
    let what = match (instruction.op(), &instruction.operands[..]) {
        // What can be done with them has become code on buffers by now.
        (Op::TypeImage | Op::TypeSampledImage | Op::TypeSampler, _) => {
            "textures and samplers in arrays, structs and local variables are"
        }
        (Op::TypeRayQueryKHR | Op::TypeAccelerationStructureKHR, _) => "ray queries are",
        (Op::TypeFloat, [_, _]) => "floats in other encodings than IEEE 754 are",
        (Op::TypeInt, &[Operand::LiteralBit32(bits @ (2 | 4 | 128)), _]) => {
            return Some(format!("integers of {bits} bits are"));
        }
        (Op::TypeVector, &[_, Operand::LiteralBit32(len @ 5..)]) => {
            return Some(format!("an OpTypeVector of {len} components is"));
        }
        (Op::SpecConstantOp, [Operand::LiteralSpecConstantOpInteger(Op::CooperativeMatrixLengthKHR), ..]) => {
            "the length of a cooperative matrix as a specialisation constant is"
        }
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
        (_, operands) if operands.iter().any(is_partitioned) => "partitioned subgroup operations are",
        (Op::Kill | Op::TerminateInvocation, _) => {
            return Some(format!("Op{name}, which is for fragment shaders, is"));
        }
        _ if capability(instruction).is_none() => return Some(format!("the instruction Op{name} is")),
        _ => return None,
    };
    Some(what.into())
}

/// A module's types before they are checked, when they may be of any kind.
struct Declarations<'a> {
    types: FxHashMap<Word, &'a Instruction>,
    annotations: &'a Index,
}

impl Declarations<'_> {
    /// What `instruction` does with its types that Kernlet lacks.
    fn unsupported(&self, instruction: &Instruction) -> Option<String> {
        let is_pointer = |ty| self.types.get(&ty).is_some_and(|ty| ty.op() == Op::TypePointer);
        let holds_pointer = match instruction.op() {
            Op::TypePointer | Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct => {
                instruction.args().any(is_pointer)
            }
            Op::TypeFunction => is_pointer(instruction.arg(0)),
            Op::ConstantNull | Op::Undef => is_pointer(instruction.ty()),
            Op::Variable => return self.unsupported_variable(instruction),
            _ => false,
        };
        holds_pointer.then(|| "variable pointers are".into())
    }

    fn unsupported_variable(&self, variable: &Instruction) -> Option<String> {
        use StorageClass::{Input, StorageBuffer, Uniform, Workgroup};
        let pointee = self.types.get(&self.types.get(&variable.ty())?.arg(1))?;
        let is_array = matches!(pointee.op(), Op::TypeArray | Op::TypeRuntimeArray);
        let name =
            self.annotations.name(variable.id()).map_or("a variable".into(), |name| format!("`{name}`"));
        match variable.operands[0] {
            Operand::StorageClass(StorageBuffer | Uniform) if is_array => {
                Some(format!("{name} is an array of bindings, and binding arrays are"))
            }
            Operand::StorageClass(Workgroup) if is_array => {
                self.annotations.decoration(pointee.arg(0), Decoration::Block)?;
                Some(format!("{name} is an array of workgroup blocks, and those are"))
            }
            Operand::StorageClass(Input) if pointee.op() == Op::TypeStruct => {
                Some("built-ins in a block are".into())
            }
            _ => None,
        }
    }
}

/// What Kernlet lacks in an instruction that it knows. `index` holds every type and value.
pub(super) fn unsupported_operands(index: &Index, instruction: &Instruction) -> Option<&'static str> {
    let op = instruction.op();
    if let Type::Pointer { class, .. } = index.ty(instruction.ty()) {
        return (!has_one_origin(op, *class)).then_some("variable pointers are");
    }
    let (_, target) = index.pointee(instruction.arg(0))?;
    if instruction.class.opname.starts_with("Atomic") {
        let (scalar, lanes) = index.shape(target)?;
        return (scalar.bits() < 32 || lanes > 1)
            .then_some("atomics on vectors and on 8- and 16-bit values are");
    }
    let layout = match op {
        Op::CooperativeMatrixLoadKHR => 1,
        Op::CooperativeMatrixStoreKHR => 2,
        _ => return None,
    };
    let stride = index.scalar(index.type_of(instruction.arg(layout + 1)));
    let is_plain =
        index.integer(instruction.arg(layout))? < 2 && stride.is_some_and(|stride| stride.bits() == 32);
    (!is_plain).then_some("cooperative matrices that do not lie in rows or columns with a 32-bit stride are")
}

/// Whether a pointer that `op` yields can be traced to one variable, or to a parameter that is no buffer.
fn has_one_origin(op: Op, class: StorageClass) -> bool {
    match op {
        Op::FunctionParameter => {
            matches!(class, StorageClass::Function | StorageClass::Private | StorageClass::Workgroup)
        }
        _ => matches!(op, Op::Variable | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject),
    }
}
