//! Where each tensor of a program lies.

use std::collections::HashMap;

use kernlet_core::{Planned, plan};
use kernlet_ops::program::writer::Parts;

use super::schedule::Dispatch;
use crate::Graph;
use crate::error::{Error, Result};
use crate::graph::{Kind, NodeId};
use crate::wgsl::Place;

/// Offsets are `i32` in the kernels.
const MAX_BUFFER_BYTES: usize = i32::MAX as usize;

impl Graph {
    /// Gives each tensor that is used a place, in the arena or among the constants of `parts`.
    pub(super) fn place(
        &self,
        resets: &[Dispatch],
        steps: &[Dispatch],
        parts: &mut Parts,
    ) -> Result<HashMap<NodeId, Place>> {
        let end = steps.len() as u32;
        // The first and the last step at which each tensor is alive, in the order of the nodes.
        let mut lives = std::collections::BTreeMap::<NodeId, (u32, u32)>::new();
        let mut touch = |node: NodeId, time: u32| {
            let lasts = matches!(self.nodes[node].kind, Kind::Input | Kind::State(_));
            let life = lives.entry(node).or_insert(if lasts { (0, end) } else { (time, time) });
            life.1 = life.1.max(time);
        };
        for (step, time) in resets.iter().map(|step| (step, 0)).chain(steps.iter().zip(0..)) {
            let node = &self.nodes[step.node];
            let results =
                if let Kind::Call(call) = &node.kind { call.results.clone() } else { vec![step.result] };
            node.operands().into_iter().chain(results).for_each(|node| touch(node, time));
        }
        self.inputs.iter().chain(&self.outputs).for_each(|(_, value)| touch(value.node, end));

        let (mut places, mut planned, mut variables) = (HashMap::new(), Vec::new(), Vec::new());
        for (node, (first, last)) in lives {
            if let Some(bytes) = self.constant_bytes(node) {
                places.insert(node, Place::Constants(parts.constants.len()));
                parts.constants.extend(bytes);
                parts.constants.resize(parts.constants.len().next_multiple_of(parts.alignment), 0);
            } else {
                planned.push(Planned::new(self.nodes[node].value.byte_len(), first..=last));
                variables.push(node);
            }
        }
        parts.arena_bytes = plan(&mut planned, parts.alignment).map_err(|error| Error::new("", error))?;
        places.extend(variables.into_iter().zip(planned.iter().map(|life| Place::Arena(life.offset()))));
        for (what, bytes) in [("activations", parts.arena_bytes), ("constants", parts.constants.len())] {
            if bytes > MAX_BUFFER_BYTES {
                return Err(Error::new(
                    "",
                    format!("the {what} take {bytes} bytes, but the limit is {MAX_BUFFER_BYTES}"),
                ));
            }
        }
        Ok(places)
    }
}
