//! Splits long reductions into stages, since Mesa 22's llvmpipe silently ends an invocation's loops after 65,535
//! iterations in all. It is done for every device, so that a stored program runs on any.

use crate::error::Result;
use crate::formula::{Builder, Formula, INDEX, Id, Loops, Op};
use crate::graph::{Kind, NodeId};
use crate::scalar::Binary;
use crate::{Element, Graph};

/// The iterations that one invocation may take.
pub(crate) const MAX_ITERATIONS: u64 = 50_000;
/// About how many each part of a split reduction takes.
const PART_ITERATIONS: u64 = 4096;

pub(super) fn split(graph: &mut Graph) -> Result<()> {
    let mut pending = graph.order();
    while let Some(id) = pending.pop() {
        let Kind::Map(formula) = &graph.nodes[id].kind else { continue };
        let reductions = outermost(formula, &Loops::of(formula), INDEX);
        let total =
            reductions.iter().fold(0, |total: u64, &(_, iterations)| total.saturating_add(iterations));
        if let Some(&(longest, iterations)) = reductions.iter().max_by_key(|&&(_, iterations)| iterations)
            && total > MAX_ITERATIONS / graph.nodes[id].value.element().lanes() as u64
        {
            let parts = split_reduction(graph, id, &formula.clone(), (longest, iterations), PART_ITERATIONS)?;
            pending.extend([id, parts]);
        }
    }
    Ok(())
}

/// The reductions directly in a loop, and the iterations that each takes. The test that ends a loop counts too.
pub(crate) fn outermost(formula: &Formula, loops: &Loops, counter: Id) -> Vec<(Id, u64)> {
    let reduction = |&id: &Id| {
        let Op::Reduce(_, inner, _) = formula.ops[id] else { return None };
        let each = outermost(formula, loops, inner)
            .into_iter()
            .fold(1, |sum: u64, (_, own)| sum.saturating_add(own));
        Some((id, each.saturating_mul(formula.extent(inner) as u64).saturating_add(2)))
    };
    loops.bodies[counter].iter().filter_map(reduction).collect()
}

/// Moves a reduction's parts to a new node, which it returns, and leaves a reduction of those parts. Each takes about
/// `part_iterations` of its `iterations`.
pub(crate) fn split_reduction(
    graph: &mut Graph,
    id: NodeId,
    formula: &Formula,
    (reduce, iterations): (Id, u64),
    part_iterations: u64,
) -> Result<NodeId> {
    let Op::Reduce(reduction, counter, term) = formula.ops[reduce] else {
        unreachable!("`outermost` gave it")
    };
    let extent = formula.extent(counter);
    let per_part = (part_iterations / (iterations / extent as u64)).clamp(1, extent as u64) as i32;
    let parts = (extent - 1) / per_part + 1;
    let (len, ty) = (graph.nodes[id].value.len(), formula.types[reduce]);
    let element = Element::holding(ty);
    let value = graph
        .describe(element, &[len, parts as usize])
        .map_err(|error| graph.nodes[id].error(error.cause()))?;

    let mut first = Builder::new(value.len());
    let step = first.add(Op::Counter(per_part));
    let index = first.add(Op::Digit { x: INDEX, unit: parts, base: len as i32 });
    let part = first.add(Op::Digit { x: INDEX, unit: 1, base: parts });
    let (place, last) = (first.add(Op::Sum(0, vec![(part, per_part), (step, 1)])), first.integer(extent - 1));
    let clamped = first.add(Op::Binary(Binary::Min, place, last));
    let term = first.splice(
        formula,
        (term, index),
        |builder, at, op| if at == counter { clamped } else { builder.add(op) },
    );
    let is_inside = first.add(Op::Binary(Binary::LessOrEqual, place, last));
    let nothing = first.add(Op::Literal(ty, reduction.identity(ty)));
    let term = first.add(Op::Select(is_inside, term, nothing));
    let root = first.add(Op::Reduce(reduction, step, term));
    let macs = std::mem::take(&mut graph.nodes[id].macs);
    let stored = graph.push(value, Kind::Map(first.finish(root)), macs).node;
    graph.nodes[stored].label = graph.nodes[id].label.clone();

    let mut second = Builder::new(len);
    let root = second.splice(formula, (formula.root, INDEX), |builder, at, op| {
        if at != reduce {
            return builder.add(op);
        }
        let part = builder.add(Op::Counter(parts));
        let index = builder.add(Op::Sum(0, vec![(INDEX, parts), (part, 1)]));
        let load = builder.add(Op::Load(stored, element, index));
        builder.add(Op::Reduce(reduction, part, load))
    });
    graph.nodes[id].kind = Kind::Map(second.finish(root));
    Ok(stored)
}
