//! The interpreter: takes workgroups through batches, barriers and slices.
//!
//! One decoded instruction runs over a whole batch of invocations. A batch is as wide as scratch memory allows.
//! If that is less than a workgroup and the kernel has barriers, the workgroup's batches take turns, each from
//! one barrier to the next.
#![allow(unsafe_code, reason = "lays registers out in scratch memory")]

mod batch;
mod fixed_point;
mod float;
mod integer;
mod isa;
mod lanes;
mod layout;
mod mask;
mod memory;
mod observer;
#[cfg(feature = "std")]
mod subgroups;
#[cfg(all(feature = "std", any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
mod vector;

use kernlet_core::backend::{LoadedKernel, Step};
use kernlet_core::bytecode::{Grouping, Program};
use kernlet_core::package::{FormKind, PackageError};
use kernlet_core::{Error, Limit, Result};

pub use self::batch::Batch;
use self::batch::Stop;
use self::isa::{Chunk, Isa, with_isa};
use self::lanes::Frame;
use self::layout::Layout;
use self::mask::Mask;
pub use self::observer::{Observer, Unobserved};
use crate::engine::{Claim, Fuel, Job, Seat};
use crate::fixed::Format;

/// What a kernel's float instructions mean.
pub trait Arithmetic: Copy {
    /// The loop of each operation.
    fn table<I: Isa>() -> &'static lanes::Table;

    /// The format that those loops are given.
    fn split(self) -> Format {
        Format::Q16_16
    }
}

/// The name of the instruction set that lane loops use on this processor.
pub fn vector_unit() -> &'static str {
    #[cfg(feature = "std")]
    if with_isa!(true, I => I::WIDTH > 1) {
        return kernlet_simd::Level::detect().name();
    }
    "scalar"
}

/// How far a seat has come with its workgroups: all that the interpreter keeps outside scratch memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    /// Whether the constants are in their registers.
    prepared: bool,
    /// The workgroups that have started and not finished: more than one only if they share batches.
    groups: u32,
    /// The batch's first invocation, counted from the start of those workgroups.
    start: u32,
    /// Invocations in the batch.
    size: u32,
    mask: Mask,
    /// The instruction that the active lanes run next.
    next: u32,
    /// What is left of the step budget of the batch's invocations.
    steps: u64,
    /// The `next` and `steps` with which each batch starts its turn.
    turn: (u32, u64),
    /// The barrier at which the first batch ended its turn, as the instruction after it; 0 if it ran to the end.
    meeting: u32,
}

impl Progress {
    pub(crate) const NEW: Self = Self {
        prepared: false,
        groups: 0,
        start: 0,
        size: 0,
        mask: Mask { start: 0, end: 0, wake: mask::NEVER },
        next: 0,
        steps: 0,
        turn: (0, 0),
        meeting: 0,
    };
}

/// Interprets a job's bytecode: the body of [`Engine::run`](crate::Engine::run).
///
/// # Safety
///
/// As for that, with a kernel whose bytecode was verified.
#[inline(always)]
pub unsafe fn run<A: Arithmetic, O: Observer>(
    arithmetic: A,
    observer: &mut O,
    job: &Job<'_>,
    seat: &mut Seat,
    claim: Claim<'_>,
    fuel: &mut Fuel,
) -> Result<Step> {
    let mut prepared = prepare(arithmetic, job, seat);
    let batch = prepared.as_mut().map_err(|error| *error)?;
    let label = || job.kernel.interface().label();
    // SAFETY: the layout is wide only if the processor has the vector unit.
    let stop = with_isa!(batch.layout.width > 1, I => unsafe { batch.drive::<I, O>(observer, claim, fuel) });
    let place = |at: u32| (label(), job.kernel.lines().line(at as usize));
    match stop {
        Stop::End => Ok(Step::Done),
        Stop::Pause | Stop::Barrier => Ok(Step::Again),
        Stop::OverBudget => {
            let (kernel, line) = place(batch.progress.next);
            Err(Error::StepBudget { kernel, steps: job.max_steps, line })
        }
        Stop::Divergent => {
            let (kernel, line) = place(batch.progress.next - 1);
            Err(Error::DivergentBarrier { kernel, line })
        }
    }
}

/// Lays the job out in the seat's scratch memory. It is a call of its own, so that its frame is off the stack
/// before the kernel runs.
#[inline(never)]
fn prepare<'a, A: Arithmetic>(arithmetic: A, job: &'a Job<'a>, seat: &'a mut Seat) -> Result<Batch<'a>> {
    let (invocations, words) = (job.kernel.invocations(), seat.scratch.len() as u32);
    // Loading has ruled out both errors.
    let label = || job.kernel.interface().label();
    let Some(program) = Program::parse(job.kernel.code()) else {
        return Err(PackageError::BadForm { form: FormKind::Bytecode, offset: 0 }.into());
    };
    let layout =
        |width: usize| Layout::new(&program.header, [invocations, job.subgroup_size()], width as u32, words);
    let Some(layout) =
        with_isa!(true, I => (I::WIDTH > 1).then(|| layout(I::WIDTH))).flatten().or_else(|| layout(1))
    else {
        let value = program.header.scratch(invocations);
        return Err(Error::KernelOverLimit { kernel: label(), limit: Limit::Scratch, value, max: words * 4 });
    };
    let scratch = seat.scratch.cast().as_ptr();
    Ok(Batch {
        job,
        program,
        table: with_isa!(layout.width > 1, I => A::table::<I>()),
        frame: Frame {
            scalars: scratch,
            vectors: scratch,
            pitch: layout.lanes as usize,
            start: 0,
            count: 0,
            format: arithmetic.split(),
        },
        layout,

        invocations,
        run: &mut seat.run,
        progress: &mut seat.progress,
    })
}

impl Batch<'_> {
    /// Runs batch after batch, until no workgroup is left or one cannot go on.
    ///
    /// # Safety
    ///
    /// As for [`execute`](Self::execute).
    #[inline(never)]
    unsafe fn drive<I: Isa, O: Observer>(
        &mut self,
        observer: &mut O,
        claim: Claim<'_>,
        fuel: &mut Fuel,
    ) -> Stop {
        // SAFETY: the caller's promise, and the layout has room for all that these steps touch.
        unsafe {
            loop {
                if self.progress.groups == 0 {
                    if self.run.count == 0 {
                        let Some(run) = claim.next() else { return Stop::End };
                        *self.run = run;
                    }
                    if *fuel <= 0 {
                        return Stop::Pause;
                    }
                    self.start_groups::<I>(O::MERGES);
                    observer.workgroup(self);
                }
                let meeting = match self.execute::<I, O>(observer, fuel) {
                    Stop::End => 0,
                    Stop::Barrier => self.progress.next,
                    stop => return stop,
                };
                if self.progress.start == 0 {
                    self.progress.meeting = meeting;
                } else if self.progress.meeting != meeting {
                    self.progress.next = self.progress.meeting.max(meeting);
                    return Stop::Divergent;
                }
                if meeting != 0 {
                    self.move_kept(true);
                }
                self.progress.start += self.progress.size;
                if self.progress.start == self.progress.groups * self.invocations {
                    if meeting == 0 {
                        self.run.advance(self.progress.groups);
                        self.progress.groups = 0;
                        continue;
                    }
                    self.progress.start = 0;
                    self.progress.turn = (meeting, self.progress.steps);
                    self.move_scalars(true);
                    observer.barrier(self);
                }
                self.start_batch::<I>();
            }
        }
    }

    /// # Safety
    ///
    /// As for [`execute`](Self::execute).
    #[inline(always)]
    unsafe fn start_groups<I: Isa>(&mut self, merges: bool) {
        let header = &self.program.header;
        // SAFETY: the layout has room for the constants and for workgroup memory.
        unsafe {
            if !core::mem::replace(&mut self.progress.prepared, true) {
                for (register, word) in self.program.constants.iter().enumerate() {
                    I::Chunk::build(|_| u32::from_le_bytes(*word))
                        .write(self.frame.scalars.add(register * I::WIDTH));
                }
            }
            self.word(self.layout.shared).write_bytes(0, header.shared as usize);
            self.progress.groups =
                if merges && header.grouping == Grouping::Merged { self.run.count } else { 1 };
            self.progress.start = 0;
            self.progress.turn = (0, self.job.max_steps);
            self.start_batch::<I>();
        }
    }

    /// # Safety
    ///
    /// As for [`execute`](Self::execute).
    unsafe fn start_batch<I: Isa>(&mut self) {
        let waits = self.word(self.layout.waits);
        let progress = &mut *self.progress;
        progress.size = self.layout.lanes.min(progress.groups * self.invocations - progress.start);
        (progress.next, progress.steps) = progress.turn;
        // SAFETY: the batch has no more lanes than the layout, and only batches that take turns start past 0.
        unsafe {
            progress.mask = Mask::full::<I>(waits, progress.size);
            if progress.next != 0 {
                self.move_kept(false);
                self.move_scalars(false);
            }
        }
    }

    /// Saves the batch's kept vectors in its part of their rows, or restores them.
    ///
    /// # Safety
    ///
    /// The workgroup's batches take turns.
    unsafe fn move_kept(&mut self, save: bool) {
        let Layout { vectors, lanes, kept, row, .. } = self.layout;
        for index in 0..self.program.header.kept.into() {
            let saved = kept + index * row + self.progress.start;
            // SAFETY: the layout of batches that take turns has these rows.
            unsafe { self.exchange(vectors + index * lanes, saved, self.progress.size, save) };
        }
    }

    /// Saves the scalars, which all batches agree on at a barrier, or restores them.
    ///
    /// # Safety
    ///
    /// As for [`move_kept`](Self::move_kept).
    unsafe fn move_scalars(&mut self, save: bool) {
        let first = u32::from(self.program.header.constants) * self.layout.width;
        // SAFETY: the layout of batches that take turns has the snapshot.
        unsafe { self.exchange(first, self.layout.snapshot, self.layout.vectors - first, save) };
    }

    /// # Safety
    ///
    /// Both ranges of `count` words lie in the layout, apart.
    unsafe fn exchange(&mut self, live: u32, saved: u32, count: u32, save: bool) {
        let (from, to) = if save { (live, saved) } else { (saved, live) };
        // SAFETY: the caller's promise.
        unsafe { self.word(to).copy_from_nonoverlapping(self.word(from), count as usize) };
    }
}
