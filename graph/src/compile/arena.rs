//! Lays out the arena. Tensors that lie within one another form a block, and blocks whose lives differ share bytes.

use std::collections::{HashMap, HashSet};

use kernlet_core::{Planned, plan};

use super::concatenation::Concatenation;
use super::schedule::{Dispatch, Schedule};
use crate::Graph;
use crate::error::{Error, Result};
use crate::formula::Op;
use crate::graph::{Kind, NodeId};

/// Which tensors may lie within others. A state's next value always may.
pub(super) struct Sharing<'a> {
    pub concatenations: &'a HashMap<NodeId, Concatenation>,
    /// Whether a map may write over an operand.
    pub overwrites: bool,
    /// The tensors that must be as aligned as a binding.
    pub is_bound: &'a [bool],
}

pub(super) struct Arena {
    pub bytes: usize,
    pub offsets: HashMap<NodeId, usize>,
    /// What is left to dispatch in a run.
    pub steps: Vec<Dispatch>,
}

impl Arena {
    pub(super) fn of(
        graph: &Graph,
        schedule: &Schedule,
        sharing: &Sharing<'_>,
        alignment: usize,
    ) -> Result<Self> {
        let (count, end) = (graph.nodes.len(), schedule.steps.len() as u32);
        let mut blocks = Blocks { graph, sharing, lives: vec![None; count], homes: vec![None; count], end };
        let mut steps = blocks.follow(&schedule.steps);
        steps.extend(blocks.update_states(&schedule.copies));
        schedule.resets.iter().for_each(|reset| blocks.touch(reset.result, 0));
        for (_, input) in &graph.inputs {
            blocks.touch(input.node, 0);
            blocks.touch(input.node, if graph.reuses_inputs { 0 } else { end });
        }
        graph.outputs.iter().for_each(|(_, output)| blocks.touch(output.node, end));
        if sharing.overwrites {
            blocks.overwrite_operands(&schedule.steps);
        }
        let (bytes, offsets) = blocks.place(alignment)?;
        Ok(Self { bytes, offsets, steps })
    }
}

struct Blocks<'a> {
    graph: &'a Graph,
    sharing: &'a Sharing<'a>,
    /// The first and the last step at which each tensor of the arena is needed.
    lives: Vec<Option<(u32, u32)>>,
    /// The tensor that each lies within, and at which byte.
    homes: Vec<Option<(NodeId, usize)>>,
    /// The time after the last step, when states are copied and outputs are read.
    end: u32,
}

impl Blocks<'_> {
    fn touch(&mut self, node: NodeId, time: u32) {
        if self.graph.constant_bytes(node).is_none() && !self.graph.bound.contains(&node) {
            let (first, last) = self.lives[node].unwrap_or((time, time));
            self.lives[node] = Some((first.min(time), last.max(time)));
        }
    }

    fn last(&self, node: NodeId) -> Option<u32> {
        self.lives[node].map(|(_, last)| last)
    }

    /// Notes what each step reads and writes, and gives those that are dispatched.
    fn follow(&mut self, steps: &[NodeId]) -> Vec<Dispatch> {
        let mut dispatches = Vec::new();
        for (&step, time) in steps.iter().zip(0..) {
            let whole = self.sharing.concatenations.get(&step);
            for &(piece, offset) in whole.iter().flat_map(|whole| &whole.pieces) {
                self.homes[piece] = Some((step, offset));
                self.touch(step, time);
            }
            if let Some(node) = whole.map_or(Some(step), |whole| whole.middle) {
                let tensors = self.graph.nodes[node].operands().into_iter().chain(self.graph.results(node));
                tensors.for_each(|tensor| self.touch(tensor, time));
                dispatches.push(Dispatch { node, result: node });
            }
        }
        dispatches
    }

    /// Writes each next value in its state if nothing needs the old one later, and gives the copies for the others.
    fn update_states(&mut self, copies: &[Dispatch]) -> Vec<Dispatch> {
        let (graph, mut needed) = (self.graph, Vec::new());
        // Whoever reads an output may also write it.
        let outputs: HashSet<NodeId> = graph.outputs.iter().map(|(_, output)| output.node).collect();
        for (&(state, next), &copy) in graph.updates.iter().zip(copies) {
            let is_free = !matches!(graph.nodes[next].kind, Kind::Input | Kind::Result(_))
                && self.homes[next].is_none()
                && !self.sharing.concatenations.contains_key(&next)
                && !outputs.contains(&next);
            let is_after = |(written, _)| {
                self.last(state) < Some(written)
                    || self.last(state) == Some(written) && self.may_overwrite(next, state)
            };
            if is_free && self.lives[next].is_some_and(is_after) {
                self.homes[next] = Some((state, 0));
            } else {
                self.touch(next, self.end);
                needed.push(copy);
            }
            self.touch(state, self.end);
        }
        needed
    }

    /// Whether `node` is a map that reads each element of `operand` only to compute the one with the same bytes, or
    /// a layer whose cache that is.
    fn may_overwrite(&self, node: NodeId, operand: NodeId) -> bool {
        let ([own, other], kind) =
            ([node, operand].map(|id| self.graph.nodes[id].value), &self.graph.nodes[node].kind);
        let formula = match kind {
            Kind::Map(formula) => formula,
            Kind::Layer(layer) => return layer.cache() == Some(operand),
            _ => return false,
        };
        let is_elsewhere = |op: &Op| matches!(*op, Op::Load(from, _, index) if from == operand && !formula.is_own_index(index));
        self.sharing.overwrites
            && (own.len(), own.element().size()) == (other.len(), other.element().size())
            && !formula.ops.iter().any(is_elsewhere)
    }

    /// Puts each map in the place of an operand that nothing reads later.
    fn overwrite_operands(&mut self, steps: &[NodeId]) {
        let (graph, Sharing { concatenations, .. }) = (self.graph, self.sharing);
        let is_state = |node: NodeId| matches!(graph.nodes[node].kind, Kind::State(_));
        let mut is_bound = self.sharing.is_bound.to_vec();
        for (&step, time) in steps.iter().zip(0..) {
            if let Some(whole) = concatenations.get(&step) {
                for &(piece, _) in &whole.pieces {
                    self.touch(step, self.last(piece).unwrap_or(time));
                    is_bound[step] |= is_bound.get(piece) == Some(&true);
                }
                continue;
            }
            let (operands, home) = (graph.nodes[step].operands(), self.homes[step]);
            let reads_a_piece = operands.iter().any(|&operand| self.homes[operand].is_some());
            let dies = |&&operand: &&NodeId| {
                self.last(operand) == Some(time)
                    && self.homes[operand].is_none()
                    && !is_state(operand)
                    && !(reads_a_piece && concatenations.contains_key(&operand))
                    && home.is_none_or(|(home, _)| !is_state(home) && !is_bound[operand])
                    && self.may_overwrite(step, operand)
            };
            if let Some(&operand) = operands.iter().find(dies) {
                self.homes[operand] = Some((step, 0));
                is_bound[step] |= is_bound[operand];
            }
        }
    }

    /// The outermost tensor that `node` lies within, and at which byte.
    fn block_of(&mut self, node: NodeId) -> (NodeId, usize) {
        let (mut path, mut outermost, mut offset) = (Vec::new(), node, 0);
        while let Some((home, own)) = self.homes[outermost] {
            path.push((outermost, own));
            outermost = home;
        }
        // Short cuts keep a long chain linear.
        for (inner, own) in path.into_iter().rev() {
            offset += own;
            self.homes[inner] = Some((outermost, offset));
        }
        (outermost, offset)
    }

    /// The size of the arena, and where each tensor starts in it.
    fn place(mut self, alignment: usize) -> Result<(usize, HashMap<NodeId, usize>)> {
        let mut tensors = Vec::new();
        for node in 0..self.lives.len() {
            let Some(life) = self.lives[node] else { continue };
            let (block, offset) = self.block_of(node);
            let is_state = matches!(self.graph.nodes[node].kind, Kind::State(_));
            <[u32; 2]>::from(if is_state { (0, self.end) } else { life })
                .into_iter()
                .for_each(|time| self.touch(block, time));
            tensors.push((node, block, offset));
        }
        // Blocks that last all through a run go first, which loses nothing and keeps them out of the search.
        let (mut starts, mut lasting, mut planned, mut others) =
            (vec![0; self.lives.len()], 0usize, Vec::new(), Vec::new());
        for &(block, ..) in tensors.iter().filter(|(node, block, _)| node == block) {
            let ((first, last), bytes) =
                (self.lives[block].unwrap_or_default(), self.graph.nodes[block].value.byte_len());
            if (first, last) == (0, self.end) {
                (starts[block], lasting) =
                    (lasting, lasting.saturating_add(bytes.next_multiple_of(alignment)));
            } else {
                planned.push(Planned::new(bytes, first..=last));
                others.push(block);
            }
        }
        let bytes =
            plan(&mut planned, alignment).map_err(|error| Error::new("", error))?.saturating_add(lasting);
        others
            .into_iter()
            .zip(planned)
            .for_each(|(block, life)| starts[block] = lasting.saturating_add(life.offset()));
        let offsets =
            tensors.into_iter().map(|(node, block, offset)| (node, starts[block].saturating_add(offset)));
        Ok((bytes, offsets.collect()))
    }
}
