//! Turns commands into GL calls.

use glow::HasContext as _;
use kernlet_core::backend::{
    Barrier, Bound, Command, Contents, Groups, Hazards, Imports, LoadedKernel, LoopReport, Piece, Space,
    Span, Step, Ticket, Witness,
};
use kernlet_core::package::BindingKind;
use kernlet_core::{Error, Limits, Resource, Result, Usage};

use crate::bindings::{Point, Range};
use crate::context::Gl;
use crate::fill::{Filler, PATTERN};
use crate::imports::Texture;
use crate::indirect::{self, Grid, GridGuard};
use crate::kernel::{Kernel, Linker};
use crate::memory::{Buffer, Memory};
use crate::queries::Clock;
use crate::queue::{BATCH_BYTES, Batch};
use crate::reply::{self, Witnesses};
use crate::{Gles, barriers};

/// A uniform block is a whole number of `uvec4`.
const UNIFORM_STEP: usize = 16;

/// What a command may touch.
pub(crate) struct Target<'a> {
    pub(crate) gl: &'a Gl<'a>,
    pub(crate) memory: &'a Memory,
    pub(crate) clock: &'a Clock,
    /// Each dma-buf, with the kernel that copies it.
    pub(crate) imports: &'a Imports<(Texture, Filler)>,
    /// The buffers of the open batch.
    pub(crate) buffer: &'a Buffer,
    pub(crate) reply: &'a Buffer,
    pub(crate) witnesses: Option<&'a Witnesses>,
}

/// What a dispatch binds.
struct Arguments<'a> {
    kernel: &'a Kernel,
    bindings: &'a [Bound<'a>],
    witness: Option<Range>,
}

/// The state of the one thread that feeds the backend.
pub(crate) struct Encoder {
    filler: Filler,
    guard: GridGuard,
    /// Of the records in a batch's buffer.
    alignment: usize,
    hazards: Hazards,
}

impl Encoder {
    pub(crate) fn new(linker: &Linker, limits: &Limits, is_watched: bool) -> Result<Self> {
        Ok(Self {
            filler: Filler::new(linker, PATTERN, limits.storage_alignment as usize, is_watched)?,
            guard: GridGuard::new(linker, limits.storage_alignment as usize)?,
            alignment: indirect::RECORD.max(limits.uniform_alignment as usize),
            hazards: Hazards::default(),
        })
    }

    /// Adds a command to `batch`, unless its buffer is full.
    ///
    /// # Safety
    ///
    /// As [`Backend::execute`](kernlet_core::backend::Backend::execute). Only a watched kernel is given a `piece`,
    /// of its grid.
    pub(crate) unsafe fn encode(
        &mut self,
        target: &Target<'_>,
        batch: &mut Batch,
        command: &Command<'_, Gles>,
        piece: Option<Piece>,
        ticket: Ticket,
    ) -> Result<Step> {
        let Target { gl, memory, clock, .. } = *target;
        // SAFETY: the command is valid.
        unsafe {
            match *command {
                Command::Copy { from: Span { space: Space::Borrowed, .. }, to }
                | Command::Fill { to, .. } => {
                    if batch.witnesses + Filler::dispatches(to) > Witness::PER_SUBMISSION {
                        return Ok(Step::Again);
                    }
                    barrier(gl, self.hazards.before_uses([(Some(to), Usage::STORAGE_WRITE)].into_iter()));
                    if let Command::Fill { word, .. } = *command {
                        self.filler.fill(target, batch, (to, word), ticket)?;
                    } else if let Command::Copy { from, .. } = *command {
                        let copy = |(texture, copier): &(Texture, Filler), _| {
                            texture.while_bound(gl, || copier.fill(target, batch, (to, 0), ticket))
                        };
                        target.imports.find(from, copy).ok_or(Error::StaleHandle(Resource::Tensor))??;
                    }
                }
                Command::Copy { from, to } => {
                    if memory.is_shadowed(to) {
                        let vacant = batch.downloads.iter_mut().find(|download| download.is_none());
                        let Some(download) = vacant else { return Ok(Step::Again) };
                        *download = Some(to);
                    }
                    barrier(gl, self.hazards.before(command));
                    memory.copy(gl, from, to)?;
                }
                Command::Dispatch { kernel, bindings, groups } => {
                    if batch.used.next_multiple_of(self.alignment) + self.room(bindings) > BATCH_BYTES
                        || batch.witnesses == Witness::PER_SUBMISSION
                    {
                        return Ok(Step::Again);
                    }
                    barrier(gl, self.hazards.before(command));
                    if kernel.bounds_loops() {
                        reply::expect(target.reply, batch)?;
                        batch.first_bounded.get_or_insert(ticket);
                    }
                    let mut witness = None;
                    if let Some(witnesses) = target.witnesses.filter(|_| kernel.watched().is_some()) {
                        let interface = kernel.interface();
                        let offset = witnesses.add(
                            batch,
                            &Witness::new(interface.name(), interface.workgroup_size(), piece, ticket),
                        )?;
                        if let Groups::Indirect { counts, .. } = groups {
                            barrier(
                                gl,
                                self.hazards.before_uses([(Some(counts), Usage::COPY_SRC)].into_iter()),
                            );
                            memory.pool.copy_to(gl, counts, &witnesses.buffer, offset + Witness::COUNTS)?;
                        }
                        witness = Some(witnesses.range(offset));
                    }
                    let groups = piece.map_or(groups, |piece| Groups::Direct(piece.counts));
                    self.dispatch(target, batch, &Arguments { kernel, bindings, witness }, groups, ticket)?;
                    if kernel.bounds_loops() {
                        // The hazards do not follow the reply.
                        gl.memory_barrier(glow::ALL_BARRIER_BITS);
                    }
                }
                Command::ResetQueries(set) => set.reset(),
                Command::Timestamp { set, index } => set.stamp(gl, clock, index),
                Command::Replay(never) => match *never {},
                _ => return Err(kernlet_core::backend::UNKNOWN_COMMAND),
            }
        }
        Ok(Step::Done)
    }

    /// Ends a batch. Whatever it stored is then visible to later batches, and to the host after a fence.
    pub(crate) fn finish(&mut self, gl: &Gl<'_>, batch: &Batch) {
        if batch.witnesses > 0 || self.hazards.pending().intersects(!(Usage::COPY_SRC | Usage::COPY_DST)) {
            // SAFETY: the context is current.
            unsafe { gl.memory_barrier(glow::ALL_BARRIER_BITS) };
        }
        self.hazards.clear();
    }

    /// The most that a dispatch takes of a batch's buffer: its parameters and a checked grid.
    fn room(&self, bindings: &[Bound<'_>]) -> usize {
        let parameters = bindings.iter().map(|bound| match bound.contents {
            Contents::Bytes(bytes) => bytes.len().next_multiple_of(self.alignment),
            Contents::Span(_) => 0,
        });
        parameters.sum::<usize>() + self.alignment
    }

    unsafe fn dispatch(
        &self,
        target: &Target<'_>,
        batch: &mut Batch,
        arguments: &Arguments<'_>,
        groups: Groups,
        ticket: Ticket,
    ) -> Result<()> {
        let Target { gl, memory, buffer, .. } = *target;
        // SAFETY: the dispatch is valid, the batch has room for it, and no other uses the batch's buffer.
        unsafe {
            match groups {
                Groups::Direct([x, y, z]) => {
                    self.bind(target, batch, arguments)?;
                    gl.ready()?;
                    gl.dispatch_compute(x, y, z);
                }
                Groups::Indirect { counts, max } => {
                    reply::expect(target.reply, batch)?;
                    let checked = batch.take(indirect::RECORD, self.alignment);
                    if arguments.witness.is_some() {
                        // If the guard is killed, the grid of an earlier batch must not run in place of this one.
                        buffer.write(checked, &[0; indirect::RECORD])?;
                    }
                    let grid = Grid { counts, max, checked, command: (ticket - batch.first) as u32 };
                    self.guard.check(gl, memory, buffer, target.reply, &grid)?;
                    self.bind(target, batch, arguments)?;
                    gl.ready()?;
                    gl.dispatch_compute_indirect(checked as i32);
                }
            }
        }
        Ok(())
    }

    /// Storage blocks and uniform blocks are each numbered densely, in slot order.
    unsafe fn bind(
        &self,
        target: &Target<'_>,
        batch: &mut Batch,
        &Arguments { kernel, bindings, witness }: &Arguments<'_>,
    ) -> Result<()> {
        kernel.program(bindings)?.bind(target.gl);
        let (mut storage, mut uniforms) = (0, 0);
        for bound in bindings {
            let (buffer, offset, len) = match bound.contents {
                Contents::Span(span) => (target.memory.pool.name, span.offset, span.len),
                Contents::Bytes(bytes) => {
                    let offset = batch.take(bytes.len(), self.alignment);
                    // SAFETY: the caller has checked the room, and nothing else has this part of it.
                    unsafe { target.buffer.write(offset, bytes) }?;
                    (target.buffer.name, offset, bytes.len())
                }
            };
            if bound.kind == BindingKind::Storage {
                target.gl.bind(Point::Storage(storage), Range::part(buffer, offset, len));
                storage += 1;
            } else {
                let len = len.next_multiple_of(UNIFORM_STEP);
                target.gl.bind(Point::Uniform(uniforms), Range::part(buffer, offset, len));
                uniforms += 1;
            }
        }
        if kernel.bounds_loops() {
            target.gl.bind(Point::Storage(storage), Range::part(target.reply.name, 0, LoopReport::BYTES));
            storage += 1;
        }
        witness.inspect(|&range| target.gl.bind(Point::Storage(storage), range));
        Ok(())
    }
}

fn barrier(gl: &Gl<'_>, barrier: Option<Barrier>) {
    if let Some(bits) = barrier.map(barriers::bits).filter(|&bits| bits != 0) {
        // SAFETY: the context is current.
        unsafe { gl.memory_barrier(bits) };
    }
}
