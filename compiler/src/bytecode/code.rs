//! Bytecode before registers are assigned: a flat list of steps on as many registers as they like.

use std::collections::HashMap;

use kernlet_core::bytecode::{Header, Memory, Opcode};

use super::{Misfit, Note};

/// An index into [`Code::kinds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reg(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Constant(u32),
    Scalar,
    Vector,
}

#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub opcode: Opcode,
    pub variant: u8,
    pub result: Option<Reg>,
    /// The instruction's own sources. An access's index is the first.
    pub sources: Vec<Reg>,
    /// The step that it may go to.
    pub target: Option<usize>,
    pub place: Option<Place>,
    pub note: Note,
}

/// The rest of a memory access: the fields of its record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub memory: Memory,
    pub width: u8,
    pub offset: u32,
    pub stride: u32,
    pub addend: Reg,
    pub length: Reg,
    pub expected: Reg,
}

impl Operation {
    /// Every register that it reads.
    pub(super) fn reads(&self) -> impl Iterator<Item = Reg> {
        let more = self.place.into_iter().flat_map(|place| [place.addend, place.length, place.expected]);
        self.sources.iter().copied().chain(more)
    }
}

#[derive(Debug, Default)]
pub(super) struct Code {
    pub steps: Vec<Operation>,
    pub kinds: Vec<Kind>,
    constants: HashMap<u32, Reg>,
    /// The grouping and the sizes of the memories. The counts are filled in last.
    pub header: Header,
    pub tables: Vec<u32>,
    pub fixed_point: bool,
    /// Registers that are never reused.
    pub pinned: Vec<Reg>,
    /// The register of each IR value.
    pub values: Vec<Option<Reg>>,
    pub offsets: Vec<u32>,
    pub misfits: Vec<Misfit>,
    /// Given to each step that is added.
    pub note: Note,
}

impl Code {
    pub(super) fn register(&mut self, kind: Kind) -> Reg {
        self.kinds.push(kind);
        Reg(self.kinds.len() - 1)
    }

    pub(super) fn constant(&mut self, bits: u32) -> Reg {
        let known = self.constants.get(&bits).copied();
        let register = known.unwrap_or_else(|| self.register(Kind::Constant(bits)));
        self.constants.insert(bits, register);
        register
    }

    pub(super) fn is_vector(&self, register: Reg) -> bool {
        self.kinds[register.0] == Kind::Vector
    }

    /// Adds a step, for the caller to finish.
    pub(super) fn push(&mut self, opcode: Opcode, variant: u8, sources: &[Reg]) -> &mut Operation {
        let (sources, note) = (sources.to_vec(), self.note);
        self.steps.push_mut(Operation {
            opcode,
            variant,
            result: None,
            sources,
            target: None,
            place: None,
            note,
        })
    }

    /// Adds a step with a result, which is a scalar if all of its sources are and `varies` is false.
    pub(super) fn define(&mut self, opcode: Opcode, variant: u8, sources: &[Reg], varies: bool) -> Reg {
        let vector = varies || sources.iter().any(|&source| self.is_vector(source));
        let result = self.register(if vector { Kind::Vector } else { Kind::Scalar });
        self.push(opcode, variant, sources).result = Some(result);
        result
    }

    /// Adds a step that depends on its sources alone.
    pub(super) fn compute(&mut self, opcode: Opcode, sources: &[Reg]) -> Reg {
        self.define(opcode, 0, sources, false)
    }

    /// For each step and for the end, whether a straight run of steps starts there. A barrier starts one.
    pub(super) fn leaders(&self) -> Vec<bool> {
        let mut leaders = vec![false; self.steps.len() + 1];
        leaders[0] = true;
        for (at, step) in self.steps.iter().enumerate() {
            leaders[at] |= step.opcode == Opcode::Barrier;
            if let Some(target) = step.target {
                leaders[target] = true;
                leaders[at + 1] = true;
            }
        }
        leaders
    }

    /// Removes the steps that are marked. Jumps to one go to the next that stays.
    pub(super) fn remove(&mut self, marked: &[bool]) {
        let mut places = vec![0];
        places.extend(marked.iter().scan(0, |kept, &gone| {
            *kept += usize::from(!gone);
            Some(*kept)
        }));
        let mut marks = marked.iter();
        self.steps.retain(|_| marks.next() == Some(&false));
        self.steps.iter_mut().for_each(|step| step.target = step.target.map(|target| places[target]));
    }
}
