//! Compiles WGSL and SPIR-V kernels to Kernlet packages.

#[doc(hidden)]
pub mod ir;
