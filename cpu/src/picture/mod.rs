//! Loops on pictures of bytes, which give the same bytes on every processor.

mod area;
mod blend;
mod grey;
mod halve;
mod resize;
#[cfg(test)]
mod tests;

pub use grey::{Pixel, grey};
pub use resize::{Resize, Sampling};
