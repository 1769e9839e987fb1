//! Tuned loops for the processors of hosts, written over `kernlet-simd`. It serves Kernlet's other crates, and may change.
//!
//! It knows nothing of devices. A loop takes slices, and a [`Worker`] that says which parts of the result are this
//! thread's. It allocates nothing, and checks its sizes first: it gives `None` for those that do not suit one another.

pub mod bilinear;
pub mod elementwise;
pub mod float;
pub mod integer;
pub mod lines;
pub mod map;
pub mod picture;
pub mod recipe;
pub mod signal;
mod spans;
pub mod suppression;
#[cfg(test)]
mod testing;
pub mod transformer;
mod transpose;
pub mod warp;
mod window;
mod worker;

pub use spans::Input;
pub use transpose::transpose;
pub use window::Window;
pub use worker::{Alone, Output, Parts, Scratch, Worker};
