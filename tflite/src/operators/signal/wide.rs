//! 64-bit integers, as two 32-bit words.

use std::ops::Add;

use kernlet_graph::{Expr, Reduction};

/// Both words are `u32`. A signed number is in two's complement, and sums wrap around.
pub(super) struct Wide {
    pub(super) low: Expr,
    pub(super) high: Expr,
}

impl Wide {
    /// Of two `u32`.
    pub(super) fn product(a: &Expr, b: &Expr) -> Self {
        let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| (x >> 16, x & 0xffff));
        let first = &a_high * &b_low + ((&a_low * b_low) >> 16);
        let second = a_low * &b_high + (&first & 0xffff);
        Self { low: a * b, high: a_high * b_high + (first >> 16) + (second >> 16) }
    }

    /// Of an `i32` and a `u32`.
    pub(super) fn mixed_product(a: &Expr, b: &Expr) -> Self {
        let Self { low, high } = Self::product(&a.to_u32(), b);
        Self { low, high: high - ((a >> 31).to_u32() & b) }
    }

    /// Of two `i32`.
    pub(super) fn signed_product(a: &Expr, b: &Expr) -> Self {
        let Self { low, high } = Self::mixed_product(a, &b.to_u32());
        Self { low, high: high - ((b >> 31) & a).to_u32() }
    }

    /// The sum of `term` over a box of at most 65,536 places.
    pub(super) fn sum(extents: &[usize], term: impl Fn(&[Expr]) -> Self) -> Self {
        let sum = |part: fn(Self) -> Expr| Expr::reduce(Reduction::Sum, extents, |at| part(term(at)));
        let (low, middle) = (sum(|term| term.low & 0xffff), sum(|term| term.low >> 16));
        Self { low, high: sum(|term| term.high) } + Self { low: &middle << 16, high: middle >> 16 }
    }

    /// The low word after an unsigned shift right by less than 64.
    pub(super) fn shifted(&self, count: usize) -> Expr {
        match count {
            0 => self.low.clone(),
            1..32 => (&self.low >> count) | (&self.high << (32 - count)),
            _ => &self.high >> (count - 32),
        }
    }

    /// Whether it is less than `other`, both being unsigned.
    pub(super) fn lt(&self, other: &Self) -> Expr {
        self.high.lt(&other.high) | (self.high.eq(&other.high) & self.low.lt(&other.low))
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let low = self.low + &other.low;
        Self { high: self.high + other.high + low.lt(other.low).to_u32(), low }
    }
}
