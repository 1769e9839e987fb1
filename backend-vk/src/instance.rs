//! Makes the process's instance, with the validation layer if that is asked for.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::ffi::CStr;
use std::sync::OnceLock;

use ash::{ext, khr, vk};
use kernlet_core::backend::with_lifecycle_lock;
use kernlet_core::{Error, Result};

use crate::error::Named;
use crate::{Options, loader, validation};

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
pub(crate) const NO_DRIVER: Error =
    Error::Unavailable("the Vulkan loader finds no driver with a compute device");

pub(crate) struct Instance {
    pub(crate) raw: ash::Instance,
    /// The highest version that both the loader and this backend know.
    pub(crate) version: u32,
}

pub(crate) fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

impl Instance {
    /// The process's instance for these options. It is never destroyed: that would unload the driver under
    /// other threads, and on NVIDIA's also terminate the application's EGL display.
    pub(crate) fn shared(options: &Options) -> Result<&'static Self> {
        static INSTANCES: [[OnceLock<Instance>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
        let slot = &INSTANCES[usize::from(options.validation)][usize::from(options.force_vulkan_1_0)];
        with_lifecycle_lock(|| {
            slot.get().map_or_else(|| Self::new(options).map(|new| slot.get_or_init(|| new)), Ok)
        })
    }

    pub(crate) fn new(options: &Options) -> Result<Self> {
        let entry = loader::entry()?;
        // SAFETY: these two take no handles.
        let (loader, offered) = unsafe {
            (entry.try_enumerate_instance_version(), entry.enumerate_instance_extension_properties(None))
        };
        let offered = offered.call("vkEnumerateInstanceExtensionProperties")?;
        // A 1.0 loader rejects any higher version.
        let loader = loader.call("vkEnumerateInstanceVersion")?.filter(|_| !options.force_vulkan_1_0);
        let version = loader.map_or(vk::API_VERSION_1_0, |version| version.min(vk::API_VERSION_1_3));

        let wanted = [khr::portability_enumeration::NAME, khr::get_physical_device_properties2::NAME];
        let mut extensions: Vec<_> =
            wanted.iter().filter(|name| offers(&offered, name)).map(|name| name.as_ptr()).collect();
        let application = vk::ApplicationInfo::default().engine_name(c"Kernlet").api_version(version);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if offers(&offered, khr::portability_enumeration::NAME) {
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        let layers = [LAYER.as_ptr()];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut validation = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        if options.validation {
            extensions.extend([ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()]);
            info = info.enabled_layer_names(&layers).push_next(&mut validation);
        }
        // SAFETY: the info and all that it points to outlive the call.
        let raw = match unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) } {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => Err(NO_DRIVER),
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => {
                Err(Error::Unavailable("Vulkan's validation layer is not installed"))
            }
            result => result.call("vkCreateInstance"),
        }?;
        if options.validation {
            // SAFETY: it has the extension. Nothing was made from it, and nobody else has it.
            unsafe { validation::listen(entry, &raw).inspect_err(|_| raw.destroy_instance(None)) }?;
        }
        Ok(Self { raw, version })
    }
}
