//! Chooses a backend and opens it.

use crate::{AdapterInfo, BackendKind, Device, DeviceError, Error, Options, Result};

const NOT_BUILT: DeviceError = DeviceError::Unavailable("this program was built without that backend");

/// Opens the best device there is, with the default [`Options`].
pub fn open() -> Result<Device> {
    open_with(&Options::default())
}

/// Opens a device. [`Device::passed_over`] tells why any better backend was not taken.
pub fn open_with(options: &Options) -> Result<Device> {
    let kind = options.backend.map_or_else(BackendKind::from_env, Ok)?;
    if kind != BackendKind::Auto {
        return Ok(open_kind(kind, options, true)?);
    }
    let mut passed_over = Vec::new();
    for kind in [BackendKind::Vulkan, BackendKind::Gles, BackendKind::Soft] {
        match open_kind(kind, options, false) {
            Ok(device) => return Ok(device.after(passed_over)),
            Err(error) => {
                log::info!("passed over {kind}: {error}");
                passed_over.push((kind, error));
            }
        }
    }
    Err(Error::NoDevice(passed_over))
}

/// What one backend could open, the most capable first.
pub fn adapters(kind: BackendKind) -> Result<Vec<AdapterInfo>, DeviceError> {
    match kind {
        #[cfg(feature = "vulkan")]
        BackendKind::Vulkan => kernlet_vk::adapters(),
        #[cfg(feature = "gles")]
        BackendKind::Gles => kernlet_gles::adapters(),
        #[cfg(feature = "soft")]
        BackendKind::Soft | BackendKind::Fixed => Ok(vec![kernlet_soft::adapter(kind == BackendKind::Fixed)]),
        BackendKind::Auto => {
            Ok(BackendKind::ALL.iter().filter_map(|&kind| adapters(kind).ok()).flatten().collect())
        }
        #[allow(unreachable_patterns, reason = "every backend may have been built")]
        _ => Err(NOT_BUILT),
    }
}

#[allow(unused_variables, reason = "a program may be built without the backends that use them")]
fn open_kind(kind: BackendKind, options: &Options, allow_software: bool) -> Result<Device, DeviceError> {
    let device: Result<Device, DeviceError> = match kind {
        #[cfg(feature = "vulkan")]
        BackendKind::Vulkan => {
            let mut vulkan = kernlet_vk::Options::default();
            vulkan.gpu = options.for_gpu(allow_software);
            Device::new(kernlet_vk::Vulkan::open(&vulkan)?, options)
        }
        #[cfg(feature = "gles")]
        BackendKind::Gles => {
            let mut gles = kernlet_gles::Options::default();
            gles.gpu = options.for_gpu(allow_software);
            Device::new(kernlet_gles::Gles::open(&gles)?, options)
        }
        #[cfg(feature = "soft")]
        BackendKind::Soft | BackendKind::Fixed => {
            use kernlet_soft::{FixedPoint, Float, Software};
            let (pool, soft) = (options.pool, options.for_software());
            match options.fixed_format(kind)? {
                Some(format) => Device::new(Software::new(FixedPoint(format), pool, soft)?, options),
                None => Device::new(Software::new(Float, pool, soft)?, options),
            }
        }
        _ => Err(NOT_BUILT),
    };
    device
}
