//! Shares the reductions of a map that has too few elements to fill a GPU.

use super::Gpu;
use crate::Element;
use crate::formula::{Formula, INDEX, Loops, Op};
use crate::passes::outermost;

/// Fewer iterations than this take less time than a team's barriers, and fewer members are not worth those either.
const LEAST_ITERATIONS: u64 = 40;
const LEAST_MEMBERS: usize = 4;
/// Each member reads the parts of all the others.
const MOST_MEMBERS: usize = 64;

/// The invocations that compute one word of a map. Each takes its share of every outermost reduction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Team {
    /// A power of two.
    pub members: usize,
    /// The invocations of a workgroup, which holds whole teams.
    pub workgroup: usize,
    /// Whether the terms lie side by side, so that the members should be neighbours.
    pub is_contiguous: bool,
}

impl Team {
    pub(super) fn choose(formula: &Formula, element: Element, gpu: Gpu) -> Option<Self> {
        let longest = outermost(formula, &Loops::of(formula), INDEX)
            .into_iter()
            .max_by_key(|&(_, iterations)| iterations);
        let (reduce, _) =
            longest.filter(|&(_, iterations)| iterations >= LEAST_ITERATIONS && element != Element::I64)?;
        let Op::Reduce(_, counter, _) = formula.ops[reduce] else { return None };
        let words = (formula.extent(INDEX) as usize).div_ceil(element.lanes());
        let members =
            (formula.extent(counter) as usize).min(gpu.busy / words).min(MOST_MEMBERS).next_power_of_two();
        let steps_by_one = |op: &Op| match *op {
            Op::Load(.., index) => {
                index == counter
                    || matches!(&formula.ops[index], Op::Sum(_, terms) if terms.contains(&(counter, 1)))
            }
            _ => false,
        };
        let is_contiguous = formula.ops.iter().any(steps_by_one);
        (members >= LEAST_MEMBERS).then_some(Self { members, workgroup: gpu.workgroup, is_contiguous })
    }
}
