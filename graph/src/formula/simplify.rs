//! Folds literals, and drops what the intervals of integers show to do nothing. No rule changes a result.

use super::{Builder, Id, Op};
use crate::scalar::{Binary, Interval, Reduction, Type, Unary};

impl Builder {
    /// Adds an operation, or something simpler that has its value.
    pub(crate) fn add(&mut self, op: Op) -> Id {
        let id = match op {
            Op::Counter(1) => self.integer(0),
            Op::Reduce(_, counter, term) if self.literal(counter).is_some() => term,
            Op::Select(condition, yes, no) => match self.literal(condition) {
                Some(0) => no,
                None if yes != no => self.intern(op),
                _ => yes,
            },
            Op::Unary(operation, x) => self.unary(operation, x),
            Op::Binary(operation, a, b) => self.binary(operation, a, b),
            Op::Sum(constant, terms) => self.sum(constant, terms),
            Op::Digit { x, unit, base } => self.digit(x, unit, base),
            _ => self.intern(op),
        };
        match (self.intervals[id], self.types[id]) {
            (Interval { min, max }, ty) if min == max => self.intern(Op::Literal(ty, min as u32)),
            _ => id,
        }
    }

    fn unary(&mut self, operation: Unary, x: Id) -> Id {
        let ty = self.types[x];
        match (operation, self.literal(x), operation.result(ty)) {
            (_, Some(bits), Some(result)) => self.intern(Op::Literal(result, operation.apply(ty, bits))),
            (Unary::Convert(to) | Unary::Bitcast(to), ..) if to == ty => x,
            (Unary::Negate, ..) if ty == Type::I32 => self.sum(0, vec![(x, -1)]),
            _ => self.intern(Op::Unary(operation, x)),
        }
    }

    fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        let (ty, left, right) = (self.types[a], self.intervals[a], self.intervals[b]);
        let is_index = ty == Type::I32;
        match (operation, self.literal(a), self.literal(b), operation.result(ty)) {
            (_, Some(a), Some(b), Some(result)) => {
                self.intern(Op::Literal(result, operation.apply(ty, a, b)))
            }
            _ if ty == Type::F32 => self.intern(Op::Binary(operation, a, b)),
            (Binary::Add, ..) if is_index => self.sum(0, vec![(a, 1), (b, 1)]),
            (Binary::Subtract, ..) if is_index => self.sum(0, vec![(a, 1), (b, -1)]),
            (Binary::Multiply, _, Some(by), _) if is_index => self.sum(0, vec![(a, by as i32)]),
            (Binary::Multiply, Some(by), ..) if is_index => self.sum(0, vec![(b, by as i32)]),
            // WGSL refuses a literal that is a zero divisor or a long shift.
            (Binary::Divide, _, Some(0), _) => a,
            (Binary::Remainder, _, Some(0), _) => b,
            (Binary::ShiftLeft | Binary::ShiftRight, _, Some(count @ 32..), _) => {
                let count = self.intern(Op::Literal(ty, count % 32));
                self.binary(operation, a, count)
            }
            (Binary::ShiftLeft | Binary::ShiftRight | Binary::RoundingShift, _, Some(0), _) => a,
            (Binary::Divide, _, Some(unit), _)
                if is_index && left.min >= 0 && right.min > 0 && left.max < i32::MAX.into() =>
            {
                self.digit(a, unit as i32, i32::MAX)
            }
            (Binary::Remainder, _, Some(base), _) if is_index && left.min >= 0 && right.min > 0 => {
                self.digit(a, 1, base as i32)
            }
            (Binary::Min, ..) if left.max <= right.min => a,
            (Binary::Min, ..) if right.max <= left.min => b,
            (Binary::Max, ..) if left.max <= right.min => b,
            (Binary::Max, ..) if right.max <= left.min => a,
            (Binary::And, _, Some(1), _) | (Binary::Or, _, Some(0), _) if ty == Type::Bool => a,
            (Binary::And, Some(1), ..) | (Binary::Or, Some(0), ..) if ty == Type::Bool => b,
            _ => self.intern(Op::Binary(operation, a, b)),
        }
    }

    pub(super) fn interval_of(&self, op: &Op, ty: Type) -> Interval {
        let of = |id: Id| self.intervals[id];
        let interval = match *op {
            _ if ty == Type::F32 => None,
            Op::Literal(_, bits) => Some(Interval::new(ty.integer(bits), ty.integer(bits))),
            Op::Counter(base) | Op::Digit { base, .. } => Some(Interval::new(0, base - 1)),
            Op::Load(_, element, _) => Some(element.interval()),
            Op::Unary(Unary::Convert(_), x) if self.types[x] != Type::F32 => Some(of(x)),
            Op::Unary(Unary::LeadingZeros, _) => Some(Interval::new(0, 32)),
            Op::Binary(operation, a, b) if self.types[a] != Type::F32 => combine(operation, of(a), of(b)),
            Op::Select(_, a, b) => Some(Interval::new(of(a).min.min(of(b).min), of(a).max.max(of(b).max))),
            Op::Reduce(Reduction::Min | Reduction::Max, _, term) => Some(of(term)),
            Op::Sum(constant, ref terms) => self.interval_of_sum(constant, terms),
            _ => None,
        };
        // What may leave its type wraps around, and so may be anything.
        interval.filter(|interval| interval.is_within(ty.interval())).unwrap_or(ty.interval())
    }
}

fn combine(operation: Binary, a: Interval, b: Interval) -> Option<Interval> {
    let truth = |is_sure: bool, is_possible: bool| Interval::new(is_sure, is_possible);
    Some(match operation {
        Binary::Min => Interval::new(a.min.min(b.min), a.max.min(b.max)),
        Binary::Max => Interval::new(a.min.max(b.min), a.max.max(b.max)),
        Binary::Less => truth(a.max < b.min, a.min < b.max),
        Binary::LessOrEqual => truth(a.max <= b.min, a.min <= b.max),
        Binary::Equal => truth(false, a.min <= b.max && b.min <= a.max),
        Binary::And if a.min >= 0 && b.min >= 0 => Interval::new(0, a.max.min(b.max)),
        Binary::And if b.min >= 0 => Interval::new(0, b.max),
        Binary::ShiftRight if b.min == b.max => Interval::new(a.min >> (b.min & 31), a.max >> (b.min & 31)),
        _ => return None,
    })
}
