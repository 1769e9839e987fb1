//! Where each tensor of a program lies.

use std::collections::HashMap;

use kernlet_ops::program::writer::Parts;

use super::arena::{Arena, Sharing};
use super::schedule::Dispatch;
use super::{concatenation, constants};
use crate::error::{Error, Result};
use crate::graph::{Kind, NodeId};
use crate::wgsl::Place;
use crate::{Graph, Target};

/// Offsets are `i32` in the kernels.
const MAX_BUFFER_BYTES: usize = i32::MAX as usize;

pub(super) struct Plan {
    pub resets: Vec<Dispatch>,
    pub steps: Vec<Dispatch>,
    /// Of each tensor that is used.
    pub places: HashMap<NodeId, Place>,
    /// The tensors that were written in place of each concatenation.
    pub pieces: HashMap<NodeId, Vec<NodeId>>,
}

impl Graph {
    /// Orders the steps of a lowered graph, and places its tensors in the arena or among the constants of `parts`.
    pub(super) fn plan(&mut self, target: &Target, parts: &mut Parts) -> Result<Plan> {
        let (schedule, alignment) = (self.schedule()?, parts.alignment);
        let is_bound = self.bound_tensors(&schedule.steps);
        let (all, none) =
            (concatenation::find(self, &schedule.steps, is_bound.clone(), alignment), HashMap::new());
        let arena = |concatenations, overwrites| {
            Arena::of(
                self,
                &schedule,
                &Sharing { concatenations, overwrites, is_bound: &is_bound },
                alignment,
            )
        };
        // Tensors that share a block hold all of it for all their lives, which can cost more than it saves.
        let mut arenas = Vec::new();
        for concatenations in [&all].into_iter().chain((!all.is_empty()).then_some(&none)) {
            for overwrites in
                [true, false].into_iter().filter(|&is_on| !is_on || target.overwrites_operands())
            {
                arenas.push((arena(concatenations, overwrites)?, concatenations));
            }
        }
        let (Arena { bytes, offsets, steps }, concatenations) =
            arenas.into_iter().min_by_key(|(arena, _)| arena.bytes).expect("one shares nothing");
        parts.arena_bytes = bytes;

        // In the order of their use, so that those of one step are near enough to share a binding.
        let operands = schedule.resets.iter().chain(&steps).flat_map(|step| self.nodes[step.node].operands());
        let starts = constants::store(self, operands, &mut parts.constants, alignment);
        let most = MAX_BUFFER_BYTES.min(target.binding_bytes);
        for (what, bytes, most) in
            [("activations", bytes, most), ("constants", parts.constants.len(), MAX_BUFFER_BYTES)]
        {
            if bytes > most {
                return Err(Error::new(
                    "",
                    format!("the {what} take {bytes} bytes, but the limit is {most}"),
                ));
            }
        }
        let places = (offsets.into_iter().map(|(node, offset)| (node, Place::Arena(offset))))
            .chain(starts.into_iter().map(|(node, start)| (node, Place::Constants(start))));
        let inputs =
            self.inputs.iter().enumerate().filter(|(_, (_, input))| self.bound.contains(&input.node));
        let places = places.chain(inputs.map(|(number, (_, input))| {
            (input.node, Place::Input { number, is_whole_quads: input.byte_len().is_multiple_of(16) })
        }));
        let pieces = (concatenations.iter())
            .map(|(&node, whole)| (node, whole.pieces.iter().map(|&(piece, _)| piece).collect()));
        Ok(Plan { resets: schedule.resets, steps, places: places.collect(), pieces: pieces.collect() })
    }

    /// Which tensors get a binding of their own: those of a user's kernel, and the ports.
    fn bound_tensors(&self, steps: &[NodeId]) -> Vec<bool> {
        let mut is_bound = vec![false; self.nodes.len()];
        self.inputs.iter().chain(&self.outputs).for_each(|(_, port)| is_bound[port.node] = true);
        for &step in steps {
            if let Kind::Call(call) = &self.nodes[step].kind {
                call.inputs.iter().chain(&call.results).for_each(|&node| is_bound[node] = true);
            }
        }
        is_bound
    }
}
