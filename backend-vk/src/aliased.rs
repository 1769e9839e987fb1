//! A kernel's second pipeline, for dispatches that bind one range twice.
//!
//! The SPIR-V form tells the driver that its buffers do not overlap, and which of them never change. Both make
//! it faster, and neither holds in place. This takes them back, in a package of any release.
#![allow(unsafe_code, reason = "hands SPIR-V to the driver")]

use std::sync::{Arc, OnceLock};

use ash::vk;
use kernlet_core::Result;

use crate::context::Context;
use crate::kernel::Pipeline;
use crate::spirv::decoration::{ALIASED, BINDING, NON_READABLE, NON_WRITABLE};
use crate::spirv::op::{DECORATE, MEMBER_DECORATE};
use crate::spirv::{HEADER_WORDS, Words, instructions};

pub(crate) struct Aliased {
    spirv: Vec<u32>,
    descriptors: Vec<vk::DescriptorType>,
    push_size: u32,
    flags: vk::PipelineShaderStageCreateFlags,
    /// Made at the first dispatch that needs it.
    pipeline: OnceLock<Pipeline>,
}

impl Aliased {
    /// `None` if the kernel has no two storage buffers.
    ///
    /// # Safety
    ///
    /// As for [`Pipeline::new`].
    pub(crate) unsafe fn new(
        spirv: &[u32],
        descriptors: Vec<vk::DescriptorType>,
        push_size: u32,
        flags: vk::PipelineShaderStageCreateFlags,
    ) -> Option<Self> {
        descriptors.iter().filter(|&&kind| kind == vk::DescriptorType::STORAGE_BUFFER).nth(1)?;
        Some(Self {
            spirv: alias_storage(spirv, &descriptors),
            descriptors,
            push_size,
            flags,
            pipeline: OnceLock::new(),
        })
    }

    /// This may run in a frame, so it leaves out the disk cache, which allocates.
    pub(crate) fn pipeline(&self, context: &Arc<Context>) -> Result<&Pipeline> {
        if let Some(pipeline) = self.pipeline.get() {
            return Ok(pipeline);
        }
        // SAFETY: the module was valid for these descriptors, and has only lost promises since.
        let pipeline = unsafe {
            Pipeline::new(context, &self.spirv, &self.descriptors, self.push_size, self.flags, None)
        }?;
        Ok(self.pipeline.get_or_init(|| pipeline))
    }
}

/// The module with every storage buffer `Aliased`, and nothing `NonWritable` or `NonReadable`.
fn alias_storage(spirv: &[u32], descriptors: &[vk::DescriptorType]) -> Vec<u32> {
    let is_storage = |slot: u32| descriptors.get(slot as usize) == Some(&vk::DescriptorType::STORAGE_BUFFER);
    let buffer = |instruction: (u32, &[u32])| match instruction {
        (DECORATE, &[variable, BINDING, slot]) if is_storage(slot) => Some(variable),
        _ => None,
    };
    let buffers: Vec<u32> = instructions(spirv).filter_map(buffer).collect();
    let mut aliased = Words { words: spirv.iter().copied().take(HEADER_WORDS).collect(), last_id: 0 };
    for instruction in instructions(spirv) {
        match instruction {
            (DECORATE, [_, NON_WRITABLE | NON_READABLE])
            | (MEMBER_DECORATE, [_, _, NON_WRITABLE | NON_READABLE]) => {}
            (DECORATE, [variable, ALIASED]) if buffers.contains(variable) => {}
            (op, operands) => aliased.put(op, operands),
        }
        buffer(instruction).inspect(|&variable| aliased.put(DECORATE, &[variable, ALIASED]));
    }
    aliased.words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn storage_buffers_become_aliased_once_and_lose_their_promises() {
        let decorate =
            |operands: &[u32]| [&[(operands.len() as u32 + 1) << 16 | DECORATE], operands].concat();
        let on_member = vec![4 << 16 | MEMBER_DECORATE, 9, 0, NON_READABLE];
        let [first, uniform, second] =
            [[10, BINDING, 0], [11, BINDING, 1], [12, BINDING, 2]].map(|it| decorate(&it));
        let [first_aliased, second_aliased, parameter] = [10, 12, 13].map(|id| decorate(&[id, ALIASED]));
        // Another instruction whose operands look like a decoration's.
        let (header, constant) = (vec![0; HEADER_WORDS], vec![4 << 16 | 43, 1, BINDING, 0]);
        let read_only = decorate(&[10, NON_WRITABLE]);
        let module = |parts: &[&Vec<u32>]| parts.iter().copied().flatten().copied().collect::<Vec<_>>();
        let before = module(&[
            &header,
            &on_member,
            &first,
            &read_only,
            &uniform,
            &second,
            &second_aliased,
            &parameter,
            &constant,
        ]);
        let after = module(&[
            &header,
            &first,
            &first_aliased,
            &uniform,
            &second,
            &second_aliased,
            &parameter,
            &constant,
        ]);
        let (storage, uniform) = (vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::UNIFORM_BUFFER);
        assert_eq!(alias_storage(&before, &[storage, uniform, storage]), after);
    }
}
