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
use super::lanes::{Operands, Source, Table};
use super::layout::Layout;
use super::mask::NEVER;
use super::memory::{Elements, Lanes};
use super::{Observer, Progress};
use crate::engine::{Fuel, Job, Run};
use crate::fixed::Format;
use crate::region::Region;

/// The fuel that decoding an instruction takes, beside one unit for each lane.
const DECODING: Fuel = 8;

/// Invocations that run in lockstep, and the memory that they run in.
#[derive(Debug)]
pub struct Batch<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) program: Program<'a>,
    pub(super) table: &'static Table,
    pub(super) format: Format,
    pub(super) layout: Layout,
    pub(super) scratch: *mut u32,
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
        self.scratch.wrapping_add(offset as usize)
    }

    /// A register, from `lane` on if it is a vector.
    #[inline(always)]
    fn source<I: Isa>(&self, register: Register, lane: usize) -> Source {
        let vector = self.layout.vectors as usize + register.index() * self.layout.lanes as usize + lane;
        let (offset, step) =
            if register.is_vector() { (vector, I::WIDTH) } else { (register.index() * I::WIDTH, 0) };
        Source { at: self.scratch.wrapping_add(offset), step }
    }

    /// The value of a scalar register.
    #[inline(always)]
    fn scalar(&self, register: Register, width: usize) -> u32 {
        // SAFETY: see the module.
        unsafe { *self.scratch.add(register.index() * width) }
    }

    /// Runs until it stops.
    ///
    /// # Safety
    ///
    /// The processor has `I`, for which the layout and the table were made.
    #[inline(always)]
    pub(super) unsafe fn execute<I: Isa, O: Observer>(&mut self, observer: &mut O, fuel: &mut Fuel) -> Stop {
        let cost = self.progress.size as Fuel + DECODING;
        let waits = self.word(self.layout.waits);
        loop {
            let at = self.progress.next;
            let Some(instruction) = self.program.code.get(at as usize).and_then(Instruction::decode) else {
                return Stop::End;
            };
            if at == self.progress.mask.wake {
                // SAFETY: see the module.
                unsafe { self.progress.mask.rouse::<I>(waits, self.progress.size) };
            }
            if self.progress.steps >= self.job.max_steps {
                return Stop::OverBudget;
            }
            if *fuel <= 0 || observer.before(self, instruction) == ControlFlow::Break(()) {
                return Stop::Pause;
            }
            *fuel -= cost;
            self.progress.steps += 1;
            self.progress.next = at + 1;
            // SAFETY: the caller's promise.
            unsafe {
                match instruction.opcode {
                    Opcode::Jump | Opcode::Branch | Opcode::BranchCompare => self.branch::<I>(instruction),
                    Opcode::Barrier if self.progress.mask.wake != NEVER => return Stop::Divergent,
                    Opcode::Barrier if self.progress.size < self.invocations => return Stop::Barrier,
                    Opcode::Barrier => observer.barrier(self),
                    Opcode::Fence => fence(Ordering::SeqCst),
                    _ => {
                        self.compute::<I>(instruction);
                        observer.after(self, instruction);
                    }
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`execute`](Self::execute).
    #[inline(always)]
    unsafe fn branch<I: Isa>(&mut self, instruction: Instruction) {
        let (target, variant) = (u32::from(instruction.c.0), instruction.variant());
        let (start, _) = self.progress.mask.span::<I>();
        let condition = self.source::<I>(instruction.a, start);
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
        let waits = self.word(self.layout.waits);
        let Progress { mask, next, .. } = &mut *self.progress;
        // SAFETY: the caller's promise, and see the module.
        unsafe { mask.park::<I>(waits, condition, when, target) };
        if mask.end == 0 {
            *next = mask.wake;
        }
    }

    /// Runs an instruction that writes a register or memory.
    ///
    /// # Safety
    ///
    /// As for [`execute`](Self::execute).
    #[inline(always)]
    unsafe fn compute<I: Isa>(&mut self, instruction: Instruction) {
        let Instruction { opcode, d, a, b, c, .. } = instruction;
        let (start, end) = self.progress.mask.span::<I>();
        let count = if d.is_vector() || opcode == Opcode::Store { end - start } else { I::WIDTH };
        let register = self.source::<I>(d, start);
        // Lanes that have ended will never read the register again.
        let masked = instruction.is_masked() && self.progress.mask.wake < self.program.code.len() as u32;
        let target = if masked { self.word(self.layout.spare) } else { register.at.cast_mut() };
        let c = if opcode.accesses() { Register(0) } else { c };
        let sources = [self.source::<I>(a, start), self.source::<I>(b, start), self.source::<I>(c, start)];
        let mut operands = Operands { target, end: target.wrapping_add(count), sources, format: self.format };
        // SAFETY: the caller's promise, and see the module. A scalar is written only from scalars.
        unsafe {
            if opcode as u8 > Opcode::Recode as u8 {
                self.table[opcode as usize](&operands);
            } else {
                self.special::<I>(instruction, &mut operands, start, count);
            }
            if masked {
                let waits = Source { at: self.word(self.layout.waits).add(start), step: I::WIDTH };
                operands.sources = [waits, register, Source { at: target, step: I::WIDTH }];
                operands.target = register.at.cast_mut();
                operands.end = operands.target.add(count);
                self.table[Opcode::Select as usize](&operands);
            }
        }
    }

    /// Runs an instruction that needs more than its registers, on `count` lanes from `start`.
    ///
    /// # Safety
    ///
    /// As for [`execute`](Self::execute), and the operands are the instruction's.
    #[inline(always)]
    unsafe fn special<I: Isa>(
        &self,
        instruction: Instruction,
        operands: &mut Operands,
        start: usize,
        count: usize,
    ) {
        let (variant, target) = (instruction.variant(), operands.target);
        let axis = |values: &[u32; 3]| values.get(usize::from(variant)).copied().unwrap_or(0);
        // A value is in fixed point if every slot that its encoding names is. Bit 31 names none.
        let is_fixed = |slots: u32| slots & (!self.job.fixed_slots | 1 << 31) == 0;
        // SAFETY: the caller's promise, and see the module.
        unsafe {
            let (first, step) = match instruction.opcode {
                Opcode::Position => (self.progress.start + start as u32, 1),
                Opcode::Group => (axis(&self.run.first), 0),
                Opcode::GroupCount => (axis(&self.job.grid), 0),
                Opcode::Size => (self.region(Memory::Binding(variant)).len, 0),
                Opcode::Recode => {
                    let conversion = match [1, 2].map(|n| is_fixed(*operands.sources[n].at)) {
                        [false, true] => Opcode::Decode,
                        [true, false] => Opcode::Encode,
                        _ => Opcode::Move,
                    };
                    return self.table[conversion as usize](operands);
                }
                opcode => {
                    let Some(access) = self.program.access(instruction) else { return };
                    // A scalar cannot hold each lane's private word, and takes the first active lane's.
                    let uniform = opcode == Opcode::Load && !instruction.d.is_vector();
                    let mut elements = self.elements(&access, I::WIDTH, start);
                    if uniform {
                        elements.offset += (self.progress.mask.first as usize - start) * elements.pitch;
                        elements.pitch = 0;
                    }
                    let [index, value, _] = operands.sources;
                    let lanes = Lanes { count, waits: self.word(self.layout.waits).add(start), index };
                    if opcode == Opcode::Store {
                        elements.store::<I>(lanes, value);
                    } else if opcode == Opcode::Load {
                        elements.load::<I>(lanes, target);
                        if let (1, Memory::Binding(slot)) = (variant, access.memory)
                            && !is_fixed(1u32.wrapping_shl(slot.into()))
                        {
                            operands.sources[0] = Source { at: target, step: I::WIDTH };
                            self.table[Opcode::Decode as usize](operands);
                        }
                    } else if let Some(operation) = Atomic::new(variant) {
                        elements.atomic(
                            lanes,
                            operation,
                            [value, self.source::<I>(access.expected, start)],
                            target,
                        );
                    }
                    return;
                }
            };
            ramp::<I>(target, count, first, step);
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
pub(super) unsafe fn ramp<I: Isa>(target: *mut u32, count: usize, first: u32, step: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        I::enable(
            #[inline(always)]
            move || {
                let mut chunk = I::Chunk::build(|n| first.wrapping_add(n as u32 * step));
                for lane in (0..count).step_by(I::WIDTH) {
                    chunk.write(target.add(lane));
                    chunk = I::Chunk::build(|n| chunk.lane(n).wrapping_add(I::WIDTH as u32 * step));
                }
            },
        );
    }
}
