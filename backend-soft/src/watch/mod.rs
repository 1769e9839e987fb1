//! Lets watchers see each step of a kernel: the ground under the checker, the debugger and traces.
//!
//! [`Watched`] is the software backend on one thread. It runs the unoptimised program in a package's debug data,
//! on the interpreter that runs every other program. Not part of the stable API.

mod backend;
mod kernel;
mod place;
mod sizes;
mod text;

use core::any::Any;
use core::ops::ControlFlow;
use std::sync::Arc;
use std::vec::Vec;

pub use backend::Watched;
pub use kernel::Mapped;
use kernlet_core::bytecode::{Instruction, Register};
use kernlet_core::{Error, Result};
pub use place::{Invocation, Site};
pub use sizes::Difference;
pub use text::{json, printable};

use crate::engine::Job;
use crate::fixed::Format;
use crate::interpreter::Batch;

/// Sees the dispatches of a [`Watched`] backend, one at a time.
#[allow(unused_variables, reason = "the defaults look at nothing")]
pub trait Watcher: Any + Send {
    /// A dispatch is about to start. An error fails it.
    fn begin(&mut self, dispatch: &Dispatch) -> Result<()>;

    /// A workgroup is about to start, or several that share batches.
    fn workgroup(&mut self, lanes: &Lanes<'_>) {}

    /// The active lanes are about to run the instruction at `at`. A break cancels the dispatch.
    fn before(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) -> ControlFlow<()>;

    /// They have run it, and it was neither a jump nor a barrier.
    fn after(&mut self, lanes: &Lanes<'_>, at: usize, instruction: Instruction) {}

    /// Every invocation of the workgroup has reached a barrier.
    fn barrier(&mut self) {}

    /// Whether a dispatch with subgroups is to be run again, unseen, with each other size of those.
    fn compares_subgroup_sizes(&self) -> bool {
        false
    }

    /// One of those runs has differed.
    fn subgroup_size_matters(&mut self, difference: &Difference) {}

    /// The dispatch has ended or failed. One that the device cancels between slices has no end.
    fn end(&mut self, tensors: Tensors<'_>, error: Option<Error>) {}
}

/// What is fixed about one dispatch. Its invocations are numbered workgroup by workgroup, with x fastest.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// What it runs.
    pub kernel: Arc<Mapped>,
    /// Workgroups along each axis.
    pub grid: [u32; 3],
    /// The format, if it computes in fixed point.
    pub format: Option<Format>,
    fixed_slots: u32,
    pub(crate) subgroup_size: u32,
    /// For each slot, the first that is bound to the same bytes, and how many those are.
    pub(crate) bindings: Vec<(usize, u32)>,
}

impl Dispatch {
    /// Whether a float with this encoding is in fixed point.
    pub fn is_fixed(&self, encoding: u32) -> bool {
        self.format.is_some() && encoding & (!self.fixed_slots | 1 << 31) == 0
    }

    /// The invocation with this number.
    pub fn invocation(&self, number: u32) -> Invocation {
        let split = |n: u32, [x, y, _]: [u32; 3]| [n % x, n / x % y, n / x / y];
        let (size, invocations) = (self.kernel.workgroup_size, self.kernel.invocations());
        let (workgroup, local) = (split(number / invocations, self.grid), split(number % invocations, size));
        Invocation { global: [0, 1, 2].map(|n| workgroup[n] * size[n] + local[n]), local, workgroup }
    }

    /// The number of the invocation with this global id, if the grid has it.
    pub fn number(&self, global: [u32; 3]) -> Option<u32> {
        let size = self.kernel.workgroup_size;
        let (workgroup, local) =
            ([0, 1, 2].map(|n| global[n] / size[n]), [0, 1, 2].map(|n| global[n] % size[n]));
        let inside = workgroup.iter().zip(self.grid).all(|(&position, count)| position < count);
        inside.then(|| flatten(workgroup, self.grid) * self.kernel.invocations() + flatten(local, size))
    }
}

fn flatten([x, y, z]: [u32; 3], extent: [u32; 3]) -> u32 {
    (z * extent[1] + y) * extent[0] + x
}

/// A batch as a watcher sees it. A *lane* counts from the start of the span that holds every active one.
#[derive(Clone, Copy, Debug)]
pub struct Lanes<'a> {
    /// The batch.
    pub batch: &'a Batch<'a>,
    /// The number of the invocation that the batch calls 0.
    pub base: u32,
}

impl<'a> Lanes<'a> {
    /// The number of the invocation in a lane.
    #[inline]
    pub fn number(&self, lane: usize) -> u32 {
        self.base + self.batch.span().0 + lane as u32
    }

    /// A word for each lane, which is 0 if it is active.
    #[inline]
    pub fn waits(&self) -> &'a [u32] {
        self.batch.span().1
    }

    /// The active lanes, in order.
    #[inline]
    pub fn active(&self) -> impl Iterator<Item = usize> + use<'a> {
        self.waits().iter().enumerate().filter(|(_, wait)| **wait == 0).map(|(lane, _)| lane)
    }

    /// The lane of an invocation, if it is active.
    #[inline]
    pub fn lane(&self, number: u32) -> Option<usize> {
        let lane = number.checked_sub(self.number(0))? as usize;
        (self.waits().get(lane) == Some(&0)).then_some(lane)
    }

    /// What a register holds.
    #[inline]
    pub fn values(&self, register: Register) -> Values<'a> {
        Values(self.batch.words(register))
    }

    /// The bindings.
    pub fn tensors(&self) -> Tensors<'a> {
        Tensors(self.batch.job())
    }
}

/// A register's words: one for each lane, or one for them all.
#[derive(Clone, Copy, Debug)]
pub struct Values<'a>(pub &'a [u32]);

impl Values<'_> {
    /// The word of a lane.
    #[inline]
    pub fn at(self, lane: usize) -> u32 {
        self.0.get(lane).or(self.0.first()).copied().unwrap_or(0)
    }

    /// Whether an active lane passes a test. It has no branch, so that it vectorises.
    #[inline]
    pub(crate) fn any(self, waits: &[u32], test: impl Fn(u32) -> bool) -> bool {
        match self.0 {
            &[only] => test(only),
            words => {
                words.iter().zip(waits).fold(0, |any, (&w, &wait)| any | u32::from(test(w) & (wait == 0)))
                    != 0
            }
        }
    }
}

/// The bindings of a dispatch that is running.
#[derive(Clone, Copy, Debug)]
pub struct Tensors<'a>(&'a Job<'a>);

impl Tensors<'_> {
    /// The bytes in a slot.
    pub fn size(&self, slot: u8) -> u32 {
        self.0.bindings.get(usize::from(slot)).map_or(0, |region| region.len)
    }

    /// The word round a byte of a slot.
    #[allow(unsafe_code, reason = "reads a binding")]
    pub fn word(&self, slot: u8, offset: u32) -> Option<u32> {
        let region = self.0.bindings.get(usize::from(slot)).filter(|region| offset < region.len)?;
        // SAFETY: this is made only inside `Engine::run`, where a job's regions are live, and they are whole words.
        Some(unsafe { region.load(offset as usize & !3) })
    }
}
