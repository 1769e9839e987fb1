//! The order of a program's steps, and the copies that its outputs and states need.

use std::collections::HashMap;

use crate::Graph;
use crate::error::{Error, Result};
use crate::graph::{Kind, NodeId};

/// A node that is dispatched, and the node whose tensor it writes.
#[derive(Clone, Copy)]
pub(super) struct Dispatch {
    pub node: NodeId,
    pub result: NodeId,
}

/// What a program would dispatch if no tensor lay within another.
pub(super) struct Schedule {
    /// They follow the zeroing of the arena.
    pub resets: Vec<Dispatch>,
    /// The nodes of a run.
    pub steps: Vec<NodeId>,
    /// For each of the graph's updates, the copy that ends the run.
    pub copies: Vec<Dispatch>,
}

impl Graph {
    /// Adds a map that copies a node, whatever its kind.
    fn copy(&mut self, node: NodeId, label: &str) -> Result<NodeId> {
        let source = self.nodes[node].value;
        let formula = self.formula(&source, |at| source.at(at)).map_err(|why| Error::new(label, why))?;
        self.set_label(label);
        Ok(self.push(source, Kind::Map(formula), 0).node)
    }

    /// An output must be in the arena and stay as it is, and a state must be read before any is written.
    pub(super) fn detach_roots(&mut self) -> Result<()> {
        for n in 0..self.outputs.len() {
            let node = self.outputs[n].1.node;
            if matches!(self.nodes[node].kind, Kind::Input | Kind::Constant(_) | Kind::State(_)) {
                self.outputs[n].1.node = self.copy(node, "copy to an output")?;
            }
        }
        for n in 0..self.updates.len() {
            let node = self.updates[n].1;
            if matches!(self.nodes[node].kind, Kind::State(_)) {
                self.updates[n].1 = self.copy(node, "copy of a state")?;
            }
        }
        Ok(())
    }

    pub(super) fn schedule(&mut self) -> Result<Schedule> {
        let (mut resets, mut steps, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for node in self.order() {
            match self.nodes[node].kind {
                Kind::State(first)
                    if self.constant_bytes(first).is_some_and(|bytes| bytes.iter().any(|&b| b != 0)) =>
                {
                    resets.push(Dispatch { node: self.copy(first, "reset of a state")?, result: node });
                }
                Kind::Input | Kind::Constant(_) | Kind::State(_) | Kind::Result(_) => {}
                _ => steps.push(node),
            }
        }
        for (state, next) in self.updates.clone() {
            copies.push(Dispatch { node: self.copy(next, "update of a state")?, result: state });
        }
        Ok(Schedule { resets, steps: self.with_early_updates(steps), copies })
    }

    /// The tensors that a dispatch of `node` writes.
    pub(super) fn results(&self, node: NodeId) -> Vec<NodeId> {
        if let Kind::Call(call) = &self.nodes[node].kind { call.results.clone() } else { vec![node] }
    }

    /// Computes a state's next value as soon as it could take the old one's place, so that its operands die early.
    fn with_early_updates(&self, steps: Vec<NodeId>) -> Vec<NodeId> {
        // For each tensor, the number of steps up to the one that writes it, and up to its last reader.
        let (mut written, mut read) = (vec![0; self.nodes.len()], vec![0; self.nodes.len()]);
        let states: HashMap<NodeId, NodeId> =
            self.updates.iter().map(|&(state, next)| (next, state)).collect();
        for (&node, count) in steps.iter().zip(1..) {
            self.results(node).into_iter().for_each(|result| written[result] = count);
            let others = self.nodes[node].operands().into_iter().filter(|x| states.get(&node) != Some(x));
            others.for_each(|operand| read[operand] = count);
        }
        let time = |&(node, own): &(NodeId, usize)| match states.get(&node) {
            Some(&state) if read[node] == 0 => {
                let operands = self.nodes[node].operands().into_iter().map(|operand| written[operand]);
                (operands.fold(read[state], usize::max).min(own), own)
            }
            _ => (own, 0),
        };
        let mut timed: Vec<(NodeId, usize)> = steps.into_iter().zip(1..).collect();
        timed.sort_by_cached_key(time);
        timed.into_iter().map(|(node, _)| node).collect()
    }
}
