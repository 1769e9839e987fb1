//! What the benchmarks share: timing, reports, workloads, and the peers in wgpu and in Python.

pub mod chart;
#[cfg(feature = "kernels")]
pub mod frames;
pub mod large;
#[cfg(feature = "kernels")]
pub mod peer;
pub mod python;
pub mod report;
pub mod timing;
pub mod workloads;

/// A benchmark stops at its first error.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
