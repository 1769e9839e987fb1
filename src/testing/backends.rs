//! Runs a test on each backend that this machine has, and fails it if one that is required is missing.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{LeakGuard, skip};
use crate::{BackendKind, Device, Options, Result};

/// The backends that a test runs on.
///
/// One with no driver is skipped, unless it is [required](Self::require) or `KERNLET_REQUIRE` names it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Backends {
    kinds: Vec<BackendKind>,
    required: Vec<BackendKind>,
    options: Options,
    deny_leaks: bool,
}

impl Backends {
    /// Vulkan, GLES, software and fixed point.
    pub fn all() -> Self {
        Self::only(BackendKind::ALL)
    }

    /// Just these.
    pub fn only(kinds: &[BackendKind]) -> Self {
        Self { kinds: kinds.into(), required: Vec::new(), options: Options::default(), deny_leaks: false }
    }

    /// Runs on this one too, and fails the test if it is missing.
    pub fn require(mut self, kind: BackendKind) -> Self {
        self.kinds.extend(Some(kind).filter(|kind| !self.kinds.contains(kind)));
        self.required.push(kind);
        self
    }

    /// Opens each device with these options.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Fails the test if it leaves a tensor alive.
    pub fn deny_leaks(self) -> Self {
        Self { deny_leaks: true, ..self }
    }

    /// Runs `test` on a new device of each backend, and gives those that it ran on.
    ///
    /// # Panics
    ///
    /// After the last, naming each backend on which `test` failed or panicked, or if there was none to run on.
    #[track_caller]
    pub fn run(&self, mut test: impl FnMut(&Device) -> Result<()>) -> Vec<BackendKind> {
        let (mut ran, mut failures) = (Vec::new(), String::new());
        for &kind in &self.kinds {
            let attempt = || {
                if self.required.contains(&kind) || is_present(kind) {
                    let device = crate::open_with(&Options { backend: Some(kind), ..self.options.clone() })?;
                    let guard = self.deny_leaks.then(|| LeakGuard::new(&device));
                    ran.push(kind);
                    let result = test(&device).and_then(|()| Ok(device.finish()?));
                    // An error has cut the test short, and matters more than what it has left behind.
                    if result.is_err() {
                        guard.into_iter().for_each(LeakGuard::dismiss);
                    }
                    result?;
                }
                Result::<()>::Ok(())
            };
            let why = match catch_unwind(AssertUnwindSafe(attempt)) {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(panic) => {
                    let text = panic.downcast_ref::<String>().map(|text| &**text);
                    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it panicked").into()
                }
            };
            failures += &format!("\non {kind}: {why}");
        }
        assert!(failures.is_empty(), "the test failed{failures}");
        assert!(!ran.is_empty(), "the test has no backend to run on");
        ran
    }
}

/// Whether this machine and this build have a backend. If not, it is [skipped](skip).
#[track_caller]
pub fn is_present(kind: BackendKind) -> bool {
    let why = match crate::adapters(kind) {
        Ok(adapters) if !adapters.is_empty() => return true,
        Ok(_) => "it has no adapter".into(),
        Err(error) => error.to_string(),
    };
    skip(&kind.to_string(), &why);
    false
}
