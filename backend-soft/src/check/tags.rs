//! A tag beside each value that an invocation holds, which follows it through registers and local memory.
//!
//! Nearly all values have the default tag. A register that has no other is marked so, and costs nothing per lane.

use std::vec;
use std::vec::Vec;

use kernlet_core::bytecode::{Header, Instruction, Memory, Register};

use super::{Executed, NOWHERE};

#[derive(Clone, Default)]
struct Row<T> {
    /// If not, `tags` is out of date and they are all the default.
    tagged: bool,
    tags: Vec<T>,
}

impl<T: Copy + Default> Row<T> {
    fn open(&mut self, len: usize) -> &mut [T] {
        if !core::mem::replace(&mut self.tagged, true) {
            self.tags.clear();
            self.tags.resize(len, T::default());
        }
        &mut self.tags
    }

    fn get(&self, index: usize) -> T {
        self.tags.get(index).copied().filter(|_| self.tagged).unwrap_or_default()
    }
}

/// Tags by *seat*: an invocation's position among those that are alive together.
pub(super) struct Tags<T> {
    header: Header,
    seats: usize,
    registers: Vec<Row<T>>,
    private: Row<T>,
    shared: Row<T>,
}

impl<T: Copy + Default + PartialEq> Tags<T> {
    pub(super) fn new(header: Header) -> Self {
        let registers = vec![Row::default(); usize::from(header.scalars) + usize::from(header.vectors)];
        Self { header, seats: 0, registers, private: Row::default(), shared: Row::default() }
    }

    /// Forgets the tags of invocations, for this many new ones.
    pub(super) fn seat(&mut self, seats: usize) {
        (self.seats, self.private.tagged) = (seats, false);
        self.registers.iter_mut().for_each(|row| row.tagged = false);
    }

    /// Forgets the tags in workgroup memory.
    pub(super) fn start_workgroup(&mut self) {
        self.shared.tagged = false;
    }

    fn index(&self, register: Register) -> usize {
        register.index() + if register.is_vector() { self.header.scalars.into() } else { 0 }
    }

    pub(super) fn is_tagged(&self, register: Register) -> bool {
        self.registers[self.index(register)].tagged
    }

    /// Whether a register that an instruction reads may have a tag.
    pub(super) fn reach(&self, Instruction { opcode, a, b, c, .. }: Instruction) -> bool {
        [a, b, c][..opcode.sources()].iter().any(|&source| self.is_tagged(source))
    }

    #[inline]
    pub(super) fn get(&self, register: Register, seat: usize) -> T {
        self.registers[self.index(register)].get(seat)
    }

    /// Gives a register one tag in every seat. It need not exist.
    pub(super) fn fill(&mut self, register: Register, tag: T) {
        let (index, seats) = (self.index(register), self.seats);
        self.registers.get_mut(index).into_iter().for_each(|row| row.open(seats).fill(tag));
    }

    /// Gives a register the default tag in every seat.
    pub(super) fn forget(&mut self, register: Register) {
        let index = self.index(register);
        self.registers[index].tagged = false;
    }

    /// Gives one tag to a range of words of private or workgroup memory.
    pub(super) fn fill_memory(&mut self, memory: Memory, offset: u32, size: u32, tag: T) {
        let each = if memory == Memory::Private { self.seats } else { 1 };
        let (start, len) = (offset as usize / 4 * each, size as usize / 4 * each);
        self.memory(memory)
            .into_iter()
            .for_each(|tags| tags.iter_mut().skip(start).take(len).for_each(|t| *t = tag));
    }

    /// Tags the result of the step in each active lane.
    pub(super) fn set(&mut self, step: &Executed<'_>, mut tag: impl FnMut(&Self, usize) -> T) {
        let (index, seats) = (self.index(step.instruction.d), self.seats);
        if step.overwrites_all(seats) && !self.reach(step.instruction) {
            self.registers[index].tagged = false;
        }
        for lane in step.lanes.active() {
            let (tag, row) = (tag(self, lane), &mut self.registers[index]);
            if row.tagged || tag != T::default() {
                row.open(seats)[step.seat + lane] = tag;
            }
        }
        let row = &mut self.registers[index];
        row.tagged = row.tagged && row.tags.iter().any(|tag| *tag != T::default());
    }

    /// Gives the result of the step the default tag.
    #[inline]
    pub(super) fn clear(&mut self, step: &Executed<'_>) {
        let index = self.index(step.instruction.d);
        if step.overwrites_all(self.seats) {
            self.registers[index].tagged = false;
        } else if self.registers[index].tagged {
            self.set(step, |_, _| T::default());
        }
    }

    fn memory(&mut self, memory: Memory) -> Option<&mut [T]> {
        match memory {
            Memory::Private => Some(self.private.open(self.header.private as usize * self.seats)),
            Memory::Workgroup => Some(self.shared.open(self.header.shared as usize)),
            _ => None,
        }
    }

    /// Whether a memory may hold a tag.
    pub(super) fn holds(&self, memory: Memory) -> bool {
        (memory == Memory::Private && self.private.tagged)
            || (memory == Memory::Workgroup && self.shared.tagged)
    }

    /// The tag of the word that a lane of the step accesses.
    #[inline]
    pub(super) fn load(&self, memory: Memory, step: &Executed<'_>, lane: usize) -> T {
        let row = if memory == Memory::Private { &self.private } else { &self.shared };
        self.cell(memory, step, lane).map_or_else(T::default, |cell| row.get(cell))
    }

    /// Moves the tags of the value that the step stores.
    pub(super) fn store(&mut self, memory: Memory, step: &Executed<'_>) {
        if self.holds(memory) || self.is_tagged(step.instruction.b) {
            for lane in step.lanes.active() {
                let (tag, cell) =
                    (self.get(step.instruction.b, step.seat + lane), self.cell(memory, step, lane));
                if let Some(word) = self.memory(memory).zip(cell).and_then(|(tags, cell)| tags.get_mut(cell))
                {
                    *word = tag;
                }
            }
        }
    }

    fn cell(&self, memory: Memory, step: &Executed<'_>, lane: usize) -> Option<usize> {
        let word = *step.places.get(lane).filter(|&&place| place != NOWHERE)? as usize / 4;
        Some(if memory == Memory::Private { word * self.seats + step.seat + lane } else { word })
    }
}
