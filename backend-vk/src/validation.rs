//! Logs and counts the validation layer's messages.
#![allow(unsafe_code, reason = "calls Vulkan")]

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ash::{ext, vk};
use kernlet_core::Result;

use crate::error::Named;

static MESSAGES: AtomicUsize = AtomicUsize::new(0);

/// How many warnings and errors the validation layer has given in this process. Each goes to the log too.
pub fn validation_messages() -> usize {
    MESSAGES.load(Relaxed)
}

/// # Safety
///
/// The instance was made with `VK_EXT_debug_utils`.
pub(crate) unsafe fn listen(entry: &ash::Entry, instance: &ash::Instance) -> Result<()> {
    use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
    let functions = ext::debug_utils::Instance::new(entry, instance);
    let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::WARNING | Severity::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(report));
    // SAFETY: the caller's promise.
    let messenger = unsafe { functions.create_debug_utils_messenger(&info, None) };
    messenger.map(drop).call("vkCreateDebugUtilsMessengerEXT")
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
