//! Registers with a type, and operators for them. The other operand may be a vector or one number.
#![allow(unsafe_code, reason = "loads and stores through pointers")]

use core::ops;

use crate::Simd;

/// A vector, or a number that stands for itself in every lane.
pub trait Operand<V, S: Simd>: Copy {
    fn register(self, simd: S) -> S::Register;
}

macro_rules! vector {
    ($(#[$doc:meta])* $vector:ident of $lane:ty, $to_word:expr, $from_word:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $vector<S: Simd>(pub S::Register, pub S);

        impl<S: Simd> $vector<S> {
            /// With `value` in every lane.
            #[inline(always)]
            pub fn splat(simd: S, value: $lane) -> Self {
                Self(simd.splat($to_word(value)), simd)
            }

            /// With `lane(n)` in lane `n`.
            #[inline(always)]
            pub fn build(simd: S, mut lane: impl FnMut(usize) -> $lane) -> Self {
                Self(simd.build(|n| $to_word(lane(n))), simd)
            }

            /// The number in one lane.
            #[inline(always)]
            pub fn lane(self, n: usize) -> $lane {
                $from_word(S::lanes(self.0).as_ref()[n])
            }

            /// # Safety
            ///
            /// `from` has a number for each lane, at any alignment.
            #[inline(always)]
            pub unsafe fn read(simd: S, from: *const $lane) -> Self {
                // SAFETY: the caller's promise.
                Self(unsafe { from.cast::<S::Register>().read_unaligned() }, simd)
            }

            /// # Safety
            ///
            /// `to` has room for every lane, at any alignment.
            #[inline(always)]
            pub unsafe fn write(self, to: *mut $lane) {
                // SAFETY: the caller's promise.
                unsafe { to.cast::<S::Register>().write_unaligned(self.0) }
            }

            /// From the start of a slice, which must have a number for each lane.
            #[inline(always)]
            pub fn load(simd: S, from: &[$lane]) -> Self {
                // SAFETY: the slice is cut to the lanes.
                unsafe { Self::read(simd, from[..S::LANES].as_ptr()) }
            }

            /// To the start of a slice, which must have room for every lane.
            #[inline(always)]
            pub fn store(self, to: &mut [$lane]) {
                // SAFETY: the slice is cut to the lanes.
                unsafe { self.write(to[..S::LANES].as_mut_ptr()) }
            }

            /// From a slice of any length. Lanes past its end are zero.
            #[inline(always)]
            pub fn load_first(simd: S, from: &[$lane]) -> Self {
                // SAFETY: the count is held to both lengths.
                Self(unsafe { simd.load_first(from.as_ptr().cast(), from.len().min(S::LANES)) }, simd)
            }

            /// To a slice of any length. Lanes past its end are dropped.
            #[inline(always)]
            pub fn store_first(self, to: &mut [$lane]) {
                // SAFETY: the count is held to both lengths.
                unsafe { self.1.store_first(to.as_mut_ptr().cast(), to.len().min(S::LANES), self.0) }
            }

            /// Combines the lanes, in halves, which is how the instructions do it.
            #[inline(always)]
            pub fn reduce(self, combine: impl Fn($lane, $lane) -> $lane) -> $lane {
                let (mut lanes, mut half) = (S::lanes(self.0), S::LANES / 2);
                let lanes = lanes.as_mut();
                while half > 0 {
                    for n in 0..half {
                        lanes[n] = $to_word(combine($from_word(lanes[n]), $from_word(lanes[n + half])));
                    }
                    half /= 2;
                }
                $from_word(lanes[0])
            }

            /// This where a comparison held, and `other` elsewhere.
            #[inline(always)]
            pub fn if_else(self, mask: I32<S>, other: impl Operand<Self, S>) -> Self {
                Self(self.1.select(mask.0, self.0, other.register(self.1)), self.1)
            }
        }

        impl<S: Simd> Operand<Self, S> for $vector<S> {
            #[inline(always)]
            fn register(self, _: S) -> S::Register {
                self.0
            }
        }

        impl<S: Simd> Operand<$vector<S>, S> for $lane {
            #[inline(always)]
            fn register(self, simd: S) -> S::Register {
                simd.splat($to_word(self))
            }
        }
    };
}

macro_rules! methods {
    ($vector:ident: $($name:ident($($operand:ident),*) -> $result:ident = $operation:ident;)*) => {
        impl<S: Simd> $vector<S> {$(
            #[doc = concat!("See [`Simd::", stringify!($operation), "`].")]
            #[inline(always)]
            pub fn $name(self, $($operand: impl Operand<Self, S>),*) -> $result<S> {
                $result(self.1.$operation(self.0, $($operand.register(self.1)),*), self.1)
            }
        )*}
    };
}

macro_rules! operators {
    ($vector:ident: $($trait:ident $method:ident = $operation:ident;)*) => {$(
        impl<S: Simd, T: Operand<Self, S>> ops::$trait<T> for $vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self(self.1.$operation(self.0, other.register(self.1)), self.1)
            }
        }
    )*};
}

vector! {
    /// A register of floats.
    F32 of f32, f32::to_bits, f32::from_bits
}

vector! {
    /// A register of integers, whose arithmetic wraps.
    I32 of i32, i32::cast_unsigned, u32::cast_signed
}

methods! { F32:
    mul_add(factor, addend) -> F32 = mul_add_f32;
    min(other) -> F32 = min_f32;
    max(other) -> F32 = max_f32;
    sqrt() -> F32 = sqrt_f32;
    floor() -> F32 = floor_f32;
    ceil() -> F32 = ceil_f32;
    round_ties_even() -> F32 = round_f32;
    eq(other) -> I32 = eq_f32;
    lt(other) -> I32 = lt_f32;
    le(other) -> I32 = le_f32;
    to_i32() -> I32 = f32_to_i32;
}

methods! { I32:
    min(other) -> I32 = min_i32;
    max(other) -> I32 = max_i32;
    min_unsigned(other) -> I32 = min_u32;
    max_unsigned(other) -> I32 = max_u32;
    shr_unsigned(count) -> I32 = shr_u32;
    high_product(other) -> I32 = high_product_i32;
    eq(other) -> I32 = eq_i32;
    lt(other) -> I32 = lt_i32;
    to_f32() -> F32 = i32_to_f32;
}

operators! { F32: Add add = add_f32; Sub sub = sub_f32; Mul mul = mul_f32; Div div = div_f32; }

operators! { I32:
    Add add = add_i32; Sub sub = sub_i32; Mul mul = mul_i32;
    BitAnd bitand = and; BitOr bitor = or; BitXor bitxor = xor; Shl shl = shl_i32; Shr shr = shr_i32;
}

impl<S: Simd> F32<S> {
    /// The same bits as integers.
    #[inline(always)]
    pub fn to_bits(self) -> I32<S> {
        I32(self.0, self.1)
    }

    /// The floats that have these bits.
    #[inline(always)]
    pub fn from_bits(bits: I32<S>) -> Self {
        Self(bits.0, bits.1)
    }

    /// The magnitudes.
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_bits(self.to_bits() & i32::MAX)
    }
}

impl<S: Simd> I32<S> {
    /// See [`Simd::any`].
    #[inline(always)]
    pub fn any(self) -> bool {
        self.1.any(self.0)
    }
}

impl<S: Simd> ops::Neg for F32<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::from_bits(self.to_bits() ^ i32::MIN)
    }
}
