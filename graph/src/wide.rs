//! Integers of 64 bits, as two words, for the sums of int16 products and for signals.
#![allow(missing_docs, reason = "it serves the importers, and may change")]

use std::ops::{Add, Mul, Shl};

use crate::{Expr, Reduction};

/// An `i64` that wraps around.
#[derive(Clone, Debug)]
pub struct Wide {
    /// An `i32`.
    pub high: Expr,
    /// A `u32`.
    pub low: Expr,
}

impl Wide {
    /// Times a quantised multiplier as the references do it in 64 bits: they cut the mantissa to 16
    /// bits, and round once. The shift must be at most 14.
    pub fn rescale(self, mantissa: Expr, shift: Expr) -> Expr {
        let short = (((mantissa >> 15) + 1) >> 1).min(0x7fff);
        let (product, count) = (self * short, -shift + 15);
        product.bits_from(&count) + (product.bits_from(&(count - 1)) & 1)
    }

    /// The `i32` that starts at this bit.
    fn bits_from(&self, bit: &Expr) -> Expr {
        let within = (&self.low >> bit).to_i32() | (&self.high << 1 << (-bit + 31));
        bit.lt(32).select(within, &self.high >> (bit - 32))
    }
}

/// As a `u64`.
impl Wide {
    /// Of two `u32`.
    pub fn product(a: &Expr, b: &Expr) -> Self {
        let [x, y] = [a, b].map(Expr::to_i32);
        Self { high: high_word(&x, &y) + ((&x >> 31) & &y) + ((y >> 31) & x), low: a * b }
    }

    /// The sum of `term` over a box of at most 65,536 places.
    pub fn sum(extents: &[usize], term: impl Fn(&[Expr]) -> Self) -> Self {
        let sum = |part: fn(Self) -> Expr| Expr::reduce(Reduction::Sum, extents, |at| part(term(at)));
        let (low, middle) = (sum(|term| term.low & 0xffff), sum(|term| term.low >> 16));
        Self { high: sum(|term| term.high), low } + (Self { high: 0.into(), low: middle } << 16)
    }

    /// The `u32` that starts at this bit, which is below 64.
    pub fn shifted(&self, bit: usize) -> Expr {
        match bit {
            0 => self.low.clone(),
            1..32 => (&self.low >> bit) | (self.high.to_u32() << (32 - bit)),
            _ => self.high.to_u32() >> (bit - 32),
        }
    }

    pub fn is_below(&self, other: &Self) -> Expr {
        self.high.eq(&other.high).select(self.low.lt(&other.low), self.high.to_u32().lt(other.high.to_u32()))
    }
}

/// From an `i32`.
impl From<Expr> for Wide {
    fn from(x: Expr) -> Self {
        Self { high: &x >> 31, low: x.to_u32() }
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let low = self.low + &other.low;
        Self { high: self.high + other.high + low.lt(other.low).to_i32(), low }
    }
}

/// By an `i32`.
impl Mul<Expr> for Wide {
    type Output = Self;

    fn mul(self, by: Expr) -> Self {
        // `high_word` reads the low word as signed, which takes its top bit from the high word.
        let signed = self.low.to_i32();
        let high = (self.high - (&signed >> 31)) * &by + high_word(&signed, &by);
        Self { high, low: self.low * by.to_u32() }
    }
}

/// By 1 to 31 bits.
impl Shl<i32> for Wide {
    type Output = Self;

    fn shl(self, count: i32) -> Self {
        Self { high: self.high << count | (&self.low >> (32 - count)).to_i32(), low: self.low << count }
    }
}

/// The top 32 bits of the product of two `i32`, from their halves.
fn high_word(a: &Expr, b: &Expr) -> Expr {
    let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| (x >> 16, x & 0xffff));
    let first = &a_high * &b_low + ((a_low.to_u32() * b_low.to_u32()) >> 16).to_i32();
    let second = a_low * &b_high + (&first & 0xffff);
    a_high * b_high + (first >> 16) + (second >> 16)
}
