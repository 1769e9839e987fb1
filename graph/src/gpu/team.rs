//! Shares the reductions of a map that has too few elements to fill a GPU.

use kernlet_core::Features;

use super::Gpu;
use crate::error::Result;
use crate::formula::{Builder, Formula, INDEX, Id, Loops, Op};
use crate::graph::{Kind, Node};
use crate::passes::{outermost, split_reduction};
use crate::{Element, Graph};

/// Fewer iterations than this take less time than a team's barriers, and fewer members are not worth those either.
const LEAST_ITERATIONS: u64 = 40;
const LEAST_MEMBERS: usize = 4;
/// Each member reads the parts of all the others.
const MOST_MEMBERS: usize = 64;

/// The iterations that a member should have, and the most parts into which a reduction is split for that.
const MEMBER_ITERATIONS: u64 = 16;
const MOST_PARTS: u64 = 1024;

/// The invocations that compute one word of a map. Each takes its share of every outermost reduction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Team {
    /// A power of two.
    pub members: usize,
    /// The invocations of a workgroup, which holds whole teams.
    pub workgroup: usize,
    /// Whether the terms lie side by side, so that the members should be neighbours.
    pub is_contiguous: bool,
    /// Whether each subgroup first combines its own members' parts. The team is then the whole workgroup.
    pub has_subgroups: bool,
}

impl Team {
    pub(super) fn choose(formula: &Formula, element: Element, gpu: Gpu) -> Option<Self> {
        let (reduce, _) = longest(formula).filter(|_| element != Element::I64)?;
        let Op::Reduce(_, counter, _) = formula.ops[reduce] else { return None };
        let words = (formula.extent(INDEX) as usize).div_ceil(element.lanes());
        let wanted = (formula.extent(counter) as usize).min(gpu.busy / words);
        let steps_by_one = |op: &Op| match *op {
            Op::Load(.., index) => {
                index == counter
                    || matches!(&formula.ops[index], Op::Sum(_, terms) if terms.contains(&(counter, 1)))
            }
            _ => false,
        };
        let is_contiguous = formula.ops.iter().any(steps_by_one);
        // Nothing says which invocations form a subgroup, so those help only a team that has the workgroup to itself.
        let has_subgroups = gpu.features.contains(Features::SUBGROUPS)
            && wanted >= gpu.workgroup
            && (is_contiguous || words == 1);
        let members = if has_subgroups { gpu.workgroup } else { 1 << wanted.clamp(1, MOST_MEMBERS).ilog2() };
        (members >= LEAST_MEMBERS).then_some(Self {
            members,
            workgroup: gpu.workgroup,
            is_contiguous,
            has_subgroups,
        })
    }
}

/// Prepares the maps that would get teams. Directly nested reductions become one, so that a team shares all their terms.
/// One that is too long for a team is split in two steps, so that the first has more teams.
pub(super) fn spread(graph: &mut Graph, gpu: Gpu) -> Result<()> {
    for id in graph.order() {
        let Node { kind: Kind::Map(formula), value, .. } = &mut graph.nodes[id] else { continue };
        let words = value.len().div_ceil(value.element().lanes());
        if words * LEAST_MEMBERS > gpu.busy {
            continue;
        }
        while let Some(flat) = longest(formula).and_then(|(reduce, _)| flattened(formula, reduce)) {
            *formula = flat;
        }
        let part = MEMBER_ITERATIONS * MOST_MEMBERS as u64;
        if let Some((reduce, iterations)) = longest(formula)
            && iterations > 4 * part
            && 4 * words * MOST_MEMBERS <= gpu.busy
        {
            let formula = formula.clone();
            split_reduction(graph, id, &formula, (reduce, iterations), part.max(iterations / MOST_PARTS))?;
        }
    }
    Ok(())
}

/// The outermost reduction with the most iterations, and those, if they are worth sharing.
fn longest(formula: &Formula) -> Option<(Id, u64)> {
    let reductions = outermost(formula, &Loops::of(formula), INDEX).into_iter();
    reductions
        .max_by_key(|&(_, iterations)| iterations)
        .filter(|&(_, iterations)| iterations >= LEAST_ITERATIONS)
}

/// The formula with one loop for `reduce` and the same kind of reduction that is its term, if it has such a term.
fn flattened(formula: &Formula, reduce: Id) -> Option<Formula> {
    let Op::Reduce(kind, outer, nested) = formula.ops[reduce] else { return None };
    let Op::Reduce(inner_kind, inner, term) = formula.ops[nested] else { return None };
    let [rows, columns] = [outer, inner].map(|counter| formula.extent(counter));
    let extent = rows.checked_mul(columns).filter(|_| kind == inner_kind)?;
    let mut builder = Builder::new(formula.extent(INDEX) as usize);
    let root = builder.splice(formula, (formula.root, INDEX), |builder, at, op| {
        if at != reduce {
            return builder.add(op);
        }
        let both = builder.add(Op::Counter(extent));
        let term = builder.splice(formula, (term, INDEX), |builder, at, op| match at {
            _ if at == outer => builder.add(Op::Digit { x: both, unit: columns, base: rows }),
            _ if at == inner => builder.add(Op::Digit { x: both, unit: 1, base: columns }),
            _ => builder.add(op),
        });
        builder.add(Op::Reduce(kind, both, term))
    });
    Some(builder.finish(root))
}
