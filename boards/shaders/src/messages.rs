//! Collects a driver's debug messages, which is where Mesa's compilers report on each shader.

use std::sync::mpsc::{Receiver, channel};

use anyhow::Result;
use kernlet_gles::Gles;
use kernlet_gles::glow::{self, HasContext};

pub(crate) struct Messages(Receiver<String>);

impl Messages {
    pub(crate) fn of(backend: &Gles) -> Result<Self> {
        let (sender, receiver) = channel();
        let context = backend.context();
        let _current = context.lock()?;
        // SAFETY: the backend has loaded this library already, and its context is current.
        unsafe {
            let egl = khronos_egl::DynamicInstance::<khronos_egl::EGL1_4>::load_required()?;
            let address =
                |name: &str| egl.get_proc_address(name).map_or(std::ptr::null(), |function| function as _);
            // The driver keeps the callback for as long as the backend lives.
            let gl = Box::leak(Box::new(glow::Context::from_loader_function(address)));
            gl.debug_message_callback(move |_, _, _, _, message| _ = sender.send(message.into()));
            gl.debug_message_control(glow::DONT_CARE, glow::DONT_CARE, glow::DONT_CARE, &[], true);
            gl.enable(glow::DEBUG_OUTPUT);
            gl.enable(glow::DEBUG_OUTPUT_SYNCHRONOUS);
        }
        Ok(Self(receiver))
    }

    /// Those that have come since the last call.
    pub(crate) fn take(&self) -> Vec<String> {
        self.0.try_iter().collect()
    }
}
