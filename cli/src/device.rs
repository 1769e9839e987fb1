//! The flags that choose a device and set it up.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kernlet::{BackendKind, Options};

use crate::parse;
use crate::timeout::Timeout;

/// No device aligns its tensors to more bytes.
pub(crate) const MAX_ALIGNMENT: usize = 256;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Device")]
pub(crate) struct DeviceArgs {
    /// `auto` takes a GPU, or else `soft` [default: $KERNLET_BACKEND, or auto]
    #[arg(long, value_parser = backend(), ignore_case = true)]
    pub backend: Option<BackendKind>,
    /// Part of the name of the GPU to take
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// The size of the pool, as in 65536 or 64K [default: what the data needs]
    #[arg(long, value_name = "BYTES", value_parser = parse::bytes)]
    pub pool: Option<usize>,
    /// Keep a GPU's compiled kernels in this folder, and the choice of `infer --fastest`
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// In software, stop a kernel when an invocation has run this many instructions [default: 2^30]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_steps: Option<u64>,
    /// Threads of the software backend [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Invocations in a subgroup in software, from 4 to 128 [default: 32, and `check` tries the others too]
    #[arg(long, value_name = "N")]
    subgroup_size: Option<u32>,
    /// How long a kernel or an inference may run; 0 is for ever [default: 60 on a GPU, for ever in software]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
}

fn backend() -> impl TypedValueParser<Value = BackendKind> {
    PossibleValuesParser::new(["auto", "vulkan", "gles", "soft", "fixed"])
        .try_map(|name| name.parse::<BackendKind>())
}

impl DeviceArgs {
    /// The options that the flags ask for, with a pool of `needed` bytes unless they size it.
    pub(crate) fn options(&self, needed: usize) -> Result<Options> {
        let mut options = Options::default();
        options.backend = Some(self.backend.map_or_else(BackendKind::from_env, Ok)?);
        options.pool = self.pool.unwrap_or(needed);
        options.adapter.clone_from(&self.adapter);
        options.cache.clone_from(&self.cache);
        options.max_steps = self.max_steps;
        options.subgroup_size = self.subgroup_size;
        options.threads = self.threads.map(usize::from);
        if self.timeout.is_some() {
            options.timeout = self.timeout().0;
        }
        Ok(options)
    }

    /// The same flags, for the device that `options` name.
    pub(crate) fn on(&self, options: &Options) -> Self {
        Self { backend: options.backend, adapter: options.adapter.clone(), ..self.clone() }
    }

    /// The same flags, with another `--timeout`.
    pub(crate) fn within(self, timeout: Duration) -> Self {
        Self { timeout: timeout.as_secs().try_into().ok(), ..self }
    }

    pub(crate) fn timeout(&self) -> Timeout {
        Timeout(
            self.timeout.filter(|&seconds| seconds != 0).map(|seconds| Duration::from_secs(seconds.into())),
        )
    }
}
