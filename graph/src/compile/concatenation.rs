//! Finds the maps that only put whole tensors end to end, so that those tensors can be written where they belong.

use std::collections::HashMap;
use std::ops::Range;

use crate::formula::{Builder, Formula, INDEX, Id, Op};
use crate::graph::{Kind, NodeId};
use crate::scalar::Unary;
use crate::{Element, Graph};

/// A map that need not be dispatched.
pub(super) struct Concatenation {
    /// Each tensor that it is made of, and the byte at which that starts.
    pub pieces: Vec<(NodeId, usize)>,
    /// The piece that was made for what lies between the others. It is dispatched in the map's place.
    pub middle: Option<NodeId>,
}

/// The concatenations among `steps`. No tensor is a piece twice.
///
/// `is_bound` has the tensors that get a binding of their own, and so start at a multiple of `alignment`.
pub(super) fn find(
    graph: &mut Graph,
    steps: &[NodeId],
    mut is_bound: Vec<bool>,
    alignment: usize,
) -> HashMap<NodeId, Concatenation> {
    let (mut found, mut is_free) = (HashMap::new(), vec![false; graph.nodes.len()]);
    for &id in steps {
        let (value, formula) = match &graph.nodes[id].kind {
            Kind::Call(_) => continue,
            Kind::Map(formula) if only_selects(formula) => (graph.nodes[id].value, formula),
            _ => {
                is_free[id] = true;
                continue;
            }
        };
        let (element, mut rest, mut pieces) = (value.element(), 0..value.len(), Vec::new());
        for is_front in [true, false] {
            while !rest.is_empty() {
                let probe = if is_front { rest.start } else { rest.end - 1 };
                let Some((piece, _)) = load(&part(formula, probe..probe + 1), element) else { break };
                let len = graph.nodes[piece].value.len();
                if !is_free[piece] || len > rest.len() {
                    break;
                }
                let range = if is_front { rest.start..rest.start + len } else { rest.end - len..rest.end };
                // An invocation stores whole words.
                let [start, end] = [range.start, range.end].map(|index| index * element.size());
                let is_aligned = start.is_multiple_of(if is_bound[piece] { alignment } else { 4 })
                    && (end.is_multiple_of(4) || range.end == value.len());
                if !is_aligned || load(&part(formula, range.clone()), element) != Some((piece, true)) {
                    break;
                }
                rest = if is_front { range.end..rest.end } else { rest.start..range.start };
                (is_free[piece], is_bound[id]) = (false, is_bound[id] || is_bound[piece]);
                pieces.push((piece, start));
            }
        }
        is_free[id] = true;
        if pieces.is_empty() {
            continue;
        }
        let middle = (!rest.is_empty()).then(|| Kind::Map(part(formula, rest.clone()))).map(|kind| {
            let middle = graph.describe(element, &[rest.len()]).expect("it is a part of a tensor");
            let middle = graph.push(middle, kind, 0).node;
            graph.nodes[middle].label = graph.nodes[id].label.clone();
            pieces.push((middle, rest.start * element.size()));
            middle
        });
        found.insert(id, Concatenation { pieces, middle });
    }
    found
}

/// The operation that gives a map's elements, apart from their rounding to `F16`.
fn unrounded(formula: &Formula) -> &Op {
    match formula.ops[formula.root] {
        Op::Unary(Unary::Half, x) => &formula.ops[x],
        ref root => root,
    }
}

fn only_selects(formula: &Formula) -> bool {
    matches!(unrounded(formula), Op::Select(..) | Op::Load(..)) && !formula.has_loop()
}

/// The tensor that a map of `element` only moves elements of, and whether it leaves each in its place.
fn load(formula: &Formula, element: Element) -> Option<(NodeId, bool)> {
    let &Op::Load(node, own, index) = unrounded(formula) else { return None };
    let is_same =
        (own == Element::F16 || matches!(formula.ops[formula.root], Op::Load(..))) && own == element;
    is_same.then(|| (node, formula.is_own_index(index)))
}

/// The map of a range of a map's elements.
fn part(formula: &Formula, range: Range<usize>) -> Formula {
    let (mut builder, start, last) = (Builder::new(range.len()), range.start as i32, range.end as i32 - 1);
    let own: Id = if range.len() == 1 { builder.integer(0) } else { INDEX };
    let index = builder.add(Op::Sum(start, vec![(own, 1)]));
    let root = builder.splice(formula, (formula.root, index), |builder, _, op| match op {
        // A coordinate's interval starts at 0, so the start is taken out of it where that carries nothing.
        Op::Digit { x, unit, base } if x == index && start % unit == 0 => {
            let first = start / unit % base;
            if first != 0 && first + (last - start) / unit >= base {
                return builder.add(op);
            }
            let digit = builder.add(Op::Digit { x: own, unit, base });
            builder.add(Op::Sum(first, vec![(digit, 1)]))
        }
        op => builder.add(op),
    });
    builder.finish(root)
}
