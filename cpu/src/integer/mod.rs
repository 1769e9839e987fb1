//! Quantised products, windows and sums, with the arithmetic of TFLite Micro. Bytes are `u8`, whatever their sign.
//!
//! A [`Convolution`] goes through these modules:
//!
//! - `layout` says how its filters lie in panels, and `pack` and `quads` put them there;
//! - `plan` cuts its result into bands of pixels and slabs of channels, and `bands` makes those;
//! - `stage` copies a band's input to scratch memory, with its padding;
//! - `sweep` multiplies that by a slab, with a `tile`, or with `rows` where pixels are few.
//!
//! `dense` is a short cut for one pixel.
#![allow(clippy::needless_range_loop, reason = "loops of constant length over several arrays of registers")]

mod add;
mod bands;
mod convolution;
mod dense;
mod layout;
mod levels;
mod memory;
mod pack;
mod pad;
mod plan;
mod pool;
mod quads;
mod rows;
mod stage;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;

pub use add::Add;
pub use convolution::Convolution;
pub use levels::{Element, Factor, Levels, Operand};
pub use pad::Pad;
pub use pool::{Pool, Pooling};
