//! Rewrites a kernel so that all invocations take one path round its barriers.
//!
//! Where the compiler cannot prove that they do, each invocation gets a ticket: 0 while it runs, and else the
//! place where it waits to go on. The workgroup then walks every branch that holds a barrier, and polls the
//! tickets to learn whether a loop goes on and whether a barrier is reached by some invocations only.

use std::mem::{replace, take};

use rustc_hash::FxHashSet;

use crate::ir::pass::widen;
use crate::ir::{
    Address, Binary, Builder, Encoding, Kernel, Label, Memory, MemoryId, Op, Ordered, Space, Stmt, StmtKind,
    Type, Value, any,
};

const BARRIER: StmtKind = StmtKind::Barrier(Ordered { workgroup: true, storage: false });

pub(super) fn has_barrier(stmt: &Stmt) -> bool {
    any(std::slice::from_ref(stmt), &|kind| matches!(kind, StmtKind::Barrier(_) | StmtKind::SubgroupBarrier))
}

/// Whether a break in `list` goes on after something around it.
pub(super) fn escapes(list: &[Stmt]) -> bool {
    breaks_out(list, &mut Vec::new())
}

/// Whether a break in the body of `label` goes on after something around that.
pub(super) fn escapes_beyond(body: &[Stmt], label: Label) -> bool {
    breaks_out(body, &mut vec![label])
}

fn breaks_out(list: &[Stmt], inside: &mut Vec<Label>) -> bool {
    list.iter().any(|stmt| match &stmt.kind {
        StmtKind::Break(label) => !inside.contains(label),
        StmtKind::Block(label, body) | StmtKind::Loop(label, body) => {
            inside.push(*label);
            (breaks_out(body, inside), inside.pop()).0
        }
        kind => kind.lists().any(|inner| breaks_out(inner, inside)),
    })
}

/// Gives what follows a block's last barrier a block of its own, so that a `return` there concerns no barrier.
pub(super) fn detach_tails(list: &mut [Stmt], labels: &mut u32) {
    fn relabel(list: &mut [Stmt], old: Label, new: Label) {
        for Stmt { kind, .. } in list {
            match kind {
                StmtKind::Break(label) if *label == old => *label = new,
                _ => kind.lists_mut().for_each(|inner| relabel(inner, old, new)),
            }
        }
    }
    for Stmt { kind, origin } in list.iter_mut().filter(|stmt| has_barrier(stmt)) {
        kind.lists_mut().for_each(|inner| detach_tails(inner, labels));
        let StmtKind::Block(label, body) = kind else { continue };
        let mut tail = body.split_off(body.iter().rposition(has_barrier).map_or(0, |last| last + 1));
        if escapes(&tail) {
            let own = Label(replace(labels, *labels + 1));
            relabel(&mut tail, *label, own);
            tail = vec![Stmt { kind: StmtKind::Block(own, tail), origin: *origin }];
        }
        body.append(&mut tail);
    }
}

/// Rewrites the kernel. A break to the label that it gives means that a barrier was divergent.
pub(super) fn converge(kernel: &mut Kernel) -> Label {
    let body = take(&mut kernel.body);
    let votes = MemoryId(kernel.memories.len() as u32);
    let space = Space::Workgroup { zeroed: false };
    kernel.memories.push(Memory {
        name: "votes".into(),
        id: 0,
        encoding: Encoding::IEEE,
        space,
        size: 8,
        stride: 0,
    });
    let mut b = Builder::new(take(kernel));
    let (ticket, fault, running) = (b.variable(Type::Word), b.label(), b.word(0));
    b.push(StmtKind::Set(ticket, running));
    let mut rewriter = Rewriter { b, ticket, running, fault, votes, steady: FxHashSet::default() };
    let body = rewriter.collect(|rewriter| rewriter.list(body));
    let mut b = rewriter.b;
    b.push(StmtKind::Block(fault, body));
    *kernel = Kernel { body: b.list, ..b.kernel };
    widen(kernel);
    fault
}

struct Rewriter {
    b: Builder,
    ticket: Value,
    /// The constant 0.
    running: Value,
    fault: Label,
    /// Two words: whether any invocation runs, and whether any waits.
    votes: MemoryId,
    /// The temporaries that depend on no variable and no memory.
    steady: FxHashSet<Value>,
}

impl Rewriter {
    fn collect(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let (outer, origin) = (take(&mut self.b.list), self.b.origin);
        fill(self);
        self.b.origin = origin;
        replace(&mut self.b.list, outer)
    }

    /// The ticket of those that wait for the end of what `label` names.
    fn waiting_for(&mut self, label: Label) -> Value {
        self.b.word(label.0 + 1)
    }

    /// Gives `new` to the invocations that hold `old`.
    fn exchange(&mut self, old: Value, new: Value) {
        let holds = self.b.binary(Binary::Eq, self.ticket, old);
        let next = self.b.select(holds, new, self.ticket);
        self.b.push(StmtKind::Set(self.ticket, next));
    }

    fn wake(&mut self, label: Label) {
        let waiting = self.waiting_for(label);
        self.exchange(waiting, self.running);
    }

    fn list(&mut self, list: Vec<Stmt>) {
        let mut plain = Vec::new();
        for stmt in list {
            if has_barrier(&stmt) {
                self.guard(take(&mut plain));
                self.b.origin = stmt.origin;
                self.around_barrier(stmt.kind);
            } else if self.is_steady(&stmt.kind) {
                self.b.list.push(stmt);
            } else {
                plain.push(stmt);
            }
        }
        self.guard(plain);
    }

    /// Whether waiting invocations may as well run a statement. Lengths then stay uniform, and indices linear.
    fn is_steady(&mut self, kind: &StmtKind) -> bool {
        let (StmtKind::Let(value, _), None) = (kind, kind.address()) else { return false };
        let mut steady = true;
        kind.operands(&mut |v| steady &= self.steady.contains(&v) || self.b.kernel.constant(v).is_some());
        steady && self.steady.insert(*value)
    }

    /// Runs statements without a barrier in the invocations that are running.
    fn guard(&mut self, list: Vec<Stmt>) {
        if list.is_empty() {
            return;
        }
        let end = self.b.label();
        let list = self.redirect(list, end, &mut Vec::new());
        let block = self.collect(|rewriter| rewriter.b.push(StmtKind::Block(end, list)));
        let runs = self.b.binary(Binary::Eq, self.ticket, self.running);
        self.b.push(StmtKind::If(runs, block, Vec::new()));
    }

    /// Turns each break out of the list into a ticket and a break to `end`.
    fn redirect(&mut self, list: Vec<Stmt>, end: Label, inside: &mut Vec<Label>) -> Vec<Stmt> {
        let mut out = Vec::new();
        for Stmt { mut kind, origin } in list {
            let depth = inside.len();
            match &mut kind {
                StmtKind::Break(label) if !inside.contains(label) => {
                    let waiting = self.waiting_for(replace(label, end));
                    out.push(Stmt { kind: StmtKind::Set(self.ticket, waiting), origin });
                }
                StmtKind::Block(label, _) | StmtKind::Loop(label, _) => inside.push(*label),
                _ => {}
            }
            kind.lists_mut().for_each(|inner| *inner = self.redirect(take(inner), end, inside));
            inside.truncate(depth);
            out.push(Stmt { kind, origin });
        }
        out
    }

    fn around_barrier(&mut self, kind: StmtKind) {
        match kind {
            StmtKind::Block(label, body) => {
                self.list(body);
                self.wake(label);
            }
            StmtKind::Loop(label, body) => {
                let body = self.collect(|rewriter| {
                    rewriter.list(body);
                    let [some_run, _] = rewriter.poll();
                    let leave = rewriter.collect(|rewriter| rewriter.b.push(StmtKind::Break(label)));
                    rewriter.b.push(StmtKind::If(some_run, Vec::new(), leave));
                });
                self.b.push(StmtKind::Loop(label, body));
                self.wake(label);
            }
            StmtKind::If(condition, then, otherwise) => {
                let (second, end) = (self.b.label(), self.b.label());
                let (for_second, for_end) = (self.waiting_for(second), self.waiting_for(end));
                let next = self.b.select(condition, self.running, for_second);
                self.exchange(self.running, next);
                self.list(then);
                self.exchange(self.running, for_end);
                self.wake(second);
                self.list(otherwise);
                self.wake(end);
            }
            // It waits for active invocations alone.
            StmtKind::SubgroupBarrier => self.b.push(BARRIER),
            _ => {
                let [some_run, some_wait] = self.poll();
                let divergent = self.b.binary(Binary::And, some_run, some_wait);
                let fail = self.collect(|rewriter| rewriter.b.push(StmtKind::Break(rewriter.fault)));
                self.b.push(StmtKind::If(divergent, fail, Vec::new()));
            }
        }
    }

    /// A barrier that tells whether any invocation runs, and whether any waits.
    fn poll(&mut self) -> [Value; 2] {
        let votes = [0, 4].map(|offset| Address { memory: self.votes, offset, terms: Vec::new(), width: 4 });
        let (no, yes) = (self.b.word(0), self.b.word(1));
        votes.iter().for_each(|vote| self.b.push(StmtKind::Store(vote.clone(), no)));
        self.b.push(BARRIER);
        let [run, wait] =
            votes.clone().map(|vote| self.collect(|rewriter| rewriter.b.push(StmtKind::Store(vote, yes))));
        let runs = self.b.binary(Binary::Eq, self.ticket, self.running);
        self.b.push(StmtKind::If(runs, run, wait));
        self.b.push(BARRIER);
        votes.map(|vote| {
            let word = self.b.op(Type::Word, Op::Load(vote));
            self.b.binary(Binary::Ne, word, no)
        })
    }
}
