//! A device that reports what kernels do wrong: races, stray indices, undefined values and lost numbers.
//!
//! ```
//! # #[cfg(feature = "compiler")] {
//! use kernlet::check::{Checker, Problem};
//!
//! let device = Checker::open()?;
//! let kernel = device.compile(
//!     "@group(0) @binding(0) var<storage, read_write> total: u32;
//!      @compute @workgroup_size(4) fn count() { total += 1u; }",
//! )?;
//! device.run(kernel, device.tensor::<u32>([1])?, kernlet::Grid::groups(1))?;
//! let report = device.report()?;
//! assert!(matches!(report.findings[0].problem, Problem::Race { .. }), "{report}");
//! # }
//! # Ok::<(), kernlet::Error>(())
//! ```

use std::any::Any;
use std::ops::Deref;

use kernlet_soft::check::Check;
pub use kernlet_soft::check::{AccessKind, Conflict, Finding, LineRange, Problem, Report, Severity};
pub use kernlet_soft::watch::{Invocation, Site};

use crate::{Device, DeviceError, Options, Result};

/// A software [`Device`], which it derefs to, that checks every dispatch.
///
/// Kernels run to their end and give their usual results. [`Device::compile`] adds the debug data that the checks
/// need; a package that is loaded should have been compiled with it.
#[derive(Debug)]
pub struct Checker(Device);

impl Checker {
    /// Opens one in floats, or in fixed point if `KERNLET_BACKEND` is `fixed`.
    pub fn open() -> Result<Self> {
        Self::open_with(&Options::default())
    }

    /// Opens one with these options. It has one thread, and asking for a GPU is an error.
    pub fn open_with(options: &Options) -> Result<Self> {
        crate::watched::open(options, Box::<Check>::default()).map(Self)
    }

    /// Finishes the queued work, and gives what has been found since the last report.
    ///
    /// A divergent barrier fails its work, and is a finding. Any other failure is this call's error, and what was
    /// found before it comes in the next report.
    pub fn report(&self) -> Result<Report> {
        if let Err(error) = self.finish()
            && !matches!(error, DeviceError::DivergentBarrier { .. })
        {
            return Err(error.into());
        }
        let report = self.watched().and_then(|backend| {
            backend.watchers(|all| {
                (all.first_mut()?.as_mut() as &mut dyn Any).downcast_mut().map(Check::take_report)
            })
        });
        Ok(report.unwrap_or_default())
    }

    /// Takes a [`report`](Self::report), and panics with it if it has any finding, even a warning.
    #[track_caller]
    pub fn assert_clean(&self) {
        match self.report() {
            Ok(report) => assert!(report.is_clean(), "the checker has findings\n\n{report}"),
            Err(error) => panic!("the checked work failed: {error}"),
        }
    }
}

impl Deref for Checker {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.0
    }
}
