//! Opens the system's Vulkan loader.
#![allow(unsafe_code, reason = "loads a library")]

use std::sync::OnceLock;

use kernlet_core::{Error, Result};

/// It is never unloaded. This crate's tests see it through their layer.
pub(crate) fn entry() -> Result<&'static ash::Entry> {
    static ENTRY: OnceLock<ash::Entry> = OnceLock::new();
    if let Some(entry) = ENTRY.get() {
        return Ok(entry);
    }
    // SAFETY: this loads the system's Vulkan loader, whose initialisers we trust as we do its drivers.
    let entry = unsafe { ash::Entry::load() }.map_err(|error| {
        log::debug!("no Vulkan loader: {error}");
        Error::Unavailable("the Vulkan loader (libvulkan) is not installed")
    })?;
    #[cfg(test)]
    let entry = crate::tests::layer::over(entry);
    Ok(ENTRY.get_or_init(|| entry))
}
