//! Ready-made kernels for Kernlet, on every backend and with no heap.
//!
//! An op is loaded once. Its `run` then adds work to an [`Encoder`](kernlet_core::Encoder), which stands for
//! the device's queue or for a bundle, and takes every size from the shapes of its tensors:
//!
//! ```
//! use kernlet_core::{Device, Result, Tensor, backend::Backend};
//! use kernlet_ops::{Grey, Pixels};
//!
//! fn once(device: &Device<impl Backend>, frame: Tensor<u8>, grey: Tensor<u8>) -> Result<()> {
//!     let op = Grey::load(device, Pixels::Yuyv)?;
//!     op.run(&device.encoder(), frame, grey)?;
//!     op.free(device)
//! }
//! ```
//!
//! A program links the kernels of the ops that it loads, and no others.

#![no_std]

#[cfg(feature = "std")]
extern crate std;

#[cfg(feature = "std")]
mod bodies;
mod camera;
mod conv;
mod elementwise;
#[cfg(feature = "std")]
mod host;
pub mod int8;
mod launch;
mod lines;
mod long;
mod matmul;
mod normalise;
mod optional;
pub mod program;
mod reduce;
mod signal;
mod transpose;

mod kernels {
    kernlet_core::include_kernels!();
}

pub use camera::{Grey, Pixels, Resize, Sampling};
pub use conv::{Conv2d, Conv2dOptions};
pub use elementwise::{Activate, Activation, Arithmetic, Cast, Operator};
pub use matmul::{MatMul, MatMulOptions};
pub use normalise::{LayerNorm, Softmax};
pub use reduce::{ArgMax, PrefixSum, Reduce, Reduction};
pub use signal::{Direction, Fft, Fir};
pub use transpose::Transpose;

/// The elements that bind to a kernel's `f32`: that type, and [`Fixed`](kernlet_core::Fixed) on a device of its format.
pub trait Real: kernlet_core::Element {}

impl Real for f32 {}
impl<const FRACTION: u8> Real for kernlet_core::Fixed<FRACTION> {}
