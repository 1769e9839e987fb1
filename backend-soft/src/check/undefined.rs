//! Finds reads of memory that nothing initialised, and of the lanes of a subgroup that are not active.
//!
//! Compilers copy whole structs and vectors that are only partly set. So such a read is reported only once its
//! value decides a branch, an address, an atomic or what a binding holds. A scan's shuffles overreach in the same way.

use std::format;
use std::vec::Vec;

use kernlet_core::bytecode::map::Home;
use kernlet_core::bytecode::{Atomic, Instruction, Memory, Opcode, Register, Subgroup};

use super::tags::Tags;
use super::tally::Tally;
use super::{Executed, Problem};
use crate::watch::Mapped;

/// 0 for a defined value. Otherwise the instruction that read it, from 1, below the word or the lane that it read.
type Tag = u32;
/// Memory that is undefined, and is where it started.
const UNREAD: Tag = u32::MAX;

pub(super) struct Undefined {
    tags: Tags<Tag>,
    homes: Vec<Home>,
}

impl Undefined {
    /// None if the kernel's language defines everything.
    pub(super) fn new(kernel: &Mapped) -> Option<Self> {
        let homes = kernel.map.variables.iter().filter_map(|variable| variable.home.clone());
        let homes: Vec<_> = homes.filter(|home| home.undefined).collect();
        (homes.len() + kernel.map.undefined.len() != 0 || kernel.header.subgroups)
            .then(|| Self { tags: Tags::new(kernel.header), homes })
    }

    pub(super) fn start_workgroup(&mut self) {
        self.tags.start_workgroup();
        self.mark(Memory::Workgroup);
    }

    pub(super) fn seat(&mut self, kernel: &Mapped, seats: usize) {
        self.tags.seat(seats);
        kernel.map.undefined.iter().for_each(|&register| self.tags.fill(Register(register), UNREAD));
        self.mark(Memory::Private);
    }

    fn mark(&mut self, memory: Memory) {
        for home in self.homes.iter().filter(|home| home.memory == memory.code()) {
            self.tags.fill_memory(memory, home.offset, home.size, UNREAD);
        }
    }

    /// Follows a step that is about to run.
    #[inline]
    pub(super) fn follow(&mut self, step: &Executed<'_>, tally: &mut Tally) {
        let instruction @ Instruction { opcode, a, b, c, .. } = step.instruction;
        if let Some(access) = step.kernel.access(instruction) {
            return self.access(step, access.memory, access.expected, tally);
        }
        if !opcode.writes() {
            return [a, b][..opcode.sources()].iter().for_each(|&source| self.require(step, source, tally));
        }
        if (opcode, instruction.variant()) == (Opcode::Subgroup, Subgroup::Shuffle as u8) {
            return self.shuffle(step);
        }
        if opcode == Opcode::Subgroup {
            self.require(step, a, tally);
            return self.tags.clear(step);
        }
        if !self.tags.reach(instruction) {
            return self.tags.clear(step);
        }
        let condition = step.lanes.values(a);
        self.tags.set(step, |tags, lane| {
            let tag = |register| read(tags.get(register, step.seat + lane), step.at, 0);
            let sources = match opcode {
                Opcode::Select => &[a, if condition.at(lane) != 0 { b } else { c }][..],
                _ => &[a, b, c][..opcode.sources()],
            };
            sources.iter().map(|&source| tag(source)).find(|&tag| tag != 0).unwrap_or(0)
        });
    }

    fn shuffle(&mut self, step: &Executed<'_>) {
        let (Instruction { a, b, .. }, lanes) = (step.instruction, step.lanes);
        let size = lanes.batch.job().subgroup_size();
        let tag = |lane| {
            let (number, source) = (lanes.number(lane), lanes.values(b).at(lane));
            let first = number - (number - lanes.base) % size;
            let tag = match (source < size).then(|| lanes.lane(first + source)).flatten() {
                Some(other) => read(self.tags.get(a, step.seat + other), step.at, 0),
                None => (step.at as u32 + 1) | ((source as i32).clamp(-0x7fff, 0x7fff) as u32) << 16,
            };
            Some(read(self.tags.get(b, step.seat + lane), step.at, 0)).filter(|&tag| tag != 0).unwrap_or(tag)
        };
        let tags: Vec<Tag> = (0..lanes.waits().len()).map(tag).collect();
        self.tags.set(step, |_, lane| tags[lane]);
    }

    fn access(&mut self, step: &Executed<'_>, memory: Memory, expected: Register, tally: &mut Tally) {
        let Instruction { opcode, a, b, .. } = step.instruction;
        let loaded =
            |tags: &Tags<Tag>, lane| read(tags.load(memory, step, lane), step.at, step.places[lane] / 4);
        self.require(step, a, tally);
        if opcode == Opcode::Atomic || (opcode == Opcode::Store && matches!(memory, Memory::Binding(_))) {
            [b, expected].into_iter().for_each(|source| self.require(step, source, tally));
        }
        let atomic = Atomic::new(step.instruction.variant()).filter(|_| opcode == Opcode::Atomic);
        if atomic.is_some_and(|atomic| !matches!(atomic, Atomic::Load | Atomic::Exchange)) {
            // The word stays undefined, so that every lane finds it so, whichever comes first.
            for lane in step.lanes.active().filter(|_| self.tags.holds(memory)) {
                report(step, lane, loaded(&self.tags, lane), tally);
            }
            return self.tags.clear(step);
        }
        if opcode.writes() && self.tags.holds(memory) {
            self.tags.set(step, loaded);
        } else if opcode.writes() {
            self.tags.clear(step);
        }
        if (opcode == Opcode::Store || atomic == Some(Atomic::Exchange))
            && !matches!(memory, Memory::Binding(_))
        {
            self.tags.store(memory, step);
        }
    }

    /// Reports the lanes in which a source is undefined.
    #[inline]
    fn require(&self, step: &Executed<'_>, source: Register, tally: &mut Tally) {
        if self.tags.is_tagged(source) {
            for lane in step.lanes.active() {
                report(step, lane, read(self.tags.get(source, step.seat + lane), step.at, 0), tally);
            }
        }
    }
}

/// The tag of a value that the instruction `at` reads from a word with this tag.
fn read(tag: Tag, at: usize, word: u32) -> Tag {
    if tag == UNREAD { (at as u32 + 1) | word.min(0xfffe) << 16 } else { tag }
}

fn report(step: &Executed<'_>, lane: usize, tag: Tag, tally: &mut Tally) {
    let Some(at) = (tag as usize & 0xffff).checked_sub(1) else { return };
    let kernel = step.kernel;
    if kernel.code[at].opcode == Opcode::Subgroup {
        let problem = || Problem::InactiveInvocation { lane: tag as i32 >> 16, used: kernel.site(step.at) };
        return tally.add(at, "inactive_invocation", step.lanes.number(lane), problem);
    }
    tally.add(at, "uninitialised", step.lanes.number(lane), || {
        let element = match (kernel.accessed(at), tag >> 16, kernel.held(kernel.code[at].a)) {
            (Some(variable), 0xfffe, _) => variable.name.clone(),
            (Some(variable), word, _) => kernel.path(variable, word * 4),
            (None, _, Some((variable, offset))) => kernel.path(variable, offset),
            (None, ..) => format!("v{}", kernel.code[at].a.index()),
        };
        Problem::Uninitialised { element, used: kernel.site(step.at) }
    });
}
