//! Computes maps of constants as they are added, so that an importer can read shapes that a model computes.

use std::sync::Arc;

use crate::formula::{Builder, Formula, Id, Loops, Op};
use crate::{Graph, Value, evaluate};

/// A result of at most this many elements is worth storing, however few it is made from.
const SMALL: usize = 1 << 16;
/// The operations that folding may take in one graph. Past that, maps of constants are computed at each run.
const MAX_WORK: u64 = 1 << 30;

/// The bytes of a map, if it loads only constants and is not much larger than they are.
pub(crate) fn fold(graph: &mut Graph, value: &Value, formula: &Formula, loops: &Loops) -> Option<Arc<[u8]>> {
    let len = |(_, node)| graph.constant_bytes(node).map(|_| graph.nodes[node].value.len());
    let given: usize =
        formula.loads().map(len).try_fold(0, |sum: usize, len| Some(sum.saturating_add(len?)))?;
    let work = graph.folding_work.saturating_add(loops.work());
    if value.len() > SMALL.max(given.saturating_mul(2)) || work > MAX_WORK {
        return None;
    }
    graph.folding_work = work;
    Some(
        evaluate::map(formula, loops, value.element(), |node| graph.constant_bytes(node).unwrap_or_default())
            .into(),
    )
}

/// Adds an operation to a formula. A load of a known element of a constant becomes a literal.
pub(crate) fn add_folded(graph: &Graph, builder: &mut Builder, op: Op) -> Id {
    if let Op::Load(node, element, index) = op
        && let (Some(bytes), Some(index)) = (graph.constant_bytes(node), builder.literal(index))
    {
        return builder.intern(Op::Literal(element.ty(), element.load(bytes, index as usize)));
    }
    builder.add(op)
}
