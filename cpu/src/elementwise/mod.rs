//! Loops that make each element from the elements in its place: activations, arithmetic and casts.

mod activate;
mod arithmetic;
mod cast;
#[cfg(test)]
mod tests;

pub use activate::{Activation, activate};
pub use arithmetic::{Axis, Operator, arithmetic};
pub use cast::{Encoding, cast};

/// The elements in a part.
const UNIT: usize = 512;
