//! A command buffer, with the descriptors and uniform bytes that its commands use.
//!
//! Descriptor pools are reset whole, since Mali's driver leaks each set that is freed.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::sync::Arc;

use ash::vk;
use kernlet_core::backend::{Command, Contents, Groups};
use kernlet_core::package::BindingKind;
use kernlet_core::{MAX_BINDINGS, MAX_PARAMS_BYTES, Result, Usage};

use crate::context::{Context, Owned};
use crate::encoder::borrowed;
use crate::error::Named;
use crate::memory::{Buffer, Purpose};
use crate::script::{Call, Descriptor, PUSH_BYTES};
use crate::{Vulkan, barriers};

/// The bytes at the start of a recording's notes that are kept for what the GPU tells the host.
/// No device's uniform alignment is greater.
pub(crate) const REPLY_BYTES: usize = 256;

/// What commands take from a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Room {
    pub(crate) calls: usize,
    pub(crate) sets: u32,
    pub(crate) storage: u32,
    pub(crate) uniforms: u32,
    /// Bytes of notes, for uniforms that are given as parameters.
    pub(crate) notes: usize,
    pub(crate) witnesses: usize,
}

impl Room {
    /// This, and the most that `command` can take.
    pub(crate) fn and(mut self, command: &Command<'_, Vulkan>, alignment: usize) -> Self {
        self.calls += 4 + 2 * borrowed(command).count();
        let Command::Dispatch { kernel, bindings, groups } = command else { return self };
        let guards = u32::from(matches!(groups, Groups::Indirect { .. }));
        self.calls += bindings.len() + 8 * guards as usize;
        self.sets += 1 + guards;
        let (reports, witnesses) = (u32::from(kernel.bounds_loops()), u32::from(kernel.watched().is_some()));
        self.storage += 2 * guards + reports + witnesses;
        self.calls += (reports + witnesses * (1 + 2 * guards)) as usize;
        self.witnesses += witnesses as usize;
        for bound in *bindings {
            self.storage += u32::from(bound.kind == BindingKind::Storage);
            self.uniforms += u32::from(bound.kind == BindingKind::Uniform);
            match (bound.kind, bound.contents) {
                (BindingKind::Uniform, Contents::Bytes(bytes)) => {
                    self.notes += bytes.len().next_multiple_of(alignment)
                }
                (BindingKind::Immediate, _) => self.calls += MAX_PARAMS_BYTES / PUSH_BYTES,
                _ => {}
            }
        }
        self
    }

    pub(crate) fn fits(&self, size: &Self) -> bool {
        let descriptors =
            self.sets <= size.sets && self.storage <= size.storage && self.uniforms <= size.uniforms;
        descriptors
            && self.calls <= size.calls
            && self.notes <= size.notes
            && self.witnesses <= size.witnesses
    }
}

pub(crate) struct Recording {
    pub(crate) commands: vk::CommandBuffer,
    command_pool: Owned<vk::CommandPool>,
    descriptors: Owned<vk::DescriptorPool>,
    pub(crate) notes: Buffer,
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
        Ok(Self { commands, command_pool, descriptors, notes })
    }

    /// Replaces what was recorded. Whole pools are reset, since Mali's driver runs out of descriptors that are
    /// freed one by one.
    ///
    /// # Safety
    ///
    /// The GPU has finished with it, and an encoder made the script from valid commands that fit its room.
    pub(crate) unsafe fn record(
        &mut self,
        script: &[Call],
        usage: vk::CommandBufferUsageFlags,
    ) -> Result<()> {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        let (device, commands) = (&self.command_pool.context.device, self.commands);
        let inherited = vk::CommandBufferInheritanceInfo::default();
        let info = vk::CommandBufferBeginInfo::default().flags(usage).inheritance_info(&inherited);
        let mut descriptors = heapless::Vec::<Descriptor, MAX_BINDINGS>::new();
        // SAFETY: the caller's promise, and `&mut self` keeps other threads off the pools.
        unsafe {
            device
                .reset_descriptor_pool(self.descriptors.raw, Default::default())
                .call("vkResetDescriptorPool")?;
            device
                .reset_command_pool(self.command_pool.raw, Default::default())
                .call("vkResetCommandPool")?;
            device.begin_command_buffer(commands, &info).call("vkBeginCommandBuffer")?;
            for call in script {
                match *call {
                    Call::Barrier { from, to } => {
                        let memory =
                            [vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1)];
                        device.cmd_pipeline_barrier(
                            commands,
                            from.0,
                            to.0,
                            Default::default(),
                            &memory,
                            &[],
                            &[],
                        );
                    }
                    Call::HandOver { buffer, is_taken } => {
                        let (stages, reads) = barriers::after(Usage::STORAGE_READ | Usage::COPY_SRC);
                        let (own, foreign) = (self.command_pool.context.family, vk::QUEUE_FAMILY_FOREIGN_EXT);
                        let [from, to] = if is_taken { [foreign, own] } else { [own, foreign] };
                        let barrier = vk::BufferMemoryBarrier::default()
                            .dst_access_mask(reads)
                            .src_queue_family_index(from)
                            .dst_queue_family_index(to)
                            .buffer(buffer)
                            .size(vk::WHOLE_SIZE);
                        device.cmd_pipeline_barrier(
                            commands,
                            stages,
                            stages,
                            Default::default(),
                            &[],
                            &[barrier],
                            &[],
                        );
                    }
                    Call::Copy { from, to, len } => {
                        let region = vk::BufferCopy {
                            src_offset: from.1 as u64,
                            dst_offset: to.1 as u64,
                            size: len as u64,
                        };
                        device.cmd_copy_buffer(commands, from.0, to.0, &[region]);
                    }
                    Call::Fill { to, len, word } => {
                        device.cmd_fill_buffer(commands, to.0, to.1 as u64, len as u64, word)
                    }
                    // A kernel has at most `MAX_BINDINGS`.
                    Call::Describe(descriptor) => _ = descriptors.push(descriptor),
                    Call::BindSet(layout, set_layout) => {
                        let set = self.set(set_layout, &descriptors)?;
                        device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
                        descriptors.clear();
                    }
                    Call::BindPipeline(pipeline) => device.cmd_bind_pipeline(commands, COMPUTE, pipeline),
                    Call::Push { layout, offset, len, ref bytes } => {
                        device.cmd_push_constants(
                            commands,
                            layout,
                            vk::ShaderStageFlags::COMPUTE,
                            offset.into(),
                            &bytes[..len.into()],
                        );
                    }
                    Call::Dispatch([x, y, z]) => device.cmd_dispatch(commands, x, y, z),
                    Call::DispatchIndirect(buffer) => device.cmd_dispatch_indirect(commands, buffer, 0),
                    Call::ResetQueries { pool, first, count } => {
                        device.cmd_reset_query_pool(commands, pool, first, count)
                    }
                    Call::Timestamp(pool, index) => device.cmd_write_timestamp(
                        commands,
                        vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                        pool,
                        index,
                    ),
                    Call::Execute(secondary) => device.cmd_execute_commands(commands, &[secondary]),
                }
            }
            device.end_command_buffer(commands).call("vkEndCommandBuffer")
        }
    }

    /// A set that holds these descriptors, in slot order.
    ///
    /// # Safety
    ///
    /// The pool has the room, and the descriptors are valid and match the layout.
    unsafe fn set(
        &self,
        layout: vk::DescriptorSetLayout,
        descriptors: &[Descriptor],
    ) -> Result<vk::DescriptorSet> {
        let device = &self.command_pool.context.device;
        let layouts = [layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.descriptors.raw)
            .set_layouts(&layouts);
        let mut set = vk::DescriptorSet::null();
        // SAFETY: the info asks for one set, and there is a place for one. ash's wrapper would allocate.
        let result = unsafe { (device.fp_v1_0().allocate_descriptor_sets)(device.handle(), &info, &mut set) };
        result.result().call("vkAllocateDescriptorSets")?;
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
