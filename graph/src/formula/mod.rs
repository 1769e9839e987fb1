//! A map's expression as a list of operations, each computed once and simplified as it is added.

mod builder;
mod index;
mod loops;
mod pad;
mod simplify;

pub(crate) use builder::Builder;
pub(crate) use loops::Loops;
pub(crate) use pad::Pad;

use crate::Element;
use crate::graph::NodeId;
use crate::scalar::{Binary, Reduction, Type, Unary};

/// The place of an operation in its formula. Operands come before their users.
pub(crate) type Id = usize;

/// Every formula starts with the counter that runs over the map's elements, in row-major order.
pub(crate) const INDEX: Id = 0;

/// An operation on operands of type `R`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op<R = Id> {
    Literal(Type, u32),
    /// An `i32` that runs from 0 up to this. The counter of a loop comes before those of the loops inside it.
    Counter(i32),
    /// The element of a node at an index that is inside it.
    Load(NodeId, Element, R),
    Unary(Unary, R),
    Binary(Binary, R, R),
    /// The condition, then the value if it holds, then the other.
    Select(R, R, R),
    /// A counter, and the term for each of its values.
    Reduce(Reduction, R, R),
    /// A constant plus multiples of operands, in `i32`.
    Sum(i32, Vec<(R, i32)>),
    /// `x / unit % base`, for an `i32` that is not negative.
    Digit {
        x: R,
        unit: i32,
        base: i32,
    },
}

impl<R> Op<R> {
    /// The same operation on other operands, which are visited in order.
    pub(crate) fn map<S>(&self, mut change: impl FnMut(&R) -> S) -> Op<S> {
        match self {
            &Self::Literal(ty, bits) => Op::Literal(ty, bits),
            &Self::Counter(extent) => Op::Counter(extent),
            Self::Load(node, element, index) => Op::Load(*node, *element, change(index)),
            Self::Unary(operation, x) => Op::Unary(*operation, change(x)),
            Self::Binary(operation, a, b) => Op::Binary(*operation, change(a), change(b)),
            Self::Select(condition, yes, no) => Op::Select(change(condition), change(yes), change(no)),
            Self::Reduce(reduction, counter, term) => Op::Reduce(*reduction, change(counter), change(term)),
            Self::Sum(constant, terms) => {
                Op::Sum(*constant, terms.iter().map(|(x, by)| (change(x), *by)).collect())
            }
            Self::Digit { x, unit, base } => Op::Digit { x: change(x), unit: *unit, base: *base },
        }
    }
}

impl Op {
    pub(crate) fn operands(&self) -> Vec<Id> {
        let mut operands = Vec::new();
        self.map(|&operand| operands.push(operand));
        operands
    }
}

/// Its root needs all of its operations, except perhaps [`INDEX`].
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    pub ops: Vec<Op>,
    pub types: Vec<Type>,
    pub root: Id,
}

impl Formula {
    /// Each load, and the node that it reads.
    pub(crate) fn loads(&self) -> impl Iterator<Item = (Id, NodeId)> {
        self.ops.iter().enumerate().filter_map(|(id, op)| match op {
            Op::Load(node, ..) => Some((id, *node)),
            _ => None,
        })
    }

    /// How many values a counter takes.
    pub(crate) fn extent(&self, counter: Id) -> i32 {
        let Op::Counter(extent) = self.ops[counter] else { unreachable!("a loop is known by its counter") };
        extent
    }

    /// Whether an index is that of the element that is being computed.
    pub(crate) fn is_own_index(&self, index: Id) -> bool {
        index == INDEX || self.extent(INDEX) == 1 && self.ops[index] == Op::Literal(Type::I32, 0)
    }

    pub(crate) fn has_loop(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::Reduce(..)))
    }
}

/// Which of `ops` the value of `root` depends on.
fn needed(ops: &[Op], root: Id) -> Vec<bool> {
    let mut is_needed = vec![false; root + 1];
    is_needed[root] = true;
    for id in (0..=root).rev() {
        if is_needed[id] {
            ops[id].map(|&operand| is_needed[operand] = true);
        }
    }
    is_needed
}
