//! The OpenGL ES 3.1 backend of Kernlet.
//!
//! ```no_run
//! use kernlet_core::{Capacities, Config, Device};
//! use kernlet_gles::{Gles, Options};
//!
//! let backend = Gles::open(&Options::default())?;
//! let device = Device::with_capacities(backend, &Capacities::default(), &Config::default())?;
//! # Ok::<(), kernlet_core::Error>(())
//! ```
//!
//! [`Gles::open`] loads EGL at run time, finds a GPU with no window system, and makes one context. That
//! context is an [`AdapterContext`]: every call to the driver locks it, makes it current, and afterwards
//! puts back whatever the thread had current. So a device can be shared between threads, and can live
//! beside a user interface that has a context of its own.
//!
//! The modules, from the driver upwards:
//!
//! | Layer | Modules |
//! |---|---|
//! | The driver's functions | `loader`, `egl`, `strings`, `functions` |
//! | A context, and who may use it | `display`, `native`, `lock`, `nesting`, `context`, `error`, `bindings`, `guard`, `adapter` |
//! | Objects | `memory`, `imports`, `watched`, `kernel`, `queries` |
//! | Work | `barriers`, `fill`, `indirect`, `reply`, `encoder`, `queue`, `backend` |
#![allow(unsafe_code, reason = "every call to a driver is unsafe")]

mod adapter;
mod backend;
mod barriers;
mod bindings;
mod context;
mod display;
mod egl;
mod egl_context;
mod encoder;
mod error;
mod fill;
mod functions;
mod guard;
mod imports;
mod indirect;
mod kernel;
mod loader;
mod lock;
mod memory;
mod nesting;
mod options;
mod queries;
mod queue;
mod reply;
mod strings;
#[cfg(test)]
mod tests;
mod watched;

pub use adapter::adapters;
pub use backend::Gles;
/// The version of glow whose functions [`ContextGuard::gl`] gives.
pub use glow;
pub use guard::{AdapterContext, ContextGuard};
pub use options::{Extensions, ExternalContext, Options};
