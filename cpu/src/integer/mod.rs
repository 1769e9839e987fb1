//! Quantised products, windows and sums, with the arithmetic of TFLite Micro. Bytes are `u8`, whatever their sign.
//!
//! A [`Convolution`] goes through these modules:
//!
//! - `layout` says how its filters lie in panels, and `pack` and `quads` put them there;
//! - `plan` cuts its result into bands of pixels and slabs of channels, and `bands` makes those;
//! - `stage` copies a band's input to scratch memory, with its padding;
//! - `tiles` multiplies that by a slab, or `rows` does where pixels are few.

mod add;
mod bands;
mod convolution;
mod layout;
mod levels;
mod pack;
mod plan;
mod pool;
mod quads;
mod rows;
mod stage;
#[cfg(test)]
mod tests;
mod tiles;

pub use add::Add;
pub use convolution::Convolution;
pub use levels::{Element, Factor, Levels, Operand};
pub use pool::{Pool, Pooling};
