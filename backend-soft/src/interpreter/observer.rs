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

    /// A span of invocations that holds all that run the next instruction: its first, and a word for each, which
    /// is 0 if it is one of them.
    #[inline]
    pub fn span(&self) -> (u32, &[u32]) {
        (self.progress.start + self.progress.mask.start as u32, self.spanned(self.layout.waits))
    }

    /// The instruction that an invocation of the batch runs next. It is past the last if that has ended.
    pub fn position(&self, invocation: u32) -> Option<usize> {
        // SAFETY: every lane of the batch has a word that says where it waits.
        let waits = unsafe { *self.word(self.layout.waits + self.lane(invocation)?) };
        Some(if waits == 0 { self.next() } else { waits as usize })
    }

    /// Whether no invocation of the batch waits elsewhere or has ended.
    #[inline]
    pub fn is_converged(&self) -> bool {
        self.progress.mask.wake == super::mask::NEVER
    }

    /// What a vector holds in the [`span`](Self::span), or a scalar's one word. Empty if there is no such register.
    #[inline]
    pub fn words(&self, register: Register) -> &[u32] {
        let (header, index) = (&self.program.header, register.index() as u32);
        if register.is_vector() && index < header.vectors.into() {
            return self.spanned(self.layout.vectors + index * self.layout.lanes);
        }
        let count = usize::from(register.0 < header.scalars);
        // SAFETY: the layout has room for the header's registers, which change only through `&mut self`.
        unsafe { core::slice::from_raw_parts(self.word(index * self.layout.width), count) }
    }

    #[inline]
    fn spanned(&self, vector: u32) -> &[u32] {
        let (start, end) =
            (self.progress.mask.start, self.progress.mask.end.min(self.progress.size as usize));
        // SAFETY: a vector has a word for every lane of the batch, and changes only through `&mut self`.
        unsafe { core::slice::from_raw_parts(self.word(vector + start as u32), end.saturating_sub(start)) }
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
