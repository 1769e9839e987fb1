//! The reference: what no single item explains. The guides are in the repository's `docs` folder.

#[doc = include_str!("kernels.md")]
pub mod kernels {}

#[doc = include_str!("running.md")]
pub mod running {}

#[doc = include_str!("backends.md")]
pub mod backends {}

#[doc = include_str!("textures.md")]
pub mod textures {}

#[doc = include_str!("subgroups.md")]
pub mod subgroups {}

#[doc = include_str!("checker.md")]
pub mod checker {}

#[doc = include_str!("native.md")]
pub mod native {}

#[doc = include_str!("fixed-point.md")]
pub mod fixed_point {}

#[doc = include_str!("ops.md")]
pub mod ops {}

#[doc = include_str!("graph.md")]
pub mod graph {}

#[doc = include_str!("models.md")]
pub mod models {}

#[doc = include_str!("onnx.md")]
pub mod onnx {}

#[cfg_attr(any(target_os = "linux", not(doctest)), doc = include_str!("camera.md"))]
pub mod camera {}

#[doc = include_str!("networks.md")]
pub mod networks {}

#[doc = include_str!("limits.md")]
pub mod limits {}

#[doc = include_str!("package-format.md")]
pub mod package_format {}

#[doc = include_str!("program-format.md")]
pub mod program_format {}
