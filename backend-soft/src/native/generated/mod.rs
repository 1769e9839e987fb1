//! All that generated kernels call. It is not part of the stable API, and changes with the compiler.
//!
//! Scalar code computes on `u32`, `f32` and `bool`; a fixed-point number is a `u32`. Vector code computes on
//! `Lanes` of those, with methods of the same names.
#![allow(missing_docs, reason = "an operation has the meaning of its namesake in the compiler's IR")]

mod memory;
mod number;
mod progress;
mod word;

pub use memory::{Lane, Memory, fence};
pub use number::{Fixed, Float};
pub use progress::{Budget, later_rounds, stays_below};
pub use word::{Word, clamp};

pub use super::{Groups, Stop, Work};

/// Defines a [`Body`](super::Body) from the code that the compiler printed.
///
/// The `unsafe` is in here so that a program which forbids it can still carry native kernels.
#[doc(hidden)]
#[macro_export]
macro_rules! __generated_body {
    (
        interface: $interface:expr, fraction_bits: $fraction_bits:literal,
        one_by_one(scratch: $scratch:literal) |$work:ident| $scalar:block
        $(in_lanes($lanes:ident, scratch: $vector_scratch:literal) |$vector_work:ident| $vector:block)?
    ) => {{
        use $crate::native::generated::*;

        unsafe fn run($work: &mut Work<'_>) -> ::core::result::Result<(), Stop> {
            $($crate::__if_simd! {
                $crate::__with_simd! {
                    unsafe fn in_lanes($vector_work: &mut Work<'_>) -> ::core::result::Result<(), Stop> {
                        use $crate::native::generated::$lanes::*;
                        // SAFETY: the compiler keeps every access inside the bindings and the scratch memory.
                        unsafe { $vector }
                    }
                }
                if $work.prepare_lanes($vector_scratch) {
                    // SAFETY: the processor has the vector unit, and the scratch memory suffices.
                    return unsafe { in_lanes($work) };
                }
            })?
            // SAFETY: the compiler keeps every access inside the bindings and the scratch memory.
            unsafe { $scalar }
        }
        // SAFETY: the compiler printed the code for this interface, and worked out its scratch memory.
        unsafe { $crate::native::Body::generated(run, $interface, $fraction_bits, $scratch) }
    }};
}

/// Lets functions use the vector unit, and so be called only where it is known to exist.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_simd {
    (inline: $($function:item)*) => {
        $crate::__with_simd!($(#[inline] $function)*);
    };
    ($($function:item)*) => {$(
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt"))]
        #[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
        $function
    )*};
}

core::cfg_select! {
    all(
        feature = "std",
        any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")),
        not(miri)
    ) => {
        mod lanes;
        mod rows;

        pub use lanes::{x8, x16};

        /// Keeps its input only where this crate has vector types.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __if_simd {
            ($($code:tt)*) => { $($code)* };
        }
    }
    _ => {
        /// Keeps its input only where this crate has vector types.
        #[doc(hidden)]
        #[macro_export]
        macro_rules! __if_simd {
            ($($code:tt)*) => {};
        }
    }
}
