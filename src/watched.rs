//! Opens the backend under the checker, the debugger and traces.

use kernlet_soft::watch::{Watched, Watcher};

use crate::{BackendKind, Device, DeviceError, Options, Result};

/// Enough for the whole of a large workgroup, unoptimised. Only what a kernel uses is ever touched.
const SCRATCH: usize = 64 << 20;

/// Opens `fixed` if the options or `KERNLET_BACKEND` name that, and otherwise `soft`.
pub(crate) fn open(options: &Options, watcher: Box<dyn Watcher>) -> Result<Device> {
    if let Some(BackendKind::Vulkan | BackendKind::Gles) = options.backend {
        return Err(DeviceError::Unavailable(
            "checks, traces and the debugger need the backend soft or fixed",
        )
        .into());
    }
    let format = options.fixed_format(options.backend.map_or_else(BackendKind::from_env, Ok)?)?;
    let mut soft = options.for_software();
    soft.scratch = SCRATCH;
    let backend = Watched::new(format, options.pool, soft)?;
    backend.watchers(|all| all.push(watcher));
    Ok(Device::new(backend, options)?)
}

impl Device {
    pub(crate) fn watched(&self) -> Option<&Watched> {
        self.backend().downcast()
    }
}
