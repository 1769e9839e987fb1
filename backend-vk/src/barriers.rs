//! Vulkan's stages and accesses for each use of a tensor.

use ash::vk::{AccessFlags as Access, PipelineStageFlags as Stage};
use kernlet_core::Usage;

const USES: [(Usage, Stage, Access); 6] = [
    (Usage::STORAGE_READ, Stage::COMPUTE_SHADER, Access::SHADER_READ),
    // A written binding is not marked `NonReadable`, so the validation layer counts it as read too.
    (
        Usage::STORAGE_WRITE,
        Stage::COMPUTE_SHADER,
        Access::from_raw(Access::SHADER_READ.as_raw() | Access::SHADER_WRITE.as_raw()),
    ),
    (Usage::UNIFORM, Stage::COMPUTE_SHADER, Access::UNIFORM_READ),
    (Usage::INDIRECT, Stage::DRAW_INDIRECT, Access::INDIRECT_COMMAND_READ),
    (Usage::COPY_SRC, Stage::TRANSFER, Access::TRANSFER_READ),
    (Usage::COPY_DST, Stage::TRANSFER, Access::TRANSFER_WRITE),
];

/// One side of a barrier.
pub(crate) type Scope = (Stage, Access);

/// The host, reading what the GPU wrote. A fence alone does not make that visible.
pub(crate) const HOST: Scope = (Stage::HOST, Access::HOST_READ);

/// The later side of a barrier.
pub(crate) fn after(usage: Usage) -> Scope {
    let uses = USES.iter().filter(|(flag, ..)| usage.contains(*flag));
    uses.fold((Stage::empty(), Access::empty()), |all, &(_, stage, access)| (all.0 | stage, all.1 | access))
}

/// The earlier side, where reads have only to finish and need no flush.
pub(crate) fn before(usage: Usage) -> Scope {
    (after(usage).0, after(usage - Usage::READ_ONLY).1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_side_names_each_use() {
        assert_eq!(after(Usage::UNIFORM), (Stage::COMPUTE_SHADER, Access::UNIFORM_READ));
        let both =
            (Stage::DRAW_INDIRECT | Stage::TRANSFER, Access::INDIRECT_COMMAND_READ | Access::TRANSFER_READ);
        assert_eq!(after(Usage::INDIRECT | Usage::COPY_SRC), both);
        assert!(Usage::all().iter().all(|usage| !after(usage).1.is_empty()));
    }

    #[test]
    fn the_earlier_side_waits_for_reads_and_flushes_only_writes() {
        let scope = (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::TRANSFER_WRITE);
        assert_eq!(before(Usage::STORAGE_READ | Usage::COPY_DST), scope);
    }
}
