//! The calls that make up a command buffer, kept as values.
//!
//! A frame loop gives the same calls again and again. Comparing them is far cheaper than recording them, and
//! the GPU also starts sooner on a command buffer that it has seen.

use ash::vk;

use crate::barriers::Scope;

/// Bytes of push constants in one call.
pub(crate) const PUSH_BYTES: usize = 32;

/// A range of a buffer, as a descriptor holds it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Descriptor {
    pub(crate) kind: vk::DescriptorType,
    pub(crate) buffer: vk::Buffer,
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

/// A buffer, and an offset in it.
pub(crate) type Place = (vk::Buffer, usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Barrier {
        from: Scope,
        to: Scope,
    },
    /// Moves a dma-buf from the device that filled it to this queue, or back.
    HandOver {
        buffer: vk::Buffer,
        is_taken: bool,
    },
    Copy {
        from: Place,
        to: Place,
        len: usize,
    },
    Fill {
        to: Place,
        len: usize,
        word: u32,
    },
    /// The next slot of the set that the next `BindSet` makes.
    Describe(Descriptor),
    BindSet(vk::PipelineLayout, vk::DescriptorSetLayout),
    BindPipeline(vk::Pipeline),
    Push {
        layout: vk::PipelineLayout,
        offset: u16,
        len: u16,
        bytes: [u8; PUSH_BYTES],
    },
    Dispatch([u32; 3]),
    DispatchIndirect(vk::Buffer),
    ResetQueries {
        pool: vk::QueryPool,
        first: u32,
        count: u32,
    },
    Timestamp(vk::QueryPool, u32),
    Execute(vk::CommandBuffer),
}
