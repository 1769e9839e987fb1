//! Lowers a graph for a host's processor, to steps that call the loops of `kernlet-cpu`.
//!
//! A product takes into its epilogue what it can of the maps that follow it, as `float` or `integer` decides. The
//! other maps are fused as for any target, and get `tables`. `map` translates each when the program is assembled. A
//! node may also be offered a loop of its own, as a `resize` is.

mod float;
mod integer;
mod map;
mod resize;
mod tables;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use kernlet_cpu::recipe::{self, Loop, MAX_OPERANDS, Operand};
use kernlet_cpu::{Alone, Scratch, Window, Worker};

use crate::error::Result;
use crate::formula::Formula;
use crate::graph::{Kind, NodeId};
use crate::passes::Chains;
use crate::product::Product;
use crate::{Element, Graph, Value, passes};

/// A step of fewer vector instructions than this is left to one thread.
const LEAST_SHARED: u64 = 1 << 14;
/// The workgroups of a step that is shared: one for so many instructions, up to a limit.
const GROUP_COST: u64 = 1 << 11;
const MOST_GROUPS: u64 = 256;

/// A call of one of the loops.
#[derive(Debug)]
pub(crate) struct NativeStep {
    pub call: Loop,
    pub arguments: Vec<u32>,
    pub operands: Vec<NodeId>,
    pub scratch_bytes: usize,
    /// About how many vector instructions it takes.
    pub cost: u64,
}

impl Graph {
    /// Says that a loop gives the same as a map, or as the one result of a kernel.
    pub(crate) fn offer_to_hosts(&mut self, result: Value, step: NativeStep) {
        self.nodes[result.node].host_offer = Some(Arc::new(step));
    }
}

impl NativeStep {
    /// Gives `None` for a map that reads too many tensors.
    pub(crate) fn of_map(formula: &Formula, element: Element) -> Option<Self> {
        let map::Translated { words, operands, cost } = map::translate(formula, element);
        let scratch_bytes = kernlet_cpu::map::scratch_bytes(&words);
        (operands.len() <= MAX_OPERANDS).then_some(Self {
            call: Loop::Map,
            arguments: words,
            operands,
            scratch_bytes,
            cost,
        })
    }

    /// Runs it here and now, on the bytes of its operands. The result starts as `before`, and then zeros.
    pub(crate) fn evaluate(&self, operands: &[&[u8]], before: &[u8], bytes: usize) -> Option<Vec<u8>> {
        let aligned = |bytes: &[u8]| bytemuck::pod_collect_to_vec::<u8, u32>(bytes);
        let sources: Vec<Vec<u32>> = operands.iter().copied().map(aligned).collect();
        let sources: Vec<&[u8]> = sources.iter().map(|words| bytemuck::cast_slice(words)).collect();
        let places: Vec<_> =
            sources.iter().enumerate().map(|(n, bytes)| Operand::Source(n, 0..bytes.len())).collect();
        let (mut result, mut scratch) = (vec![0u32; bytes.div_ceil(4)], vec![0; self.scratch_bytes]);
        bytemuck::cast_slice_mut(&mut result)[..before.len()].copy_from_slice(before);
        let recipe = recipe::write(self.call, 0..result.len() * 4, &places, &self.arguments);
        let (scratch, parts) = (Scratch::new(&mut scratch), &mut Alone::new(usize::MAX));
        let worker = &mut Worker { level: kernlet_simd::Level::detect(), scratch, parts };
        recipe::run(&recipe, &bytemuck::cast_slice_mut(&mut result).into(), &sources, worker)?;
        Some(bytemuck::cast_slice(&result)[..bytes].into())
    }

    pub(crate) fn groups(&self) -> u32 {
        if self.cost < LEAST_SHARED { 1 } else { (self.cost / GROUP_COST).min(MOST_GROUPS) as u32 }
    }
}

/// Leaves only nodes that are one dispatch each. A product that no loop takes in `scratch_bytes` becomes a map.
pub(crate) fn lower(graph: &mut Graph, scratch_bytes: usize) -> Result<()> {
    passes::join_pads(graph);
    for node in graph.nodes.iter_mut().filter(|node| matches!(node.kind, Kind::Map(_) | Kind::Result(_))) {
        if let Some(step) = node.host_offer.take().filter(|step| step.scratch_bytes <= scratch_bytes) {
            node.kind = Kind::Native(step);
        }
    }
    integer::split_wide_inputs(graph)?;
    let mut chains = Chains::of(graph);
    for id in graph.order() {
        let Kind::Product(product) = graph.nodes[id].kind else { continue };
        let Some(window) = window(&product, &graph.nodes[id].value) else { continue };
        graph.set_label(&graph.nodes[id].label.clone());
        if product.input.element().is_float() {
            float::lower(graph, &mut chains, (id, product, window), scratch_bytes)?;
        } else {
            integer::lower(graph, &mut chains, (id, product, window), scratch_bytes)?;
        }
    }
    for id in graph.order() {
        let node = &graph.nodes[id];
        if let Kind::Map(formula) = &node.kind
            && let Some(step) = integer::add(formula, node.value.element())
        {
            finish(graph, id, step);
        }
    }
    passes::expand_products(graph)?;
    passes::fuse(graph);
    tables::tabulate(graph)
}

/// Makes a node the step that computes it.
fn finish(graph: &mut Graph, last: NodeId, step: NativeStep) {
    graph.nodes[last].kind = Kind::Native(Arc::new(step));
}

/// Whether any node computes in floats, which a device in fixed point must do in its own way.
pub(crate) fn has_floats(graph: &Graph) -> bool {
    graph.order().into_iter().map(|id| &graph.nodes[id]).any(|node| {
        node.value.element().is_float()
            || matches!(&node.kind, Kind::Map(formula) if formula.types.contains(&crate::scalar::Type::F32))
    })
}

fn window(Product { input, filters, how }: &Product, sums: &Value) -> Option<Window> {
    let (&[batch, height, width, channels], &[rows, columns, depth, results]) =
        (input.shape(), filters.shape())
    else {
        return None;
    };
    let pair = |[down, across]: [usize; 2]| Some([down.try_into().ok()?, across.try_into().ok()?]);
    let window = Window {
        batch: batch as u32,
        input: pair([height, width])?,
        result: pair([sums.shape()[1], sums.shape()[2]])?,
        channels: channels as u32,
        results: results as u32,
        groups: (channels / depth) as u32,
        taps: pair([rows, columns])?,
        stride: pair(how.stride)?,
        dilation: pair(how.dilation)?,
        padding: pair(how.padding.map(|[before, _]| before))?,
    };
    window.lens().map(|_| window)
}

/// Adds weights that have been packed.
fn packed<T: bytemuck::Pod>(graph: &mut Graph, weights: &[T]) -> Result<NodeId> {
    let bytes: &[u8] = bytemuck::cast_slice(weights);
    let value = graph.describe(Element::U8, &[bytes.len()])?;
    Ok(graph.push(value, Kind::Constant(Arc::from(bytes)), 0).node)
}
