//! Keeps NVIDIA's devices for the next open, in place of destroying them.
//!
//! Its `vkDestroyDevice` can wait for ever for a thread of the driver's own, if any other thread of the process is
//! calling Vulkan or GL meanwhile. No lock of ours can hold back the application's calls.

use std::sync::{Mutex, PoisonError};

use ash::vk;

const NVIDIA: u32 = 0x10de;

/// Idle devices with no children. There are never more than were once open together.
static SPARES: Mutex<Vec<(vk::PhysicalDevice, ash::Device)>> = Mutex::new(Vec::new());

pub(crate) fn is_wanted(adapter: &vk::PhysicalDeviceProperties) -> bool {
    adapter.vendor_id == NVIDIA
}

/// An adapter's handle is particular to its instance, and all of its devices have the same features.
pub(crate) fn take(adapter: vk::PhysicalDevice) -> Option<ash::Device> {
    let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
    let index = spares.iter().position(|spare| spare.0 == adapter)?;
    Some(spares.remove(index).1)
}

pub(crate) fn keep(adapter: vk::PhysicalDevice, device: ash::Device) {
    SPARES.lock().unwrap_or_else(PoisonError::into_inner).push((adapter, device));
}
