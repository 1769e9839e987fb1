//! The values of 8 or 16 invocations, in vector registers: AVX2 with FMA, or NEON.

use core::marker::PhantomData;
use core::ops;

use kernlet_simd::{F32, I32, Level, Simd};

use super::{Float, Lane, Word, Work};
use crate::{__with_simd as with_simd, math};

/// A kernel is compiled for one instruction set, since each would add to its user's build time.
#[cfg(target_arch = "x86_64")]
pub(super) type Unit = kernlet_simd::Avx2;
#[cfg(target_arch = "aarch64")]
pub(super) type Unit = kernlet_simd::Neon;
pub(super) type Register = <Unit as Simd>::Register;

const PARTS: usize = 8 / Unit::LANES;

/// `8 × K` values. A true `bool` is all ones. That one exists proves that the processor has the vector unit.
#[derive(Clone, Copy, Debug)]
pub struct Lanes<T, const K: usize>([[Register; PARTS]; K], PhantomData<T>);

/// Declares the names that a kernel of `8 × K` lanes imports.
macro_rules! width {
    ($name:ident: $k:literal) => {
        pub mod $name {
            use super::{Lane, with_simd};

            pub type Lanes<T> = super::Lanes<T, $k>;

            with_simd! { inline:
                pub fn splat<T: Lane>(value: T) -> Lanes<T> {
                    Lanes::splat(value)
                }

                pub fn ramp(first: u32, step: u32) -> Lanes<u32> {
                    Lanes::ramp(first, step)
                }
            }
        }
    };
}

width!(x8: 1);
width!(x16: 2);

impl Work<'_> {
    /// Whether there is a vector unit, and `bytes` of scratch memory after up to a cache line that aligns it.
    #[doc(hidden)]
    #[inline]
    pub fn prepare_lanes(&mut self, bytes: usize) -> bool {
        const LINE: usize = 64;
        if matches!(Level::detect(), Level::Portable(_)) {
            return false;
        }
        let Some(spare) = (self.scratch.len() * 4).checked_sub(bytes + LINE) else { return false };
        // SAFETY: the scratch memory has a cache line to spare.
        let first = unsafe { self.scratch.cast::<u32>().byte_add(self.scratch.addr().get().wrapping_neg() % LINE) };
        self.scratch = core::ptr::NonNull::slice_from_raw_parts(first, (bytes + spare) / 4);
        true
    }
}

/// Methods that work register by register, on operands seen as `$ty`.
macro_rules! methods {
    ($($name:ident($a:ident $(, $b:ident)*: $ty:ident) -> $result:ty = $body:expr;)*) => {
        with_simd! { inline: $(
            pub fn $name(mut self $(, mut $b: Self)*) -> Lanes<$result, K> {
                for n in 0..Self::REGISTERS {
                    let ($a, $($b,)*) = ($ty(self.registers()[n], self.unit()), $($ty($b.registers()[n], self.unit()),)*);
                    self.registers()[n] = ($body).0;
                }
                self.cast()
            }
        )*}
    };
}

/// Methods that leave a scalar function for the compiler to vectorise.
macro_rules! lane_by_lane {
    ($($name:ident($($b:ident)?) = $function:expr;)*) => {
        with_simd! { inline: $(
            pub fn $name(self $(, $b: Self)?) -> Self {
                lane_by_lane!(@apply self $($b)?, $function)
            }
        )*}
    };
    (@apply $a:ident, $function:expr) => { $a.map($function) };
    (@apply $a:ident $b:ident, $function:expr) => { $a.zip($b, $function) };
}

impl<T: Lane, const K: usize> Lanes<T, K> {
    pub(super) const COUNT: u32 = 8 * K as u32;
    pub(super) const REGISTERS: usize = PARTS * K;

    with_simd! { inline:
        pub(super) fn splat(value: T) -> Self {
            // SAFETY: this function's own features are the unit's.
            Self([[unsafe { Unit::assumed() }.splat(value.to_word()); PARTS]; K], PhantomData)
        }

        /// The same bits as another type.
        pub fn cast<U>(self) -> Lanes<U, K> {
            Lanes(self.0, PhantomData)
        }

        /// One lane, counted round and round.
        pub fn lane(&self, lane: usize) -> T {
            T::from_word({ *self }.words()[lane % (8 * K)])
        }

        pub fn map<U: Lane>(self, function: impl Fn(T) -> U) -> Lanes<U, K> {
            let mut result = self.cast();
            for word in result.words() {
                *word = function(T::from_word(*word)).to_word();
            }
            result
        }

        pub fn zip(mut self, mut other: Self, function: impl Fn(T, T) -> T) -> Self {
            for (a, b) in self.words().iter_mut().zip(other.words()) {
                *a = function(T::from_word(*a), T::from_word(*b)).to_word();
            }
            self
        }
    }

    methods! {
        and(a, b: I32) -> T = a & b;
        or(a, b: I32) -> T = a | b;
        xor(a, b: I32) -> T = a ^ b;
        inverse(a: I32) -> T = a ^ -1;
    }
}

impl<T, const K: usize> Lanes<T, K> {
    #[inline(always)]
    pub(super) fn unit(&self) -> Unit {
        // SAFETY: `self` proves that the processor has it.
        unsafe { Unit::assumed() }
    }

    #[inline(always)]
    pub(super) fn registers(&mut self) -> &mut [Register] {
        self.0.as_flattened_mut()
    }

    #[inline(always)]
    fn words(&mut self) -> &mut [u32] {
        // SAFETY: a register is plain words.
        unsafe { core::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), 8 * K) }
    }
}

impl<const K: usize> Lanes<u32, K> {
    with_simd! { inline:
        /// `first`, `first + step` and so on, wrapping.
        pub(super) fn ramp(first: u32, step: u32) -> Self {
            let mut lanes = Self::splat(0);
            for n in 0..Self::REGISTERS {
                lanes.registers()[n] = lanes.unit().build(|lane| (n * Unit::LANES + lane) as u32);
            }
            lanes.wrapping_mul(Self::splat(step)).wrapping_add(Self::splat(first))
        }

        pub fn urem(self, b: Self) -> Self {
            self.wrapping_sub(self.udiv(b).wrapping_mul(b.max(Self::splat(1))))
        }

        pub fn srem(self, b: Self) -> Self {
            self.wrapping_sub(self.sdiv(b).wrapping_mul(b)) & b.ne(Self::splat(0)).cast()
        }
    }

    methods! {
        wrapping_add(a, b: I32) -> u32 = a + b;
        wrapping_sub(a, b: I32) -> u32 = a - b;
        wrapping_mul(a, b: I32) -> u32 = a * b;
        wrapping_shl(a, b: I32) -> u32 = a << (b & 31);
        wrapping_shr(a, b: I32) -> u32 = a.shr_unsigned(b & 31);
        signed_shr(a, b: I32) -> u32 = a >> (b & 31);
        min(a, b: I32) -> u32 = a.min_unsigned(b);
        max(a, b: I32) -> u32 = a.max_unsigned(b);
        signed_min(a, b: I32) -> u32 = a.min(b);
        signed_max(a, b: I32) -> u32 = a.max(b);
        eq(a, b: I32) -> bool = a.eq(b);
        ne(a, b: I32) -> bool = a.eq(b) ^ -1;
        lt(a, b: I32) -> bool = (a ^ i32::MIN).lt(b ^ i32::MIN);
        le(a, b: I32) -> bool = a.min_unsigned(b).eq(a);
        signed_lt(a, b: I32) -> bool = a.lt(b);
        signed_le(a, b: I32) -> bool = b.lt(a) ^ -1;
    }

    lane_by_lane! {
        count_ones() = u32::count_ones;
        reverse_bits() = u32::reverse_bits;
        leading_zeros() = u32::leading_zeros;
        half_to_single() = math::half_to_single;
        single_to_half() = math::single_to_half;
        mul_high(b) = Word::mul_high;
        udot4(b) = Word::udot4;
        sdot4(b) = Word::sdot4;
        udiv(b) = math::quotient;
        sdiv(b) = |a, b| math::signed_quotient(a as i32, b as i32) as u32;
    }
}

impl<const K: usize> Lanes<f32, K> {
    methods! {
        sum(a, b: F32) -> f32 = a + b;
        difference(a, b: F32) -> f32 = a - b;
        product(a, b: F32) -> f32 = a * b;
        quotient(a, b: F32) -> f32 = a / b;
        negative(a: F32) -> f32 = -a;
        mul_add(a, b, c: F32) -> f32 = a.mul_add(b, c);
        eq(a, b: F32) -> bool = a.eq(b);
        ne(a, b: F32) -> bool = a.eq(b) ^ -1;
        lt(a, b: F32) -> bool = a.lt(b);
        le(a, b: F32) -> bool = a.le(b);
    }

    with_simd! { inline:
        /// Whether an angle is too far out for the polynomials.
        fn is_far(self) -> bool {
            Self::splat(math::TRIGONOMETRIC_RANGE).lt(self.map(f32::abs)).any()
        }

        pub fn sin(self) -> Self {
            if self.is_far() { self.map(Float::<true>::sin) } else { self.map(math::sin::<true>) }
        }

        pub fn cos(self) -> Self {
            if self.is_far() { self.map(Float::<true>::cos) } else { self.map(math::cos::<true>) }
        }

        pub fn tan(self) -> Self {
            self.sin() / self.cos()
        }

        /// WGSL's own formula where the base is positive, and `libm` in the other lanes.
        pub fn pow(self, b: Self) -> Self {
            let power = (self.map(math::log2::<true>) * b).map(math::exp2::<true>);
            let plain = Self::splat(0.0).lt(self) & power.eq(power);
            if plain.all() { power } else { plain.select(power, self.zip(b, Float::<true>::pow)) }
        }
    }
}

impl<const K: usize> Lanes<bool, K> {
    with_simd! { inline:
        pub fn any(mut self) -> bool {
            let mut union = self.registers()[0];
            for n in 1..Self::REGISTERS {
                union = self.unit().or(union, self.registers()[n]);
            }
            self.unit().any(union)
        }

        pub fn all(self) -> bool {
            !self.inverse().any()
        }

        /// A bit for each lane that is true.
        fn bits(mut self) -> u32 {
            let mut bits = 0;
            for n in 0..Self::REGISTERS {
                bits |= self.unit().bits(self.registers()[n]) << (Unit::LANES * n);
            }
            bits
        }

        pub fn select<T>(mut self, mut yes: Lanes<T, K>, mut no: Lanes<T, K>) -> Lanes<T, K> {
            for n in 0..Self::REGISTERS {
                no.registers()[n] = self.unit().select(self.registers()[n], yes.registers()[n], no.registers()[n]);
            }
            no
        }

        /// The last lane that is true, of which there is at least one.
        pub fn last(self) -> usize {
            (self.bits() | 1).ilog2() as usize
        }

        /// Calls `visit` on each lane that is true, in order, and gives its results in those lanes.
        pub fn each(self, mut visit: impl FnMut(usize) -> u32) -> Lanes<u32, K> {
            let (mut results, mut bits) = (self.cast(), self.bits());
            while bits != 0 {
                let lane = bits.trailing_zeros() as usize % (8 * K);
                results.words()[lane] = visit(lane);
                bits &= bits - 1;
            }
            results
        }
    }
}

macro_rules! operators {
    ($($trait:ident::$function:ident($($b:ident)?) for $ty:ty = $method:ident;)*) => {$(
        impl<const K: usize> ops::$trait for Lanes<$ty, K> {
            type Output = Self;

            #[inline(always)]
            fn $function(self $(, $b: Self)?) -> Self {
                // SAFETY: `self` proves that the processor has the vector unit.
                unsafe { self.$method($($b)?) }
            }
        }
    )*};
}

operators! {
    Add::add(b) for f32 = sum;
    Sub::sub(b) for f32 = difference;
    Mul::mul(b) for f32 = product;
    Div::div(b) for f32 = quotient;
    Neg::neg() for f32 = negative;
    BitAnd::bitand(b) for u32 = and;
    BitOr::bitor(b) for u32 = or;
    BitXor::bitxor(b) for u32 = xor;
    Not::not() for u32 = inverse;
    BitAnd::bitand(b) for bool = and;
    BitOr::bitor(b) for bool = or;
    BitXor::bitxor(b) for bool = xor;
    Not::not() for bool = inverse;
}
