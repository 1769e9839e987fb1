//! How invocations map to vector lanes, and what each value then looks like across a batch.

use super::converge::has_barrier;
use crate::ir::pass::Divergence;
use crate::ir::{Binary, Builtin, Kernel, Op, Space, Stmt, StmtKind, Value, walk};

/// Which invocations share a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// Neighbours along x, in one row of one workgroup.
    Rows,
    /// Neighbours by their index in the workgroup, whose rows are too short.
    Flat,
    /// Neighbours along x, from small workgroups that share nothing.
    Merged,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Batching {
    pub order: Order,
    /// 1, 8 or 16.
    pub lanes: u32,
    /// The last batch may have lanes without an invocation.
    pub ragged: bool,
}

impl Batching {
    pub(super) const ONE_BY_ONE: Self = Self { order: Order::Rows, lanes: 1, ragged: false };

    /// The best batches of several lanes, unless too few invocations could share one.
    pub(super) fn in_lanes(kernel: &Kernel) -> Option<Self> {
        let [x, y, z] = kernel.workgroup_size;
        let shares = kernel.body.iter().any(has_barrier)
            || kernel.memories.iter().any(|memory| matches!(memory.space, Space::Workgroup { .. }));
        let fitting = if x * y * z > 8 { 16 } else { 8 };
        let (order, lanes) = match (x % 8 == 0, y * z == 1) {
            (true, _) => (Order::Rows, if x % 16 == 0 { 16 } else { 8 }),
            (false, true) if !shares => return Some(Self { order: Order::Merged, lanes: 16, ragged: true }),
            _ if x * y * z < 4 => return None,
            (false, true) => (Order::Rows, fitting),
            (false, false) => (Order::Flat, fitting),
        };
        Some(Self { order, lanes, ragged: x * y * z % lanes != 0 })
    }

    fn builtin(self, builtin: Builtin, size: [u32; 3]) -> Shape {
        use Builtin::{GlobalId, GroupId, LocalId, LocalIndex};
        match (self.order, builtin) {
            _ if self.lanes == 1 => Shape::Scalar,
            (Order::Merged, GlobalId(0)) => Shape::Linear(1),
            (Order::Merged, GroupId(0)) if size[0] == 1 => Shape::Linear(1),
            (Order::Merged, GroupId(0) | LocalId(0) | LocalIndex) => Shape::Vector,
            (Order::Rows, LocalId(0) | GlobalId(0)) | (_, LocalIndex) => Shape::Linear(1),
            (Order::Flat, LocalId(axis) | GlobalId(axis)) if size[usize::from(axis)] > 1 => Shape::Vector,
            _ => Shape::Scalar,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// The same in every lane.
    Scalar,
    /// A word that grows by this from lane to lane, wrapping. Only the first lane's is computed.
    Linear(u32),
    Vector,
}

impl Shape {
    fn step(self) -> Option<u32> {
        match self {
            Self::Scalar => Some(0),
            Self::Linear(step) => Some(step),
            Self::Vector => None,
        }
    }
}

pub(super) struct Shapes {
    values: Vec<Shape>,
    /// For each label: whether some lanes may leave its block or loop while others stay.
    pub divergent: Vec<bool>,
    /// For each variable: whether lanes that are not active must keep what they hold.
    pub masked: Vec<bool>,
}

impl Shapes {
    pub(super) fn of(kernel: &Kernel, batching: Batching) -> Self {
        let count = kernel.values.len();
        if batching.lanes == 1 {
            let (divergent, masked) = (vec![false; kernel.labels as usize], vec![false; count]);
            return Self { values: vec![Shape::Scalar; count], divergent, masked };
        }
        let builtin = |builtin| batching.builtin(builtin, kernel.workgroup_size);
        let Divergence { values, labels, masked } = Divergence::of(kernel, &|b| builtin(b) != Shape::Scalar);
        let known =
            |n: usize| if values[n] { masked[n].then_some(Shape::Vector) } else { Some(Shape::Scalar) };
        let mut shapes: Vec<Option<Shape>> = (0..count).map(known).collect();
        // A shape only ever widens. A variable is linear until a statement shows otherwise.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            walk(&kernel.body, &mut |Stmt { kind, .. }| {
                let shape = |value: &Value| shapes[value.index()].unwrap_or(Shape::Vector);
                let (value, new) = match kind {
                    StmtKind::Let(value, Op::Builtin(which)) => (value, builtin(*which)),
                    StmtKind::Let(value, Op::Copy(from)) | StmtKind::Set(value, from) => (value, shape(from)),
                    StmtKind::Let(value, Op::Binary(op, a, b)) => {
                        let step = step(*op, [a, b].map(|v| (shape(v).step(), kernel.constant(*v))));
                        (value, step.map_or(Shape::Vector, Shape::Linear))
                    }
                    StmtKind::Let(value, _) => (value, Shape::Vector),
                    _ => return,
                };
                let mut unset = Vec::new();
                kind.operands(&mut |operand| {
                    unset.extend(shapes[operand.index()].is_none().then_some(operand))
                });
                unset.into_iter().for_each(|operand| shapes[operand.index()] = Some(Shape::Vector));
                let old = shapes[value.index()];
                let linear = matches!(new, Shape::Linear(_)) && old.is_none_or(|old| old == new);
                let new = if linear { new } else { Shape::Vector };
                if values[value.index()] && old != Some(new) {
                    (shapes[value.index()], changed) = (Some(new), true);
                }
            });
        }
        let values = shapes.into_iter().map(|shape| shape.unwrap_or(Shape::Vector)).collect();
        Self { values, divergent: labels, masked }
    }
}

impl std::ops::Index<Value> for Shapes {
    type Output = Shape;

    fn index(&self, value: Value) -> &Shape {
        &self.values[value.index()]
    }
}

/// The step of a linear result, given each operand's step and its bits if it is a constant.
fn step(op: Binary, operands: [(Option<u32>, Option<u32>); 2]) -> Option<u32> {
    match (op, operands) {
        (Binary::Add, [(a, _), (b, _)]) => Some(a?.wrapping_add(b?)),
        (Binary::Sub, [(a, _), (b, _)]) => Some(a?.wrapping_sub(b?)),
        (Binary::Mul, [(step, _), (_, Some(factor))] | [(_, Some(factor)), (step, _)]) => {
            Some(step?.wrapping_mul(factor))
        }
        (Binary::Shl, [(step, _), (_, Some(count))]) => Some(step?.wrapping_shl(count)),
        _ => None,
    }
}
