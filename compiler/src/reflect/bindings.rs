//! Finds a kernel's bindings, their sizes, and what it really does to each.

use kernlet_core::package::{BindingKind, Role};
use kernlet_core::{Access, ElementType};
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::limits::BINDINGS;
use crate::source::{Position, Sources};
use crate::spirv::{Index, InstructionExt, Layouts, Tile, Type, malformed, positioned};
use crate::value::Scalar;

/// What becomes a [`kernlet_core::package::Binding`], with its place in the module.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub name: String,
    pub group: u32,
    pub binding: u32,
    pub kind: BindingKind,
    pub access: Access,
    pub element: Option<ElementType>,
    pub min_size: u32,
    pub stride: u32,
    pub role: Role,
    /// WGSL declares it as a storage texture of `bgra8unorm`.
    pub is_bgra: bool,
    /// More than one only where GLSL declares several views of one binding; none if it is unused.
    pub variables: Vec<Word>,
    /// Its declaration, or else its first use.
    pub position: Option<Position>,
}

impl Binding {
    /// A binding that is declared and, so far, not used.
    pub(crate) fn unused(name: &str, kind: BindingKind, (group, binding): (u32, u32)) -> Self {
        let (access, variables) = (Access::empty(), Vec::new());
        let name = name.to_owned();
        Self {
            name,
            group,
            binding,
            kind,
            access,
            element: None,
            min_size: 0,
            stride: 0,
            role: Role::Buffer,
            is_bgra: false,
            variables,
            position: None,
        }
    }

    /// Bindings sort by this into slots.
    pub(crate) fn key(&self) -> (bool, u32, u32) {
        (self.kind == BindingKind::Immediate, self.group, self.binding)
    }

    pub(crate) fn as_stored(&self) -> kernlet_core::package::Binding<'_> {
        let mut stored = kernlet_core::package::Binding::new(&self.name, self.kind);
        (stored.group, stored.binding, stored.access) = (self.group, self.binding, self.access);
        (stored.element, stored.min_size, stored.stride) = (self.element, self.min_size, self.stride);
        stored.role = self.role;
        stored
    }
}

/// The binding that a global declares, if it is a buffer, a texture or a sampler. `index` need hold only annotations.
pub(crate) fn declaration(
    globals: &FxHashMap<Word, &Instruction>,
    index: &Index,
    variable: &Instruction,
) -> Option<Binding> {
    let id = variable.id();
    let block = globals.get(&variable.ty()).filter(|_| variable.op() == Op::Variable)?.arg(1);
    let kind = match variable.operands[0] {
        Operand::StorageClass(StorageClass::PushConstant) => BindingKind::Immediate,
        Operand::StorageClass(StorageClass::StorageBuffer) => BindingKind::Storage,
        Operand::StorageClass(StorageClass::Uniform) => {
            match index.decoration(block, Decoration::BufferBlock) {
                Some(_) => BindingKind::Storage,
                None => BindingKind::Uniform,
            }
        }
        Operand::StorageClass(StorageClass::UniformConstant) => match globals.get(&block)?.op() {
            Op::TypeImage | Op::TypeSampledImage => BindingKind::Storage,
            Op::TypeSampler => BindingKind::Uniform,
            _ => return None,
        },
        _ => return None,
    }; // GLSL code reaches a block that has no instance name by the names of its members.
    let only_member =
        index.member_name(block, 0).filter(|_| globals.get(&block).is_some_and(|b| b.operands.len() == 1));
    let name = index.name(id).or(only_member).or(index.name(block)).unwrap_or_default();
    let number =
        |decoration| index.decoration(id, decoration).filter(|_| kind != BindingKind::Immediate).unwrap_or(0);
    Some(Binding::unused(name, kind, (number(Decoration::DescriptorSet), number(Decoration::Binding))))
}

/// The used bindings, in slot order.
pub(crate) fn bindings(
    module: &Module,
    index: &Index,
    layouts: &Layouts,
    sources: &Sources,
    declared: &FxHashMap<Word, Position>,
) -> Result<Vec<Binding>> {
    let globals = module.types_global_values.iter().map(|global| (global.id(), global)).collect();
    let uses = uses(module, index);
    let mut found = Vec::new();
    for variable in &module.types_global_values {
        let (id, Some(binding)) = (variable.id(), declaration(&globals, index, variable)) else { continue };
        let Use { access, first, elements } = uses.get(&id).copied().unwrap_or(Use::at(None));
        // A pointer that is only formed or measured still makes the driver expect the binding.
        let access = if access.is_empty() { Access::READ } else { access };
        let position = declared.get(&id).copied().or(first);
        if found.len() == BINDINGS {
            let message = format!("the kernel uses more bindings than the limit of {BINDINGS}");
            return Err(Error::new(message).at(sources.locate(position)));
        }
        let binding = Binding { access, position, variables: vec![id], ..binding };
        let mut binding =
            measure(binding, index, layouts).map_err(|error| error.at(sources.locate(position)))?;
        let more = (elements - 1).saturating_mul(binding.stride.into());
        binding.min_size = binding.min_size.saturating_add(more.try_into().unwrap_or(u32::MAX));
        found.push(binding);
    }
    found.sort_by_key(Binding::key);
    let mut slots: Vec<Binding> = Vec::new();
    for binding in found {
        match slots.last_mut().filter(|last| last.key() == binding.key()) {
            None => slots.push(binding),
            Some(last) if last.kind == binding.kind && last.kind != BindingKind::Immediate => {
                last.access |= binding.access;
                last.element = last.element.filter(|&element| Some(element) == binding.element);
                last.min_size = last.min_size.max(binding.min_size);
                last.stride = if last.stride == binding.stride { last.stride } else { 0 };
                last.variables.extend(binding.variables);
            }
            Some(last) => {
                let message =
                    format!("`{}` and `{}` are different buffers on one binding", last.name, binding.name);
                return Err(Error::new(message).at(sources.locate(binding.position)));
            }
        }
    }
    Ok(slots)
}

fn measure(binding: Binding, index: &Index, layouts: &Layouts) -> Result<Binding> {
    let (id, name) = (binding.variables[0], &binding.name);
    let block = index.pointee(id).map_or(0, |(_, block)| block);
    let is_block =
        [Decoration::Block, Decoration::BufferBlock].iter().any(|&it| index.decoration(block, it).is_some());
    let (Type::Struct { members }, true) = (index.ty(block), is_block) else {
        return Err(malformed(format!("the type of `{name}` is not decorated as a block")));
    };
    let stride = match members.last() {
        Some(&last) if !index.is_sized(last) => index.decoration(last, Decoration::ArrayStride).unwrap_or(0),
        _ => 0,
    };
    let Some(extent) = layouts.get(block).extent.filter(|&extent| extent > 0) else {
        return Err(Error::new(format!(
            "`{name}` has no valid layout: it is empty or over 4 GiB, or its offsets and strides are missing, misaligned or overlap"
        )));
    };
    if binding.kind == BindingKind::Uniform && stride != 0 {
        return Err(Error::new(format!(
            "`{name}` has no fixed size, and such uniform buffers are not supported"
        )));
    }
    if binding.kind != BindingKind::Storage && (stride != 0 || binding.access != Access::READ) {
        return Err(malformed(format!("`{name}` is written or has no fixed size, but is no storage buffer")));
    }
    if binding.kind != BindingKind::Immediate && index.decoration(id, Decoration::Binding).is_none() {
        return Err(malformed(format!("`{name}` has no binding number")));
    }
    let element = match members[..] {
        [only] if binding.kind == BindingKind::Storage => element(index, only, true),
        [only] => element(index, only, false),
        _ => None,
    };
    Ok(Binding { element, min_size: extent as u32, stride, ..binding })
}

/// With `unwrap`, a struct of one member counts as that member.
pub(crate) fn element(index: &Index, ty: Word, unwrap: bool) -> Option<ElementType> {
    use ElementType::{F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    match (index.scalar(ty), index.ty(ty)) {
        (Some(Scalar::Float { bits }), _) => Some([F16, F32, F64][bits.ilog2() as usize - 4]),
        (Some(Scalar::Int { bits, signed: true }), _) => Some([I8, I16, I32, I64][bits.ilog2() as usize - 3]),
        (Some(Scalar::Int { bits, signed: false }), _) => {
            Some([U8, U16, U32, U64][bits.ilog2() as usize - 3])
        }
        (_, Type::Struct { members }) if unwrap && members.len() == 1 => element(index, members[0], true),
        (_, Type::Struct { .. }) => None,
        _ => element(index, index.part(ty, 0)?, false),
    }
}

/// What is done to a variable.
#[derive(Clone, Copy)]
struct Use {
    access: Access,
    first: Option<Position>,
    /// The most elements that one instruction reaches; a cooperative matrix spans many.
    elements: u64,
}

impl Use {
    fn at(first: Option<Position>) -> Self {
        Self { access: Access::empty(), first, elements: 1 }
    }
}

/// Pointers into buffers never cross a call, so each function can be read on its own.
fn uses(module: &Module, index: &Index) -> FxHashMap<Word, Use> {
    let mut origins = FxHashMap::default();
    let mut uses = FxHashMap::default();
    for (instruction, at) in module.functions.iter().flat_map(positioned) {
        for (n, pointer) in
            instruction.args().enumerate().filter(|&(_, value)| index.pointee(value).is_some())
        {
            let origin = origins.get(&pointer).copied().unwrap_or(pointer);
            let access = match (instruction.op(), n) {
                (Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject, _) => {
                    origins.insert(instruction.id(), origin);
                    Access::empty()
                }
                // Asking an output its length must not make an input of it.
                (Op::ArrayLength, _) => Access::empty(),
                (Op::Load | Op::AtomicLoad | Op::CooperativeMatrixLoadKHR, _) => Access::READ,
                (Op::CopyMemory, 1) => Access::READ,
                (Op::Store | Op::AtomicStore | Op::CopyMemory | Op::CooperativeMatrixStoreKHR, _) => {
                    Access::WRITE
                }
                // `modf` and `frexp` return their second result through a pointer.
                (Op::ExtInst, _) => Access::WRITE,
                _ => Access::READ | Access::WRITE,
            };
            let known = uses.entry(origin).or_insert(Use::at(at));
            known.access |= access;
            known.elements = known.elements.max(Tile::of(index, instruction).map_or(1, Tile::least_elements));
        }
    }
    uses
}
