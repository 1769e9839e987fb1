//! Fixed point, both as an element and as a device's arithmetic.
//!
//! `element` reads and writes the elements of a fixed-point tensor. `adapt` rewrites a formula for a device that
//! computes its floats in fixed point, with the help of `ieee`. All three use only the ordinary operations.

mod adapt;
pub(crate) mod element;
mod ieee;

pub(crate) use adapt::adapt;
