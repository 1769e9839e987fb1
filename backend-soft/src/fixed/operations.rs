//! The list of operations: as enums for the checker, and as saturating methods.

use super::Format;
use super::wide::saturate;

/// Declares an enum of operations and the method that applies one. Those under `direct` already
/// have a method; those under `saturated` get one here, from their unclamped form.
macro_rules! operations {
    (
        $(#[$enum_doc:meta])* $name:ident, $apply:ident, $unclamped:ident, $arguments:tt;
        direct { $($direct:ident: $direct_method:ident,)* }
        saturated { $($(#[$doc:meta])* $variant:ident: $method:ident = $source:ident,)* }
    ) => {
        $(#[$enum_doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("[`Format::", stringify!($direct_method), "`]")] $direct,)*
            $(#[doc = concat!("[`Format::", stringify!($method), "`]")] $variant,)*
        }

        impl $name {
            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$direct,)* $(Self::$variant,)*];
        }

        impl Format {
            $(operations!(@method $(#[$doc])* $method $source $arguments);)*
        }

        operations!(@apply $name $apply $unclamped $arguments $arguments
            {$($direct $direct_method)*} {$($variant $source)*});
    };
    (@method $(#[$doc:meta])* $method:ident $source:ident ($($argument:ident),*)) => {
        $(#[$doc])*
        #[inline]
        pub fn $method(self, $($argument: i32),*) -> i32 {
            saturate(self.$source($($argument),*))
        }
    };
    (@apply $name:ident $apply:ident $unclamped:ident ($($argument:ident),*) $arguments:tt
        {$($direct:ident $direct_method:ident)*} {$($variant:ident $source:ident)*}
    ) => {
        impl Format {
            /// Applies an operation that is chosen at run time.
            #[cfg(test)]
            pub(super) fn $apply(self, operation: $name, $($argument: i32),*) -> i32 {
                saturate(self.$unclamped(operation, $($argument),*))
            }

            /// The result before it saturates, except that a direct operation has done so already.
            #[inline]
            pub(super) fn $unclamped(self, operation: $name, $($argument: i32),*) -> i64 {
                match operation {
                    $($name::$direct => self.$direct_method $arguments.into(),)*
                    $($name::$variant => self.$source $arguments,)*
                }
            }
        }
    };
}

operations! {
    /// An operation on one value.
    Unary, unary, unclamped_unary, (a);
    direct {
        Neg: neg,
        Abs: abs,
        Floor: floor,
        Trunc: trunc,
        Fract: fract,
        FromI32: from_i32,
    }
    saturated {
        /// The whole number at or above `a`.
        Ceil: ceil = unclamped_ceil,
        /// The nearest whole number, with ties to even.
        RoundEven: round_even = unclamped_round_even,
        /// `√a`, or 0 below 0.
        Sqrt: sqrt = unclamped_sqrt,
        /// `1 / √a`, or the largest value from 0 down.
        InverseSqrt: inverse_sqrt = unclamped_inverse_sqrt,
        /// `e^a`.
        Exp: exp = unclamped_exp,
        /// `2^a`.
        Exp2: exp2 = unclamped_exp2,
        /// The natural logarithm, or the lowest value from 0 down.
        Log: log = unclamped_log,
        /// The logarithm to base 2, or the lowest value from 0 down.
        Log2: log2 = unclamped_log2,
        /// The sine of `a` radians.
        Sin: sin = unclamped_sin,
        /// The cosine of `a` radians.
        Cos: cos = unclamped_cos,
        /// The tangent of `a` radians.
        Tan: tan = unclamped_tan,
        /// The inverse sine of `a`, clamped to ±1.
        Asin: asin = unclamped_asin,
        /// The inverse cosine of `a`, clamped to ±1.
        Acos: acos = unclamped_acos,
        /// The inverse tangent.
        Atan: atan = unclamped_atan,
        /// The hyperbolic sine.
        Sinh: sinh = unclamped_sinh,
        /// The hyperbolic cosine.
        Cosh: cosh = unclamped_cosh,
        /// The hyperbolic tangent.
        Tanh: tanh = unclamped_tanh,
        /// The inverse hyperbolic sine.
        Asinh: asinh = unclamped_asinh,
        /// The inverse hyperbolic cosine, or 0 below 1.
        Acosh: acosh = unclamped_acosh,
        /// The inverse hyperbolic tangent, which saturates from ±1 outwards.
        Atanh: atanh = unclamped_atanh,
    }
}

operations! {
    /// An operation on two values.
    Binary, binary, unclamped_binary, (a, b);
    direct {
        Add: add,
        Sub: sub,
        Mul: mul,
        Rem: rem,
    }
    saturated {
        /// `a / b`. Dividing by 0 saturates by the sign of `a`, and 0/0 is 0.
        #[allow(clippy::should_implement_trait, reason = "`self` is the format, not an operand")]
        Div: div = unclamped_div,
        /// `a^b`, where 0^0 is 1. A negative `a` counts as 0 unless `b` is whole.
        Pow: pow = unclamped_pow,
        /// The angle of the point (`b`, `a`), within ±π; 0 at the origin.
        Atan2: atan2 = unclamped_atan2,
        /// `√(a² + b²)`, where the squares may be out of range.
        Hypot: hypot = unclamped_hypot,
    }
}
