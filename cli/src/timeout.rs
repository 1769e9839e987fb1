//! Ends the command when a kernel outlasts `--timeout`.
//!
//! A device's own timeout covers only the wait for a GPU. Software, and llvmpipe's GLES, run a kernel inside the
//! call that waits for it, so another thread has to keep the time.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Result;
use kernlet::Device;

/// How long a GPU's own timeout is given to come first, since that lets the command end in order.
const GRACE: Duration = Duration::from_secs(1);

/// What `--timeout` says. Without that flag, this sets no limit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timeout(pub Option<Duration>);

impl Timeout {
    /// For work that is meant to take this long.
    pub(crate) fn after(self, expected: Duration) -> Self {
        Self(self.0.map(|limit| limit + expected))
    }

    /// The limit for this device.
    pub(crate) fn on(self, device: &Device) -> Self {
        if device.is_software() { self } else { self.after(GRACE) }
    }

    /// Does `work`, or ends the process with status 1. No output is being written while a kernel runs.
    pub(crate) fn limit<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(limit) = self.0 else { return work() };
        let (_working, ended) = channel::<()>();
        std::thread::Builder::new().spawn(move || {
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                crate::say(
                    "error",
                    format_args!("timed out: the kernel still runs after {limit:?}; see `--timeout`"),
                );
                // Exit handlers would tear a driver down under the threads that are still in it.
                signal_hook::low_level::exit(1);
            }
        })?;
        work()
    }
}
