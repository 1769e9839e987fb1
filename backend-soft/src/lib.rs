//! The software backend of Kernlet, in floats or fixed point, with no heap.
//!
//! [`Software`] runs the bytecode of a kernel package on the processor. Firmware lends it a pool and scratch
//! memory with [`Software::borrowing`]. With the `std` feature it can own both, and spread workgroups over
//! threads. Bytecode is verified when it is loaded, so any package is safe to run.
//!
//! # Layers
//!
//! - `backend` carries out commands. Under `std`, `host` is its memory, `crew` its threads, and `cluster` their cores.
//! - `engine` is the seam between that and the running of a kernel's code.
//! - `interpreter` runs each instruction over a batch of invocations.
//! - [`native`] runs kernels that were compiled to Rust, or written in it.
//! - `watch` and `check`, with the `check` feature, observe the interpreter for the debugger and the checker.
//! - [`fixed`] and `math` are the fixed-point and the vectorisable float functions.
//!
//! What these pages do not show serves `kernlet` and generated code, and may change in any release.
#![no_std]

#[cfg(target_endian = "big")]
compile_error!("kernels and tensors are little-endian, and so must the processor be");

#[cfg(any(feature = "std", test))]
extern crate std;

mod backend;
#[cfg(feature = "check")]
#[doc(hidden)]
pub mod check;
#[cfg(feature = "std")]
mod cluster;
#[cfg(feature = "std")]
mod crew;
#[doc(hidden)]
pub mod engine;
pub mod fixed;
#[cfg(feature = "std")]
mod host;
#[doc(hidden)]
pub mod interpreter;
mod kernel;
mod math;
pub mod native;
mod options;
mod region;
mod timestamps;
#[cfg(feature = "check")]
#[doc(hidden)]
pub mod watch;

pub use backend::Software;
pub use engine::{Engine, FixedPoint, Float};
#[cfg(feature = "std")]
#[doc(hidden)]
pub use host::adapter;
pub use native::NativeOnly;
pub use options::Options;

const fn name(fixed_point: bool) -> &'static str {
    if fixed_point { "Software (fixed point)" } else { "Software" }
}
