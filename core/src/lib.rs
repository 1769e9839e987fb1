//! The heap-free core of Kernlet: handles, the pool, tensors, validation and the backend contract.
#![no_std]
#![allow(unused_macros, unused_imports, dead_code, reason = "the device that uses these is not written yet")]

#[cfg(any(feature = "std", test))]
extern crate std;

pub mod backend;
mod board;
#[doc(hidden)]
pub mod bytecode;
mod checksum;
mod element;
mod error;
mod flags;
mod label;
mod limits;
mod logging;
pub mod package;

pub use board::Board;
pub use element::{Element, ElementType, Fixed};
pub use error::{BindingProblem, Error, Resource, Result, Setting};
pub use flags::{Access, Features, Usage};
pub use half::f16;
pub use label::Label;
pub use limits::{Limit, Limits, MAX_BINDINGS, MAX_PARAMS_BYTES};
pub use package::Package;

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = 8;
