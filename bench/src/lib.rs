//! What the benchmarks share: timing, the workloads of the GPU comparisons, and wgpu as a peer.

#[cfg(feature = "kernels")]
pub mod frames;
#[cfg(feature = "kernels")]
pub mod large;
#[cfg(feature = "kernels")]
pub mod peer;
pub mod report;
pub mod timing;
pub mod workloads;

/// A benchmark stops at its first error.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
