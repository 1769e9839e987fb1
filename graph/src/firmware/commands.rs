//! Prints the kernels that are not prebuilt, and gives each its arguments in every plan of the arena.

use std::collections::HashMap;
use std::sync::Arc;

use kernlet_compiler::Options;
use kernlet_core::ElementType;
use kernlet_ops::int8::parts::{Buffer, Command, Commands, PLANS};
use kernlet_ops::int8::{self, Model};

use super::sources::Kernels;
use crate::error::Result;
use crate::graph::{Kind, NodeId};
use crate::scalar::Type;
use crate::wgsl::{self, Place};
use crate::{Graph, fixed_point};

/// A command whose tensors have no places yet.
pub(super) enum Task {
    /// A map, or a user's kernel.
    Dispatch(NodeId),
    /// From the first to the second.
    Copy(int8::Value, int8::Value),
    Fill(int8::Value, u8),
}

struct Printer<'a> {
    model: &'a Model,
    graph: &'a Graph,
    tensors: &'a HashMap<NodeId, int8::Value>,
    kernels: Kernels,
    /// What each of the user's kernels takes its bindings' elements for.
    elements: HashMap<NodeId, Vec<ElementType>>,
}

/// Gives a model the commands of its resets and of its layers.
pub(super) fn add(
    model: Model,
    (graph, tensors): (&Graph, &HashMap<NodeId, int8::Value>),
    [resets, layers]: [&[Task]; 2],
    fraction_bits: Option<u8>,
) -> Result<Model> {
    let kernels = Kernels::new(fraction_bits)?;
    let mut printer = Printer { model: &model, graph, tensors, kernels, elements: HashMap::new() };
    let mut plans = Vec::new();
    for plan in 0..PLANS {
        let mut all =
            |tasks: &[Task]| tasks.iter().map(|task| printer.command(plan, task)).collect::<Result<Vec<_>>>();
        plans.push(Commands { resets: all(resets)?.into(), layers: all(layers)?.into() });
    }
    let kernels = Arc::new(printer.kernels);
    Ok(model.with_commands(plans, kernels))
}

impl Printer<'_> {
    fn command(&mut self, plan: usize, task: &Task) -> Result<Command> {
        let buffer = |tensor| self.model.buffer(plan, tensor);
        Ok(match task {
            Task::Copy(from, to) => Command::Copy(buffer(from), buffer(to)),
            Task::Fill(to, byte) => Command::Fill(buffer(to), *byte),
            &Task::Dispatch(id) => self.dispatch(plan, id).map_err(|why| self.graph.nodes[id].error(why))?,
        })
    }

    fn dispatch(&mut self, plan: usize, id: NodeId) -> Result<Command, String> {
        let (model, tensors) = (self.model, self.tensors);
        let (node, buffer) = (&self.graph.nodes[id], |id: NodeId| model.buffer(plan, &tensors[&id]));
        let (wgsl, has_floats, groups, buffers, params) = match &node.kind {
            Kind::Map(formula) => {
                let place = |id| match buffer(id) {
                    Buffer { in_weights: true, start, .. } => Place::Constants(start as usize),
                    Buffer { start, .. } => Place::Arena(start as usize),
                };
                let adapted =
                    self.kernels.fraction_bits.map_or(Ok(None), |bits| fixed_point::adapt(formula, bits))?;
                let printed = wgsl::print(
                    adapted.as_ref().unwrap_or(formula),
                    node.value.element(),
                    buffer(id).start as usize,
                    &place,
                );
                let buffers = model.whole_buffers(plan)[..=usize::from(printed.reads_constants)].to_vec();
                (printed.wgsl, formula.types.contains(&Type::F32), printed.groups, buffers, printed.params)
            }
            Kind::Call(call) => {
                if plan == 0 {
                    let compiled = kernlet_compiler::compile(&*call.kernel.wgsl, &Options::new().forms(&[]));
                    let compiled = compiled.map_err(|error| error.to_string())?;
                    let interface = compiled.package().interface();
                    call.check(&interface)?;
                    let elements =
                        interface.bindings().map(|binding| binding.element.unwrap_or(ElementType::U8));
                    self.elements.insert(id, elements.collect());
                }
                let buffers = call
                    .inputs
                    .iter()
                    .chain(&call.results)
                    .zip(&self.elements[&id])
                    .map(|(&id, &element)| Buffer { element, ..buffer(id) });
                let kernel = call.kernel.clone();
                (kernel.wgsl, false, kernel.groups, buffers.collect(), kernel.params)
            }
            _ => unreachable!("only maps and calls are dispatched"),
        };
        let kernel = self.kernels.number(wgsl, has_floats, &node.label);
        Ok(Command::Run { kernel, groups, buffers: buffers.into(), params: params.into() })
    }
}
