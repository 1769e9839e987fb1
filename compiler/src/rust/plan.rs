//! Splits a kernel at its barriers into passes, each a loop over the invocations of a workgroup.
//!
//! The branches and loops that hold barriers stay outside the passes. They, and whatever else is the same for
//! all invocations, run once. A value that one pass leaves for another is computed again or kept in scratch.

use std::collections::BTreeSet;
use std::mem::take;
use std::slice::from_ref;

use rustc_hash::{FxHashMap, FxHashSet};

use super::converge::{converge, detach_tails, escapes, has_barrier};
use crate::ir::pass::Divergence;
use crate::ir::{
    Binary, Builtin, Def, Kernel, Label, MemoryId, Op, Origin, Space, Stmt, StmtKind, Value, walk,
};

/// The most operations that are repeated in each pass to spare keeping their result.
const REPEATED: u32 = 6;

/// What a workgroup does.
pub(super) enum Stage {
    /// Statements that run once.
    Once(Vec<Stmt>),
    /// Statements that every invocation runs before any goes on.
    Pass(Vec<Stmt>),
    If(Value, Vec<Stage>, Vec<Stage>),
    Block(Label, Vec<Stage>),
    Loop(Label, Origin, Vec<Stage>),
}

pub(super) struct Plan {
    pub steps: Vec<Stage>,
    /// For each value: whether it is computed once for the workgroup.
    pub once: Vec<bool>,
    /// The values that each invocation keeps from one pass to another.
    pub kept: BTreeSet<Value>,
    pub barriers: bool,
    /// A break to this means that only some invocations reached a barrier.
    pub fault: Option<Label>,
}

impl Plan {
    /// `merged` says that workgroups which follow one another along x run as one. The kernel may be rewritten.
    pub(super) fn new(kernel: &mut Kernel, merged: bool) -> Self {
        let barriers = kernel.body.iter().any(has_barrier);
        detach_tails(&mut kernel.body, &mut kernel.labels);
        let (mut once, mut fault) = (computed_once(kernel, barriers, merged), None);
        if !is_convergent(&kernel.body, &once) {
            fault = Some(converge(kernel));
            once = computed_once(kernel, barriers, merged);
        }
        let mut splitter =
            Splitter { kernel, once: &once, barriers, repeated: FxHashMap::default(), kept: BTreeSet::new() };
        let steps = splitter.list(&kernel.body);
        Self { steps, kept: splitter.kept, once, barriers, fault }
    }
}

/// Whether a statement outside all passes stays there, since it decides which barrier is next.
fn is_outer(stmt: &Stmt) -> bool {
    has_barrier(stmt) || escapes(from_ref(stmt))
}

fn is_convergent(list: &[Stmt], once: &[bool]) -> bool {
    list.iter().filter(|stmt| is_outer(stmt)).all(|Stmt { kind, .. }| {
        !matches!(kind, StmtKind::If(condition, ..) if !once[condition.index()])
            && kind.lists().all(|inner| is_convergent(inner, once))
    })
}

/// The uniform values that can be computed before the pass in which they are written.
fn computed_once(kernel: &Kernel, barriers: bool, merged: bool) -> Vec<bool> {
    let varies = |builtin| match builtin {
        Builtin::GroupId(axis) => merged && axis == 0,
        builtin => !matches!(builtin, Builtin::GroupCount(_) | Builtin::SubgroupSize),
    };
    let mut once: Vec<bool> = Divergence::of(kernel, &varies).values.iter().map(|varies| !varies).collect();
    let mut pending = Vec::new();
    find_tied(kernel, &kernel.body, barriers, &mut pending);
    let mut users = vec![Vec::new(); once.len()];
    walk(&kernel.body, &mut |Stmt { kind, .. }| {
        if let StmtKind::Let(value, _) | StmtKind::Set(value, _) = kind {
            kind.operands(&mut |operand| users[operand.index()].push(*value));
        }
    });
    while let Some(value) = pending.pop() {
        once[value.index()] = false;
        pending.append(&mut users[value.index()]);
    }
    once
}

/// Lists the values whose statements cannot leave their pass.
fn find_tied(kernel: &Kernel, list: &[Stmt], barriers: bool, tied: &mut Vec<Value>) {
    // Storage bindings may have the same bytes, so they count as one memory.
    let region =
        |memory: MemoryId| Some(memory).filter(|&m| !matches!(kernel[m].space, Space::Storage { .. }));
    let (mut written, mut fenced) = (FxHashSet::default(), false);
    for stmt in list {
        match &stmt.kind {
            kind if is_outer(stmt) => {
                kind.lists().for_each(|inner| find_tied(kernel, inner, barriers, tied));
                (written, fenced) = Default::default();
                continue;
            }
            StmtKind::Set(variable, _) if !barriers => tied.push(*variable),
            StmtKind::Let(value, Op::Load(address))
                if fenced || written.contains(&region(address.memory)) =>
            {
                tied.push(*value);
            }
            _ => {}
        }
        walk(from_ref(stmt), &mut |inner| {
            match &inner.kind {
                StmtKind::Store(address, _) => _ = written.insert(region(address.memory)),
                StmtKind::Let(_, Op::Atomic(..)) | StmtKind::Fence(_) => fenced = true,
                _ => {}
            }
            if let StmtKind::Let(value, _) | StmtKind::Set(value, _) = inner.kind
                && !std::ptr::eq(inner, stmt)
            {
                tied.push(value);
            }
        });
    }
}

struct Splitter<'a> {
    kernel: &'a Kernel,
    once: &'a [bool],
    barriers: bool,
    /// The temporaries that each pass computes for itself, with how many operations that takes.
    repeated: FxHashMap<Value, (&'a Stmt, u32)>,
    kept: BTreeSet<Value>,
}

impl<'a> Splitter<'a> {
    fn list(&mut self, list: &'a [Stmt]) -> Vec<Stage> {
        let (mut steps, mut before, mut pass) = (Vec::new(), Vec::new(), Vec::new());
        let mut read = FxHashSet::default();
        for stmt in list {
            let outer = is_outer(stmt);
            if outer || matches!(stmt.kind, StmtKind::Set(v, _) if self.once[v.index()] && read.contains(&v))
            {
                self.flush(take(&mut before), take(&mut pass), &mut steps);
                read.clear();
            }
            match &stmt.kind {
                StmtKind::Barrier(_) | StmtKind::SubgroupBarrier => {}
                StmtKind::Break(_) => before.push(stmt.clone()),
                // Both arms run once, like the condition.
                StmtKind::If(_, then, otherwise) if outer && then.iter().chain(otherwise).all(is_break) => {
                    before.push(stmt.clone());
                }
                StmtKind::If(condition, then, otherwise) if outer => {
                    steps.push(Stage::If(*condition, self.list(then), self.list(otherwise)));
                }
                StmtKind::Block(label, body) if outer => steps.push(Stage::Block(*label, self.list(body))),
                StmtKind::Loop(label, body) if outer => {
                    steps.push(Stage::Loop(*label, stmt.origin, self.list(body)));
                }
                StmtKind::Let(value, _) | StmtKind::Set(value, _) if self.once[value.index()] => {
                    before.push(stmt.clone());
                }
                StmtKind::Let(value, op) if let Some(cost) = self.cost_to_repeat(op) => {
                    self.repeated.insert(*value, (stmt, cost));
                }
                _ => {
                    walk(from_ref(stmt), &mut |inner| {
                        inner.kind.operands(&mut |value| _ = read.insert(value))
                    });
                    pass.push(stmt.clone());
                }
            }
        }
        self.flush(before, pass, &mut steps);
        steps
    }

    fn cost_to_repeat(&self, op: &Op) -> Option<u32> {
        use Binary::{Add, And, Mul, Or, Shl, Sub, UShr};
        let cheap = matches!(op, Op::Builtin(_) | Op::Binary(Add | Sub | Mul | Shl | UShr | And | Or, ..));
        let mut cost = (self.barriers && cheap).then_some(1);
        op.operands(&mut |value| {
            let steady = (self.once[value.index()] && !self.kernel.is_variable(value)).then_some(0);
            cost = cost.zip(steady.or(self.repeated.get(&value).map(|known| known.1))).map(|(a, b)| a + b);
        });
        cost.filter(|&cost| cost <= REPEATED)
    }

    fn flush(&mut self, mut before: Vec<Stmt>, mut pass: Vec<Stmt>, steps: &mut Vec<Stage>) {
        if let Some(Stage::Once(earlier)) = steps.last_mut() {
            earlier.append(&mut before);
        } else if !before.is_empty() {
            steps.push(Stage::Once(before));
        }
        if pass.is_empty() {
            return;
        }
        let (mut list, mut written) = (Vec::new(), FxHashSet::default());
        walk(&pass, &mut |stmt| stmt.kind.operands(&mut |value| self.repeat(value, &mut list, &mut written)));
        list.append(&mut pass);
        if self.barriers {
            self.keep_inputs(&list, &mut FxHashSet::default());
        }
        steps.push(Stage::Pass(list));
    }

    fn repeat(&self, value: Value, list: &mut Vec<Stmt>, written: &mut FxHashSet<Value>) {
        if let Some(&(stmt, _)) = self.repeated.get(&value).filter(|_| written.insert(value)) {
            stmt.kind.operands(&mut |operand| self.repeat(operand, list, written));
            list.push(stmt.clone());
        }
    }

    /// Keeps what the list may read before it is `written` in this pass.
    fn keep_inputs(&mut self, list: &[Stmt], written: &mut FxHashSet<Value>) {
        let mut here = Vec::new();
        for Stmt { kind, .. } in list {
            kind.operands(&mut |value| {
                let constant = matches!(self.kernel[value].def, Def::Const(_));
                if !constant && !self.once[value.index()] && !written.contains(&value) {
                    self.kept.insert(value);
                }
            });
            kind.lists().for_each(|inner| self.keep_inputs(inner, written));
            if let StmtKind::Let(value, _) | StmtKind::Set(value, _) = *kind
                && written.insert(value)
            {
                here.push(value);
            }
        }
        here.iter().for_each(|value| _ = written.remove(value));
    }
}

fn is_break(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Break(_))
}
