//! What the debugger works out from a program alone: where lines start, and what a name means at each place.

use std::collections::HashMap;
use std::sync::Arc;

use kernlet_core::bytecode::map::{Part, Variable};
use kernlet_core::bytecode::{Opcode, Register};
use kernlet_soft::watch::Mapped;

/// How well a variable fits a place; the least is best. It is the distance back to its last use, or else on to
/// its next.
type Fit = (bool, usize);

pub(super) struct Scopes {
    pub(super) kernel: Arc<Mapped>,
    /// As [`Mapped::lines`].
    pub(super) lines: Vec<usize>,
    /// How many calls each instruction was inlined through.
    pub(super) depths: Vec<usize>,
    /// For each instruction, where the code that can only be reached through it ends.
    ends: Vec<usize>,
    has_lines: bool,
    /// The instructions that use each named register, in order.
    registers: HashMap<Register, Vec<usize>>,
    /// The same for each variable in memory.
    memories: Vec<Vec<usize>>,
}

impl Scopes {
    pub(super) fn new(kernel: Arc<Mapped>) -> Self {
        let (mut registers, mut memories) = (HashMap::new(), vec![Vec::new(); kernel.map.variables.len()]);
        let (mut calls, mut depths) = (vec![kernel.map.entry], Vec::new());
        let (mut landings, mut ends) = (std::collections::BTreeSet::new(), Vec::new());
        for (at, (instruction, note)) in kernel.code.iter().zip(&kernel.map.notes).enumerate() {
            let sources =
                [instruction.a, instruction.b, instruction.c].into_iter().take(instruction.opcode.sources());
            for register in sources.chain(instruction.opcode.writes().then_some(instruction.d)) {
                if kernel.held(register).is_some() {
                    registers.entry(register).or_insert_with(Vec::new).push(at);
                }
            }
            note.variable.into_iter().for_each(|variable| memories[variable as usize].push(at));
            // No function is recursive, so one that is on the stack has been returned to.
            let function = note.function.unwrap_or(kernel.map.entry);
            match calls.iter().position(|&caller| caller == function) {
                Some(depth) => calls.truncate(depth + 1),
                None => calls.push(function),
            }
            depths.push(calls.len());
            ends.push(landings.range(at + 1..).next().copied().unwrap_or(usize::MAX));
            landings.extend(instruction.opcode.jumps().then_some(usize::from(instruction.c.0)));
        }
        let has_lines = kernel.map.notes.iter().any(|note| note.line != 0);
        Self { lines: kernel.lines(), kernel, depths, ends, has_lines, registers, memories }
    }

    /// Whether an instruction is part of something that the author wrote at that place.
    pub(super) fn is_statement(&self, at: usize) -> bool {
        let note = &self.kernel.map.notes[at];
        !note.initialises
            && (note.line != 0 || !self.has_lines)
            && self.kernel.code[at].opcode != Opcode::Jump
    }

    /// The first instruction of a statement, in each place that its function was inlined to.
    pub(super) fn copies(&self, first: usize) -> Vec<usize> {
        let origin = |at: usize| self.kernel.map.notes[at].origin;
        // A call's instructions go on after it returns, so those of deeper calls do not count.
        let previous = |at: usize| (0..at).rfind(|&earlier| self.depths[earlier] <= self.depths[at]);
        let starts = |&at: &usize| {
            origin(at) != 0 && origin(at) == origin(first) && previous(at).map(origin) != Some(origin(at))
        };
        [first].into_iter().chain((first + 1..self.lines.len()).filter(starts)).collect()
    }

    /// The variable that a name means. Locals come before globals.
    pub(super) fn find(&self, name: &str, place: Place) -> Option<&Variable> {
        let named =
            self.kernel.map.variables.iter().enumerate().filter(|(_, variable)| variable.name == name);
        let fits = named.filter_map(|(n, variable)| {
            let fit = match variable.home {
                _ if !self.sees(variable, place) => None,
                Some(_) => Some(self.fit(&self.memories[n], place)),
                None => variable.parts.iter().filter_map(|part| self.fit_of(part, place)).min(),
            };
            Some(((variable.function.is_none(), fit?), variable))
        });
        fits.min_by_key(|(fit, _)| *fit).map(|(_, variable)| variable)
    }

    /// The register that holds a scalar of a variable.
    pub(super) fn part<'a>(&self, variable: &'a Variable, offset: u32, place: Place) -> Option<&'a Part> {
        let parts = variable.parts.iter().filter(|part| part.offset == offset);
        let fits = parts.filter_map(|part| Some((self.fit_of(part, place)?, part)));
        fits.min_by_key(|(fit, _)| *fit).map(|(_, part)| part)
    }

    fn sees(&self, variable: &Variable, place: Place) -> bool {
        variable.function.is_none() || variable.function == self.kernel.map.notes[place.at].function
    }

    fn fit_of(&self, part: &Part, place: Place) -> Option<Fit> {
        let (uses, notes) = (self.registers.get(&Register(part.register))?, &self.kernel.map.notes);
        if !part.temporary {
            return Some(self.fit(uses, place));
        }
        let (made, here) = (&notes[uses[0]], &notes[place.at]);
        // An earlier call of this function has left its values behind, some from further down its text.
        let current = made.function != here.function
            || made.origin < here.origin
            || (uses[0]..place.at).all(|at| notes[at].origin == here.origin);
        let exists = uses[0] < place.at + usize::from(place.ran) && place.at < self.ends[uses[0]] && current;
        exists.then(|| (false, place.at - uses[0]))
    }

    fn fit(&self, uses: &[usize], place: Place) -> Fit {
        let (before, after) = uses.split_at(uses.partition_point(|&at| at <= place.at));
        match before.last().filter(|&&at| !self.kernel.map.notes[at].initialises) {
            Some(at) => (false, place.at - at),
            None => (true, after.first().map_or(usize::MAX, |at| at - place.at)),
        }
    }
}

/// Just before an instruction, or just after it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) at: usize,
    pub(super) ran: bool,
}
