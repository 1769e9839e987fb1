//! What quantised numbers mean, and how sums become them.
#![allow(unsafe_code, reason = "stores through pointers")]

use core::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable};
use kernlet_simd::{Bytes, I32, MAX_LANES, Narrowing, Simd};

/// The type of a tensor's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Element(u32);

#[allow(missing_docs, reason = "they are Rust's types")]
impl Element {
    pub const I8: Self = Self(0);
    pub const U8: Self = Self(1);
    pub const I16: Self = Self(2);
    pub const I32: Self = Self(3);

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 => 2,
            _ => 4,
        }
    }

    /// What turns one of its bytes into a signed one that is as far from the least, by an exclusive or.
    pub(super) fn flip(self) -> u8 {
        if self == Self::U8 { 0x80 } else { 0 }
    }

    fn range(self) -> Option<RangeInclusive<i32>> {
        [-128..=127, 0..=255, -32768..=32767, i32::MIN..=i32::MAX].get(self.0 as usize).cloned()
    }
}

/// Bytes that stand for their distance from a zero point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Operand {
    /// `I8` or `U8`.
    pub element: Element,
    /// One of its values.
    pub zero: i32,
}

impl Operand {
    pub(super) fn check(self) -> Option<()> {
        (self.element.bytes() == 1 && self.element.range()?.contains(&self.zero)).then_some(())
    }

    /// The zero point, once the bytes are [flipped](Element::flip).
    pub(super) fn signed_zero(self) -> i8 {
        (self.zero as u8 ^ self.element.flip()) as i8
    }
}

/// `multiplier × 2^(shift − 31)`. A product with it is rounded twice, as TFLite Micro does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Factor {
    /// Not negative.
    pub multiplier: i32,
    /// From -31 to 30.
    pub shift: i32,
}

impl Factor {
    pub(super) fn check(self) -> Option<()> {
        (self.multiplier >= 0 && (-31..=30).contains(&self.shift)).then_some(())
    }
}

/// The numbers of a result: `(scaled + zero).clamp(low, high)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Levels {
    /// With `I32`, the result is the sums as they are.
    pub element: Element,
    /// The zero point.
    pub zero: i32,
    /// The least result.
    pub low: i32,
    /// The greatest.
    pub high: i32,
}

impl Levels {
    /// Sums that are not scaled.
    pub const SUMS: Self = Self { element: Element::I32, zero: 0, low: i32::MIN, high: i32::MAX };

    pub(super) fn check(self) -> Option<()> {
        let range = self.element.range()?;
        let fit = [self.zero, self.low, self.high].iter().all(|level| range.contains(level));
        (fit && self.low <= self.high).then_some(())
    }

    /// `None` unless they are bytes.
    #[inline]
    pub(super) fn narrowing(self) -> Option<Narrowing> {
        (self.element.bytes() == 1).then(|| Narrowing {
            offset: (self.zero - self.low) as i16,
            span: (self.high - self.low) as u8,
            low: self.low as u8,
        })
    }

    /// Scales sums by any factors, and stores the first `len` of them.
    ///
    /// # Safety
    ///
    /// `to` has room for `len` elements, which is at most the lanes.
    #[inline(always)]
    pub(super) unsafe fn store<S: Bytes>(self, sums: I32<S>, rescale: &Rescale<S>, to: *mut u8, len: usize) {
        let simd = sums.1;
        // SAFETY: the caller's promise, and the array has room for a register.
        unsafe {
            if self.element == Element::I32 {
                return simd.store_first(to.cast(), len, sums.0);
            }
            let values = (rescale.apply(sums) + self.zero).max(self.low).min(self.high);
            let mut part = [0i32; MAX_LANES];
            let whole = if len == S::LANES { to } else { part.as_mut_ptr().cast() };
            match self.element {
                Element::I16 => simd.store_i16(whole.cast(), values.0),
                _ => simd.store_u8(whole, values.0),
            }
            if len < S::LANES {
                simd.store_bytes(to, I32::load(simd, &part).0, 0, len * self.element.bytes());
            }
        }
    }
}

/// A lane for each of the first bytes, with its sign.
#[inline(always)]
pub(super) fn signed<S: Simd>(simd: S, bytes: &[u8]) -> I32<S> {
    // SAFETY: the slice is cut to the lanes.
    I32(unsafe { simd.load_i8(bytes[..S::LANES].as_ptr().cast()) }, simd)
}

/// Any [`Factor`] for each lane.
#[derive(Clone, Copy)]
pub(super) struct Rescale<S: Bytes> {
    up: I32<S>,
    multipliers: I32<S>,
    /// All but the last bit to shift down by, and 1 if there is a last.
    down: I32<S>,
    last: I32<S>,
}

impl<S: Bytes> Rescale<S> {
    #[inline(always)]
    pub(super) fn new(multipliers: I32<S>, shifts: I32<S>) -> Self {
        let shifts = shifts.max(-31).min(31);
        let (up, last) = (shifts.max(0), shifts.shr_unsigned(31));
        Self { up, multipliers, down: up - shifts - last, last }
    }

    #[inline(always)]
    pub(super) fn splat(simd: S, factor: Factor) -> Self {
        Self::new(I32::splat(simd, factor.multiplier), I32::splat(simd, factor.shift))
    }

    #[inline(always)]
    pub(super) fn apply(&self, values: I32<S>) -> I32<S> {
        let products = (values << self.up).high_product(self.multipliers);
        // Halves are rounded up, so a negative product goes down by 1 first.
        let products = products - (products.shr_unsigned(31) & self.last);
        ((products >> self.down) + self.last) >> self.last
    }
}
