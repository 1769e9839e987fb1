//! Measures a kernel's workgroup memory, and finds the blocks that share it.

use rspirv::dr::Module;
use rspirv::spirv::{Decoration, Op, StorageClass, Word};

use crate::error::Result;
use crate::spirv::{Index, InstructionExt, Layouts, malformed};

/// Workgroup variables with explicit layouts (`SPV_KHR_workgroup_memory_explicit_layout`). They are all views of
/// the same bytes.
#[derive(Clone, Debug)]
pub(crate) struct WorkgroupBlocks {
    /// The largest first.
    pub variables: Vec<Word>,
    /// In bytes: a whole number of words.
    pub size: u32,
    /// One of them has an initialiser.
    pub zeroed: bool,
}

pub(crate) struct WorkgroupMemory {
    pub bytes: u64,
    /// The largest variable.
    pub largest: Option<Word>,
    pub blocks: Option<WorkgroupBlocks>,
}

pub(crate) fn workgroup_memory(module: &Module, index: &Index, layouts: &Layouts) -> Result<WorkgroupMemory> {
    let (mut bytes, mut zeroed, mut plain, mut blocks) = (0u64, false, Vec::new(), Vec::new());
    for variable in module.types_global_values.iter().filter(|global| global.op() == Op::Variable) {
        let Some((StorageClass::Workgroup, ty)) = index.pointee(variable.id()) else { continue };
        let layout = layouts.get(ty);
        if index.decoration(ty, Decoration::Block).is_some() {
            let extent = layout.extent.ok_or_else(|| malformed("a workgroup block has no valid layout"))?;
            blocks.push((extent.max(1).next_multiple_of(4), variable.id()));
            zeroed |= variable.operands.len() > 1;
        } else {
            bytes = bytes.next_multiple_of(layout.align) + layout.size;
            plain.push((layout.size, variable.id()));
        }
    }
    blocks.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
    let shared = blocks.first().map(|&(size, _)| size);
    Ok(WorkgroupMemory {
        bytes: bytes + shared.unwrap_or(0),
        largest: plain.iter().chain(&blocks).max_by_key(|&&(size, _)| size).map(|&(_, id)| id),
        blocks: shared.map(|size| WorkgroupBlocks {
            variables: blocks.iter().map(|&(_, id)| id).collect(),
            size: size as u32,
            zeroed,
        }),
    })
}
