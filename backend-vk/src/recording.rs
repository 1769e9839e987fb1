//! A command buffer, with the descriptors and uniform bytes that its commands use.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::sync::Arc;

use ash::vk;
use kernlet_core::backend::{Command, Contents, Groups};
use kernlet_core::package::BindingKind;
use kernlet_core::{MAX_BINDINGS, Result};

use crate::Vulkan;
use crate::context::{Context, Owned};
use crate::error::Call;
use crate::memory::{Buffer, Purpose};

/// The bytes at the start of a recording's notes that are kept for what the GPU tells the host.
/// No device's uniform alignment is greater.
pub(crate) const REPLY_BYTES: usize = 256;

/// What commands take from a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Room {
    pub(crate) sets: u32,
    pub(crate) storage: u32,
    pub(crate) uniforms: u32,
    /// Bytes of notes, for uniforms that are given as parameters.
    pub(crate) notes: usize,
}

impl Room {
    /// This, and the most that `command` can take.
    pub(crate) fn and(mut self, command: &Command<'_, Vulkan>, alignment: usize) -> Self {
        let Command::Dispatch { bindings, groups, .. } = command else { return self };
        let guards = u32::from(matches!(groups, Groups::Indirect { .. }));
        self.sets += 1 + guards;
        self.storage += 2 * guards;
        for bound in *bindings {
            self.storage += u32::from(bound.kind == BindingKind::Storage);
            self.uniforms += u32::from(bound.kind == BindingKind::Uniform);
            if let (BindingKind::Uniform, Contents::Bytes(bytes)) = (bound.kind, bound.contents) {
                self.notes += bytes.len().next_multiple_of(alignment);
            }
        }
        self
    }

    pub(crate) fn fits(&self, size: &Self) -> bool {
        self.sets <= size.sets
            && self.storage <= size.storage
            && self.uniforms <= size.uniforms
            && self.notes <= size.notes
    }
}

/// A range of a buffer, as a descriptor holds it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Descriptor {
    pub(crate) kind: vk::DescriptorType,
    pub(crate) buffer: vk::Buffer,
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

pub(crate) struct Recording {
    pub(crate) commands: vk::CommandBuffer,
    command_pool: Owned<vk::CommandPool>,
    descriptors: Owned<vk::DescriptorPool>,
    pub(crate) notes: Buffer,
    notes_end: usize,
    /// Whether any descriptor set has been taken since the last reset.
    used_sets: bool,
}

impl Recording {
    pub(crate) fn new(context: &Arc<Context>, size: &Room, level: vk::CommandBufferLevel) -> Result<Self> {
        let device = &context.device;
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(context.family);
        // SAFETY: the family is the device's.
        let command_pool =
            context.own(unsafe { device.create_command_pool(&info, None) }, "vkCreateCommandPool")?;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(command_pool.raw)
            .level(level)
            .command_buffer_count(1);
        // SAFETY: the pool is new, and frees the buffer with itself.
        let commands = unsafe { device.allocate_command_buffers(&info) }.call("vkAllocateCommandBuffers")?[0];
        let sizes = [
            (vk::DescriptorType::STORAGE_BUFFER, size.storage),
            (vk::DescriptorType::UNIFORM_BUFFER, size.uniforms),
        ]
        .map(|(ty, count)| vk::DescriptorPoolSize { ty, descriptor_count: count.max(1) });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(size.sets.max(1)).pool_sizes(&sizes);
        // SAFETY: no count is zero.
        let descriptors =
            context.own(unsafe { device.create_descriptor_pool(&info, None) }, "vkCreateDescriptorPool")?;
        let notes = Buffer::new(context, REPLY_BYTES + size.notes, Purpose::Notes, false)?;
        Ok(Self { commands, command_pool, descriptors, notes, notes_end: REPLY_BYTES, used_sets: false })
    }

    /// Forgets what was recorded, and starts again. Whole pools are reset, since Mali's driver runs out of
    /// descriptors that are freed one by one.
    ///
    /// # Safety
    ///
    /// The GPU has finished with it.
    pub(crate) unsafe fn begin(&mut self, usage: vk::CommandBufferUsageFlags) -> Result<()> {
        let device = &self.command_pool.context.device;
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default().flags(usage).inheritance_info(&inherited);
        self.notes_end = REPLY_BYTES;
        // SAFETY: the caller's promise, and `&mut self` keeps other threads off the pools.
        unsafe {
            if std::mem::take(&mut self.used_sets) {
                device
                    .reset_descriptor_pool(self.descriptors.raw, Default::default())
                    .call("vkResetDescriptorPool")?;
            }
            device
                .reset_command_pool(self.command_pool.raw, Default::default())
                .call("vkResetCommandPool")?;
            device.begin_command_buffer(self.commands, &info).call("vkBeginCommandBuffer")
        }
    }

    /// Keeps `bytes` for a uniform binding.
    ///
    /// # Safety
    ///
    /// It has begun, and has the room.
    pub(crate) unsafe fn note(&mut self, bytes: &[u8], alignment: usize) -> Result<Descriptor> {
        let offset = self.notes_end;
        self.notes_end += bytes.len().next_multiple_of(alignment);
        // SAFETY: the range is in the notes, and no command uses it yet.
        unsafe { self.notes.write(offset, bytes) }?;
        Ok(Descriptor {
            kind: vk::DescriptorType::UNIFORM_BUFFER,
            buffer: self.notes.raw(),
            offset,
            len: bytes.len(),
        })
    }

    /// A set that holds these descriptors, in slot order.
    ///
    /// # Safety
    ///
    /// It has begun and has the room, and the descriptors are valid and match the layout.
    pub(crate) unsafe fn set(
        &mut self,
        layout: vk::DescriptorSetLayout,
        descriptors: &[Descriptor],
    ) -> Result<vk::DescriptorSet> {
        let device = &self.command_pool.context.device;
        let layouts = [layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.descriptors.raw)
            .set_layouts(&layouts);
        let mut set = vk::DescriptorSet::null();
        self.used_sets = true;
        // SAFETY: the info asks for one set, and there is a place for one. ash's wrapper would allocate.
        unsafe { (device.fp_v1_0().allocate_descriptor_sets)(device.handle(), &info, &mut set) }
            .result()
            .call("vkAllocateDescriptorSets")?;
        let ranges: heapless::Vec<_, MAX_BINDINGS> = descriptors
            .iter()
            .map(|d| vk::DescriptorBufferInfo {
                buffer: d.buffer,
                offset: d.offset as u64,
                range: d.len as u64,
            })
            .collect();
        let write = vk::WriteDescriptorSet::default().dst_set(set);
        let writes: heapless::Vec<_, MAX_BINDINGS> = (descriptors.iter().zip(ranges.chunks(1)).zip(0..))
            .map(|((descriptor, range), slot)| {
                write.dst_binding(slot).descriptor_type(descriptor.kind).buffer_info(range)
            })
            .collect();
        // SAFETY: the caller's promise, and the set is new.
        unsafe { device.update_descriptor_sets(&writes, &[]) };
        Ok(set)
    }
}
