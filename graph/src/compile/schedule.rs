//! The order of a program's steps, and the copies that its outputs and states need.

use crate::Graph;
use crate::error::{Error, Result};
use crate::graph::{Kind, NodeId};

/// A node that is dispatched, and the node whose tensor it writes.
#[derive(Clone, Copy)]
pub(super) struct Dispatch {
    pub node: NodeId,
    pub result: NodeId,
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

    /// What a reset dispatches once the arena is zeroed, and what a run dispatches.
    pub(super) fn dispatches(&mut self) -> Result<(Vec<Dispatch>, Vec<Dispatch>)> {
        let (mut resets, mut steps) = (Vec::new(), Vec::new());
        for node in self.order() {
            match self.nodes[node].kind {
                Kind::Map(_) | Kind::Native(_) | Kind::Call(_) => steps.push(Dispatch { node, result: node }),
                Kind::State(first)
                    if self.constant_bytes(first).is_some_and(|bytes| bytes.iter().any(|&b| b != 0)) =>
                {
                    resets.push(Dispatch { node: self.copy(first, "reset of a state")?, result: node });
                }
                _ => {}
            }
        }
        for (state, next) in self.updates.clone() {
            steps.push(Dispatch { node: self.copy(next, "update of a state")?, result: state });
        }
        Ok((resets, steps))
    }
}
