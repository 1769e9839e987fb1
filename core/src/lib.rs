//! The heap-free core of Kernlet: handles, the pool, tensors, validation and the backend contract.
//!
//! Most programs use the `kernlet` crate, which picks a backend and compiles kernels. Firmware uses this one
//! with `kernlet-soft`, and builds a [`Device`] over a `static` pool and [`Tables`].
//!
//! # Principles
//!
//! - **Fixed memory.** Every capacity is set when a device is made, and whatever is full names its setting.
//! - **Checked once.** A backend gets only commands that have passed validation, and never validates.
//! - **No panic.** A stale handle, a bad size and a lost device are all an [`Error`].
//! - **One ordered queue.** Work takes effect in the order of the calls. Barriers follow from byte ranges.
//!
//! # Layers
//!
//! | Layer | Items |
//! |---|---|
//! | Values | [`Tensor`], [`Kernel`], [`Bundle`], [`QuerySet`], [`Grid`], [`Args`], [`Limits`], [`Board`] |
//! | Device | [`Device`], [`Encoder`], [`Fence`], [`Lease`], and [`plan`] for memory known ahead |
//! | Storage | [`package`]: compiled kernels, read in place |
//! | Contract | [`backend`]: what a backend implements |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` | Capacities chosen at run time, sleeping waits, a waiter thread, the disk cache, `labels` and `textures` |
//! | `textures` | `Texture` and `Sampler` |
//! | `labels` | Tensor labels, and names in errors |
//! | `log`, `defmt` | Logging; `defmt` also makes errors printable with it |
#![no_std]

#[cfg(any(feature = "std", test))]
extern crate std;
// The unit tests share a backend with the tests that see this crate from outside.
#[cfg(test)]
extern crate self as kernlet_core;

mod args;
pub mod backend;
mod board;
#[doc(hidden)]
pub mod bytecode;
mod checksum;
mod device;
mod element;
mod error;
mod flags;
mod grid;
mod handle;
mod include;
mod label;
mod limits;
mod logging;
pub mod package;
mod planner;
mod pool;
mod shape;
mod store;
mod sync;
mod table;
mod tensor;
#[cfg(feature = "textures")]
mod texture;

pub use args::{Arg, Args, AsArg, Named, Params};
pub use board::Board;
#[doc(hidden)]
pub use checksum::checksum;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use device::Hosted;
#[cfg(feature = "std")]
pub use device::{Capacities, Imported};
pub use device::{Change, Config, Device, Encoder, Fence, FenceFuture, Lease, LiveTensor, Tables};
pub use element::{Element, ElementType, Fixed};
pub use error::{BindingProblem, Error, Resource, Result, Setting};
pub use flags::{Access, Features, Usage};
pub use grid::{Axes, Grid};
pub use half::f16;
pub use handle::{Bundle, Handle, Kernel, QuerySet};
pub use include::{BindsTo, put_param};
pub use label::Label;
#[doc(hidden)]
pub use label::inert;
pub use limits::{Limit, Limits, MAX_BINDINGS, MAX_PARAMS_BYTES};
pub use package::Package;
pub use planner::{Planned, plan};
pub use pool::PoolStats;
pub use shape::MAX_RANK;
pub use tensor::{Tensor, TensorOptions};
#[cfg(feature = "textures")]
pub use texture::{AddressMode, Sampler, Texture, TextureFormat};
