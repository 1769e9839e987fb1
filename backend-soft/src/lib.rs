//! The software backend of Kernlet, in floats or fixed point, with no heap.

#![no_std]

pub mod fixed;
