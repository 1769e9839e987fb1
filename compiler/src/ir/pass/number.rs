//! Value numbering: one forward walk that forwards variables, shares equal operations, learns from
//! conditions, and drops the bounds that it can prove. `fold` and `address` have the algebra.
//!
//! Afterwards only a `Copy` reads a variable.

use std::mem::{replace, take};

use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::{Effects, Region, is_shared};
use super::range::Range;
use super::unroll;
use crate::ir::{Address, Binary, Builder, Def, Kernel, Op, Stmt, StmtKind, Type, Unary, Value, leaves};

/// How far into a tree of `and`, `or` and `not` a condition is taken apart.
const CONDITION_DEPTH: u32 = 5;

/// An operation, its type, and for a load the time of the last write that it could see.
type Key = (Op, Type, u32);

/// How to forget one thing that holds only in the present list.
enum Undo {
    Available(Key),
    Holds(Value, Option<Value>),
    Range(Value, Range),
    Below(Value, Value),
}

pub(super) struct Numbering<'a> {
    pub(super) b: Builder,
    /// For an old temporary its replacement, and for a variable what it is known to hold.
    holds: Vec<Option<Value>>,
    /// New temporaries are numbered from here.
    first: usize,
    /// The definition and range of each new temporary; nothing for a new constant.
    made: Vec<Option<(Op, Range)>>,
    available: FxHashMap<Key, Value>,
    /// Pairs whose first is known to be below the second, unsigned.
    below: FxHashSet<(Value, Value)>,
    undo: Vec<Undo>,
    clock: u32,
    written: FxHashMap<Region, u32>,
    synchronised: u32,
    /// Variables that an earlier walk proved never negative.
    natural: &'a [bool],
    /// Variables for which this walk has met nothing to the contrary.
    stays_natural: Vec<bool>,
    /// Statements that unrolling may still add.
    room: usize,
}

/// `natural` carries what is proved of variables from one run to the next.
pub(super) fn run(kernel: &mut Kernel, natural: &mut Vec<bool>, room: usize) {
    let (body, first) = (take(&mut kernel.body), kernel.values.len());
    natural.resize(first, false);
    let mut numbering = Numbering {
        stays_natural: kernel.values.iter().map(|v| v.def == Def::Variable && v.ty == Type::Word).collect(),
        b: Builder::new(take(kernel)),
        holds: vec![None; first],
        first,
        made: Vec::new(),
        available: FxHashMap::default(),
        below: FxHashSet::default(),
        undo: Vec::new(),
        clock: 0,
        written: FxHashMap::default(),
        synchronised: 0,
        natural,
        room,
    };
    let body = numbering.scope(body, None);
    let Numbering { b, stays_natural, .. } = numbering;
    natural.iter_mut().zip(stays_natural).for_each(|(natural, stays)| *natural |= stays);
    *kernel = Kernel { body, ..b.kernel };
}

impl Numbering<'_> {
    fn made(&self, value: Value) -> Option<&(Op, Range)> {
        self.made.get(value.index().checked_sub(self.first)?)?.as_ref()
    }

    pub(super) fn definition(&self, value: Value) -> Option<&Op> {
        self.made(value).map(|(op, _)| op)
    }

    pub(super) fn range(&self, value: Value) -> Range {
        match self.b.kernel.constant(value) {
            Some(bits) => Range::new(bits, bits),
            None => self.made(value).map_or(Range::ANY, |(_, range)| *range),
        }
    }

    pub(super) fn is_below(&self, a: Value, b: Value) -> bool {
        self.range(a).high < self.range(b).low || self.below.contains(&(a, b))
    }

    /// Rewrites a nested list, in which a condition may be known.
    fn scope(&mut self, list: Vec<Stmt>, given: Option<(Value, bool)>) -> Vec<Stmt> {
        let (outer, mark) = (take(&mut self.b.list), self.undo.len());
        if let Some((condition, truth)) = given {
            self.assume(condition, truth, CONDITION_DEPTH);
        }
        self.statements(list);
        for undo in self.undo.split_off(mark).into_iter().rev() {
            match undo {
                Undo::Available(key) => _ = self.available.remove(&key),
                Undo::Holds(variable, old) => self.holds[variable.index()] = old,
                Undo::Range(value, old) => _ = self.set_range(value, old),
                Undo::Below(a, b) => _ = self.below.remove(&(a, b)),
            }
        }
        replace(&mut self.b.list, outer)
    }

    fn statements(&mut self, list: Vec<Stmt>) {
        for Stmt { mut kind, origin } in list {
            self.b.origin = origin;
            kind.operands_mut(&mut |value| *value = self.read(*value));
            match kind {
                StmtKind::If(condition, then, otherwise) => self.branch(condition, then, otherwise),
                StmtKind::Block(..) | StmtKind::Loop(..) => self.labelled(kind),
                kind => self.simple(kind),
            }
            if leaves(&self.b.list) {
                break;
            }
        }
    }

    fn labelled(&mut self, mut kind: StmtKind) {
        let origin = self.b.origin;
        if let StmtKind::Loop(label, body) = &mut kind {
            let (kernel, holds) = (&self.b.kernel, &self.holds);
            let known = |value: Value| kernel.constant(holds[value.index()].unwrap_or(value));
            if let Some(copies) = unroll::copies(kernel, body, &mut self.room, known) {
                kind = unroll::peel(&mut self.b, *label, take(body), copies);
            }
        }
        let repeats = matches!(kind, StmtKind::Loop(..));
        for body in kind.lists_mut() {
            let effects = Effects::of(&self.b.kernel, body);
            if repeats {
                self.forget(&effects);
            }
            *body = self.scope(take(body), None);
            self.forget(&effects);
        }
        self.b.list.push(Stmt { kind, origin });
    }

    fn simple(&mut self, mut kind: StmtKind) {
        if let Some(address) = kind.address_mut() {
            self.simplify_address(address);
        }
        match kind {
            StmtKind::Let(old, Op::Atomic(atomic, address)) => {
                self.synchronised = self.tick();
                self.holds[old.index()] = Some(self.emit(Type::Word, Op::Atomic(atomic, address)));
            }
            StmtKind::Let(old, op @ Op::Subgroup(_)) => {
                self.holds[old.index()] = Some(self.emit(self.b.kernel[old].ty, op));
            }
            StmtKind::Let(old, op) => {
                let new = self.op(self.b.kernel[old].ty, op);
                self.holds[old.index()] = Some(new);
                self.b.kernel.name(new, self.b.kernel[old].symbol.clone());
            }
            StmtKind::Set(variable, value) if self.holds[variable.index()] == Some(value) => {}
            StmtKind::Set(variable, value) => {
                self.stays_natural[variable.index()] &= self.keeps_natural(variable, value);
                self.hold(variable, Some(value));
                self.b.push(kind);
            }
            StmtKind::Store(ref address, _) => {
                let now = self.tick();
                self.written.insert(Region::of(&self.b.kernel, address.memory), now);
                self.b.push(kind);
            }
            StmtKind::Barrier(_) | StmtKind::SubgroupBarrier | StmtKind::Fence(_) => {
                self.synchronised = self.tick();
                self.b.push(kind);
            }
            _ => self.b.push(kind),
        }
    }

    fn branch(&mut self, condition: Value, then: Vec<Stmt>, otherwise: Vec<Stmt>) {
        if let Some(bits) = self.b.kernel.constant(condition) {
            return self.statements(if bits != 0 { then } else { otherwise });
        }
        if let Some(&Op::Unary(Unary::Not, inverse)) = self.definition(condition) {
            return self.branch(inverse, otherwise, then);
        }
        let origin = self.b.origin;
        let then = self.scope(then, Some((condition, true)));
        let otherwise = self.scope(otherwise, Some((condition, false)));
        for (arm, truth) in [(&then, true), (&otherwise, false)] {
            if leaves(arm) {
                self.assume(condition, !truth, CONDITION_DEPTH);
            } else {
                self.forget(&Effects::of(&self.b.kernel, arm));
            }
        }
        self.b.list.push(Stmt { kind: StmtKind::If(condition, then, otherwise), origin });
    }

    fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }

    fn hold(&mut self, variable: Value, value: Option<Value>) {
        let old = replace(&mut self.holds[variable.index()], value);
        self.undo.push(Undo::Holds(variable, old));
    }

    fn forget(&mut self, effects: &Effects) {
        effects.variables.iter().for_each(|&variable| self.hold(variable, None));
        let now = self.tick();
        self.written.extend(effects.regions.iter().map(|&region| (region, now)));
        if effects.synchronises {
            self.synchronised = now;
        }
    }

    /// The new constant or temporary for an old operand.
    fn read(&mut self, old: Value) -> Value {
        let ty = self.b.kernel[old].ty;
        let value = match self.holds[old.index()] {
            Some(value) => value,
            None if self.b.kernel.is_variable(old) => {
                let copy = self.emit(ty, Op::Copy(old));
                if self.natural[old.index()] {
                    self.set_range(copy, Range::NATURAL);
                }
                self.hold(old, Some(copy));
                copy
            }
            None => old,
        };
        self.range(value).single().map_or(value, |bits| self.b.constant(ty, bits))
    }

    /// Whether `value` is not negative, provided that `variable` never was before.
    fn keeps_natural(&self, variable: Value, value: Value) -> bool {
        let Some(&Op::Binary(Binary::Add, old, step)) = self.definition(value) else {
            return self.range(value).is_natural();
        };
        let (old_high, step) = (self.range(old).signed_high, self.range(step));
        self.range(value).is_natural()
            || self.definition(old) == Some(&Op::Copy(variable))
                && step.is_natural()
                && old_high.checked_add(step.signed_high).is_some()
    }

    /// The value of a pure operation or load on new operands, computed here only if it has to be.
    pub(super) fn op(&mut self, ty: Type, op: Op) -> Value {
        let op = match self.fold(ty, op) {
            Op::Copy(value) => return value,
            op => op,
        };
        if let Some(bits) = self.range_of(ty, &op).single() {
            return self.b.constant(ty, bits);
        }
        let mut time = 0;
        if let Op::Load(Address { memory, .. }) = op {
            let written = self.written.get(&Region::of(&self.b.kernel, memory)).copied().unwrap_or(0);
            time = if is_shared(&self.b.kernel, memory) { written.max(self.synchronised) } else { written };
        }
        let key = (op, ty, time);
        if let Some(&value) = self.available.get(&key) {
            return value;
        }
        let value = self.emit(ty, key.0.clone());
        self.available.insert(key.clone(), value);
        self.undo.push(Undo::Available(key));
        value
    }

    fn range_of(&self, ty: Type, op: &Op) -> Range {
        match ty {
            Type::Word => Range::of(op, self.b.kernel.workgroup_size, |value| self.range(value)),
            _ => Range::ANY,
        }
    }

    fn emit(&mut self, ty: Type, op: Op) -> Value {
        let range = self.range_of(ty, &op);
        let value = self.b.op(ty, op.clone());
        self.made.resize(value.index() - self.first, None);
        self.made.push(Some((op, range)));
        value
    }

    fn set_range(&mut self, value: Value, range: Range) -> Option<Range> {
        let (_, old) = self.made.get_mut(value.index().checked_sub(self.first)?)?.as_mut()?;
        Some(replace(old, range))
    }

    fn narrow(&mut self, value: Value, range: Range) {
        if let Some(old) = self.set_range(value, self.range(value).meet(range)) {
            self.undo.push(Undo::Range(value, old));
        }
    }

    /// Records what follows from a condition, for the rest of the present list.
    fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        use Binary::*;
        let bits = if truth { u32::MAX } else { 0 };
        self.narrow(condition, Range::new(bits, bits));
        let Some(depth) = depth.checked_sub(1) else { return };
        match (self.definition(condition), truth) {
            (Some(&Op::Unary(Unary::Not, a)), _) => self.assume(a, !truth, depth),
            (Some(&Op::Binary(And, a, b)), true) | (Some(&Op::Binary(Or, a, b)), false) => {
                self.assume(a, truth, depth);
                self.assume(b, truth, depth);
            }
            (Some(&Op::Binary(Eq, a, b)), true) | (Some(&Op::Binary(Ne, a, b)), false) => {
                self.narrow(a, self.range(b));
            }
            (Some(&Op::Binary(op @ (ULt | ULe | SLt | SLe), a, b)), _) => {
                let (less, more) = if truth { (a, b) } else { (b, a) };
                self.assume_order(less, more, matches!(op, ULt | SLt) == truth, matches!(op, SLt | SLe));
            }
            _ => {}
        }
    }

    fn assume_order(&mut self, less: Value, more: Value, strictly: bool, signed: bool) {
        let gap = u32::from(strictly);
        if signed {
            let signed_high = self.range(more).signed_high.saturating_sub_unsigned(gap);
            self.narrow(less, Range { signed_high, ..Range::ANY });
            if !self.range(less).is_natural() {
                return;
            }
            self.narrow(more, Range::NATURAL);
        }
        self.narrow(less, Range::new(0, self.range(more).high.saturating_sub(gap)));
        self.narrow(more, Range::new(self.range(less).low.saturating_add(gap), u32::MAX));
        if strictly && self.below.insert((less, more)) {
            self.undo.push(Undo::Below(less, more));
        }
    }
}
