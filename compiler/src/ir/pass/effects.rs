//! What a list of statements may change.

use std::collections::BTreeSet;

use crate::ir::{Kernel, MemoryId, Op, Space, Stmt, StmtKind, Value, walk};

/// Memories that a write to one of may show in all of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Region {
    /// One range of bytes may be bound to several storage bindings.
    Storage,
    Alone(MemoryId),
}

impl Region {
    pub(super) fn of(kernel: &Kernel, memory: MemoryId) -> Self {
        if matches!(kernel[memory].space, Space::Storage { .. }) {
            Self::Storage
        } else {
            Self::Alone(memory)
        }
    }
}

/// Whether other invocations' writes to a memory can appear at a barrier, fence or atomic.
pub(super) fn is_shared(kernel: &Kernel, memory: MemoryId) -> bool {
    matches!(kernel[memory].space, Space::Storage { .. } | Space::Workgroup { .. })
}

#[derive(Default)]
pub(super) struct Effects {
    pub(super) variables: BTreeSet<Value>,
    pub(super) regions: BTreeSet<Region>,
    /// There is a barrier, fence or atomic.
    pub(super) synchronises: bool,
}

impl Effects {
    pub(super) fn of(kernel: &Kernel, list: &[Stmt]) -> Self {
        let mut effects = Self::default();
        walk(list, &mut |stmt| match &stmt.kind {
            StmtKind::Set(variable, _) => _ = effects.variables.insert(*variable),
            StmtKind::Store(address, _) => _ = effects.regions.insert(Region::of(kernel, address.memory)),
            StmtKind::Let(_, Op::Atomic(..))
            | StmtKind::Barrier(_)
            | StmtKind::SubgroupBarrier
            | StmtKind::Fence(_) => {
                effects.synchronises = true;
            }
            _ => {}
        });
        effects
    }

    pub(super) fn may_change(&self, kernel: &Kernel, memory: MemoryId) -> bool {
        self.regions.contains(&Region::of(kernel, memory)) || self.synchronises && is_shared(kernel, memory)
    }
}
