//! Gives each step of a program its kernel and its arguments.

use std::collections::HashMap;

use kernlet_ops::program::writer::{Buffer, Parts, PortParts, StepParts};

use super::schedule::Dispatch;
use crate::error::Result;
use crate::graph::{Kind, NodeId};
use crate::target::FixedForm;
use crate::wgsl::{self, Place};
use crate::{Graph, Target, Value};

pub(super) struct Assembler<'a> {
    pub graph: &'a Graph,
    pub target: &'a Target,
    pub places: HashMap<NodeId, Place>,
    /// The number of each kernel that has been compiled, by its sources.
    pub known: HashMap<(String, FixedForm), usize>,
    pub parts: Parts,
}

impl Assembler<'_> {
    fn offset(&self, node: NodeId) -> usize {
        let (Place::Arena(offset) | Place::Constants(offset)) = self.places[&node];
        offset
    }

    pub(super) fn port(&self, (name, value): &(String, Value)) -> PortParts {
        PortParts {
            name: name.clone(),
            element: value.element().stored(),
            shape: value.shape().into(),
            quantisation: value.quantisation(),
            offset: self.offset(value.node),
        }
    }

    pub(super) fn step(&mut self, Dispatch { node, result }: Dispatch) -> Result<StepParts> {
        let (nodes, node) = (&self.graph.nodes, &self.graph.nodes[node]);
        let (kernel, groups, buffers, params) = match &node.kind {
            Kind::Map(formula) => {
                let print = |formula: &_| {
                    wgsl::print(formula, node.value.element(), self.offset(result), &|id| self.places[&id])
                };
                let (printed, fixed) = self.target.print(formula, print).map_err(|why| node.error(why))?;
                let mut buffers = vec![Buffer::Arena(0..self.parts.arena_bytes)];
                buffers.extend(
                    printed.reads_constants.then_some(Buffer::Constants(0..self.parts.constants.len())),
                );
                (self.kernel(printed.wgsl, fixed), printed.groups, buffers, printed.params)
            }
            Kind::Call(call) => {
                let operands = || call.inputs.iter().chain(&call.results);
                let buffer = |&id: &NodeId| {
                    let bytes =
                        self.offset(id)..self.offset(id) + nodes[id].value.byte_len().next_multiple_of(4);
                    if let Place::Arena(_) = self.places[&id] {
                        Buffer::Arena(bytes)
                    } else {
                        Buffer::Constants(bytes)
                    }
                };
                let buffers = operands().map(buffer).collect();
                let kernel = self.kernel(call.kernel.wgsl.clone(), FixedForm::Same).and_then(|number| {
                    let package = kernlet_core::Package::parse(&self.parts.kernels[number])
                        .map_err(|e| e.to_string())?;
                    call.check(&package.interface()).map(|()| number)
                });
                (kernel, call.kernel.groups, buffers, call.kernel.params.clone())
            }
            _ => unreachable!("only maps and calls are dispatched"),
        };
        let (name, shape, kernel) =
            (node.label.to_string(), node.value.shape().into(), kernel.map_err(|why| node.error(why))?);
        let results = if let Kind::Call(call) = &node.kind { call.results.clone() } else { vec![result] };
        let [reads, writes] = [node.operands().into_iter().collect(), results].map(|ids| {
            let in_arena = ids.into_iter().filter(|id| matches!(self.places[id], Place::Arena(_)));
            in_arena.map(|id| self.offset(id)).collect()
        });
        Ok(StepParts { name, macs: node.macs, shape, kernel, groups, buffers, params, reads, writes })
    }

    /// The number of a kernel, which is compiled unless an earlier step has the same.
    fn kernel(&mut self, wgsl: String, fixed: FixedForm) -> Result<usize, String> {
        let key = (wgsl, fixed);
        if let Some(&number) = self.known.get(&key) {
            return Ok(number);
        }
        self.parts.kernels.push(self.target.compile(&key.0, &key.1)?);
        self.known.insert(key, self.parts.kernels.len() - 1);
        Ok(self.parts.kernels.len() - 1)
    }
}
