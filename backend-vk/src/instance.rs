//! Finds the loader, and makes an instance with the validation layer if that is asked for.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use ash::{ext, khr, vk};
use kernlet_core::{Error, Result};

use crate::Options;
use crate::error::Named;

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
pub(crate) const NO_DRIVER: Error =
    Error::Unavailable("the Vulkan loader finds no driver with a compute device");

static MESSAGES: AtomicUsize = AtomicUsize::new(0);

/// How many warnings and errors the validation layer has given in this process. Each goes to the log too.
pub fn validation_messages() -> usize {
    MESSAGES.load(Relaxed)
}

pub(crate) struct Instance {
    pub(crate) raw: ash::Instance,
    /// The highest version that both the loader and this backend know.
    pub(crate) version: u32,
}

/// Held while an instance or a device is made or destroyed, which NVIDIA's driver cannot do on two threads.
pub(crate) fn lifecycle() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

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

pub(crate) fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

impl Instance {
    /// The process's instance for these options. It is never destroyed: that would unload the driver under
    /// other threads, and on NVIDIA's also terminate the application's EGL display.
    pub(crate) fn shared(options: &Options) -> Result<&'static Self> {
        static INSTANCES: [[OnceLock<Instance>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
        let slot = &INSTANCES[usize::from(options.validation)][usize::from(options.force_vulkan_1_0)];
        let _alone = lifecycle();
        slot.get().map_or_else(|| Self::new(options).map(|new| slot.get_or_init(|| new)), Ok)
    }

    pub(crate) fn new(options: &Options) -> Result<Self> {
        let entry = entry()?;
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
        let instance = Self { raw, version };
        if options.validation {
            // SAFETY: nothing was made from it, and nobody else has it.
            instance.listen(entry).inspect_err(|_| unsafe { instance.raw.destroy_instance(None) })?;
        }
        Ok(instance)
    }

    fn listen(&self, entry: &ash::Entry) -> Result<()> {
        use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
        let functions = ext::debug_utils::Instance::new(entry, &self.raw);
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(report));
        // SAFETY: the instance was made with this extension.
        let messenger = unsafe { functions.create_debug_utils_messenger(&info, None) };
        messenger.map(drop).call("vkCreateDebugUtilsMessengerEXT")
    }
}

unsafe extern "system" fn report(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _user: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, whose message is a C string, for the length of this call.
    let message = unsafe { (*data).message_as_c_str() };
    log::error!("{}", message.unwrap_or_default().to_string_lossy());
    MESSAGES.fetch_add(1, Relaxed);
    vk::FALSE
}
