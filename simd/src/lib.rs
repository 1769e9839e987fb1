//! The vector instructions of hosts, behind one trait. It serves Kernlet's other crates, and may change.
//!
//! Code is written once over [`Simd`], with the vectors [`F32`] and [`I32`]. [`dispatch!`] runs it with the widest
//! instruction set that the processor has, which [`Level::detect`] finds.
//!
//! ```
//! use kernlet_simd::{F32, Level, Simd, dispatch};
//!
//! #[inline(always)]
//! fn double<S: Simd>(simd: S, values: &mut [f32]) {
//!     for part in values.chunks_mut(S::LANES) {
//!         (F32::load_first(simd, part) * 2.0).store_first(part);
//!     }
//! }
//!
//! let mut values = [1.0, 2.0, 3.0];
//! dispatch!(Level::detect(), simd => double(simd, &mut values));
//! assert_eq!(values, [2.0, 4.0, 6.0]);
//! ```
//!
//! An operation is one instruction only where it is inlined into [`Simd::enabled`]. So whatever calls one is
//! `#[inline(always)]`, and does not hand it to an iterator adapter, which may stay out of line.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dot;
mod hints;
mod level;
mod math;
#[cfg(target_arch = "aarch64")]
mod neon;
mod operations;
#[cfg(test)]
mod tests;
mod vectors;

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;
#[cfg(target_arch = "x86_64")]
pub use avx512::Avx512;
pub use dot::{Bytes, DotProduct, Narrowing, Register, WithDotProduct};
pub use hints::{opaque, prefetch};
pub use level::{Dot, Level};
#[cfg(target_arch = "aarch64")]
pub use neon::Neon;
pub use operations::{MAX_LANES, Portable, Simd};
pub use vectors::{F32, I32};
