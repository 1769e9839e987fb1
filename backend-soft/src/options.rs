//! The settings of a software backend.

/// How a software backend runs kernels.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most instructions that a batch of invocations may run before its dispatch fails with
    /// [`Error::StepBudget`](kernlet_core::Error::StepBudget). It does not depend on the size of the grid.
    pub max_steps: u64,
    /// The work that each thread does before a poll or a wait gets control back, in instructions of one
    /// invocation. A slice always runs at least one instruction of one batch.
    pub slice: u32,
    /// Nanoseconds on a steady clock, for timestamps and timeouts.
    ///
    /// Without one, a backend that owns its memory uses the system's, and one that borrows it has neither.
    pub clock: Option<fn() -> u64>,
    /// Threads that share a dispatch, the calling one included; 0 for one on each processor of the fastest kind.
    #[cfg(feature = "std")]
    pub threads: usize,
    /// Bytes of scratch memory for each thread. Only what kernels use is ever touched.
    #[cfg(feature = "std")]
    pub scratch: usize,
    /// Runs a kernel's bytecode even if it has native code, to compare the two.
    #[cfg(feature = "std")]
    pub interpret: bool,
    /// The invocations in a subgroup: a power of two from 4 to 128. By default there are 32, and the checker tries the others.
    #[cfg(feature = "std")]
    pub subgroup_size: Option<u32>,
}

impl Options {
    /// The defaults. A slice is a few milliseconds, both on a microcontroller and on a host.
    pub const fn new() -> Self {
        Self {
            max_steps: 1 << 30,
            slice: if cfg!(target_os = "none") { 1 << 12 } else { 1 << 25 },
            clock: None,
            #[cfg(feature = "std")]
            threads: 0,
            #[cfg(feature = "std")]
            scratch: 8 << 20,
            #[cfg(feature = "std")]
            interpret: false,
            #[cfg(feature = "std")]
            subgroup_size: None,
        }
    }
}

#[cfg(feature = "std")]
impl Options {
    pub(crate) fn check(&self) -> kernlet_core::Result<()> {
        if self.subgroup_size.is_some_and(|size| !crate::engine::SUBGROUP_SIZES.contains(&size)) {
            return Err(kernlet_core::Error::Unavailable(
                "the `subgroup_size` setting must be a power of two from 4 to 128",
            ));
        }
        Ok(())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
