//! The settings that every GPU backend has.

use std::path::PathBuf;
use std::string::String;
use std::time::Duration;

use super::AdapterInfo;
use crate::board::WATCHDOG;
use crate::{Result, Setting};

/// The settings that every GPU backend has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GpuOptions {
    /// Bytes in the pool: 256 MiB by default.
    pub pool: usize,
    /// Bytes in the staging ring, where one is needed: 16 MiB by default.
    pub staging: usize,
    /// Uses the staging ring even where the host could address the pool.
    pub force_staging: bool,
    /// Submissions that the GPU may hold at once: 4 by default. More work waits in the device's queue.
    pub in_flight: usize,
    /// Part of the adapter's name, in any case. By default the backend chooses.
    pub adapter: Option<String>,
    /// Whether a driver that runs on the CPU will do, if there is no other. It will by default.
    pub allow_software: bool,
    /// A folder for the driver's compiled kernels. There is none by default.
    pub cache: Option<PathBuf>,
    /// How long a wait polls before it sleeps. By default the backend chooses.
    pub spin: Option<Duration>,
    /// How long the GPU may run a submission before its watchdog kills it. Work is then cut into short
    /// submissions, and each kernel shows that it ran. Zero turns both off. By default it is 500 ms on the drivers of
    /// the Raspberry Pi and of Mali GPUs, and off on others.
    pub watchdog: Option<Duration>,
}

impl Default for GpuOptions {
    fn default() -> Self {
        Self {
            pool: 256 << 20,
            staging: 16 << 20,
            force_staging: false,
            in_flight: 4,
            adapter: None,
            allow_software: true,
            cache: None,
            spin: None,
            watchdog: None,
        }
    }
}

impl GpuOptions {
    /// Names a setting that is out of range, on a driver whose largest buffer has `max_bytes`.
    pub fn check(&self, max_bytes: usize) -> Result<()> {
        /// The coarsest atom of non-coherent memory.
        const MIN_STAGING: usize = 256;
        Setting::Pool.check(self.pool, 4, max_bytes)?;
        Setting::Staging.check(self.staging, MIN_STAGING, max_bytes)?;
        Setting::InFlight.check(self.in_flight, 1, 64)
    }

    /// The time of the watchdog that a backend must heed on this adapter.
    #[doc(hidden)]
    pub fn watchdog_on(&self, adapter: &AdapterInfo) -> Option<Duration> {
        let own = ["v3d", "mali"].iter().any(|name| adapter.matches(name)).then_some(WATCHDOG);
        self.watchdog.or(own).filter(|time| !time.is_zero())
    }
}
