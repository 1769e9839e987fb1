//! Shaders for this crate's unit tests.

use crate::shader::Shader;
use crate::{Options, Source};

#[path = "../tests/compiler/tools.rs"]
mod tools;

pub(crate) use tools::*;

/// The shader for WGSL that must compile.
pub(crate) fn wgsl(text: &str) -> Shader {
    Shader::new(&Source::wgsl(text), &Options::new()).unwrap()
}

/// The shader for SPIR-V that must compile.
pub(crate) fn spirv(bytes: &[u8]) -> Shader {
    Shader::new(&Source::spirv(bytes), &Options::new()).unwrap()
}
