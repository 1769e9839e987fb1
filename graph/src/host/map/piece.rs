//! A formula for one box of a map, with a counter for each axis.

use std::ops::Range;

use crate::formula::{Builder, Formula, INDEX, Id, Loops, Op};
use crate::scalar::{Binary, Interval, Reduction, Type, Unary};

/// A reduction of at most this many terms is unrolled.
const SHORT: i32 = 5;
/// Unless that would make more operations than this.
const MAX_UNROLLED_OPS: usize = 250;

/// The part of an axis that a box has.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub first: i32,
    pub extent: i32,
    /// The elements of the result from one coordinate to the next.
    pub stride: i32,
    /// Whether each coordinate has a store of its own, in place of a counter.
    pub is_unrolled: bool,
}

pub(super) struct Piece {
    /// Its [`INDEX`] is not used.
    pub builder: Builder,
    /// The counter of each axis, outermost first, or [`INDEX`] where it has none.
    pub axes: Vec<Id>,
    /// The index in the result, and the value, of each element that one pass makes.
    pub stores: Vec<[Id; 2]>,
    /// Its coordinates on the first axis.
    pub slabs: Range<i32>,
    /// The counter that runs over the slabs, or [`INDEX`], and how many of its counts make one.
    pub dealt: (Id, i32),
}

impl Piece {
    pub(super) fn new(formula: &Formula, loops: &Loops, spans: &[Span]) -> Self {
        let mut rebuilder =
            Rebuilder { formula, loops, builder: Builder::new(1), ids: vec![INDEX; formula.ops.len()] };
        let (mut axes, mut terms, mut starts) = (vec![INDEX; spans.len()], Vec::new(), vec![0]);
        for (axis, span) in axes.iter_mut().zip(spans) {
            let count = if span.is_unrolled { span.extent } else { 1 };
            let along = |start: i32| (0..count).map(move |n| start + (span.first + n) * span.stride);
            starts = starts.into_iter().flat_map(along).collect();
            if span.extent > count {
                *axis = rebuilder.builder.add(Op::Counter(span.extent));
                terms.push((*axis, span.stride));
            }
        }
        let store = |start| {
            let index = rebuilder.builder.add(Op::Sum(start, terms.clone()));
            rebuilder.trip(INDEX, index);
            [index, rebuilder.ids[formula.root]]
        };
        let stores = starts.into_iter().map(store).collect();
        let slabs = spans[0].first..spans[0].first + spans[0].extent;
        Self { builder: rebuilder.builder, dealt: (axes[0], 1), axes, stores, slabs }
    }

    /// How many values a counter takes. [`INDEX`] takes one.
    pub(super) fn extent(&self, counter: Id) -> i32 {
        let Op::Counter(extent) = self.builder.ops[counter] else { unreachable!("it is a counter") };
        extent
    }

    /// The operations that the stores need, in order.
    pub(super) fn live(&self) -> Vec<Id> {
        let mut is_live = vec![false; self.builder.ops.len()];
        self.stores.as_flattened().iter().for_each(|&root| is_live[root] = true);
        for (id, op) in self.builder.ops.iter().enumerate().rev() {
            if is_live[id] {
                op.map(|&operand| is_live[operand] = true);
            }
        }
        (0..is_live.len()).filter(|&id| is_live[id]).collect()
    }

    /// Makes one counter of two neighbouring axes, or nested reductions, that every index steps through evenly.
    /// After it, `axes` has only counters, and nothing may be added to the builder.
    pub(super) fn merge_counters(&mut self) {
        let live = self.live();
        for inner in std::mem::take(&mut self.axes).into_iter().filter(|&axis| axis != INDEX) {
            let extent = self.extent(inner);
            if let Some(outer) = self.axes.last().copied()
                && self.merge(&live, outer, inner)
            {
                self.axes.pop();
                if self.dealt.0 == outer {
                    self.dealt = (inner, self.dealt.1 * extent);
                }
            }
            self.axes.push(inner);
        }
        for &id in &live {
            let ops = &self.builder.ops;
            let Op::Reduce(reduction, outer, term) = ops[id] else { continue };
            if let Op::Reduce(own, inner, inner_term) = ops[term]
                && own == reduction
                && live.iter().all(|&user| user == id || !ops[user].operands().contains(&term))
                && self.stores.iter().all(|store| store[1] != term)
                && inner > outer
                && self.merge(&live, outer, inner)
            {
                self.builder.ops[id] = Op::Reduce(reduction, inner, inner_term);
                self.builder.ops[term] = Op::Unary(Unary::Bitcast(self.builder.types[term]), inner_term);
            }
        }
    }

    /// Lets `inner` count for `outer` too, if that changes no value.
    fn merge(&mut self, live: &[Id], outer: Id, inner: Id) -> bool {
        let (extent, ops) = (self.extent(inner), &self.builder.ops);
        let is_either = |x: &Id| [outer, inner].contains(x);
        let is_even = |&id: &Id| match &ops[id] {
            Op::Sum(_, terms) => {
                let by = |counter: Id| terms.iter().find(|term| term.0 == counter).map_or(0, |term| term.1);
                by(inner).checked_mul(extent) == Some(by(outer))
            }
            Op::Reduce(_, _, term) => !is_either(term),
            op => !op.operands().iter().any(is_either),
        };
        let is_even = live.iter().all(is_even) && !self.stores.as_flattened().iter().any(is_either);
        let Some(extent) = extent.checked_mul(self.extent(outer)).filter(|_| is_even) else { return false };
        self.builder.ops[inner] = Op::Counter(extent);
        for op in &mut self.builder.ops {
            if let Op::Sum(_, terms) = op {
                terms.retain(|&(x, _)| x != outer);
            }
        }
        true
    }
}

/// Goes through a formula as the evaluator does, with operations of a new one as its values.
struct Rebuilder<'a> {
    formula: &'a Formula,
    loops: &'a Loops,
    builder: Builder,
    /// The latest value of each of the formula's operations.
    ids: Vec<Id>,
}

impl Rebuilder<'_> {
    fn trip(&mut self, counter: Id, count: Id) {
        self.ids[counter] = count;
        for &id in &self.loops.bodies[counter] {
            self.ids[id] = match self.formula.ops[id] {
                Op::Reduce(reduction, inner, term) => self.reduce(reduction, inner, term),
                ref op => self.add(op.map(|&operand| self.ids[operand])),
            };
        }
    }

    fn reduce(&mut self, reduction: Reduction, counter: Id, term: Id) -> Id {
        let (extent, ty) = (self.formula.extent(counter), self.formula.types[term]);
        if self.unrolled_ops(counter).is_none() {
            let count = self.builder.add(Op::Counter(extent));
            self.trip(counter, count);
            return self.builder.add(Op::Reduce(reduction, count, self.ids[term]));
        }
        // A sum of negative zeros is a positive one.
        let is_float_sum = (reduction, ty) == (Reduction::Sum, Type::F32);
        let mut total = is_float_sum.then(|| self.builder.add(Op::Literal(ty, 0)));
        for count in 0..extent {
            let count = self.builder.integer(count);
            self.trip(counter, count);
            let term = self.ids[term];
            total = Some(total.map_or(term, |total| self.add(Op::Binary(reduction.step(), total, term))));
        }
        total.expect("a reduction has terms")
    }

    /// How many operations a loop has once it is unrolled, if it is to be.
    fn unrolled_ops(&self, counter: Id) -> Option<usize> {
        let extent = Some(self.formula.extent(counter)).filter(|&extent| extent <= SHORT)?;
        let ops = |&id: &Id| match self.formula.ops[id] {
            Op::Reduce(_, inner, _) => self.unrolled_ops(inner),
            _ => Some(1),
        };
        let each = 1 + self.loops.bodies[counter].iter().map(ops).sum::<Option<usize>>()?;
        Some(each * extent as usize).filter(|&ops| ops <= MAX_UNROLLED_OPS)
    }

    /// Also decides what compares two indices that move together.
    fn add(&mut self, op: Op) -> Id {
        let builder = &mut self.builder;
        let Op::Binary(operation, a, b) = op else { return builder.add(op) };
        let gap = difference(builder, operation, a, b);
        match (operation, gap.and_then(|gap| decide(operation, builder.intervals[gap]))) {
            (Binary::And, _) if builder.literal(a) == Some(0) => a,
            (_, None) => builder.add(op),
            (Binary::Min, Some(is_less)) => [b, a][usize::from(is_less)],
            (Binary::Max, Some(is_less)) => [a, b][usize::from(is_less)],
            (_, Some(truth)) => builder.add(Op::Literal(Type::Bool, truth.into())),
        }
    }
}

/// `a - b`, if the operation compares two `i32` whose difference cannot wrap.
pub(super) fn difference(builder: &mut Builder, operation: Binary, a: Id, b: Id) -> Option<Id> {
    use Binary::{Equal, Less, LessOrEqual, Max, Min};
    let is_small = |x: Id| builder.intervals[x].is_within(Interval::new(-1 << 30, (1 << 30) - 1));
    let compares =
        matches!(operation, Equal | Less | LessOrEqual | Min | Max) && builder.types[a] == Type::I32;
    (compares && is_small(a) && is_small(b)).then(|| builder.add(Op::Sum(0, vec![(a, 1), (b, -1)])))
}

/// A comparison's value for all such differences. For `Min` and `Max`, it is whether the first operand is the lesser.
pub(super) fn decide(operation: Binary, Interval { min, max }: Interval) -> Option<bool> {
    let (holds, fails) = match operation {
        Binary::Equal => (min == 0 && max == 0, min > 0 || max < 0),
        Binary::Less => (max < 0, min >= 0),
        Binary::LessOrEqual => (max <= 0, min > 0),
        _ => (max <= 0, min >= 0),
    };
    (holds || fails).then_some(holds)
}
