//! Compiles WGSL and SPIR-V kernels to Kernlet packages.
#![allow(dead_code, unused_imports, reason = "the forms that use these are not written yet")]

#[doc(hidden)]
pub mod ir;

mod error;
mod limits;
mod options;
mod reflect;
mod shader;
mod source;
mod spirv;
#[cfg(test)]
mod testing;
mod value;
mod wgsl;

pub use error::{Error, Location, Warning};
pub use options::Options;
pub use source::Source;
pub use value::Value;
