//! Turns Vulkan's results into errors.

use ash::vk;
use kernlet_core::{Error, Result};

/// Names the call that a result came from.
pub(crate) trait Named<T> {
    fn call(self, name: &'static str) -> Result<T>;
}

impl<T> Named<T> for Result<T, vk::Result> {
    fn call(self, call: &'static str) -> Result<T> {
        self.map_err(|code| {
            let result = match code {
                vk::Result::ERROR_DEVICE_LOST => return Error::DeviceLost,
                vk::Result::ERROR_OUT_OF_HOST_MEMORY => "VK_ERROR_OUT_OF_HOST_MEMORY",
                vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => "VK_ERROR_OUT_OF_DEVICE_MEMORY",
                vk::Result::ERROR_INITIALIZATION_FAILED => "VK_ERROR_INITIALIZATION_FAILED",
                vk::Result::ERROR_MEMORY_MAP_FAILED => "VK_ERROR_MEMORY_MAP_FAILED",
                vk::Result::ERROR_LAYER_NOT_PRESENT => "VK_ERROR_LAYER_NOT_PRESENT",
                vk::Result::ERROR_EXTENSION_NOT_PRESENT => "VK_ERROR_EXTENSION_NOT_PRESENT",
                vk::Result::ERROR_FEATURE_NOT_PRESENT => "VK_ERROR_FEATURE_NOT_PRESENT",
                vk::Result::ERROR_TOO_MANY_OBJECTS => "VK_ERROR_TOO_MANY_OBJECTS",
                vk::Result::ERROR_FRAGMENTED_POOL => "VK_ERROR_FRAGMENTED_POOL",
                vk::Result::ERROR_OUT_OF_POOL_MEMORY => "VK_ERROR_OUT_OF_POOL_MEMORY",
                vk::Result::ERROR_UNKNOWN => "VK_ERROR_UNKNOWN",
                _ => {
                    log::error!("{call} returned {}", code.as_raw());
                    "an unexpected code, which is in the log"
                }
            };
            Error::Driver { call, result }
        })
    }
}
