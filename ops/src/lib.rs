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

mod camera;
mod launch;

mod kernels {
    kernlet_core::include_kernels!();
}

pub use camera::{Grey, Pixels, Resize, Sampling};
