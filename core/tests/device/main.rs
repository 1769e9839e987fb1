//! The device on a GPU that the test controls: one that is slow, fails or is lost when it is told to.
#![cfg(feature = "std")]

mod failures;
mod gpu;
mod progress;
