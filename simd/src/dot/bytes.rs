//! Registers of bytes. Each operation has its meaning here, and a set replaces those that it has instructions for.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use crate::{I32, Portable, Simd};

/// How scaled sums become bytes: `(value + offset).clamp(0, span) + low`, which wraps, so it serves both signs.
#[derive(Clone, Copy, Debug)]
pub struct Narrowing {
    /// The zero point less the least result.
    pub offset: i16,
    /// The greatest result less the least.
    pub span: u8,
    /// The bits of the least result.
    pub low: u8,
}

/// What quantised loops ask of an instruction set, beside a [`DotProduct`](crate::DotProduct).
pub trait Bytes: Simd {
    /// A factor for each lane, as [`scale`](Self::scale) wants it.
    type Factor: Copy;

    /// How many bytes a register has.
    const BYTES: usize = Self::LANES * 4;

    /// `multiplier × 2^(shift − 31)`, if every lane's is one that this set scales by quickly.
    ///
    /// Those include 0, and all from 2^-16 to a half that have a shift from -15 to -1.
    fn factor(self, multipliers: Self::Register, shifts: Self::Register) -> Option<Self::Factor>;

    /// Scales as TFLite Micro does: [`high_product_i32`](Simd::high_product_i32), then a shift that rounds halves
    /// away from zero.
    ///
    /// A result past ±255 may be any other that reaches so far. Unless `signed`, one below 0 may be any up to 0.
    fn scale(self, values: Self::Register, factor: &Self::Factor, signed: bool) -> Self::Register;

    /// The bytes of four registers of scaled sums, one after another. Unless `signed`, the offset must be 0.
    #[inline(always)]
    fn narrow(self, values: [Self::Register; 4], narrowing: Narrowing, _signed: bool) -> Self::Register {
        let Narrowing { offset, span, low } = narrowing;
        build_bytes(self, |n| {
            let value = Self::lanes(values[n / Self::LANES]).as_ref()[n % Self::LANES] as i32;
            (value.saturating_add(offset.into()).clamp(0, span.into()) as u8).wrapping_add(low)
        })
    }

    /// A word for each place in the rows, with one byte of each.
    #[inline(always)]
    fn interleave(self, rows: [Self::Register; 4]) -> [Self::Register; 4] {
        [0, 1, 2, 3].map(|part| build_bytes(self, |n| byte::<Self>(rows[n % 4], part * Self::LANES + n / 4)))
    }

    /// Each byte in 16 bits, with no sign.
    #[inline(always)]
    fn extend(self, bytes: Self::Register) -> [Self::Register; 2] {
        let half = |n: usize| u32::from(byte::<Self>(bytes, n));
        [0, Self::BYTES / 2].map(|first| self.build(|n| half(first + 2 * n) | half(first + 2 * n + 1) << 16))
    }

    /// The first two bytes of each lane in 16 bits with their signs, and then the last two.
    #[inline(always)]
    fn widen(self, bytes: Self::Register) -> [Self::Register; 2] {
        let half = |n: usize| u32::from(byte::<Self>(bytes, n) as i8 as u16);
        [0, 2].map(|first| self.build(|n| half(4 * n + first) | half(4 * n + first + 1) << 16))
    }

    /// With `byte` in every byte.
    #[inline(always)]
    fn splat_byte(self, byte: u8) -> Self::Register {
        self.splat(u32::from_ne_bytes([byte; 4]))
    }

    /// The greater of each two bytes, with no sign.
    #[inline(always)]
    fn max_bytes(self, a: Self::Register, b: Self::Register) -> Self::Register {
        build_bytes(self, |n| byte::<Self>(a, n).max(byte::<Self>(b, n)))
    }

    /// The table's entry for each byte.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: Self::Register) -> Self::Register {
        build_bytes(self, |n| table[usize::from(byte::<Self>(bytes, n))])
    }

    /// Lane `n` is lane `order[n]` of `words`, or anything if there is no such lane.
    #[inline(always)]
    fn pick(self, words: Self::Register, order: Self::Register) -> Self::Register {
        self.build(|n| Self::lanes(words).as_ref()[Self::lanes(order).as_ref()[n] as usize % Self::LANES])
    }

    /// Transposes each `LANES / 4` of the registers, as a square of blocks of four lanes.
    fn transpose_blocks(self, rows: [Self::Register; 4]) -> [Self::Register; 4];

    /// From a slice of any length. Bytes past its end are zero.
    #[inline(always)]
    fn load_bytes(self, from: &[u8]) -> Self::Register {
        let mut padded = self.splat(0);
        // SAFETY: the length is held to both sizes, and any bits are a register.
        unsafe {
            if from.len() >= Self::BYTES {
                return from.as_ptr().cast::<Self::Register>().read_unaligned();
            }
            copy_few(from.as_ptr(), (&raw mut padded).cast(), from.len());
        }
        padded
    }

    /// Stores `len` of the bytes, from `first` on.
    ///
    /// # Safety
    ///
    /// The register has those, and `to` has room for them.
    #[inline(always)]
    unsafe fn store_bytes(self, to: *mut u8, bytes: Self::Register, first: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { copy_few((&raw const bytes).cast::<u8>().add(first), to, len) }
    }
}

/// Copies up to 32 bytes in two pieces that may overlap. A call of `memcpy` would spill every register.
#[inline(always)]
unsafe fn copy_few(from: *const u8, to: *mut u8, len: usize) {
    macro_rules! pieces {
        ($($size:literal)*) => {
            $(if len >= $size {
                // SAFETY: the caller promises `len` bytes of each.
                unsafe {
                    to.copy_from_nonoverlapping(from, $size);
                    to.add(len - $size).copy_from_nonoverlapping(from.add(len - $size), $size);
                }
            } else)* {}
        };
    }
    pieces!(16 8 4 2 1);
}

#[inline(always)]
fn byte<S: Simd>(bytes: S::Register, n: usize) -> u8 {
    S::lanes(bytes).as_ref()[n / 4].to_ne_bytes()[n % 4]
}

#[inline(always)]
fn build_bytes<S: Simd>(simd: S, byte: impl Fn(usize) -> u8) -> S::Register {
    simd.build(|n| u32::from_ne_bytes([byte(4 * n), byte(4 * n + 1), byte(4 * n + 2), byte(4 * n + 3)]))
}

/// By how many bits each lane shifts down, if all do so by 1 to `most`. A multiplier of 0 suits any shift.
#[inline(always)]
pub(super) fn bits_down<S: Bytes>(multipliers: I32<S>, shifts: I32<S>, most: i32) -> Option<I32<S>> {
    let simd = shifts.1;
    let less_one = I32::splat(simd, 0).if_else(multipliers.eq(0), shifts ^ -1);
    let outside = (less_one | (I32::splat(simd, most - 1) - less_one) | multipliers) >> 31;
    if simd.any(outside.0) { None } else { Some(less_one + 1) }
}

impl Bytes for Portable {
    /// The multipliers, and the bits to shift down by.
    type Factor = [[u32; 4]; 2];

    #[inline(always)]
    fn factor(self, multipliers: [u32; 4], shifts: [u32; 4]) -> Option<Self::Factor> {
        Some([multipliers, bits_down(I32(multipliers, self), I32(shifts, self), 31)?.0])
    }

    #[inline(always)]
    fn scale(self, values: [u32; 4], &[multipliers, bits]: &Self::Factor, _: bool) -> [u32; 4] {
        let products = I32(values, self).high_product(I32(multipliers, self));
        let doubled = (products + (products >> 31)) >> (I32(bits, self) - 1);
        ((doubled + 1) >> 1).0
    }

    #[inline(always)]
    fn transpose_blocks(self, rows: [[u32; 4]; 4]) -> [[u32; 4]; 4] {
        rows
    }
}
