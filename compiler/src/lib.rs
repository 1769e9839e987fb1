//! Compiles WGSL and SPIR-V kernels to Kernlet packages.
