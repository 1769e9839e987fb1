//! How to open a Vulkan device.

use kernlet_core::backend::GpuOptions;

/// How to open [`Vulkan`](crate::Vulkan).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// What every GPU backend has. By default the most capable adapter is taken, and a wait polls for 250 µs.
    pub gpu: GpuOptions,
    /// Turns on the Khronos validation layer, with synchronisation checks: see [`validation_messages`].
    ///
    /// [`validation_messages`]: crate::validation_messages
    pub validation: bool,
    /// Flushes and invalidates even coherent memory, as a board with non-coherent memory must.
    pub force_non_coherent: bool,
    /// Uses Vulkan 1.0 and none of the features that need more, as the oldest drivers must.
    pub force_vulkan_1_0: bool,
}
