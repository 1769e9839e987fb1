//! The algebra of indices, which makes a reshape, a transpose or a slice cost nothing once it is fused.
//!
//! An index is a sum of multiples of coordinates, and a coordinate is a digit of an index. Each undoes the other.

use super::{Builder, Id, Op};
use crate::scalar::{Binary, Interval, Type};

/// A longer sum stays one term of those that use it, so that sums of sums do not grow without end.
const MAX_TERMS: usize = 16;

type Terms = Vec<(Id, i32)>;

impl Builder {
    pub(super) fn sum(&mut self, mut constant: i32, given: Terms) -> Id {
        let mut terms = Terms::new();
        for (x, by) in given {
            match &self.ops[x] {
                Op::Literal(_, bits) => constant = constant.wrapping_add(by.wrapping_mul(*bits as i32)),
                Op::Sum(own, parts) if parts.len() <= MAX_TERMS => {
                    constant = constant.wrapping_add(by.wrapping_mul(*own));
                    terms.extend(parts.iter().map(|&(part, times)| (part, times.wrapping_mul(by))));
                }
                _ => terms.push((x, by)),
            }
        }
        terms.sort_unstable();
        terms.dedup_by(|later, kept| {
            later.0 == kept.0 && {
                kept.1 = kept.1.wrapping_add(later.1);
                true
            }
        });
        terms.retain(|&(_, by)| by != 0);
        if self.join_digits(&mut terms) {
            return self.sum(constant, terms);
        }
        match (constant, &terms[..]) {
            (_, []) => self.integer(constant),
            (0, &[(x, 1)]) => x,
            _ => self.intern(Op::Sum(constant, terms)),
        }
    }

    /// Makes one digit of two neighbours that the sum puts side by side. Returns whether it found any.
    fn join_digits(&mut self, terms: &mut Terms) -> bool {
        let join = |low: usize, high: usize| match (&self.ops[terms[low].0], &self.ops[terms[high].0]) {
            (&Op::Digit { x, unit, base }, &Op::Digit { x: other, unit: next, base: above })
                if x == other
                    && unit.checked_mul(base) == Some(next)
                    && terms[low].1.checked_mul(base) == Some(terms[high].1) =>
            {
                Some((low, high, x, unit, base.checked_mul(above)?))
            }
            _ => None,
        };
        let pairs = (0..terms.len()).flat_map(|low| (0..terms.len()).map(move |high| (low, high)));
        let Some((low, high, x, unit, base)) = pairs.into_iter().find_map(|(low, high)| join(low, high))
        else {
            return false;
        };
        terms[low].0 = self.digit(x, unit, base);
        terms.remove(high);
        true
    }

    /// `x / unit % base`. `x` is not negative, though its interval may no longer show that.
    pub(super) fn digit(&mut self, x: Id, unit: i32, base: i32) -> Id {
        let Interval { min, max } = self.intervals[x];
        if min < 0 {
            let (unit, base) = (self.integer(unit), self.integer(base));
            let quotient = self.intern(Op::Binary(Binary::Divide, x, unit));
            return self.intern(Op::Binary(Binary::Remainder, quotient, base));
        }
        let (least, most) = (min as i32 / unit, max as i32 / unit);
        // The top digit of a number never comes round.
        let is_top = most < base;
        let base = if is_top { most + 1 } else { base };
        if base == 1 || least == most {
            return self.integer(least % base);
        }
        match self.ops[x].clone() {
            _ if is_top && unit == 1 => return x,
            Op::Digit { x: whole, unit: own, base: size }
                if size % unit == 0 && (size / unit) % base == 0 =>
            {
                return self.digit(whole, own * unit, base);
            }
            Op::Sum(constant, terms) => {
                match self.divide(constant, &terms, if unit > 1 { unit } else { base }) {
                    Some([quotient, _]) if unit > 1 => return self.digit(quotient, 1, base),
                    Some([_, remainder]) => return remainder,
                    None => {}
                }
            }
            _ => {}
        }
        self.intern(Op::Digit { x, unit, base })
    }

    /// The quotient and the remainder of a sum, if its terms fall apart into those.
    fn divide(&mut self, constant: i32, terms: &Terms, by: i32) -> Option<[Id; 2]> {
        let (multiples, rest): (Terms, Terms) = terms.iter().partition(|&&(_, times)| times % by == 0);
        let left = self.interval_of_sum(constant.rem_euclid(by), &rest)?;
        let mut quotient: Terms = multiples.into_iter().map(|(x, times)| (x, times / by)).collect();
        // A slice of whole rows is an index plus a multiple of their length.
        if let [(x, 1)] = rest[..]
            && constant % by == 0
            && left.min >= 0
            && (i64::from(by)..i32::MAX.into()).contains(&left.max)
        {
            quotient.push((self.digit(x, by, i32::MAX), 1));
            return Some([self.sum(constant / by, quotient), self.digit(x, 1, by)]);
        }
        left.is_within(Interval::new(0, by - 1))
            .then(|| [self.sum(constant.div_euclid(by), quotient), self.sum(constant.rem_euclid(by), rest)])
    }

    /// Gives `None` if the sum may wrap around.
    pub(super) fn interval_of_sum(&self, constant: i32, terms: &[(Id, i32)]) -> Option<Interval> {
        let (mut min, mut max) = (i64::from(constant), i64::from(constant));
        for &(x, by) in terms {
            let ends = [self.intervals[x].min, self.intervals[x].max].map(|end| end * i64::from(by));
            (min, max) = (min.checked_add(ends[0].min(ends[1]))?, max.checked_add(ends[0].max(ends[1]))?);
        }
        Some(Interval { min, max }).filter(|interval| interval.is_within(Type::I32.interval()))
    }
}
