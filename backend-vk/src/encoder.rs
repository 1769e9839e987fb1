//! Records commands, with the barriers between them.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::sync::Arc;

use ash::vk;
use kernlet_core::backend::{Barrier, Bound, Command, Contents, Groups, Hazards, Space, Span, Walk};
use kernlet_core::{MAX_BINDINGS, Result, Usage};

use crate::Vulkan;
use crate::backend::Resources;
use crate::barrier::{self, Scope};
use crate::error::Call;
use crate::indirect::{self, VERDICT_OFFSET, Verdict};
use crate::kernel::{Pipeline, descriptor_type};
use crate::recording::{Descriptor, Recording, Room};

const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

type Descriptors = heapless::Vec<Descriptor, MAX_BINDINGS>;

/// What the commands of one command buffer have left bound, and have done.
#[derive(Default)]
pub(crate) struct Trail {
    pipeline: vk::Pipeline,
    descriptors: Descriptors,
    /// Some dispatch is indirect, so there is a verdict to collect.
    pub(crate) guarded: bool,
}

/// A bundle on a Vulkan device: a secondary command buffer.
#[derive(Clone)]
pub struct Bundle {
    recording: Arc<Recording>,
    guarded: bool,
}

impl Bundle {
    /// # Safety
    ///
    /// The commands are valid.
    pub(crate) unsafe fn record(resources: &Resources, walk: Walk<'_, Vulkan>) -> Result<Self> {
        let mut size = Room::default();
        walk(&mut |command| {
            size = size.and(command, resources.uniform_alignment);
            Ok(())
        })?;
        let mut recording = Recording::new(&resources.context, &size, vk::CommandBufferLevel::SECONDARY)?;
        let (mut hazards, mut trail) = (Hazards::default(), Trail::default());
        // SAFETY: the recording is new, and is as large as these valid commands need.
        unsafe {
            recording.begin(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
            let mut encoder =
                Encoder { resources, recording: &mut recording, hazards: &mut hazards, trail: &mut trail };
            walk(&mut |command| encoder.encode(command))?;
            resources.context.device.end_command_buffer(recording.commands).call("vkEndCommandBuffer")?;
        }
        Ok(Self { recording: Arc::new(recording), guarded: trail.guarded })
    }
}

/// Whether the guard can find fault with a command.
pub(crate) fn is_guarded(command: &Command<'_, Vulkan>) -> bool {
    matches!(
        command,
        Command::Dispatch { groups: Groups::Indirect { .. }, .. }
            | Command::Replay(Bundle { guarded: true, .. })
    )
}

/// A recording that has begun.
pub(crate) struct Encoder<'a> {
    pub(crate) resources: &'a Resources,
    pub(crate) recording: &'a mut Recording,
    pub(crate) hazards: &'a mut Hazards,
    pub(crate) trail: &'a mut Trail,
}

impl Encoder<'_> {
    /// # Safety
    ///
    /// The command is valid, and the recording has room for it.
    pub(crate) unsafe fn encode(&mut self, command: &Command<'_, Vulkan>) -> Result<()> {
        let resources = self.resources;
        let (device, commands) = (&resources.context.device, self.recording.commands);
        let mut checked = None;
        if let Command::Dispatch { groups: Groups::Indirect { counts, max }, .. } = *command {
            // SAFETY: the caller's promise.
            unsafe { self.guard(counts, max) }?;
            checked = Some(indirect::SPAN);
        }
        self.trail.guarded |= is_guarded(command);
        let barrier = self.hazards.before_with(command, checked);
        self.order(barrier);
        // SAFETY: validation keeps each range in its buffer, aligned, and each index in its set.
        unsafe {
            match *command {
                Command::Copy { from, to } => {
                    let region = vk::BufferCopy {
                        src_offset: from.offset as u64,
                        dst_offset: to.offset as u64,
                        size: to.len as u64,
                    };
                    device.cmd_copy_buffer(
                        commands,
                        resources.buffer(from.space).raw(),
                        resources.buffer(to.space).raw(),
                        &[region],
                    );
                }
                Command::Fill { to, word } => device.cmd_fill_buffer(
                    commands,
                    resources.pool.raw(),
                    to.offset as u64,
                    to.len as u64,
                    word,
                ),
                Command::Dispatch { kernel, bindings, groups } => {
                    self.bind_arguments(kernel.pipeline(), bindings)?;
                    match groups {
                        Groups::Direct([x, y, z]) => device.cmd_dispatch(commands, x, y, z),
                        Groups::Indirect { .. } => {
                            device.cmd_dispatch_indirect(commands, resources.guard.buffer.raw(), 0)
                        }
                    }
                }
                Command::ResetQueries(set) => device.cmd_reset_query_pool(commands, set.pool.raw, 0, set.len),
                Command::Timestamp { set, index } => {
                    device.cmd_reset_query_pool(commands, set.pool.raw, index, 1);
                    device.cmd_write_timestamp(
                        commands,
                        vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                        set.pool.raw,
                        index,
                    );
                    // Later work waits too, so that it cannot hide in the interval before.
                    let nothing = vk::AccessFlags::empty();
                    let all = (vk::PipelineStageFlags::ALL_COMMANDS, nothing);
                    self.barrier(all, all);
                }
                Command::Replay(bundle) => {
                    device.cmd_execute_commands(commands, &[bundle.recording.commands]);
                    // A secondary command buffer leaves nothing bound.
                    self.trail.pipeline = vk::Pipeline::null();
                }
            }
        }
        Ok(())
    }

    /// Clears the guard's verdict, before the first indirect dispatch of a submission.
    pub(crate) fn clear_verdict(&mut self) {
        self.order_uses(&[(indirect::SPAN, Usage::COPY_DST)]);
        let (device, guard) = (&self.resources.context.device, self.resources.guard.buffer.raw());
        // SAFETY: the recording has begun, and this is the whole buffer.
        unsafe { device.cmd_fill_buffer(self.recording.commands, guard, 0, indirect::SPAN.len as u64, 0) };
    }

    /// Copies the guard's verdict to `offset` in the recording's reply.
    pub(crate) fn collect_verdict(&mut self, offset: usize) {
        self.order_uses(&[(indirect::SPAN, Usage::COPY_SRC)]);
        let (device, guard) = (&self.resources.context.device, self.resources.guard.buffer.raw());
        let region = vk::BufferCopy {
            src_offset: VERDICT_OFFSET,
            dst_offset: offset as u64,
            size: size_of::<Verdict>() as u64,
        };
        // SAFETY: the recording has begun, and both ranges are in their buffers.
        unsafe {
            device.cmd_copy_buffer(self.recording.commands, guard, self.recording.notes.raw(), &[region])
        };
    }

    pub(crate) fn barrier(&self, from: Scope, to: Scope) {
        let memory = [vk::MemoryBarrier::default().src_access_mask(from.1).dst_access_mask(to.1)];
        let (device, flags) = (&self.resources.context.device, vk::DependencyFlags::empty());
        // SAFETY: the recording has begun, and each access goes with its stage.
        unsafe {
            device.cmd_pipeline_barrier(self.recording.commands, from.0, to.0, flags, &memory, &[], &[])
        };
    }

    fn order(&self, barrier: Option<Barrier>) {
        if let Some(Barrier { from, to }) = barrier {
            self.barrier(barrier::before(from), barrier::after(to));
        }
    }

    fn order_uses(&mut self, uses: &[(Span, Usage)]) {
        let barrier = self.hazards.before_uses(uses.iter().map(|&(span, usage)| (Some(span), usage)));
        self.order(barrier);
    }

    /// # Safety
    ///
    /// As for `encode`.
    unsafe fn guard(&mut self, counts: Span, [x, y, z]: [u32; 3]) -> Result<()> {
        let Resources { context, guard, pool, .. } = self.resources;
        let before = counts.offset % context.limits.min_storage_buffer_offset_alignment.max(4) as usize;
        let read = Span { space: Space::Pool, offset: counts.offset - before, len: before + counts.len };
        self.order_uses(&[
            (read, Usage::STORAGE_READ),
            (indirect::SPAN, Usage::STORAGE_READ | Usage::STORAGE_WRITE),
        ]);
        let descriptors = [(pool, read), (&guard.buffer, indirect::SPAN)].map(|(buffer, span)| Descriptor {
            kind: vk::DescriptorType::STORAGE_BUFFER,
            buffer: buffer.raw(),
            offset: span.offset,
            len: span.len,
        });
        // SAFETY: these are the guard's descriptors and push constants, and its reads stay in `read`.
        unsafe {
            self.bind(&guard.pipeline, &descriptors, bytemuck::bytes_of(&[before as u32 / 4, x, y, z]))?;
            context.device.cmd_dispatch(self.recording.commands, 1, 1, 1);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `encode`.
    unsafe fn bind_arguments(&mut self, pipeline: &Pipeline, bindings: &[Bound<'_>]) -> Result<()> {
        let (mut descriptors, mut pushed) = (Descriptors::new(), &[][..]);
        for bound in bindings {
            let descriptor = match (descriptor_type(bound.kind), bound.contents) {
                (None, Contents::Bytes(bytes)) => {
                    pushed = bytes;
                    continue;
                }
                (_, Contents::Bytes(bytes)) => {
                    // SAFETY: the caller's promise.
                    unsafe { self.recording.note(bytes, self.resources.uniform_alignment) }?
                }
                (kind, Contents::Span(Span { offset, len, .. })) => Descriptor {
                    kind: kind.unwrap_or_default(),
                    buffer: self.resources.pool.raw(),
                    offset,
                    len,
                },
            };
            // A kernel has at most `MAX_BINDINGS`.
            _ = descriptors.push(descriptor);
        }
        // SAFETY: the bindings are those of the pipeline's interface.
        unsafe { self.bind(pipeline, &descriptors, pushed) }
    }

    /// Binds whatever differs from the last dispatch.
    ///
    /// # Safety
    ///
    /// The arguments match the pipeline, and the recording has room for one set of them.
    unsafe fn bind(&mut self, pipeline: &Pipeline, descriptors: &[Descriptor], pushed: &[u8]) -> Result<()> {
        let (device, commands, layout) =
            (&self.resources.context.device, self.recording.commands, pipeline.layout.raw);
        let changed = self.trail.pipeline != pipeline.pipeline.raw;
        // SAFETY: the caller's promise.
        unsafe {
            if !descriptors.is_empty() && (changed || self.trail.descriptors != descriptors) {
                let set = self.recording.set(pipeline.set_layout.raw, descriptors)?;
                device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
                self.trail.descriptors.clear();
                self.trail.descriptors.extend(descriptors.iter().copied());
            }
            if changed {
                device.cmd_bind_pipeline(commands, COMPUTE, pipeline.pipeline.raw);
                self.trail.pipeline = pipeline.pipeline.raw;
            }
            if !pushed.is_empty() {
                device.cmd_push_constants(commands, layout, vk::ShaderStageFlags::COMPUTE, 0, pushed);
            }
        }
        Ok(())
    }
}
