//! Intervals that words are known to lie in.

use crate::ir::{Binary, Builtin, Op, Unary, Value};

const SIGNED_MAX: u32 = i32::MAX as u32;

/// Bounds on a value's bits, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) low: u32,
    pub(super) high: u32,
    /// The upper bound when read as signed, which says something even if the value may be negative.
    pub(super) signed_high: i32,
}

impl Range {
    pub(super) const ANY: Self = Self::new(0, u32::MAX);
    pub(super) const NATURAL: Self = Self::new(0, SIGNED_MAX);

    pub(super) const fn new(low: u32, high: u32) -> Self {
        let one_sign = high <= SIGNED_MAX || low > SIGNED_MAX;
        Self { low, high, signed_high: if one_sign { high as i32 } else { i32::MAX } }
    }

    pub(super) fn single(self) -> Option<u32> {
        (self.low == self.high).then_some(self.low)
    }

    /// Whether the value is the same read as signed or as unsigned.
    pub(super) fn is_natural(self) -> bool {
        self.high <= SIGNED_MAX
    }

    /// What both ranges allow. If that is nothing the code never runs, and any answer is right.
    pub(super) fn meet(self, other: Self) -> Self {
        let (low, mut high) = (self.low.max(other.low), self.high.min(other.high));
        let signed_high = self.signed_high.min(other.signed_high);
        if high <= SIGNED_MAX {
            high = high.min(signed_high.max(0) as u32);
        }
        if low > high {
            return self;
        }
        let range = Self::new(low, high);
        Self { signed_high: signed_high.min(range.signed_high), ..range }
    }

    /// The range of a word that `op` gives, from the ranges of its operands.
    pub(super) fn of(op: &Op, workgroup_size: [u32; 3], range: impl Fn(Value) -> Self) -> Self {
        let below = |count: u32| Self::new(0, count.wrapping_sub(1));
        match *op {
            Op::Builtin(Builtin::LocalIndex) => {
                below(workgroup_size.into_iter().fold(1, u32::saturating_mul))
            }
            Op::Builtin(Builtin::LocalId(axis)) => below(workgroup_size[usize::from(axis)]),
            Op::Builtin(Builtin::SubgroupSize) => Self::new(1, 128),
            Op::Unary(Unary::LeadingZeros | Unary::CountOnes, _) => below(33),
            Op::Unary(Unary::SingleToHalf, _) => below(1 << 16),
            Op::Load(ref address) if address.width < 4 => below(1 << (8 * address.width)),
            Op::Select(_, a, b) => {
                Self::new(range(a).low.min(range(b).low), range(a).high.max(range(b).high))
            }
            Op::Binary(op, a, b) => Self::of_binary(op, range(a), range(b)).unwrap_or(Self::ANY),
            _ => Self::ANY,
        }
    }

    fn of_binary(op: Binary, a: Self, b: Self) -> Option<Self> {
        let (low, high) = match op {
            Binary::Add => match (a.low.overflowing_add(b.low), a.high.overflowing_add(b.high)) {
                // Adding a negative constant wraps at both ends.
                ((low, first), (high, second)) if first == second => (low, high),
                _ => return None,
            },
            Binary::Sub => (a.low.checked_sub(b.high)?, a.high - b.low),
            Binary::Mul => (a.low.checked_mul(b.low)?, a.high.checked_mul(b.high)?),
            Binary::UDiv if b.low > 0 => (a.low / b.high, a.high / b.low),
            Binary::UDiv => (0, a.high),
            Binary::URem => (0, a.high.min(b.high.saturating_sub(1))),
            Binary::And => (0, a.high.min(b.high)),
            Binary::Or | Binary::Xor => (0, u32::MAX.checked_shr((a.high | b.high).leading_zeros())?),
            Binary::Shl if b.high < 32 => (a.low.checked_mul(1 << b.low)?, a.high.checked_mul(1 << b.high)?),
            Binary::UShr if b.high < 32 => (a.low >> b.high, a.high >> b.low),
            Binary::UShr => (0, a.high),
            Binary::UMin => (a.low.min(b.low), a.high.min(b.high)),
            Binary::UMax => (a.low.max(b.low), a.high.max(b.high)),
            Binary::SMax if a.is_natural() || b.is_natural() => (0, a.signed_high.max(b.signed_high) as u32),
            _ => return None,
        };
        Some(Self::new(low, high))
    }
}
