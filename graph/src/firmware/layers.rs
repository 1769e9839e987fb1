//! Puts a lowered graph's nodes in a model's builder, in the order in which they were made.

use std::collections::{HashMap, HashSet};

use kernlet_ops::int8::parts::{Description, PLANS};
use kernlet_ops::int8::{self, Builder, Model};

use super::ModelOptions;
use super::commands::{self, Task};
use super::prebuilt::Offers;
use crate::error::{Error, Result};
use crate::graph::{Kind, NodeId};
use crate::kernel::Call;
use crate::{Graph, Value};

/// The most that a device may ask of a binding's offset.
const BINDING_ALIGNMENT: usize = 4 << (PLANS - 1);

pub(super) struct Layers<'a> {
    /// As it was before the passes.
    original: &'a Graph,
    graph: &'a Graph,
    offered: &'a Offers,
    builder: Builder,
    tensors: HashMap<NodeId, int8::Value>,
    /// What each state that is an output, or the next value of another, held when the run began.
    snapshots: HashMap<NodeId, int8::Value>,
    /// The operands of the user's kernels, which are bound one by one.
    bound: HashSet<NodeId>,
    resets: Vec<Task>,
    tasks: Vec<Task>,
    /// The nodes whose offered layers could not be made.
    pub refused: Vec<NodeId>,
}

impl<'a> Layers<'a> {
    pub(super) fn new(original: &'a Graph, graph: &'a Graph, offered: &'a Offers) -> Self {
        let operands = original.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Call(call) => Some(&call.inputs),
            _ => None,
        });
        let bound = operands.flatten().copied().collect();
        let (builder, tensors, snapshots, resets, tasks, refused) = Default::default();
        Self { original, graph, offered, builder, tensors, snapshots, bound, resets, tasks, refused }
    }

    pub(super) fn add_all(&mut self) -> Result<()> {
        let graph = self.graph;
        for (n, (_, input)) in graph.inputs.iter().enumerate() {
            let tensor = self.builder.any_input(describe(input));
            self.tensors
                .insert(input.node, tensor.map_err(|rule| Error::broken(&format!("input {n}"), rule))?);
        }
        let mut live = graph.order();
        live.sort_unstable();
        let order = graph.order_from(live.into_iter());
        // The node after which each is no longer read, or else is itself ready. A place in `order` stands for it.
        let mut last_uses = HashMap::new();
        for (now, &id) in order.iter().enumerate() {
            last_uses.extend(graph.nodes[id].operands().into_iter().chain([id]).map(|used| (used, now)));
            if let Kind::State(first) = graph.nodes[id].kind {
                self.at(id, |layers| layers.add_state(id, first))?;
            }
        }
        // A state is overwritten as soon as its next value is ready and it is no longer read.
        let ready: HashMap<NodeId, usize> = order.iter().copied().zip(0..).collect();
        let mut due = vec![Vec::new(); order.len()];
        for &(state, next) in graph.updates.iter().filter(|(state, next)| state != next) {
            if let Some(&last) = last_uses.get(&state) {
                due[last.max(ready[&next])].push((state, next));
            }
        }
        for (now, (&id, mut updates)) in order.iter().zip(due).enumerate() {
            match &graph.nodes[id].kind {
                Kind::Map(_) => {
                    let direct =
                        updates.iter().position(|&(state, next)| next == id && last_uses[&state] < now);
                    let state = direct.map(|n| updates.remove(n).0);
                    self.at(id, |layers| layers.add_map(id, state))?;
                }
                Kind::Call(call) => self.at(id, |layers| layers.add_call(id, call))?,
                _ => {}
            }
            for (state, next) in updates {
                self.at(state, |layers| {
                    layers.root(next).map(|next| layers.copy(next, layers.tensors[&state]))
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self, options: &ModelOptions) -> Result<Model> {
        let (graph, broken) = (self.graph, |rule| Error::broken("the model's outputs", rule));
        let output = |(_, output): &(String, Value)| {
            self.root(output.node).and_then(|tensor| self.builder.view(tensor, describe(output)))
        };
        let outputs = graph.outputs.iter().map(output).collect::<Result<Vec<_>, _>>().map_err(broken)?;
        self.builder.reuse_input(options.reuses_input);
        options.activation_limit.into_iter().for_each(|bytes| self.builder.activation_limit(bytes));
        let model = self.builder.finish(&outputs).map_err(|rule| Error::broken("", rule))?;
        if self.tasks.is_empty() && self.resets.is_empty() {
            return Ok(model);
        }
        commands::add(model, (graph, &self.tensors), [&self.resets, &self.tasks], options.fraction_bits)
    }

    /// Names the node in what goes wrong.
    fn at(&mut self, id: NodeId, add: impl FnOnce(&mut Self) -> kernlet_core::Result<()>) -> Result<()> {
        add(self).map_err(|rule| Error::broken(&self.graph.nodes[id].label, rule))
    }

    fn add_state(&mut self, id: NodeId, first: NodeId) -> kernlet_core::Result<()> {
        let description = describe(&self.graph.nodes[id].value);
        let state = self.builder.state(description)?;
        self.tensors.insert(id, state);
        let bytes = self.original.constant_bytes(first).unwrap_or_default();
        if !bytes.iter().all(|&byte| byte == bytes[0]) {
            self.resets.push(Task::Copy(self.builder.any_constant(description, bytes, 4)?, state));
        } else if bytes[0] != 0 {
            self.resets.push(Task::Fill(state, bytes[0]));
        }
        if self.graph.roots().any(|root| root == id) {
            let snapshot = self.builder.result(description)?;
            self.copy(state, snapshot);
            self.snapshots.insert(id, snapshot);
        }
        Ok(())
    }

    /// It writes straight into `state`, if it is given one.
    fn add_map(&mut self, id: NodeId, state: Option<NodeId>) -> kernlet_core::Result<()> {
        let node = &self.graph.nodes[id];
        let reads = self.operands(id)?;
        let result = match state {
            Some(state) => self.builder.view(self.tensors[&state], describe(&node.value)),
            None => self.builder.result(describe(&node.value)),
        }?;
        self.tensors.insert(id, result);
        let name = if node.macs > 0 { "product" } else { "map" };
        self.command((name, node.macs), Task::Dispatch(id), &reads, result);
        Ok(())
    }

    fn add_call(&mut self, id: NodeId, call: &Call) -> kernlet_core::Result<()> {
        let (reads, first) = (self.operands(id)?, call.results[0]);
        let offer = self.offered.get(&first);
        if let Some(Ok(result)) = offer.map(|offer| offer.add(&mut self.builder, &reads, self.original)) {
            self.tensors.insert(first, result);
            return Ok(());
        }
        self.refused.extend(offer.map(|_| first));
        for &result in &call.results {
            self.tensors.insert(result, self.builder.result(describe(&self.graph.nodes[result].value))?);
        }
        self.command(("kernel", 0), Task::Dispatch(id), &reads, self.tensors[&first]);
        Ok(())
    }

    fn copy(&mut self, from: int8::Value, to: int8::Value) {
        self.command(("copy", 0), Task::Copy(from, to), &[from], to);
    }

    fn command(
        &mut self,
        heading: (&'static str, u64),
        task: Task,
        reads: &[int8::Value],
        result: int8::Value,
    ) {
        self.builder.command(heading, self.tasks.len(), reads, result);
        self.tasks.push(task);
    }

    fn operands(&mut self, id: NodeId) -> kernlet_core::Result<Vec<int8::Value>> {
        self.graph.nodes[id].operands().into_iter().map(|operand| self.tensor(operand)).collect()
    }

    /// The tensor of an output, or of a state's next value.
    fn root(&mut self, id: NodeId) -> kernlet_core::Result<int8::Value> {
        self.snapshots.get(&id).copied().map_or_else(|| self.tensor(id), Ok)
    }

    /// A constant joins the weights when it is first read.
    fn tensor(&mut self, id: NodeId) -> kernlet_core::Result<int8::Value> {
        if let Some(bytes) = self.graph.constant_bytes(id).filter(|_| !self.tensors.contains_key(&id)) {
            let alignment = if self.bound.contains(&id) { BINDING_ALIGNMENT } else { 4 };
            let constant =
                self.builder.any_constant(describe(&self.graph.nodes[id].value), bytes, alignment)?;
            self.tensors.insert(id, constant);
        }
        Ok(self.tensors[&id])
    }
}

fn describe(value: &Value) -> Description<'_> {
    (value.element().stored(), value.shape(), value.quantisation())
}
