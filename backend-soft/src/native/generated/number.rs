//! The operations on a kernel's `f32`, under the same names in both arithmetics.

use crate::fixed::Format;
use crate::math;

/// IEEE single precision. `FUSED` says that the processor multiplies and adds in one instruction.
#[derive(Debug)]
pub enum Float<const FUSED: bool> {}

/// Fixed point with `BITS` fraction bits.
#[derive(Debug)]
pub enum Fixed<const BITS: u32> {}

macro_rules! functions {
    ($($name:ident($($operand:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name($($operand: $ty),*) -> $result {
            $body
        }
    )*};
}

/// Functions that are `libm`'s.
macro_rules! library {
    ($($name:ident = $function:ident($($operand:ident),*);)*) => {
        functions!($($name($($operand: f32),*) -> f32 = libm::$function($($operand),*);)*);
    };
}

/// Functions that are one instruction through the standard library, and else `libm`'s.
macro_rules! basic {
    ($($name:ident = $method:ident / $function:ident;)*) => {
        #[cfg(feature = "std")]
        functions!($($name(x: f32) -> f32 = x.$method();)*);
        #[cfg(not(feature = "std"))]
        library!($($name = $function(x);)*);
    };
}

impl<const FUSED: bool> Float<FUSED> {
    functions! {
        mul_add(a: f32, b: f32, c: f32) -> f32 = math::mul_add::<FUSED>(a, b, c);
        to_bits(x: f32) -> u32 = x.to_bits();
        from_bits(bits: u32) -> f32 = f32::from_bits(bits);
        abs(x: f32) -> f32 = x.abs();
        min(a: f32, b: f32) -> f32 = a.min(b);
        max(a: f32, b: f32) -> f32 = a.max(b);
        sqrt(x: f32) -> f32 = math::sqrt(x);
        inverse_sqrt(x: f32) -> f32 = 1.0 / Self::sqrt(x);
        exp(x: f32) -> f32 = math::exp::<FUSED>(x);
        exp2(x: f32) -> f32 = math::exp2::<FUSED>(x);
        log(x: f32) -> f32 = math::log::<FUSED>(x);
        log2(x: f32) -> f32 = math::log2::<FUSED>(x);
        tanh(x: f32) -> f32 = math::tanh::<FUSED>(x);
        sin(x: f32) -> f32 = if x.abs() > math::TRIGONOMETRIC_RANGE { libm::sinf(x) } else { math::sin::<FUSED>(x) };
        cos(x: f32) -> f32 = if x.abs() > math::TRIGONOMETRIC_RANGE { libm::cosf(x) } else { math::cos::<FUSED>(x) };
        rem(a: f32, b: f32) -> f32 = math::remainder(a, b);
        from_i32(n: u32) -> f32 = n as i32 as f32;
        from_u32(n: u32) -> f32 = n as f32;
        to_i32(x: f32) -> u32 = math::to_signed(x) as u32;
        to_u32(x: f32) -> u32 = math::to_unsigned(x);
    }

    basic! {
        floor = floor / floorf;
        ceil = ceil / ceilf;
        trunc = trunc / truncf;
        round_even = round_ties_even / rintf;
    }

    library! {
        pow = powf(a, b);
        atan2 = atan2f(y, x);
        tan = tanf(x);
        asin = asinf(x);
        acos = acosf(x);
        atan = atanf(x);
        sinh = sinhf(x);
        cosh = coshf(x);
        asinh = asinhf(x);
        acosh = acoshf(x);
        atanh = atanhf(x);
    }
}

/// Functions that are the format's methods of the same name.
macro_rules! of_format {
    ($($name:ident($($operand:ident),*))*) => {
        functions!($($name($($operand: u32),*) -> u32 = Self::FORMAT.$name($($operand as _),*) as _;)*);
    };
}

impl<const BITS: u32> Fixed<BITS> {
    const FORMAT: Format = Format::new(BITS).unwrap();

    of_format! {
        add(a, b) sub(a, b) mul(a, b) div(a, b) rem(a, b) pow(a, b) atan2(y, x) hypot(a, b)
        neg(x) abs(x) floor(x) ceil(x) trunc(x) round_even(x) sqrt(x) inverse_sqrt(x)
        exp(x) exp2(x) log(x) log2(x) sin(x) cos(x) tan(x) asin(x) acos(x) atan(x)
        sinh(x) cosh(x) tanh(x) asinh(x) acosh(x) atanh(x)
        from_i32(n) from_u32(n) to_i32(x) to_u32(x)
    }

    /// From IEEE bits. A call where flash is scarce, and else open to the vectoriser.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn decode(bits: u32) -> u32 {
        Self::FORMAT.from_f32_bits(bits) as u32
    }

    /// To IEEE bits.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn encode(x: u32) -> u32 {
        Self::FORMAT.to_f32_bits(x as i32)
    }
}
