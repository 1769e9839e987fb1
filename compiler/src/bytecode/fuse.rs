//! Merges a step into the one that uses it, where the interpreter then makes one pass over the lanes for two.
//!
//! No fusion changes a result.

use kernlet_core::bytecode::{Comparison, Memory, Opcode};

use super::code::{Code, Kind, Operation, Place, Reg};

/// How many steps back a partner is looked for. It bounds the time taken, and how much longer a value lives.
const REACH: usize = 64;

struct Fuser<'a> {
    code: &'a mut Code,
    leaders: Vec<bool>,
    gone: Vec<bool>,
    /// How many steps read and write each register.
    reads: Vec<u32>,
    writes: Vec<u32>,
}

pub(super) fn fuse(code: &mut Code) {
    let (mut reads, mut writes) = (vec![0; code.kinds.len()], vec![0; code.kinds.len()]);
    for step in &code.steps {
        step.reads().for_each(|register| reads[register.0] += 1);
        step.result.iter().for_each(|register| writes[register.0] += 1);
    }
    let (leaders, gone) = (code.leaders(), vec![false; code.steps.len()]);
    let mut fuser = Fuser { code, leaders, gone, reads, writes };
    // An addition is better folded into an access, which does it for nothing, than into a multiplication.
    for pass in
        [Fuser::addend, Fuser::decode, Fuser::multiply_add, Fuser::negation, Fuser::branch, Fuser::assignment]
    {
        for at in 0..fuser.gone.len() {
            while !fuser.gone[at] && pass(&mut fuser, at).is_some() {}
        }
    }
    let Fuser { code, mut gone, .. } = fuser;
    let mut next = gone.len();
    for (at, step) in code.steps.iter().enumerate().rev() {
        gone[at] |= step.target.is_some_and(|target| (at + 1..=next).contains(&target));
        next = if gone[at] { next } else { at };
    }
    code.remove(&gone);
}

impl Fuser<'_> {
    /// The only step that writes `register`, if it comes shortly before `at` with no jump or label between.
    fn writer(&self, register: Reg, at: usize) -> Option<usize> {
        let mut straight =
            (at.saturating_sub(REACH)..at).rev().take_while(|&earlier| !self.leaders[earlier + 1]);
        let writes =
            |&earlier: &usize| !self.gone[earlier] && self.code.steps[earlier].result == Some(register);
        straight.find(writes).filter(|_| self.writes[register.0] == 1)
    }

    fn between(&self, from: usize, to: usize) -> impl Iterator<Item = &Operation> {
        (from + 1..to).filter(|&at| !self.gone[at]).map(|at| &self.code.steps[at])
    }

    /// Like [`writer`](Self::writer), if that step's sources still hold the same values at `at`.
    fn formula(&self, register: Reg, at: usize) -> Option<(usize, Operation)> {
        let from = self.writer(register, at)?;
        let step = &self.code.steps[from];
        let spoils = |other: &Operation| other.result.is_some_and(|result| step.sources.contains(&result));
        (!spoils(step) && !self.between(from, at).any(spoils)).then(|| (from, step.clone()))
    }

    /// Changes the step at `at` so that it no longer needs the one at `from`, which goes if nothing else does.
    fn absorb(&mut self, at: usize, from: usize, change: impl FnOnce(&mut Operation)) -> Option<()> {
        self.edit(at, change);
        if self.reads[self.code.steps[from].result?.0] == 0 {
            self.discard(from);
        }
        Some(())
    }

    fn edit(&mut self, at: usize, change: impl FnOnce(&mut Operation)) {
        let step = &mut self.code.steps[at];
        step.reads().for_each(|register| self.reads[register.0] -= 1);
        change(step);
        step.reads().for_each(|register| self.reads[register.0] += 1);
    }

    fn discard(&mut self, at: usize) {
        self.code.steps[at].reads().for_each(|register| self.reads[register.0] -= 1);
        self.gone[at] = true;
    }

    /// `i = x + scalar; access[i]`.
    fn addend(&mut self, at: usize) -> Option<()> {
        let step = &self.code.steps[at];
        let place = step.place.filter(|place| self.code.kinds[place.addend.0] == Kind::Constant(0))?;
        let (from, sum) = self.formula(step.sources[0], at).filter(|(_, sum)| sum.opcode == Opcode::Add)?;
        let scalar = sum.sources.iter().position(|&source| !self.code.is_vector(source))?;
        self.absorb(at, from, |step| {
            step.sources[0] = sum.sources[1 - scalar];
            step.place = Some(Place { addend: sum.sources[scalar], ..place });
        })
    }

    /// `x = binding[i]; y = x` as a number.
    fn decode(&mut self, at: usize) -> Option<()> {
        let step = &self.code.steps[at];
        let (Opcode::Recode, &[raw, from, to]) = (step.opcode, &step.sources[..]) else { return None };
        let load = self.writer(raw, at).filter(|_| self.reads[raw.0] == 1)?;
        let Operation { opcode: Opcode::Load, variant: 0, place: Some(place), .. } = self.code.steps[load]
        else {
            return None;
        };
        let Memory::Binding(slot @ 0..31) = place.memory else { return None };
        if [from, to].map(|encoding| self.code.kinds[encoding.0]) != [1 << slot, 0].map(Kind::Constant) {
            return None;
        }
        self.code.steps[load].variant = 1;
        self.code.steps[load].result = self.code.steps[at].result;
        self.discard(at);
        Some(())
    }

    /// `x = a × b; y = x + c`. In floats the IR has decided this, since there it changes the rounding.
    fn multiply_add(&mut self, at: usize) -> Option<()> {
        let step = &self.code.steps[at];
        let (multiply, fused) = match step.opcode {
            Opcode::Add => (Opcode::Mul, Opcode::MulAdd),
            Opcode::FAdd if self.code.fixed_point => (Opcode::FMul, Opcode::FMulAdd),
            _ => return None,
        };
        let vector = self.code.is_vector(step.result?);
        let (from, sources) = (0..2).find_map(|side| {
            let term = step.sources[side];
            let (from, product) = self.formula(term, at)?;
            (product.opcode == multiply && self.reads[term.0] == 1 && self.code.is_vector(term) == vector)
                .then(|| (from, vec![product.sources[0], product.sources[1], step.sources[1 - side]]))
        })?;
        self.absorb(at, from, |step| (step.opcode, step.sources) = (fused, sources))
    }

    /// A branch on a negated truth value. It comes before `branch`, which may leave any word as the condition.
    fn negation(&mut self, at: usize) -> Option<()> {
        let step = &self.code.steps[at];
        let (Opcode::Branch, &[condition]) = (step.opcode, &step.sources[..]) else { return None };
        let (from, not) = self.formula(condition, at).filter(|(_, not)| not.opcode == Opcode::Not)?;
        self.absorb(at, from, |step| (step.variant, step.sources) = (step.variant ^ 1, not.sources))
    }

    /// A branch on a comparison with 0, or on a comparison of scalars.
    fn branch(&mut self, at: usize) -> Option<()> {
        let step = &self.code.steps[at];
        let (Opcode::Branch, &[condition]) = (step.opcode, &step.sources[..]) else { return None };
        let (from, test) = self.formula(condition, at)?;
        let (unless, zero) =
            (step.variant == 1, test.sources.iter().position(|s| self.code.kinds[s.0] == Kind::Constant(0)));
        let plain = |source, unless| (Opcode::Branch, u8::from(unless), vec![source]);
        let (opcode, variant, sources) = match (test.opcode, zero, &test.sources[..]) {
            (Opcode::Eq | Opcode::Ne, Some(zero), sources) => {
                plain(sources[1 - zero], unless != (test.opcode == Opcode::Eq))
            }
            (opcode, _, &[a, b]) if !self.code.is_vector(a) && !self.code.is_vector(b) => {
                let (same, opposite) = match opcode {
                    Opcode::Eq => (Comparison::Eq, Comparison::Ne),
                    Opcode::Ne => (Comparison::Ne, Comparison::Eq),
                    Opcode::ULt => (Comparison::ULt, Comparison::ULe),
                    Opcode::ULe => (Comparison::ULe, Comparison::ULt),
                    Opcode::SLt => (Comparison::SLt, Comparison::SLe),
                    Opcode::SLe => (Comparison::SLe, Comparison::SLt),
                    _ => return None,
                };
                let (comparison, sources) = if unless { (opposite, vec![b, a]) } else { (same, vec![a, b]) };
                (Opcode::BranchCompare, comparison as u8, sources)
            }
            _ => return None,
        };
        self.absorb(at, from, |step| (step.opcode, step.variant, step.sources) = (opcode, variant, sources))
    }

    /// `x = …; variable = x`.
    fn assignment(&mut self, at: usize) -> Option<()> {
        let step = &self.code.steps[at];
        let (Opcode::Move, Some(variable), &[value]) = (step.opcode, step.result, &step.sources[..]) else {
            return None;
        };
        let from = self.writer(value, at).filter(|_| self.reads[value.0] == 1)?;
        let touches =
            |other: &Operation| other.result == Some(variable) || other.reads().any(|read| read == variable);
        if self.code.is_vector(value) != self.code.is_vector(variable) || self.between(from, at).any(touches)
        {
            return None;
        }
        self.code.steps[from].result = Some(variable);
        self.discard(at);
        Some(())
    }
}
