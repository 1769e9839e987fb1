//! Opens the system's Vulkan loader.
#![allow(unsafe_code, reason = "loads a library")]

use std::sync::OnceLock;

use kernlet_core::{Error, Result};

/// Where Homebrew, LunarG's SDK and MacPorts put the loader, which macOS does not search. After those comes MoltenVK
/// itself, which works with no loader.
const MACOS: &[&str] = &[
    "/opt/homebrew/lib/libvulkan.1.dylib",
    "/usr/local/lib/libvulkan.1.dylib",
    "/opt/local/lib/libvulkan.1.dylib",
    "libMoltenVK.dylib",
    "/opt/homebrew/lib/libMoltenVK.dylib",
    "/usr/local/lib/libMoltenVK.dylib",
    "/opt/local/lib/libMoltenVK.dylib",
];

/// The loader by its usual name, or else the first of `others`.
fn load(others: &[&str]) -> Result<ash::Entry, ash::LoadingError> {
    // SAFETY: these are the system's Vulkan libraries, whose initialisers we trust as we do its drivers.
    unsafe {
        ash::Entry::load()
            .or_else(|error| others.iter().find_map(|path| ash::Entry::load_from(path).ok()).ok_or(error))
    }
}

/// It is never unloaded. This crate's tests see it through their layer.
pub(crate) fn entry() -> Result<&'static ash::Entry> {
    static ENTRY: OnceLock<ash::Entry> = OnceLock::new();
    if let Some(entry) = ENTRY.get() {
        return Ok(entry);
    }
    let entry = load(if cfg!(target_os = "macos") { MACOS } else { &[] }).map_err(|error| {
        log::debug!("no Vulkan loader: {error}");
        Error::Unavailable("the Vulkan loader (libvulkan) is not installed")
    })?;
    #[cfg(test)]
    let entry = crate::tests::layer::over(entry);
    Ok(ENTRY.get_or_init(|| entry))
}
