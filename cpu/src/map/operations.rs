//! The arithmetic of maps. Integers wrap, and a float is rounded after each step, also where steps are fused.
#![allow(unsafe_code, reason = "hands pointers whose bounds have been checked to the loop over a block")]

use bytemuck::Contiguous;
use half::f16;
use kernlet_simd::{F32, I32, Simd};

use super::lanes::{Kernel, MAX_INPUTS, apply};

/// Each line has the inputs and their vector, the elements in memory, the sets of inputs that may be scalars (the
/// first input is the lowest bit), about how many instructions a vector takes, and the value.
macro_rules! operations {
    ($($name:ident($($x:ident),+: $vector:ident) $from:ty => $to:ty, $forms:tt, $cost:literal = $value:expr;)*) => {
        /// An operation on each element of a block.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Contiguous)]
        #[repr(u8)]
        pub enum Operation {
            $(#[doc = concat!("`", stringify!($value), "`")] $name,)*
        }

        $(pub(super) struct $name;

        impl Kernel for $name {
            type Input = $from;
            type Output = $to;
            const INPUTS: usize = [$(stringify!($x)),+].len();

            #[inline(always)]
            fn apply<S: Simd>(simd: S, [$($x,)+ ..]: [S::Register; MAX_INPUTS]) -> S::Register {
                $(let $x = $vector($x, simd);)+
                $value.0
            }
        })*

        impl Operation {
            /// How many inputs it has, and the bytes in an element of each and of its result.
            #[inline(always)]
            pub const fn sizes(self) -> [u8; 3] {
                const SIZES: &[[u8; 3]] = &[$([$name::INPUTS as u8, size_of::<$from>() as u8, size_of::<$to>() as u8]),*];
                SIZES[self as usize]
            }

            /// The sets of inputs that may be scalars, with a bit for each input.
            pub const fn forms(self) -> &'static [u8] {
                match self { $(Self::$name => &$forms,)* }
            }

            /// About how many instructions a vector takes.
            pub const fn cost(self) -> u32 {
                match self { $(Self::$name => $cost,)* }
            }

            /// Gives `None` unless `scalars` is one of its forms.
            ///
            /// # Safety
            ///
            /// As for [`apply`].
            #[inline(always)]
            pub(super) unsafe fn run<S: Simd>(
                self,
                simd: S,
                (scalars, inputs): (u8, &[*const u8; MAX_INPUTS]),
                to: *mut u8,
                count: usize,
            ) -> Option<()> {
                match self { $(Self::$name => forms!($name, $forms, scalars, (simd, inputs, to, count)),)* }
                Some(())
            }
        }
    };
}

macro_rules! forms {
    ($name:ident, [$($form:literal),+], $scalars:ident, $arguments:tt) => {
        match $scalars {
            // SAFETY: the caller's promise.
            $($form => unsafe { apply::<S, $name, $form> $arguments },)+
            _ => return None,
        }
    };
}

operations! {
    WidenI8(a: I32) i8 => u32, [0], 1 = a;
    WidenU8(a: I32) u8 => u32, [0], 1 = a;
    WidenI16(a: I32) i16 => u32, [0], 1 = a;
    WidenF16(a: I32) f16 => u32, [0], 1 = a;
    FromI64(a: I32) i64 => u32, [0], 4 = a;
    NarrowI8(a: I32) u32 => i8, [0], 1 = a;
    NarrowI16(a: I32) u32 => i16, [0], 1 = a;
    NarrowF16(a: I32) u32 => f16, [0], 1 = a;
    ToI64(a: I32) u32 => i64, [0], 2 = a;

    Add(a, b: I32) u32 => u32, [0, 0b10], 1 = a + b;
    Subtract(a, b: I32) u32 => u32, [0, 0b01], 1 = a - b;
    Multiply(a, b: I32) u32 => u32, [0, 0b10], 1 = a * b;
    Divide(a, b: I32) u32 => u32, [0], 12 = divide::<S, true>(a, b)[0];
    Remainder(a, b: I32) u32 => u32, [0], 12 = divide::<S, true>(a, b)[1];
    DivideU32(a, b: I32) u32 => u32, [0], 12 = divide::<S, false>(a, b)[0];
    RemainderU32(a, b: I32) u32 => u32, [0], 12 = divide::<S, false>(a, b)[1];
    Min(a, b: I32) u32 => u32, [0, 0b10], 1 = a.min(b);
    Max(a, b: I32) u32 => u32, [0, 0b10], 1 = a.max(b);
    MinU32(a, b: I32) u32 => u32, [0], 1 = a.min_unsigned(b);
    MaxU32(a, b: I32) u32 => u32, [0], 1 = a.max_unsigned(b);
    And(a, b: I32) u32 => u32, [0, 0b10], 1 = a & b;
    Or(a, b: I32) u32 => u32, [0, 0b10], 1 = a | b;
    Xor(a, b: I32) u32 => u32, [0, 0b10], 1 = a ^ b;
    ShiftLeft(a, b: I32) u32 => u32, [0, 0b10], 1 = a << (b & 31);
    ShiftRight(a, b: I32) u32 => u32, [0, 0b10], 1 = a >> (b & 31);
    ShiftRightU32(a, b: I32) u32 => u32, [0, 0b10], 1 = a.shr_unsigned(b & 31);
    Equal(a, b: I32) u32 => u32, [0, 0b10], 1 = a.eq(b);
    Less(a, b: I32) u32 => u32, [0, 0b10, 0b01], 1 = a.lt(b);
    LessOrEqual(a, b: I32) u32 => u32, [0, 0b10, 0b01], 1 = b.lt(a) ^ -1;
    Abs(a: I32) u32 => u32, [0], 1 = (a ^ (a >> 31)) - (a >> 31);
    LeadingZeros(a: I32) u32 => u32, [0], 2 = I32::build(a.1, |n| a.lane(n).leading_zeros() as i32);
    HighProduct(a, b: I32) u32 => u32, [0, 0b10], 3 = a.high_product(b);
    WrappingHighProduct(a, b: I32) u32 => u32, [0], 4 = a.if_else(a.max(b).eq(i32::MIN), a.high_product(b));
    RoundingShift(a, b: I32) u32 => u32, [0, 0b10], 2 = rounding_shift(a, b);
    Select(a, b, c: I32) u32 => u32, [0, 0b010, 0b100], 2 = b.if_else(a, c);

    ToF32(a: I32) u32 => u32, [0], 1 = a.to_f32();
    U32ToF32(a: I32) u32 => u32, [0], 2 = a.shr_unsigned(16).to_f32() * 65536.0 + (a & 0xffff).to_f32();
    ToI32(a: F32) u32 => u32, [0], 2 = to_i32(a);
    ToU32(a: F32) u32 => u32, [0], 4 = I32::build(a.1, |n| (a.lane(n) as u32).min(0xffff_ff00) as i32);

    AddF32(a, b: F32) u32 => u32, [0, 0b10], 1 = a + b;
    SubtractF32(a, b: F32) u32 => u32, [0, 0b10, 0b01], 1 = a - b;
    MultiplyF32(a, b: F32) u32 => u32, [0, 0b10], 1 = a * b;
    DivideF32(a, b: F32) u32 => u32, [0, 0b10, 0b01], 6 = a / b;
    RemainderF32(a, b: F32) u32 => u32, [0], 200 = F32::build(a.1, |n| a.lane(n) % b.lane(n));
    MinF32(a, b: F32) u32 => u32, [0, 0b10], 1 = a.min(b);
    MaxF32(a, b: F32) u32 => u32, [0, 0b10], 1 = a.max(b);
    EqualF32(a, b: F32) u32 => u32, [0, 0b10], 1 = a.eq(b);
    LessF32(a, b: F32) u32 => u32, [0, 0b10, 0b01], 1 = a.lt(b);
    LessOrEqualF32(a, b: F32) u32 => u32, [0, 0b10, 0b01], 1 = a.le(b);
    Power(a, b: F32) u32 => u32, [0], 300 = F32::build(a.1, |n| a.lane(n).powf(b.lane(n)));
    Atan2(a, b: F32) u32 => u32, [0], 400 = F32::build(a.1, |n| a.lane(n).atan2(b.lane(n)));
    Floor(a: F32) u32 => u32, [0], 1 = a.floor();
    Ceil(a: F32) u32 => u32, [0], 1 = a.ceil();
    Round(a: F32) u32 => u32, [0], 1 = a.round_ties_even();
    Sqrt(a: F32) u32 => u32, [0], 10 = a.sqrt();
    Exp(a: F32) u32 => u32, [0], 8 = a.exp();
    Ln(a: F32) u32 => u32, [0], 12 = a.ln();
    Sin(a: F32) u32 => u32, [0], 14 = a.sin();
    Cos(a: F32) u32 => u32, [0], 14 = a.cos();
    Tanh(a: F32) u32 => u32, [0], 14 = a.tanh();

    MultiplyAdd(a, b, c: I32) u32 => u32, [0, 0b010, 0b110], 2 = a * b + c;
    Clamp(a, b, c: I32) u32 => u32, [0b110], 1 = a.max(b).min(c);
    Rescale(a, b, c: I32) u32 => u32, [0, 0b110], 4 = rounding_shift(a.high_product(b), c);
    MultiplyAddF32(a, b, c: F32) u32 => u32, [0, 0b010, 0b110], 2 = a * b + c;
    ClampF32(a, b, c: F32) u32 => u32, [0b110], 1 = a.max(b).min(c);
}

/// An operation, one that takes its result as the first input, and the one that does both in one pass. That has the
/// inputs of the first, and then the other inputs of the second.
pub const FUSIONS: &[[Operation; 3]] = {
    use Operation::*;
    &[
        [Multiply, Add, MultiplyAdd],
        [Max, Min, Clamp],
        [HighProduct, RoundingShift, Rescale],
        [MultiplyF32, AddF32, MultiplyAddF32],
        [MaxF32, MinF32, ClampF32],
    ]
};

/// The quotient and the remainder. As in WGSL, a divisor that would give no quotient counts as 1.
#[inline(always)]
fn divide<S: Simd, const IS_SIGNED: bool>(a: I32<S>, b: I32<S>) -> [I32<S>; 2] {
    let fails = if IS_SIGNED { b.eq(0) | (a.eq(i32::MIN) & b.eq(-1)) } else { b.eq(0) };
    let b = I32::splat(a.1, 1).if_else(fails, b);
    // No instruction set divides integers, but an `f64` has the bits to give the same quotient.
    let quotient = I32::build(a.1, |n| {
        let (a, b) = (a.lane(n), b.lane(n));
        // SAFETY: with those divisors gone, each quotient fits its type.
        unsafe {
            if IS_SIGNED {
                (f64::from(a) / f64::from(b)).to_int_unchecked()
            } else {
                (f64::from(a as u32) / f64::from(b as u32)).to_int_unchecked::<u32>() as i32
            }
        }
    });
    [quotient, a - quotient * b]
}

/// `x / 2^count`, with halves rounded away from zero.
#[inline(always)]
fn rounding_shift<S: Simd>(x: I32<S>, count: I32<S>) -> I32<S> {
    let (count, sign) = (count & 31, x >> 31);
    let half = (I32::splat(x.1, 1) << count).shr_unsigned(1);
    (((x ^ sign) - sign + half).shr_unsigned(count) ^ sign) - sign
}

/// Rounds toward zero, and stops at the last integer that a float holds. NaN gives 0.
#[inline(always)]
fn to_i32<S: Simd>(x: F32<S>) -> I32<S> {
    x.max(i32::MIN as f32).min(0x7fff_ff80 as f32).to_i32() & x.eq(x)
}
