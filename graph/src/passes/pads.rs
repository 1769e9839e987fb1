//! Lets a convolution do its own padding, where it reads a map that does nothing else.

use crate::Graph;
use crate::graph::Kind;
use crate::product::Product;

pub(crate) fn join_pads(graph: &mut Graph) {
    for id in graph.order() {
        while let Kind::Product(product) = graph.nodes[id].kind
            && let Some(padding) = with_pad(graph, product)
        {
            graph.nodes[id].kind = Kind::Product(padding);
        }
    }
}

fn with_pad(graph: &Graph, Product { input, filters, mut how }: Product) -> Option<Product> {
    let Kind::Map(formula) = &graph.nodes[input.node].kind else { return None };
    let pad = formula.as_pad(input.shape(), |node| graph.nodes[node].value.len())?;
    let shape: Vec<usize> = pad.inside.iter().map(|range| range.len()).collect();
    let source = graph.nodes[pad.source].value.reshape(&shape).ok()?;
    for axis in 0..2 {
        how.padding[axis][0] += pad.inside[1 + axis].start;
        how.padding[axis][1] += input.shape()[1 + axis] - pad.inside[1 + axis].end;
    }
    let is_spatial = [0, 3].iter().all(|&axis| shape[axis] == input.shape()[axis]);
    (is_spatial && pad.border == how.input_zero as u32 && source.element() == input.element())
        .then_some(Product { input: source, filters, how })
}
