//! The loop that each operation of a formula belongs in: the outermost in which its value is the same.

use std::collections::BTreeSet;

use super::{Formula, INDEX, Id, Op};
use crate::scalar::{Binary, Reduction};

/// A loop is known by its counter. The outermost, over the map's elements, is [`INDEX`].
pub(crate) struct Loops {
    /// The loop that each operation is in.
    pub homes: Vec<Id>,
    /// The operations directly in each loop, in order. Counters are in none.
    pub bodies: Vec<Vec<Id>>,
    /// How often each loop's body runs, for the whole map. It saturates.
    pub trips: Vec<u64>,
}

impl Loops {
    /// A counter that is used outside its reduction leaves the root in a loop other than [`INDEX`].
    pub(crate) fn of(formula: &Formula) -> Self {
        let len = formula.ops.len();
        let mut loops = Self { homes: Vec::new(), bodies: vec![Vec::new(); len], trips: vec![1; len] };
        // The counters that each value depends on, and the loop that each loop is in.
        let (mut counters, mut outer) = (Vec::<BTreeSet<Id>>::new(), vec![INDEX; len]);
        for (id, op) in formula.ops.iter().enumerate() {
            let mut own: BTreeSet<Id> =
                op.operands().into_iter().flat_map(|x| &counters[x]).copied().collect();
            match *op {
                Op::Counter(_) => _ = own.insert(id),
                Op::Reduce(_, counter, _) => {
                    own.remove(&counter);
                    outer[counter] = own.last().copied().unwrap_or(INDEX);
                }
                _ => {}
            }
            let home = own.last().copied().unwrap_or(INDEX);
            if home != id {
                loops.bodies[home].push(id);
            }
            loops.homes.push(home);
            counters.push(own);
        }
        for (id, op) in formula.ops.iter().enumerate() {
            if let Op::Counter(extent) = *op {
                loops.trips[id] = loops.trips[outer[id]].saturating_mul(extent as u64);
            }
        }
        loops
    }

    /// How often an operation is computed, for the whole map.
    pub(crate) fn count(&self, id: Id) -> u64 {
        self.trips[self.homes[id]]
    }

    /// How many operations the whole map takes.
    pub(crate) fn work(&self) -> u64 {
        (0..self.homes.len()).map(|id| self.count(id)).fold(0, u64::saturating_add)
    }

    /// How many products the whole map sums.
    pub(crate) fn macs(&self, formula: &Formula) -> u64 {
        let macs = |op: &Op| match *op {
            Op::Reduce(Reduction::Sum, counter, term)
                if matches!(formula.ops[term], Op::Binary(Binary::Multiply, ..)) =>
            {
                self.trips[counter]
            }
            _ => 0,
        };
        formula.ops.iter().map(macs).fold(0, u64::saturating_add)
    }
}
