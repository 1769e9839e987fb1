//! Turns structured SPIR-V control flow into nested statements, and inlines calls.
//!
//! Each construct opens a block for the place where it ends, so that a branch there is a break. Any
//! other branch leads to code that has no second way in, which is written on the spot.

use rspirv::dr::{Function, Instruction, Module, Operand};
use rspirv::spirv::{Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Pointer;
use super::values::misfit;
use super::{Lowering, Scalars, unsupported};
use crate::error::{Error, Result};
use crate::ir::{Binary, Label, Origin, Stmt, StmtKind, Unary, Value};
use crate::limits::NESTING;
use crate::source::Position;
use crate::spirv::{InstructionExt, malformed};

#[derive(Clone, Copy)]
struct Block<'a> {
    instructions: &'a [Instruction],
    /// Instructions in all the blocks before it.
    number: u32,
    /// The last source position before it.
    position: Option<Position>,
}

/// A module's code by id.
pub(super) struct Code<'a> {
    pub(super) globals: FxHashMap<Word, &'a Instruction>,
    functions: FxHashMap<Word, &'a Function>,
    blocks: FxHashMap<Word, Block<'a>>,
}

impl<'a> Code<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        let (mut blocks, mut number) = (FxHashMap::default(), 0);
        for function in &module.functions {
            let mut position = None;
            for block in &function.blocks {
                let instructions = &block.instructions[..];
                blocks.insert(block.label_id().unwrap_or(0), Block { instructions, number, position });
                number += instructions.len() as u32;
                position = instructions.iter().rev().find_map(Position::of).or(position);
            }
        }
        Self {
            globals: module.types_global_values.iter().map(|global| (global.id(), global)).collect(),
            functions: module.functions.iter().map(|f| (f.def_id().unwrap_or(0), f)).collect(),
            blocks,
        }
    }
}

/// What is known inside one inlined call.
#[derive(Default)]
pub(super) struct Frame {
    pub(super) values: FxHashMap<Word, Scalars>,
    pub(super) pointers: FxHashMap<Word, Pointer>,
    /// The variables through which each phi gets its value.
    phis: FxHashMap<Word, Scalars>,
    /// The break that stands for a branch to each block where an open construct goes on.
    exits: FxHashMap<Word, Label>,
    /// The targets of all such breaks so far, in order.
    taken: Vec<Word>,
    written: FxHashSet<Word>,
    result: Scalars,
    /// Where the call is. Code that has no place of its own, as that of textures has not, counts as being there.
    called_at: Option<Position>,
}

/// The key in [`Frame::exits`] for returning; no block has this id.
const RETURN: Word = 0;

pub(super) enum Argument {
    Data(Scalars),
    Pointer(Pointer),
}

struct Case {
    target: Word,
    matches: Value,
    body: Vec<Stmt>,
    /// The case that it falls into.
    next: Option<usize>,
}

fn unstructured() -> Error {
    malformed("its control flow is not structured")
}

impl<'a> Lowering<'a> {
    /// Writes a function's body, and gives the variables that hold its result afterwards.
    pub(super) fn inline(&mut self, id: Word, arguments: Vec<Argument>) -> Result<Scalars> {
        let function = *self.code.functions.get(&id).ok_or_else(misfit)?;
        let caller =
            std::mem::replace(&mut self.frame, Frame { called_at: self.position, ..Frame::default() });
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            match argument {
                Argument::Data(data) => self.define(parameter, data)?,
                Argument::Pointer(pointer) => _ = self.frame.pointers.insert(parameter.id(), pointer),
            }
        }
        let returns = function.def.as_ref().map_or(0, InstructionExt::ty);
        if self.shader.index.is_sized(returns) {
            self.frame.result = self.variables(returns)?;
        }
        let first = function.blocks.first().and_then(|block| block.label_id()).ok_or_else(misfit)?;
        self.construct(RETURN, StmtKind::Block, |this| this.chain(first))?;
        Ok(std::mem::replace(&mut self.frame, caller).result)
    }

    pub(super) fn call(&mut self, call: &Instruction) -> Result<()> {
        let argument = |id| match self.shader.index.pointee(id) {
            Some(_) => self.pointer(id).map(Argument::Pointer),
            None => self.data(id).map(Argument::Data),
        };
        let arguments = call.args().skip(1).map(argument).collect::<Result<_>>()?;
        let position = self.position;
        let result = self.inline(call.arg(0), arguments)?;
        self.position = position;
        if result.is_empty() {
            return Ok(());
        }
        let data: Scalars = result.iter().map(|&variable| self.b.copy(variable)).collect();
        self.define(call, data)
    }

    /// Writes a block or loop that a branch to `end` leaves. Gives `end` if there is such a branch.
    fn construct(
        &mut self,
        end: Word,
        kind: fn(Label, Vec<Stmt>) -> StmtKind,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Option<Word>> {
        let (label, mark) = (self.b.label(), self.frame.taken.len());
        // An outer construct that goes on at the same block keeps it.
        let owned = *self.frame.exits.entry(end).or_insert(label) == label;
        let body = self.collect(fill)?;
        self.b.push(kind(label, body));
        if owned {
            self.frame.exits.remove(&end);
        }
        Ok(Some(end).filter(|end| owned && self.frame.taken[mark..].iter().rev().any(|to| to == end)))
    }

    /// Writes a block and all that follows it, up to the breaks that end it.
    fn chain(&mut self, first: Word) -> Result<()> {
        self.depth += 1;
        if self.depth > NESTING {
            return Err(Error::new(format!(
                "branches, loops and calls nest deeper than the limit of {NESTING}"
            )));
        }
        let mut next = Some(first);
        while let Some(id) = next {
            let block = *self.code.blocks.get(&id).ok_or_else(misfit)?;
            if !self.frame.written.insert(id) {
                return Err(unstructured());
            }
            let merge =
                block.instructions.iter().find(|i| matches!(i.op(), Op::LoopMerge | Op::SelectionMerge));
            next = match merge {
                Some(merge) if merge.op() == Op::LoopMerge => self.repeat(id, block, merge)?,
                Some(merge) => {
                    let last = self.straight_line(block)?;
                    self.construct(merge.arg(0), StmtKind::Block, |this| this.finish(id, last))?
                }
                None => {
                    let last = self.straight_line(block)?;
                    self.terminator(id, last)?
                }
            };
        }
        self.depth -= 1;
        Ok(())
    }

    fn repeat(&mut self, header: Word, block: Block<'a>, merge: &Instruction) -> Result<Option<Word>> {
        let position =
            block.instructions.iter().find_map(Position::of).or(block.position).or(self.frame.called_at);
        self.b.origin = Origin { line: position.map_or(0, |at| at.line), instruction: block.number + 1 };
        let body = |this: &mut Self| {
            let last = this.straight_line(block)?;
            this.finish(header, last)
        };
        let iteration = |this: &mut Self| match this.construct(merge.arg(1), StmtKind::Block, body)? {
            Some(continuing) => this.chain(continuing),
            None => Ok(()),
        };
        self.construct(merge.arg(0), StmtKind::Loop, |this| {
            this.construct(header, StmtKind::Block, iteration).map(drop)
        })
    }

    /// Writes a block's instructions but for the last, which it gives.
    fn straight_line(&mut self, block: Block<'a>) -> Result<&'a Instruction> {
        self.spend(block.instructions.len())?;
        self.position = block.position.or(self.frame.called_at);
        for (instruction, n) in block.instructions.iter().zip(1..) {
            self.position = Position::of(instruction).or(self.position);
            self.b.origin =
                Origin { line: self.position.map_or(0, |at| at.line), instruction: block.number + n };
            match instruction.op() {
                _ if n as usize == block.instructions.len() => return Ok(instruction),
                Op::Line | Op::NoLine | Op::Nop | Op::LoopMerge | Op::SelectionMerge => {}
                Op::Phi => {
                    let variables = self.phi(instruction)?;
                    let data: Scalars = variables.iter().map(|&variable| self.b.copy(variable)).collect();
                    self.define(instruction, data)?;
                }
                Op::FunctionCall => self.call(instruction)?,
                _ => self.instruction(instruction)?,
            }
        }
        Err(unstructured())
    }

    fn phi(&mut self, phi: &Instruction) -> Result<Scalars> {
        if !self.frame.phis.contains_key(&phi.id()) {
            let variables = self.variables(phi.ty())?;
            self.frame.phis.insert(phi.id(), variables);
        }
        Ok(self.frame.phis[&phi.id()].clone())
    }

    fn assign(&mut self, variables: &[Value], id: Word) -> Result<()> {
        for (&variable, &value) in variables.iter().zip(&*self.data(id)?) {
            self.b.push(StmtKind::Set(variable, value));
        }
        Ok(())
    }

    fn set_phis(&mut self, from: Word, to: Word) -> Result<()> {
        let code = self.code.blocks.get(&to).ok_or_else(misfit)?.instructions.iter();
        for phi in code.take_while(|i| matches!(i.op(), Op::Phi | Op::Line | Op::NoLine)) {
            self.spend(phi.operands.len() / 16 + 1)?;
            if phi.op() == Op::Phi {
                let pair = (0..phi.operands.len()).step_by(2).find(|&n| phi.arg(n + 1) == from);
                let variables = self.phi(phi)?;
                self.assign(&variables, phi.arg(pair.ok_or_else(misfit)?))?;
            }
        }
        Ok(())
    }

    /// Breaks if `to` ends an open construct; otherwise gives it, to be written next.
    fn go_to(&mut self, to: Word) -> Option<Word> {
        let Some(&label) = self.frame.exits.get(&to) else { return Some(to) };
        self.frame.taken.push(to);
        self.b.push(StmtKind::Break(label));
        None
    }

    fn branch(&mut self, from: Word, to: Word) -> Result<Option<Word>> {
        self.set_phis(from, to)?;
        Ok(self.go_to(to))
    }

    /// Writes a block's last instruction and all that follows it.
    fn finish(&mut self, id: Word, last: &Instruction) -> Result<()> {
        self.terminator(id, last)?.map_or(Ok(()), |next| self.chain(next))
    }

    fn arm(&mut self, from: Word, to: Word) -> Result<Vec<Stmt>> {
        self.collect(|this| this.branch(from, to)?.map_or(Ok(()), |next| this.chain(next)))
    }

    /// Writes a block's last instruction, and gives the block to go on with in the same list.
    fn terminator(&mut self, id: Word, last: &Instruction) -> Result<Option<Word>> {
        match last.op() {
            Op::Branch => self.branch(id, last.arg(0)),
            Op::BranchConditional => {
                let (condition, yes, no) = (self.scalar(last.arg(0))?, last.arg(1), last.arg(2));
                let exits = |target| self.frame.exits.contains_key(&target);
                let (then, otherwise, next) = match (exits(yes), exits(no)) {
                    _ if yes == no => return self.branch(id, yes),
                    (true, false) => (self.arm(id, yes)?, Vec::new(), Some(no)),
                    (false, true) => (Vec::new(), self.arm(id, no)?, Some(yes)),
                    _ => (self.arm(id, yes)?, self.arm(id, no)?, None),
                };
                self.b.push(StmtKind::If(condition, then, otherwise));
                next.map_or(Ok(None), |next| self.branch(id, next))
            }
            Op::Switch => self.switch(id, last).map(|()| None),
            Op::ReturnValue => {
                self.assign(&self.frame.result.clone(), last.arg(0))?;
                Ok(self.go_to(RETURN))
            }
            Op::Return | Op::Unreachable => Ok(self.go_to(RETURN)),
            op => Err(unsupported(format!("Op{op:?}"))),
        }
    }

    /// Each distinct target of a switch, the default's last, with the condition for starting there.
    fn cases(&mut self, switch: &Instruction) -> Result<Vec<Case>> {
        let (selector, default) = (self.data(switch.arg(0))?, switch.arg(1));
        let mask = u32::MAX >> (32 - self.bits_of(switch.arg(0))?.min(32));
        let (mut cases, mut positions) = (Vec::<Case>::new(), FxHashMap::default());
        let mut any = self.b.bool(false);
        for n in (2..switch.operands.len()).step_by(2).filter(|&n| switch.arg(n + 1) != default) {
            let target = switch.arg(n + 1);
            let matches = match (&switch.operands[n], &selector[..]) {
                (&Operand::LiteralBit32(case), &[word]) => self.b.with_word(Binary::Eq, word, case & mask),
                (&Operand::LiteralBit64(case), &[low, high]) => {
                    let case = self.b.wide(case);
                    self.b.are_equal([low, high], case)
                }
                _ => return Err(misfit()),
            };
            any = self.b.binary(Binary::Or, any, matches);
            let position = *positions.entry(target).or_insert(cases.len());
            match cases.get_mut(position) {
                Some(case) => case.matches = self.b.binary(Binary::Or, case.matches, matches),
                None => cases.push(Case { target, matches, body: Vec::new(), next: None }),
            }
        }
        cases.push(Case {
            target: default,
            matches: self.b.unary(Unary::Not, any),
            body: Vec::new(),
            next: None,
        });
        Ok(cases)
    }

    /// Writes one `if` for each case. A case that falls through comes right before the one that it falls
    /// into, whose condition includes its own, so a long switch does not nest.
    fn switch(&mut self, id: Word, switch: &Instruction) -> Result<()> {
        let mut cases = self.cases(switch)?;
        let mut starts = FxHashMap::default();
        for (n, case) in cases.iter().enumerate() {
            self.set_phis(id, case.target)?;
            if !self.frame.exits.contains_key(&case.target) {
                let label = self.b.label();
                self.frame.exits.insert(case.target, label);
                starts.insert(case.target, (n, label));
            }
        }
        for case in &mut cases {
            let (target, mark) = (case.target, self.frame.taken.len());
            let own = starts.get(&target).and_then(|_| self.frame.exits.remove(&target));
            case.body = self.collect(|this| this.go_to(target).map_or(Ok(()), |next| this.chain(next)))?;
            self.frame.exits.extend(own.map(|label| (target, label)));
            let mut falls =
                self.frame.taken[mark..].iter().filter(|&&to| to != target).filter_map(|to| starts.get(to));
            if let Some(&(next, label)) = falls.next() {
                if falls.any(|&(other, _)| other != next) {
                    return Err(unstructured());
                }
                let kind = StmtKind::Block(label, std::mem::take(&mut case.body));
                (case.body, case.next) = (vec![Stmt { kind, origin: self.b.origin }], Some(next));
            }
        }
        starts.keys().for_each(|target| _ = self.frame.exits.remove(target));
        let entered: FxHashSet<usize> = cases.iter().filter_map(|case| case.next).collect();
        if entered.len() != cases.iter().filter(|case| case.next.is_some()).count() {
            return Err(unstructured());
        }
        let mut left = cases.len();
        for head in (0..cases.len()).filter(|n| !entered.contains(n)) {
            let (mut next, mut matches) = (Some(head), self.b.bool(false));
            while let Some(case) = next.map(|n| &mut cases[n]) {
                (next, left) = (case.next, left - 1);
                let body = std::mem::take(&mut case.body);
                if left == 0 {
                    self.b.list.extend(body);
                } else {
                    matches = self.b.binary(Binary::Or, matches, case.matches);
                    self.b.push(StmtKind::If(matches, body, Vec::new()));
                }
            }
        }
        if left == 0 { Ok(()) } else { Err(unstructured()) }
    }
}
