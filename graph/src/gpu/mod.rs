//! Lowers a graph for a GPU.
//!
//! A `product` is computed in tiles, and takes the maps that follow it as its epilogue. The other maps are fused as for
//! any target, and one with few elements and long reductions gives each element a `team` of invocations.

mod product;
mod team;
mod tile;

use std::sync::Arc;

use kernlet_core::{Features, Limits};
pub(crate) use product::{Inner, Shape, Tiled};
pub(crate) use team::Team;
pub(crate) use tile::Tile;

use crate::error::Result;
use crate::formula::Formula;
use crate::graph::{Kind, NodeId};
use crate::passes::{self, Chains};
use crate::wgsl::{self, Layout, Printed};
use crate::{Element, Graph};

/// What the choice of tiles knows of a GPU.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gpu {
    /// The invocations of a workgroup, and of one whose tiles have many slices.
    workgroup: usize,
    largest_workgroup: usize,
    /// About how many invocations keep it busy.
    busy: usize,
    /// The most pixels whose sums fit an invocation's registers.
    pixels: usize,
    /// The fewest steps of a sum that are worth a slice.
    steps: usize,
    /// Whether it has the registers for an unrolled loop too.
    unrolls: bool,
    features: Features,
}

impl Gpu {
    /// No limit says how large a GPU is, but only those of desktops and servers have over 32 KiB of workgroup memory.
    pub(crate) fn new(limits: &Limits, features: Features) -> Self {
        if limits.workgroup_memory > 32 << 10 {
            let largest_workgroup =
                (limits.invocations.min(limits.workgroup_size[0]) as usize).clamp(128, 512);
            Self {
                workgroup: 128,
                largest_workgroup,
                busy: 60_000,
                pixels: 8,
                steps: 2,
                unrolls: true,
                features,
            }
        } else {
            // More spill on the Raspberry Pi 4, and on the Mali-T860, which stands for the smallest GPUs.
            let pixels = if limits.invocations > 128 { 3 } else { 2 };
            Self {
                workgroup: 64,
                largest_workgroup: 64,
                busy: 2048,
                pixels,
                steps: 4,
                unrolls: false,
                features,
            }
        }
    }

    /// Whether it is a desktop's or a server's, and takes workgroups of 256.
    pub(crate) const fn is_large(self) -> bool {
        self.largest_workgroup >= 256
    }
}

/// A step whose kernel is not that of a plain map. It never writes over an operand.
#[derive(Debug)]
pub(crate) struct GpuStep {
    /// The map, or the product's epilogue.
    pub formula: Formula,
    form: Form,
}

#[derive(Debug)]
enum Form {
    Product(Box<Tiled>),
    Reduction(Team),
}

impl GpuStep {
    pub(crate) fn operands(&self) -> Vec<NodeId> {
        let loads = self.formula.loads().map(|(_, node)| node);
        let Form::Product(tiled) = &self.form else { return loads.collect() };
        let own = [tiled.product.input.node, tiled.product.filters.node];
        own.into_iter().chain(loads.filter(|&node| node != tiled.sums)).collect()
    }

    /// Prints its kernel, with `formula` in place of its own.
    pub(crate) fn print(&self, formula: &Formula, element: Element, layout: Layout<'_>) -> Printed {
        match &self.form {
            Form::Product(tiled) => wgsl::print_product(tiled, formula, element, layout),
            Form::Reduction(team) => wgsl::print_map(formula, element, layout, Some(*team)),
        }
    }
}

/// Leaves only nodes that are one dispatch each. A product that no tile suits becomes a map.
pub(crate) fn lower(graph: &mut Graph, gpu: Gpu) -> Result<()> {
    passes::join_pads(graph);
    let mut chains = Chains::of(graph);
    for id in graph.order() {
        if let Kind::Product(product) = graph.nodes[id].kind {
            product::lower(graph, &mut chains, (id, product), gpu)?;
        }
    }
    passes::lower(graph)?;
    passes::fuse_small(graph, gpu.busy);
    team::spread(graph, gpu)?;
    for id in graph.order() {
        let node = &mut graph.nodes[id];
        if let Kind::Map(formula) = &node.kind
            && let Some(team) = Team::choose(formula, node.value.element(), gpu)
        {
            node.kind =
                Kind::Gpu(Arc::new(GpuStep { formula: formula.clone(), form: Form::Reduction(team) }));
        }
    }
    Ok(())
}
