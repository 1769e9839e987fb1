//! Turns GL's error flags and resets into errors.

use glow::HasContext as _;
use kernlet_core::{Error, Result};

use crate::context::Gl;

impl Gl<'_> {
    /// Reads and clears the driver's errors, and lays the first at the door of `call`.
    pub(crate) fn check(&self, call: &'static str) -> Result<()> {
        // SAFETY: the context is current.
        let codes = std::iter::repeat_with(|| unsafe { self.get_error() });
        let mut first = None;
        // There is a flag for each kind of error, and a lost context may set its flag for ever.
        for code in codes.take(8).take_while(|&code| code != glow::NO_ERROR) {
            let result = match code {
                glow::CONTEXT_LOST => return Err(self.context.note(Error::DeviceLost)),
                glow::OUT_OF_MEMORY => "GL_OUT_OF_MEMORY",
                glow::INVALID_ENUM => "GL_INVALID_ENUM",
                glow::INVALID_VALUE => "GL_INVALID_VALUE",
                glow::INVALID_OPERATION => "GL_INVALID_OPERATION",
                _ => "an error that OpenGL ES does not define for it",
            };
            first.get_or_insert(Error::Driver { call, result });
            self.doubt_bindings();
        }
        first.map_or(Ok(()), Err)
    }

    /// Fails if an earlier call has. It comes before each call that writes to a buffer, since after a failed
    /// binding that would write to whatever was bound before.
    pub(crate) fn ready(&self) -> Result<()> {
        self.check("compute commands")
    }

    /// Why `call` gave nothing.
    pub(crate) fn failure(&self, call: &'static str) -> Error {
        let reason = self.check(call).and_then(|()| self.check_reset());
        reason.err().unwrap_or(Error::Driver { call, result: "no result and no error" })
    }

    /// Fails if the GPU has been reset. Fences then report success, so this follows every one.
    pub(crate) fn check_reset(&self) -> Result<()> {
        // SAFETY: the context is current, and its driver offers the function.
        let reset = self.context.functions.reset_status.is_some_and(|get| unsafe { get() } != glow::NO_ERROR);
        if reset || self.context.is_lost() { Err(self.context.note(Error::DeviceLost)) } else { Ok(()) }
    }
}
