//! Moves operations that give the same result in every iteration to before their loop.

use std::mem::take;

use rustc_hash::FxHashSet;

use super::effects::Effects;
use crate::ir::{Kernel, Op, Stmt, StmtKind, Value, walk};

pub(super) fn run(kernel: &mut Kernel) {
    let body = take(&mut kernel.body);
    kernel.body = hoist_in(kernel, body);
}

fn hoist_in(kernel: &Kernel, list: Vec<Stmt>) -> Vec<Stmt> {
    let mut out = Vec::with_capacity(list.len());
    for mut stmt in list {
        for inner in stmt.kind.lists_mut() {
            *inner = hoist_in(kernel, take(inner));
        }
        if let StmtKind::Loop(_, body) = &mut stmt.kind {
            let effects = Effects::of(kernel, body);
            let mut varying: FxHashSet<Value> = effects.variables.iter().copied().collect();
            walk(body, &mut |stmt| {
                if let StmtKind::Let(value, _) = stmt.kind {
                    varying.insert(value);
                }
            });
            Loop { kernel, effects, varying, before: &mut out }.extract(body);
        }
        out.push(stmt);
    }
    out
}

struct Loop<'a> {
    kernel: &'a Kernel,
    effects: Effects,
    /// Values that are still written inside the loop.
    varying: FxHashSet<Value>,
    before: &'a mut Vec<Stmt>,
}

impl Loop<'_> {
    fn extract(&mut self, list: &mut Vec<Stmt>) {
        for mut stmt in take(list) {
            match &mut stmt.kind {
                StmtKind::Let(value, op) if self.is_invariant(op) => {
                    self.varying.remove(value);
                    self.before.push(stmt);
                    continue;
                }
                // What an inner loop has kept varies with it.
                StmtKind::Loop(..) => {}
                kind => kind.lists_mut().for_each(|inner| self.extract(inner)),
            }
            list.push(stmt);
        }
    }

    fn is_invariant(&self, op: &Op) -> bool {
        let mut invariant = match op {
            Op::Atomic(..) | Op::Subgroup(_) => false,
            // A dropped bound may have been proved from a condition inside the loop.
            Op::Load(address) => {
                !self.effects.may_change(self.kernel, address.memory)
                    && address.terms.iter().all(|term| term.length.is_some())
            }
            _ => true,
        };
        op.operands(&mut |value| invariant &= !self.varying.contains(&value));
        invariant
    }
}
