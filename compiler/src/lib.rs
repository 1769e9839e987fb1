//! Compiles WGSL and SPIR-V kernels to Kernlet packages.
//!
//! [`compile`] takes a [`Source`] and [`Options`], and gives a [`Compiled`] package. [`build`] does that in a build
//! script. The wording of messages, and the text of the GLSL and Rust that are printed, may change in any release.

#[doc(hidden)]
pub mod bytecode;
#[doc(hidden)]
pub mod data_type;

pub mod build;
mod compile;
mod compiled;
mod error;
mod glsl;
mod harden;
mod ir;
mod limits;
mod lower;
mod options;
mod panics;
mod reflect;
mod rust;
mod shader;
mod source;
mod spirv;
#[cfg(test)]
mod testing;
mod text;
mod textures;
mod value;
mod wgsl;

pub use compile::compile;
pub use compiled::Compiled;
pub use error::{Error, Location, Warning};
pub use kernlet_core::Board;
pub use kernlet_core::package::FormKind;
pub use options::Options;
pub use rust::Native;
pub use source::Source;
pub use value::Value;
