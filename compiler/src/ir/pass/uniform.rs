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
    /// Whether a built-in differs between the invocations.
    varies: &'a dyn Fn(Builtin) -> bool,
    /// The nodes that diverge if this one does: first the values, then the labels.
    edges: Vec<Vec<usize>>,
    /// Nodes that are known to diverge.
    pending: Vec<usize>,
}

/// What may differ between some invocations that run in lockstep.
pub(crate) struct Divergence {
    /// For each value: whether it is not uniform.
    pub(crate) values: Vec<bool>,
    /// For each label: whether some may leave its block or loop while others stay.
    pub(crate) labels: Vec<bool>,
    /// For each variable: whether it is set while invocations that wait elsewhere still need it.
    pub(crate) masked: Vec<bool>,
}

pub(super) fn mark(kernel: &mut Kernel) {
    let varies =
        |builtin| !matches!(builtin, Builtin::GroupId(_) | Builtin::GroupCount(_) | Builtin::SubgroupSize);
    let Divergence { values, .. } = Divergence::of(kernel, &varies);
    kernel.values.iter_mut().zip(values).for_each(|(info, diverges)| info.uniform = !diverges);
}

impl Divergence {
    /// Among invocations that differ only in the built-ins for which `varies` holds.
    pub(crate) fn of(kernel: &Kernel, varies: &dyn Fn(Builtin) -> bool) -> Self {
        let nodes = kernel.values.len() + kernel.labels as usize;
        let mut graph = Graph { kernel, varies, edges: vec![Vec::new(); nodes], pending: Vec::new() };
        graph.add_flow(&kernel.body, &mut Vec::new());
        let mut set_inside = vec![Vec::new(); nodes];
        live::visit(kernel, &mut |stmt, after, arms| {
            let Some(node) = graph.node(&stmt.kind) else { return };
            for (side, list) in stmt.kind.lists().enumerate() {
                let awaited =
                    |&v: &Value| after.contains(v) || arms.is_some_and(|arms| arms[1 - side].contains(v));
                set_inside[node].extend(
                    Effects::of(kernel, list).variables.into_iter().filter(awaited).map(Value::index),
                );
            }
        });
        let Graph { mut edges, mut pending, .. } = graph;
        let (mut values, mut masked) = (vec![false; nodes], vec![false; kernel.values.len()]);
        while let Some(node) = pending.pop() {
            values[node] = true;
            set_inside[node].iter().for_each(|&variable| masked[variable] = true);
            pending.append(&mut set_inside[node]);
            pending.append(&mut edges[node]);
        }
        Self { labels: values.split_off(kernel.values.len()), values, masked }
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
            Op::Builtin(builtin) => (self.varies)(*builtin),
            Op::Load(address) => self.kernel[address.memory].space == Space::Private,
            Op::Atomic(..) | Op::Subgroup(_) => true,
            _ => false,
        }
    }
}
