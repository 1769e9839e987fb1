//! Runs instructions on one batch of invocations.
//!
//! Every `unsafe` block here rests on two facts that [`run`](super::run) establishes: the program was verified,
//! so all that it names exists, and the layout lies inside the scratch memory.
#![allow(unsafe_code, reason = "registers lie in scratch memory, and are reached through raw pointers")]

use core::ops::ControlFlow;
use core::sync::atomic::{Ordering, fence};

use kernlet_core::bytecode::{
    Access, Atomic, Comparison, Grouping, Instruction, Memory, Opcode, Program, Register,
};

use super::isa::{Chunk, Isa};
use super::lanes::{Frame, Operands, Table};
use super::layout::Layout;
use super::mask::{Mask, NEVER};
use super::memory::{Elements, Lanes};
use super::{Observer, Progress};
use crate::engine::{Fuel, Job, Run};

use crate::region::Region;

/// The fuel that decoding an instruction takes, beside one unit for each lane.
const DECODING: Fuel = 8;

/// Invocations that run in lockstep, and the memory that they run in.
#[derive(Debug)]
pub struct Batch<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) program: Program<'a>,
    pub(super) table: &'static Table,
    pub(super) frame: Frame,
    pub(super) layout: Layout,

    pub(super) invocations: u32,
    pub(super) run: &'a mut Run,
    pub(super) progress: &'a mut Progress,
}

/// Why a batch stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// All of its invocations ended.
    End,
    /// All of its invocations have just passed a barrier, which other batches must reach too.
    Barrier,
    /// The fuel is spent, or the observer asked for a pause.
    Pause,
    OverBudget,
    /// Only some of its invocations are at a barrier.
    Divergent,
}

impl Batch<'_> {
    #[inline(always)]
    pub(super) fn word(&self, offset: u32) -> *mut u32 {
        self.frame.scalars.wrapping_add(offset as usize)
    }

    /// The value of a scalar register.
    #[inline(always)]
    fn scalar(&self, register: Register, width: usize) -> u32 {
        // SAFETY: see the module.
        unsafe { *self.frame.scalars.add(register.index() * width) }
    }

    /// Points the frame at the lanes that the mask covers.
    #[inline(always)]
    fn focus(&mut self) {
        let Mask { start, end, .. } = self.progress.mask;
        (self.frame.start, self.frame.count) = (start, end - start);
        self.frame.vectors = self.word(self.layout.vectors).wrapping_add(start);
    }

    /// One of the two vectors that follow the program's own.
    #[inline(always)]
    fn hidden(&self, which: u16) -> Register {
        Register(Register::VECTOR + self.program.header.vectors + which)
    }

    /// Runs until it stops.
    ///
    /// # Safety
    ///
    /// The processor has `I`, for which the layout and the table were made.
    #[inline(always)]
    pub(super) unsafe fn execute<I: Isa, O: Observer>(&mut self, observer: &mut O, fuel: &mut Fuel) -> Stop {
        let cost = self.progress.size as Fuel + DECODING;
        self.focus();
        loop {
            let at = self.progress.next;
            let Some(instruction) = self.program.code.get(at as usize).and_then(Instruction::decode) else {
                return Stop::End;
            };
            if at == self.progress.mask.wake {
                // SAFETY: see the module.
                unsafe { self.progress.mask.rouse::<I>(self.word(self.layout.waits), self.progress.size) };
                self.focus();
            }
            let Some(steps) = self.progress.steps.checked_sub(1) else { return Stop::OverBudget };
            if *fuel <= 0 || observer.before(self, instruction) == ControlFlow::Break(()) {
                return Stop::Pause;
            }
            *fuel -= cost;
            (self.progress.next, self.progress.steps) = (at + 1, steps);
            let Instruction { opcode, mode, d, a, b, c } = instruction;
            // SAFETY: the caller's promise, and see the module.
            unsafe {
                if opcode as u8 > Opcode::Recode as u8 && mode == 0 {
                    self.table[opcode as usize](&self.frame, [d, a, b, c]);
                } else if opcode.jumps() {
                    self.branch::<I>(instruction);
                    continue;
                } else if opcode == Opcode::Barrier {
                    if self.progress.mask.wake != NEVER {
                        return Stop::Divergent;
                    } else if self.progress.size < self.invocations {
                        return Stop::Barrier;
                    }
                    observer.barrier(self);
                    continue;
                } else if instruction.is_masked() && self.progress.mask.wake < self.program.code.len() as u32
                {
                    // Lanes that have ended do not count, since they will never read the register again.
                    let (waits, spare) = (self.hidden(0), self.hidden(1));
                    self.compute::<I>(opcode, instruction.variant(), [spare, a, b, c]);
                    self.table[Opcode::Select as usize](&self.frame, [d, waits, d, spare]);
                } else {
                    self.compute::<I>(opcode, instruction.variant(), [d, a, b, c]);
                }
            }
            observer.after(self, instruction);
        }
    }

    /// # Safety
    ///
    /// As for [`execute`](Self::execute).
    #[inline(always)]
    unsafe fn branch<I: Isa>(&mut self, instruction: Instruction) {
        let (target, variant) = (u32::from(instruction.c.0), instruction.variant());
        let mut when = variant == 0;
        if !instruction.a.is_vector() {
            let (a, b) = (self.scalar(instruction.a, I::WIDTH), self.scalar(instruction.b, I::WIDTH));
            let taken = match (instruction.opcode, Comparison::new(variant)) {
                (Opcode::Branch, _) => (a != 0) == when,
                (Opcode::Jump, _) | (_, None) => true,
                (_, Some(Comparison::Eq)) => a == b,
                (_, Some(Comparison::Ne)) => a != b,
                (_, Some(Comparison::ULt)) => a < b,
                (_, Some(Comparison::ULe)) => a <= b,
                (_, Some(Comparison::SLt)) => (a as i32) < b as i32,
                (_, Some(Comparison::SLe)) => a as i32 <= b as i32,
            };
            if !taken {
                return;
            }
            if target <= self.progress.mask.wake {
                self.progress.next = target;
                return;
            }
            // Other lanes come first, so all of these must wait: the scalar's own truth selects every one.
            when = a != 0;
        }
        let (waits, condition) = (self.word(self.layout.waits), self.frame.source::<I>(instruction.a));
        let Progress { mask, next, .. } = &mut *self.progress;
        // SAFETY: the caller's promise, and see the module.
        unsafe { mask.park::<I>(waits, condition, when, target) };
        if mask.start == mask.end {
            // The next instruction starts by rousing the lanes that wait there.
            *next = mask.wake;
        }
        self.focus();
    }

    /// Runs an instruction that neither jumps nor waits, on every lane of the frame.
    ///
    /// # Safety
    ///
    /// As for [`execute`](Self::execute), and the rest is an instruction's, but perhaps for a spare target.
    #[inline(always)]
    unsafe fn compute<I: Isa>(&self, opcode: Opcode, variant: u8, operands: Operands) {
        // SAFETY: the caller's promise.
        unsafe {
            match opcode {
                Opcode::Load => I::apart(
                    self,
                    operands,
                    #[inline(always)]
                    |this, operands| this.load::<I>(operands),
                ),
                Opcode::Store => I::apart(
                    self,
                    operands,
                    #[inline(always)]
                    |this, operands| this.store::<I>(operands),
                ),
                #[cfg(feature = "std")]
                Opcode::Subgroup => self.across_lanes::<I>(variant, operands),
                _ if opcode as u8 > Opcode::Recode as u8 => {
                    self.table[opcode as usize](&self.frame, operands)
                }
                _ => self.special::<I>(opcode, variant, operands),
            }
            if opcode == Opcode::Load && variant == 1 {
                self.decode(operands);
            }
        }
    }

    /// Whether values of an encoding are in fixed point, as they are if every slot that it names is.
    #[inline(always)]
    fn is_fixed(&self, slots: u32) -> bool {
        slots & (!self.job.fixed_slots | 1 << 31) == 0
    }

    /// The record that an instruction's last operand names.
    #[inline(always)]
    fn access(&self, [.., record]: Operands) -> Option<Access> {
        self.program.accesses.get(usize::from(record.0)).map(Access::decode)
    }

    #[inline(always)]
    fn lanes<I: Isa>(&self, index: Register) -> Lanes {
        let waits = self.word(self.layout.waits).wrapping_add(self.frame.start);
        Lanes { count: self.frame.count, waits, index: self.frame.source::<I>(index) }
    }

    /// # Safety
    ///
    /// As for [`compute`](Self::compute).
    #[inline(always)]
    unsafe fn load<I: Isa>(&self, operands @ [d, index, ..]: Operands) {
        let (Some(access), (target, count)) = (self.access(operands), self.frame.target::<I>(d)) else {
            return;
        };
        let lanes = Lanes { count, ..self.lanes::<I>(index) };
        // SAFETY: the caller's promise. Only vectors are loaded from private memory.
        unsafe { self.elements(&access, I::WIDTH, self.frame.start).load::<I>(lanes, target) };
    }

    /// Converts what a load has just read, unless it is in fixed point already.
    ///
    /// # Safety
    ///
    /// As for [`compute`](Self::compute).
    #[inline(always)]
    unsafe fn decode(&self, operands @ [d, ..]: Operands) {
        if let Some(Access { memory: Memory::Binding(slot), .. }) = self.access(operands)
            && !self.is_fixed(1u32.wrapping_shl(slot.into()))
        {
            // SAFETY: the caller's promise.
            unsafe { self.table[Opcode::Decode as usize](&self.frame, [d; 4]) };
        }
    }

    /// # Safety
    ///
    /// As for [`compute`](Self::compute).
    #[inline(always)]
    unsafe fn store<I: Isa>(&self, operands @ [_, index, value, _]: Operands) {
        let Some(access) = self.access(operands) else { return };
        let elements = self.elements(&access, I::WIDTH, self.frame.start);
        // SAFETY: the caller's promise.
        unsafe { elements.store::<I>(self.lanes::<I>(index), self.frame.source::<I>(value)) };
    }

    /// Runs one of the rarer instructions that need more than their registers.
    ///
    /// # Safety
    ///
    /// As for [`compute`](Self::compute).
    #[inline(never)]
    unsafe fn special<I: Isa>(&self, opcode: Opcode, variant: u8, operands @ [d, a, b, c]: Operands) {
        let (target, count) = self.frame.target::<I>(d);
        let axis = |values: &[u32; 3]| values.get(usize::from(variant)).copied().unwrap_or(0);
        // SAFETY: the caller's promise.
        unsafe {
            match opcode {
                Opcode::Position => {
                    ramp::<I>(target, count, self.progress.start + self.frame.start as u32, 1)
                }
                Opcode::Group => ramp::<I>(target, count, axis(&self.run.first), 0),
                Opcode::GroupCount => ramp::<I>(target, count, axis(&self.job.grid), 0),
                Opcode::Size => ramp::<I>(target, count, self.region(Memory::Binding(variant)).len, 0),
                Opcode::Recode => {
                    let is_fixed = |encoding| self.is_fixed(self.scalar(encoding, I::WIDTH));
                    let conversion = match (is_fixed(b), is_fixed(c)) {
                        (false, true) => Opcode::Decode,
                        (true, false) => Opcode::Encode,
                        _ => Opcode::Move,
                    };
                    self.table[conversion as usize](&self.frame, operands);
                }
                Opcode::Atomic => {
                    let (Some(access), Some(operation)) = (self.access(operands), Atomic::new(variant))
                    else {
                        return;
                    };
                    let values = [self.frame.source::<I>(b), self.frame.source::<I>(access.expected)];
                    let elements = self.elements(&access, I::WIDTH, self.frame.start);
                    elements.atomic(self.lanes::<I>(a), operation, values, target);
                }
                _ => fence(Ordering::SeqCst),
            }
        }
    }

    /// A memory. The length of private memory is that of one invocation's.
    #[inline(always)]
    pub(super) fn region(&self, memory: Memory) -> Region {
        let header = &self.program.header;
        match memory {
            Memory::Binding(slot) => {
                self.job.bindings.get(usize::from(slot)).copied().unwrap_or(Region::EMPTY)
            }
            Memory::Workgroup => Region::alone(self.word(self.layout.shared), header.shared * 4),
            Memory::Private => Region::alone(self.word(self.layout.private), header.private * 4),
            Memory::Tables => Region::frozen(self.program.tables.as_ptr().cast(), header.tables * 4),
        }
    }

    /// What an access can reach, for lanes that are counted from `start`.
    #[inline(always)]
    pub(super) fn elements(&self, access: &Access, width: usize, start: usize) -> Elements {
        let (header, region) = (&self.program.header, self.region(access.memory));
        let room = region.len - access.offset - u32::from(access.width);
        let fitting =
            if access.stride == 4 { room / 4 } else { room.checked_div(access.stride).unwrap_or(0) };
        let mut elements = Elements {
            region,
            offset: access.offset as usize,
            stride: access.stride as usize,
            pitch: 0,
            addend: self.scalar(access.addend, width),
            last: self.scalar(access.length, width).wrapping_sub(1).min(fitting),
            width: access.width,
        };
        if access.memory == Memory::Private {
            // With barriers a row has a place for every invocation of the workgroup, and otherwise for every lane.
            let first = if header.grouping == Grouping::Barriers { self.progress.start as usize } else { 0 };
            elements.offset = elements.offset * self.layout.row as usize + (first + start) * 4;
            // This wraps only if the stride is beyond the memory, and then the index is 0.
            elements.stride = elements.stride.wrapping_mul(self.layout.row as usize);
            elements.pitch = 4;
        }
        elements
    }
}

/// Writes `first + lane × step` to `count` lanes.
///
/// # Safety
///
/// The processor has `I`, and `target` has that many lanes, a multiple of the width.
#[inline(never)]
unsafe fn ramp<I: Isa>(target: *mut u32, count: usize, first: u32, step: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        I::enable(
            (target, count),
            (first, step),
            #[inline(always)]
            |(target, count), (first, step)| {
                let (mut chunk, mut lane) = (I::Chunk::build(|n| first.wrapping_add(n as u32 * step)), 0);
                while lane < count {
                    chunk.write(target.add(lane));
                    chunk = I::Chunk::build(|n| chunk.lane(n).wrapping_add(I::WIDTH as u32 * step));
                    lane += I::WIDTH;
                }
            },
        );
    }
}
