//! How to open a device.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::{Board, Capacities, Error, Result};

/// Which backend to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// The first of these that opens: Vulkan on a GPU, GLES on a GPU, software.
    Auto,
    /// Vulkan, even on a driver that runs on the CPU.
    Vulkan,
    /// OpenGL ES 3.1, even on a driver that runs on the CPU.
    Gles,
    /// The software backend, in floats.
    Soft,
    /// The software backend, in fixed point.
    Fixed,
}

impl BackendKind {
    /// Every kind but `Auto`.
    pub const ALL: &'static [Self] = &[Self::Vulkan, Self::Gles, Self::Soft, Self::Fixed];

    /// What `KERNLET_BACKEND` names, or `Auto` if it is unset or empty.
    pub fn from_env() -> Result<Self> {
        let name = std::env::var_os("KERNLET_BACKEND").filter(|name| !name.is_empty());
        name.map_or(Ok(Self::Auto), |name| name.to_string_lossy().parse())
    }

    const fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Vulkan => "vulkan",
            Self::Gles => "gles",
            Self::Soft => "soft",
            Self::Fixed => "fixed",
        }
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.iter().chain([&Self::Auto]).find(|kind| kind.name().eq_ignore_ascii_case(name));
        known.copied().ok_or_else(|| Error::UnknownBackend(name.to_owned()))
    }
}

/// How to open a device. Nothing that is set here ever grows.
///
/// For the settings that only one backend has, open that backend yourself and give it to [`Device::new`].
///
/// [`Device::new`]: crate::Device::new
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The backend. By default, what `KERNLET_BACKEND` names, or else [`BackendKind::Auto`].
    pub backend: Option<BackendKind>,
    /// Part of a GPU's name, in any case. By default the most capable one is taken.
    pub adapter: Option<String>,
    /// Bytes in the pool that holds every tensor: 256 MiB by default.
    pub pool: usize,
    /// Bytes in the staging ring, on a GPU that needs one: 16 MiB by default.
    pub staging: Option<usize>,
    /// Submissions that a GPU may hold at once: 4 by default.
    pub in_flight: Option<usize>,
    /// How many handles, commands and futures there can be.
    pub capacities: Capacities,
    /// A profile whose limits, features and memory are enforced on top of the device's own.
    pub board: Option<Board>,
    /// A folder that keeps a GPU's compiled kernels, and which device was the fastest. There is none by default.
    pub cache: Option<PathBuf>,
    /// How long a wait for a GPU polls before it sleeps. By default the backend chooses.
    pub spin: Option<Duration>,
    /// How long the GPU may run a submission before its watchdog kills it. Work is then cut into short submissions,
    /// and killed work is an error. Zero turns both off. By default the `board` says, or else the driver's name.
    pub watchdog: Option<Duration>,
    /// How long a blocking call waits while a GPU finishes nothing: one minute by default.
    pub timeout: Option<Duration>,
    /// Threads that share a dispatch in software. By default there is one for each processor.
    pub threads: Option<usize>,
    /// The instructions that an invocation may run in software before its kernel fails: 2^30 by default.
    pub max_steps: Option<u64>,
    /// The fraction bits of [`BackendKind::Fixed`], from 8 to 24: 16 by default.
    pub fraction_bits: u8,
    /// The invocations in a subgroup in software: a power of two from 4 to 128. By default there are 32, and the checker
    /// also tries each other size.
    pub subgroup_size: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backend: None,
            adapter: None,
            pool: 256 << 20,
            staging: None,
            in_flight: None,
            capacities: Capacities::default(),
            board: None,
            cache: None,
            spin: None,
            watchdog: None,
            timeout: kernlet_core::Config::DEFAULT.timeout,
            threads: None,
            max_steps: None,
            fraction_bits: 16,
            subgroup_size: None,
        }
    }
}

/// The parts that each backend takes.
impl Options {
    #[cfg(any(feature = "vulkan", feature = "gles"))]
    pub(crate) fn for_gpu(&self, allow_software: bool) -> kernlet_core::backend::GpuOptions {
        let mut gpu = kernlet_core::backend::GpuOptions::default();
        gpu.pool = self.pool;
        gpu.staging = self.staging.unwrap_or(gpu.staging);
        gpu.in_flight = self.in_flight.unwrap_or(gpu.in_flight);
        gpu.spin = self.spin;
        gpu.watchdog = self.watchdog.or(self.board.and_then(|board| board.watchdog));
        gpu.adapter.clone_from(&self.adapter);
        gpu.cache.clone_from(&self.cache);
        gpu.allow_software = allow_software;
        gpu
    }

    #[cfg(feature = "soft")]
    pub(crate) fn for_software(&self) -> kernlet_soft::Options {
        let mut soft = kernlet_soft::Options::new();
        soft.threads = self.threads.unwrap_or(soft.threads);
        soft.max_steps = self.max_steps.unwrap_or(soft.max_steps);
        soft.subgroup_size = self.subgroup_size;
        soft
    }

    /// The format of a backend of this kind, if it computes in fixed point.
    #[cfg(feature = "soft")]
    pub(crate) fn fixed_format(
        &self,
        kind: BackendKind,
    ) -> Result<Option<kernlet_soft::fixed::Format>, crate::DeviceError> {
        let refusal = crate::DeviceError::Unavailable("the `fraction_bits` setting must be from 8 to 24");
        let format = kernlet_soft::fixed::Format::new(self.fraction_bits.into());
        (kind == BackendKind::Fixed).then_some(format.ok_or(refusal)).transpose()
    }
}
