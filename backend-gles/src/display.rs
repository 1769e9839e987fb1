//! Finds EGL displays with no window system.
//!
//! None is ever terminated: `eglTerminate` counts no references, and would end every context that the
//! application, or another device, has on the same display. EGL gives the same display for the same
//! request, so their number stays bounded.

use std::ffi::c_void;
use std::ptr::null_mut;

use khronos_egl::api::EGL1_0 as _;
use khronos_egl::{Boolean, EGLDisplay, Enum, Int, NONE, TRUE};

use crate::loader::Loader;

const TRACK_REFERENCES_KHR: Int = 0x3352;

/// The ways to a display, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Platform {
    Device,
    Surfaceless,
    Gbm,
    /// The only one that may talk to an X11 or Wayland server.
    Default,
}

impl Platform {
    pub(crate) const ALL: [Self; 4] = [Self::Device, Self::Surfaceless, Self::Gbm, Self::Default];

    /// Its displays, not yet initialised.
    pub(crate) fn displays(self, loader: &Loader) -> Vec<EGLDisplay> {
        let offers = |extension| loader.has(null_mut(), extension);
        let (platform, natives) = match self {
            Self::Device if offers("EGL_EXT_platform_device") => (0x313f, devices(loader)),
            Self::Surfaceless if offers("EGL_MESA_platform_surfaceless") => (0x31dd, vec![null_mut()]),
            Self::Gbm if offers("EGL_KHR_platform_gbm") || offers("EGL_MESA_platform_gbm") => {
                (0x31d7, gbm_devices(loader))
            }
            Self::Default => {
                // SAFETY: null is `EGL_DEFAULT_DISPLAY`.
                let get = || unsafe { loader.egl.eglGetDisplay(null_mut()) };
                return loader.attempt("eglGetDisplay", get).into_iter().collect();
            }
            _ => return Vec::new(),
        };
        type GetDisplay = unsafe extern "system" fn(Enum, *mut c_void, *const Int) -> EGLDisplay;
        // SAFETY: this is its type in `EGL_EXT_platform_base`.
        let Some(get) = (unsafe { loader.function::<GetDisplay>(c"eglGetPlatformDisplayEXT") }) else {
            return Vec::new();
        };
        let ask = |native, attributes: &[Int]| {
            // SAFETY: the native display is of this platform and lives as long as the process, and the list
            // is terminated.
            let display = || unsafe { get(platform, native, attributes.as_ptr()) };
            loader.attempt("eglGetPlatformDisplayEXT", display).ok()
        };
        // This attribute gives a display apart from the plain one, which NVIDIA's `vkDestroyInstance`
        // terminates. Its driver takes the attribute without listing `EGL_KHR_display_reference`.
        let counted = [TRACK_REFERENCES_KHR, TRUE as Int, NONE];
        let attempt = |native| ask(native, &counted).or_else(|| ask(native, &[NONE]));
        natives.into_iter().filter_map(attempt).collect()
    }
}

fn devices(loader: &Loader) -> Vec<*mut c_void> {
    type QueryDevices = unsafe extern "system" fn(Int, *mut *mut c_void, *mut Int) -> Boolean;
    let (mut devices, mut count) = (vec![null_mut(); 64], 0);
    // SAFETY: this is its type in `EGL_EXT_device_enumeration`, and it is told the size of the list.
    let listed = unsafe {
        loader.function::<QueryDevices>(c"eglQueryDevicesEXT").is_some_and(|query| {
            let list = || query(devices.len() as Int, devices.as_mut_ptr(), &mut count);
            loader.attempt("eglQueryDevicesEXT", list).is_ok()
        })
    };
    devices.truncate(if listed { count as usize } else { 0 });
    devices
}

/// A GBM device for each render node, made once and kept as long as the displays are.
#[cfg(unix)]
fn gbm_devices(loader: &Loader) -> Vec<*mut c_void> {
    use std::os::fd::{AsRawFd, RawFd};

    static DEVICES: std::sync::OnceLock<Vec<(usize, std::fs::File)>> = std::sync::OnceLock::new();
    type Create = unsafe extern "C" fn(RawFd) -> *mut c_void;
    let create = |node: u32| {
        let file = std::fs::File::options().read(true).write(true).open(format!("/dev/dri/renderD{node}"));
        let file = file.ok()?;
        // SAFETY: this is its type in `gbm.h`, and the file stays open beside the device.
        let device = unsafe { loader.function::<Create>(c"gbm_create_device")?(file.as_raw_fd()) };
        (!device.is_null()).then(|| (device.expose_provenance(), file))
    };
    let devices = DEVICES.get_or_init(|| (128..192).filter_map(create).collect());
    devices.iter().map(|(device, _)| std::ptr::with_exposed_provenance_mut(*device)).collect()
}

#[cfg(not(unix))]
fn gbm_devices(_: &Loader) -> Vec<*mut c_void> {
    Vec::new()
}
