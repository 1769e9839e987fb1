//! Finds the values for which invocations in lockstep can share a register.
//!
//! Divergence spreads along a graph whose nodes are values, blocks, loops and `if`s. An `if` diverges with
//! its condition, and a block or loop when a break reaches it out of something that diverges. A variable
//! diverges when it is set inside such a statement while invocations that wait elsewhere still need it.

use super::effects::Effects;
use super::live;
use crate::ir::{Builtin, Kernel, Op, Space, Stmt, StmtKind, Value};

struct Graph<'a> {
    kernel: &'a Kernel,
    /// The nodes that diverge if this one does: first the values, then the labels.
    edges: Vec<Vec<usize>>,
    /// Nodes that are known to diverge.
    pending: Vec<usize>,
}

pub(super) fn mark(kernel: &mut Kernel) {
    let nodes = kernel.values.len() + kernel.labels as usize;
    let mut graph = Graph { kernel, edges: vec![Vec::new(); nodes], pending: Vec::new() };
    graph.add_flow(&kernel.body, &mut Vec::new());
    live::visit(kernel, &mut |stmt, after, arms| {
        let Some(node) = graph.node(&stmt.kind) else { return };
        for (side, list) in stmt.kind.lists().enumerate() {
            let awaited =
                |&v: &Value| after.contains(v) || arms.is_some_and(|arms| arms[1 - side].contains(v));
            graph.edges[node]
                .extend(Effects::of(kernel, list).variables.into_iter().filter(awaited).map(Value::index));
        }
    });
    let Graph { mut edges, mut pending, .. } = graph;
    kernel.values.iter_mut().for_each(|info| info.uniform = true);
    while let Some(node) = pending.pop() {
        pending.append(&mut edges[node]);
        if let Some(info) = kernel.values.get_mut(node) {
            info.uniform = false;
        }
    }
}

impl Graph<'_> {
    /// An `if` shares the node of its condition.
    fn node(&self, kind: &StmtKind) -> Option<usize> {
        match kind {
            StmtKind::If(condition, ..) => Some(condition.index()),
            StmtKind::Block(label, _) | StmtKind::Loop(label, _) => {
                Some(self.kernel.values.len() + label.0 as usize)
            }
            _ => None,
        }
    }

    fn add_flow(&mut self, list: &[Stmt], enclosing: &mut Vec<usize>) {
        for Stmt { kind, .. } in list {
            match kind {
                StmtKind::Let(value, op) if self.differs(op) => self.pending.push(value.index()),
                StmtKind::Let(value, _) | StmtKind::Set(value, _) => {
                    kind.operands(&mut |operand| self.edges[operand.index()].push(value.index()));
                }
                StmtKind::Break(label) => {
                    let target = self.kernel.values.len() + label.0 as usize;
                    for &node in enclosing.iter().rev().take_while(|&&node| node != target) {
                        self.edges[node].push(target);
                    }
                }
                _ => {}
            }
            if let Some(node) = self.node(kind) {
                enclosing.push(node);
                kind.lists().for_each(|inner| self.add_flow(inner, enclosing));
                enclosing.pop();
            }
        }
    }

    /// Whether invocations can get different results from the same operands.
    fn differs(&self, op: &Op) -> bool {
        match op {
            Op::Builtin(builtin) => !matches!(builtin, Builtin::GroupId(_) | Builtin::GroupCount(_)),
            Op::Load(address) => self.kernel[address.memory].space == Space::Private,
            Op::Atomic(..) => true,
            _ => false,
        }
    }
}
