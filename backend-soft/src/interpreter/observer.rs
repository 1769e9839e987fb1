//! Watching a kernel run, as a checker or a debugger does.
#![allow(unsafe_code, reason = "reads registers and memory through raw pointers")]

use core::ops::{ControlFlow, Range};

use kernlet_core::bytecode::{Access, Instruction, Memory, Program, Register};

use super::Batch;
use crate::engine::Job;

/// Sees each step of the batches of one thread. It is a type parameter, so that none costs nothing.
#[allow(unused_variables, reason = "the defaults look at nothing")]
pub trait Observer {
    /// Whether a batch may hold invocations of more than one workgroup.
    const MERGES: bool = false;

    /// A workgroup is about to start.
    fn workgroup(&mut self, batch: &Batch<'_>) {}

    /// The active lanes are about to run an instruction, the one at [`Batch::next`].
    ///
    /// A break ends the slice at once, and the next slice starts by asking about the same instruction.
    #[inline(always)]
    fn before(&mut self, batch: &Batch<'_>, instruction: Instruction) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// The active lanes have run an instruction that writes a register or memory.
    #[inline(always)]
    fn after(&mut self, batch: &Batch<'_>, instruction: Instruction) {}

    /// Every invocation of the workgroup has reached a barrier.
    #[inline(always)]
    fn barrier(&mut self, batch: &Batch<'_>) {}
}

/// The observer of a plain run.
#[derive(Clone, Copy, Debug)]
pub struct Unobserved;

impl Observer for Unobserved {
    const MERGES: bool = true;
}

impl<'a> Batch<'a> {
    /// The dispatch.
    pub fn job(&self) -> &'a Job<'a> {
        self.job
    }

    /// The kernel's code.
    pub fn program(&self) -> &Program<'a> {
        &self.program
    }

    /// The position of the workgroup.
    pub fn workgroup(&self) -> [u32; 3] {
        self.run.first
    }

    /// The instruction that the active lanes run next.
    pub fn next(&self) -> usize {
        self.progress.next as usize
    }

    /// The local indices of the batch's invocations, which name them in the functions below.
    pub fn invocations(&self) -> Range<u32> {
        self.progress.start..self.progress.start + self.progress.size
    }

    /// The invocations that run the next instruction.
    pub fn active(&self) -> impl Iterator<Item = u32> {
        // SAFETY: every lane of the batch has a word that says where it waits.
        let runs = |lane: &u32| unsafe { *self.word(self.layout.waits + lane) == 0 };
        (self.progress.mask.start as u32..self.progress.mask.end as u32)
            .filter(runs)
            .map(|lane| self.progress.start + lane)
    }

    /// What a register holds for an invocation, if both exist.
    pub fn register(&self, register: Register, invocation: u32) -> Option<u32> {
        let (header, index, lane) = (&self.program.header, register.index() as u32, self.lane(invocation)?);
        let (count, offset) = if register.is_vector() {
            (header.vectors, self.layout.vectors + index * self.layout.lanes + lane)
        } else {
            (header.scalars, index * self.layout.width)
        };
        // SAFETY: the layout has room for the header's registers.
        (index < count.into()).then(|| unsafe { *self.word(offset) })
    }

    /// The word at a byte offset in a memory, as an invocation sees it, if all three exist.
    pub fn memory(&self, memory: Memory, offset: u32, invocation: u32) -> Option<u32> {
        let (any, offset, lane) = (Register(0), offset & !3, self.lane(invocation)?);
        let access = Access { memory, width: 4, addend: any, length: any, expected: any, offset, stride: 4 };
        if access.offset >= self.region(memory).len {
            return None;
        }
        let elements = self.elements(&access, self.layout.width as usize, lane as usize);
        // SAFETY: the first element of the access lies in the memory.
        Some(unsafe { elements.region.load(elements.offset) })
    }

    fn lane(&self, invocation: u32) -> Option<u32> {
        self.invocations().contains(&invocation).then(|| invocation - self.progress.start)
    }
}
