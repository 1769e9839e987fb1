//! Steps through a kernel on the software backend, or writes down each of its steps.
//!
//! ```
//! # #[cfg(feature = "compiler")] {
//! use kernlet::debug::{Debugger, Event, Target, Value};
//!
//! let mut debugger = Debugger::open()?;
//! let kernel = debugger.compile(
//!     "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
//!      @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
//!          let square = id.x * id.x;
//!          y[id.x] = square;
//!      }",
//! )?;
//! let y = debugger.tensor::<u32>([8])?;
//! let mut session = debugger.start(kernel, y, kernlet::Grid::cover(8))?;
//! let (number, _) = session.break_at(Target::Line(4), Some("id.x == 5"))?;
//! assert_eq!(session.resume(), Event::Breakpoint(number));
//! assert_eq!(session.evaluate("square")?, Value::Int(25));
//! session.finish()?;
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Invocations run in lockstep, in batches that hold at least a workgroup if the kernel has barriers. When one
//! takes a step, so do those that are at the same instruction.

mod expression;
mod scope;
mod session;
mod stepper;
mod trace;
mod value;
mod view;

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;

pub use kernlet_soft::watch::{Invocation, Site};
pub use session::{Event, Session, Step, Target};
use stepper::Stepper;
pub use trace::Trace;
pub use value::Value;

use crate::{Args, Device, Grid, Kernel, Options, Result};

/// Why the debugger cannot do what it was asked: a name is unknown, a line has no code, and the like.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DebugError(String);

macro_rules! refuse {
    ($($message:tt)*) => {
        $crate::debug::DebugError(kernlet_soft::watch::printable(&format!($($message)*)))
    };
}
use refuse;

/// A software [`Device`], which it derefs to, that can stop inside a dispatch.
#[derive(Debug)]
pub struct Debugger(Arc<Device>);

impl Debugger {
    /// Opens one in floats, or in fixed point if `KERNLET_BACKEND` is `fixed`.
    pub fn open() -> Result<Self> {
        Self::open_with(&Options::default())
    }

    /// Opens one with these options. It has one thread, and asking for a GPU is an error.
    pub fn open_with(options: &Options) -> Result<Self> {
        Ok(Self(Arc::new(crate::watched::open(options, Box::<Stepper>::default())?)))
    }

    /// Finishes the queued work, starts a dispatch, and stops before its first instruction.
    ///
    /// Breakpoints, watches and the chosen invocation carry over from the last session if it had the same kernel.
    pub fn start(&mut self, kernel: Kernel, args: impl Args, grid: Grid) -> Result<Session<'_>> {
        self.finish()?;
        // Nothing runs before the session submits it.
        self.run(kernel, args, grid)?;
        Session::start(self)
    }

    fn stepper(&self, visit: impl FnOnce(&mut Stepper)) {
        self.watched().map(|backend| {
            backend.watchers(|all| (all.first_mut()?.as_mut() as &mut dyn Any).downcast_mut().map(visit))
        });
    }
}

impl Deref for Debugger {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.0
    }
}
