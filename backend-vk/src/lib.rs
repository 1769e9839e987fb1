//! The Vulkan backend of Kernlet, for Vulkan 1.0 and later. The loader is found at run time.
//!
//! ```no_run
//! use kernlet_core::{Capacities, Config, Device};
//! use kernlet_vk::{Options, Vulkan};
//!
//! let backend = Vulkan::open(&Options::default())?;
//! let device = Device::with_capacities(backend, &Capacities::default(), &Config::default())?;
//! # Ok::<(), kernlet_core::Error>(())
//! ```
//!
//! The pool is one buffer. Where the host can address it, writes and reads happen in place; elsewhere they
//! pass through a staging ring. A fixed ring of command buffers and binary fences carries the work.
//!
//! The modules, from the driver upwards:
//!
//! | Layer | Modules |
//! |---|---|
//! | The driver's functions | `loader`, `error`, `validation`, `instance` |
//! | A device | `features`, `adapter`, `spares`, `context` |
//! | Objects | `memory`, `imports`, `spirv`, `aliased`, `watched`, `kernel`, `queries` |
//! | Work | `barriers`, `script`, `recording`, `indirect`, `encoder`, `bundle`, `queue`, `backend` |

mod adapter;
mod aliased;
mod backend;
mod barriers;
mod bundle;
mod context;
mod encoder;
mod error;
mod features;
mod imports;
mod indirect;
mod instance;
mod kernel;
mod loader;
mod memory;
mod options;
mod queries;
mod queue;
mod recording;
mod script;
mod spares;
mod spirv;
#[cfg(test)]
mod tests;
mod validation;
mod watched;

pub use adapter::adapters;
pub use backend::Vulkan;
pub use options::Options;
pub use validation::validation_messages;
