//! Rewrites of a graph. None changes an integer, or a float by more than the order of a sum does.

mod epilogue;
mod fold;
mod fuse;
mod pads;
mod split;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use epilogue::{Chains, Link};
pub(crate) use fold::{add_folded, fold};
pub(crate) use fuse::{fuse, fuse_into_readers, fuse_small, inherit, is_movement};
pub(crate) use pads::join_pads;
pub(crate) use split::{MAX_ITERATIONS, outermost, split_reduction};

use crate::Graph;
use crate::error::Result;
use crate::graph::Kind;

/// Leaves only nodes that are one dispatch each. Constants have been folded as the graph was built.
pub(crate) fn lower(graph: &mut Graph) -> Result<()> {
    join_pads(graph);
    expand_products(graph)?;
    fuse(graph);
    split::split(graph)
}

/// Makes a map of each convolution.
pub(crate) fn expand_products(graph: &mut Graph) -> Result<()> {
    for id in graph.order() {
        let node = &graph.nodes[id];
        if let Kind::Product(product) = node.kind {
            let formula =
                graph.formula(&node.value, |at| product.expression(at)).map_err(|why| node.error(why))?;
            graph.nodes[id].kind = Kind::Map(formula);
        }
    }
    Ok(())
}
