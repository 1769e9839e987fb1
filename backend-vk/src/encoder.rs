//! Turns commands into a script, with the barriers between them.
#![allow(unsafe_code, reason = "writes parameters to mapped memory")]

use ash::vk;
use kernlet_core::backend::{
    Barrier, Bound, Command, Contents, Groups, Hazards, LoopReport, Piece, Space, Span, Witness,
};
use kernlet_core::{MAX_BINDINGS, Result, Usage};

use crate::Vulkan;
use crate::backend::Resources;
use crate::barriers;
use crate::indirect::{self, LOOP_REPORT_OFFSET, VERDICT_OFFSET, Verdict};
use crate::kernel::{Kernel, Pipeline, descriptor_type};
use crate::memory::Buffer;
use crate::recording::REPLY_BYTES;
use crate::script::{Call, Descriptor, PUSH_BYTES, Place};

type Descriptors = heapless::Vec<Descriptor, MAX_BINDINGS>;

/// Whether the GPU can find fault with a command: with its indirect grid, or with a bounded loop.
pub(crate) fn has_verdict(command: &Command<'_, Vulkan>) -> bool {
    match command {
        Command::Dispatch { kernel, groups, .. } => {
            kernel.bounds_loops() || matches!(groups, Groups::Indirect { .. })
        }
        Command::Replay(bundle) => bundle.has_verdict,
        _ => false,
    }
}

/// The imported memory that a command reads.
pub(crate) fn borrowed(command: &Command<'_, Vulkan>) -> impl Iterator<Item = Span> {
    let (copied, bindings) = match *command {
        Command::Copy { from, .. } => (Some(from), &[][..]),
        Command::Dispatch { bindings, .. } => (None, bindings),
        _ => (None, &[][..]),
    };
    let bound = bindings
        .iter()
        .filter_map(|bound| if let Contents::Span(span) = bound.contents { Some(span) } else { None });
    bound.chain(copied).filter(|span| span.space == Space::Borrowed)
}

/// The part of a dispatch that a watched kernel runs, and where its witness lies.
#[derive(Clone, Copy)]
pub(crate) struct Watch {
    pub(crate) piece: Option<Piece>,
    pub(crate) witness: Place,
}

pub(crate) struct Encoder {
    pub(crate) script: Vec<Call>,
    /// These outlast a script, since the next may run while this one does.
    pub(crate) hazards: Hazards,
    /// What the script leaves bound.
    pipeline: vk::Pipeline,
    descriptors: Descriptors,
    notes_end: usize,
}

impl Encoder {
    pub(crate) fn new(calls: usize) -> Self {
        let (script, hazards) = (Vec::with_capacity(calls), Hazards::default());
        Self {
            script,
            hazards,
            pipeline: vk::Pipeline::null(),
            descriptors: Descriptors::new(),
            notes_end: REPLY_BYTES,
        }
    }

    /// Starts the script of another command buffer.
    pub(crate) fn restart(&mut self) {
        self.script.clear();
        (self.pipeline, self.notes_end) = (vk::Pipeline::null(), REPLY_BYTES);
    }

    /// # Safety
    ///
    /// `notes` are those of an idle recording that has room for the whole script and this command. A dispatch
    /// has a `watch` if its kernel is watched.
    pub(crate) unsafe fn encode(
        &mut self,
        resources: &Resources,
        notes: &Buffer,
        command: &Command<'_, Vulkan>,
        watch: Option<Watch>,
    ) -> Result<()> {
        let (mut checked, witness) = (None, watch.map(|watch| watch.witness));
        if let Command::Dispatch { groups: Groups::Indirect { counts, max }, .. } = *command {
            self.guard(resources, counts, max);
            checked = Some(indirect::SPAN);
            if let Some((buffer, offset)) = witness {
                self.order_uses(&[(counts, Usage::COPY_SRC)]);
                let (from, to) = ((resources.pool.raw(), counts.offset), (buffer, offset + Witness::COUNTS));
                self.script.push(Call::Copy { from, to, len: counts.len });
            }
        }
        let barrier = match command {
            // It writes the guard's buffer as well as its own, so it is taken to touch everything.
            Command::Dispatch { kernel, .. } if kernel.bounds_loops() => {
                self.hazards.before_uses([(None, Usage::all())].into_iter())
            }
            _ => self.hazards.before_with(command, checked),
        };
        self.order(barrier);
        self.hand_over(resources, command, true);
        let place = |span: Span| resources.place(span);
        let call = match *command {
            Command::Copy { from, to } => Call::Copy { from: place(from)?, to: place(to)?, len: to.len },
            Command::Fill { to, word } => Call::Fill { to: place(to)?, len: to.len, word },
            Command::Dispatch { kernel, bindings, groups } => {
                // SAFETY: the caller's promise.
                unsafe { self.bind_arguments(resources, notes, kernel, bindings, witness) }?;
                match groups {
                    Groups::Direct(whole) => Call::Dispatch(
                        watch.and_then(|watch| watch.piece).map_or(whole, |piece| piece.counts),
                    ),
                    Groups::Indirect { .. } => Call::DispatchIndirect(resources.guard.buffer.raw()),
                }
            }
            Command::ResetQueries(set) => Call::ResetQueries { pool: set.pool.raw, first: 0, count: set.len },
            Command::Timestamp { set, index } => {
                let pool = set.pool.raw;
                self.script.extend([
                    Call::ResetQueries { pool, first: index, count: 1 },
                    Call::Timestamp(pool, index),
                ]);
                // Later work waits too, so that it cannot hide in the interval before.
                let all = (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::empty());
                Call::Barrier { from: all, to: all }
            }
            Command::Replay(bundle) => {
                // A secondary command buffer leaves nothing bound.
                self.pipeline = vk::Pipeline::null();
                Call::Execute(bundle.recording.commands)
            }
            _ => return Err(kernlet_core::backend::UNKNOWN_COMMAND),
        };
        self.script.push(call);
        self.hand_over(resources, command, false);
        Ok(())
    }

    /// Takes each dma-buf that a command reads from the device that filled it, or gives it back.
    fn hand_over(&mut self, resources: &Resources, command: &Command<'_, Vulkan>, is_taken: bool) {
        let dma_buf = |span| {
            resources.imports.find(span, |import, _| import.memory.dma_buf().map(|_| import.buffer.raw))
        };
        let start = self.script.len();
        for buffer in borrowed(command).filter_map(dma_buf).flatten() {
            let call = Call::HandOver { buffer, is_taken };
            if !self.script[start..].contains(&call) {
                self.script.push(call);
            }
        }
    }

    /// Orders all that follows after all earlier work on the queue.
    pub(crate) fn wait_for_everything(&mut self) {
        self.order(Some(Barrier { from: Usage::all(), to: Usage::all() }));
    }

    /// Clears the verdict and the loop report, before the first command of a submission that has a verdict.
    pub(crate) fn clear_verdict(&mut self, resources: &Resources) {
        self.order_uses(&[(indirect::SPAN, Usage::COPY_DST)]);
        self.script.push(Call::Fill {
            to: (resources.guard.buffer.raw(), 0),
            len: indirect::SPAN.len,
            word: 0,
        });
    }

    /// Copies out the verdict on grids, and behind it the loop report.
    pub(crate) fn collect_verdict(&mut self, resources: &Resources, to: Place) {
        self.order_uses(&[(indirect::SPAN, Usage::COPY_SRC)]);
        self.script.push(Call::Copy {
            from: (resources.guard.buffer.raw(), VERDICT_OFFSET),
            to,
            len: size_of::<Verdict>(),
        });
        self.script.push(Call::Copy {
            from: (resources.guard.buffer.raw(), LOOP_REPORT_OFFSET),
            to: (to.0, to.1 + size_of::<Verdict>()),
            len: LoopReport::BYTES,
        });
    }

    /// Ends a submission: writes `word` once all its work is done, and shows everything to the host.
    ///
    /// `untracked` are its writes that the hazards do not follow.
    pub(crate) fn sign(&mut self, to: Place, word: u32, untracked: Usage) {
        let work = barriers::before(self.hazards.pending() | untracked | Usage::COPY_DST);
        let nothing = vk::AccessFlags::empty();
        self.script.extend([
            Call::Barrier { from: (work.0, nothing), to: (vk::PipelineStageFlags::TRANSFER, nothing) },
            Call::Fill { to, len: 4, word },
            Call::Barrier { from: work, to: barriers::HOST },
        ]);
    }

    fn order(&mut self, barrier: Option<Barrier>) {
        self.script.extend(barrier.map(|Barrier { from, to }| Call::Barrier {
            from: barriers::before(from),
            to: barriers::after(to),
        }));
    }

    fn order_uses(&mut self, uses: &[(Span, Usage)]) {
        let barrier = self.hazards.before_uses(uses.iter().map(|&(span, usage)| (Some(span), usage)));
        self.order(barrier);
    }

    fn guard(&mut self, resources: &Resources, counts: Span, [x, y, z]: [u32; 3]) {
        let Resources { context, guard, pool, .. } = resources;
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
        self.bind(&guard.pipeline, &descriptors, bytemuck::bytes_of(&[before as u32 / 4, x, y, z]));
        self.script.push(Call::Dispatch([1; 3]));
    }

    /// # Safety
    ///
    /// As for `encode`.
    unsafe fn bind_arguments(
        &mut self,
        resources: &Resources,
        notes: &Buffer,
        kernel: &Kernel,
        bindings: &[Bound<'_>],
        witness: Option<Place>,
    ) -> Result<()> {
        let (mut descriptors, mut pushed) = (Descriptors::new(), &[][..]);
        for bound in bindings {
            let ((buffer, offset), len) = match bound.contents {
                Contents::Span(span) => (resources.place(span)?, span.len),
                Contents::Bytes(bytes) if descriptor_type(bound.kind).is_none() => {
                    pushed = bytes;
                    continue;
                }
                Contents::Bytes(bytes) => {
                    let offset = self.notes_end;
                    self.notes_end += bytes.len().next_multiple_of(resources.uniform_alignment);
                    // SAFETY: the range is in the notes, which the GPU is not using.
                    unsafe { notes.write(offset, bytes) }?;
                    ((notes.raw(), offset), bytes.len())
                }
            };
            descriptors.extend(descriptor_type(bound.kind).map(|kind| Descriptor {
                kind,
                buffer,
                offset,
                len,
            }));
        }
        descriptors.extend(kernel.bounds_loops().then(|| Descriptor {
            kind: vk::DescriptorType::STORAGE_BUFFER,
            buffer: resources.guard.buffer.raw(),
            offset: LOOP_REPORT_OFFSET,
            len: LoopReport::BYTES,
        }));
        descriptors.extend(witness.map(|(buffer, offset)| Descriptor {
            kind: vk::DescriptorType::STORAGE_BUFFER,
            buffer,
            offset,
            len: Witness::COUNTS,
        }));
        self.bind(kernel.pipeline(&resources.context, bindings)?, &descriptors, pushed);
        Ok(())
    }

    /// Binds whatever differs from the last dispatch.
    fn bind(&mut self, pipeline: &Pipeline, descriptors: &[Descriptor], pushed: &[u8]) {
        let layout = pipeline.layout.raw;
        let changed = std::mem::replace(&mut self.pipeline, pipeline.pipeline.raw) != self.pipeline;
        if changed {
            self.script.push(Call::BindPipeline(self.pipeline));
        }
        if !descriptors.is_empty() && (changed || self.descriptors != descriptors) {
            self.descriptors = descriptors.iter().copied().collect();
            self.script.extend(descriptors.iter().copied().map(Call::Describe));
            self.script.push(Call::BindSet(layout, pipeline.set_layout.raw));
        }
        for (piece, offset) in pushed.chunks(PUSH_BYTES).zip((0..).step_by(PUSH_BYTES)) {
            let mut bytes = [0; PUSH_BYTES];
            bytes[..piece.len()].copy_from_slice(piece);
            self.script.push(Call::Push { layout, offset, len: piece.len() as u16, bytes });
        }
    }
}
