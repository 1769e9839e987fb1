//! How to open a Vulkan device.

use std::path::PathBuf;
use std::time::Duration;

/// How to open a Vulkan device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Bytes in the pool: 256 MiB by default.
    pub pool: usize,
    /// Bytes in the staging ring, where one is needed: 16 MiB by default.
    pub staging: usize,
    /// Submissions that the GPU may hold at once: 4 by default. More work waits in the device's queue.
    pub in_flight: usize,
    /// Part of the adapter's name, in any case. By default the most capable adapter is taken.
    pub adapter: Option<String>,
    /// Whether a driver that runs on the CPU will do. It will by default.
    pub allow_software: bool,
    /// A folder for compiled pipelines. There is none by default.
    pub cache: Option<PathBuf>,
    /// How long a wait polls before it sleeps: 250 µs by default. Sleeping adds some 25 µs to a round trip.
    pub spin: Duration,
    /// Turns on the Khronos validation layer, with synchronisation checks: see [`validation_messages`].
    ///
    /// [`validation_messages`]: crate::validation_messages
    pub validation: bool,
    /// Uses the staging ring even where the host could address the pool.
    pub force_staging: bool,
    /// Flushes and invalidates even coherent memory, as a board with non-coherent memory must.
    pub force_non_coherent: bool,
    /// Uses Vulkan 1.0 and none of the features that need more, as the oldest drivers must.
    pub force_vulkan_1_0: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pool: 256 << 20,
            staging: 16 << 20,
            in_flight: 4,
            adapter: None,
            allow_software: true,
            cache: None,
            spin: Duration::from_micros(250),
            validation: false,
            force_staging: false,
            force_non_coherent: false,
            force_vulkan_1_0: false,
        }
    }
}
