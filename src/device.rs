//! A device on whichever backend was opened.

use std::ops::Deref;

use kernlet_core::backend::Backend;
use kernlet_core::package::FormKind;
use kernlet_core::{Config, Hosted};

use crate::{AnyBackend, BackendKind, DeviceError, Options};

/// A backend, its pool, and one ordered queue of work. Threads can share it.
///
/// Tensors, commands, bundles and fences are methods of the [`kernlet_core::Device`] that it derefs to, the
/// same ones that firmware calls.
pub struct Device {
    inner: Hosted<AnyBackend>,
    passed_over: Vec<(BackendKind, DeviceError)>,
    #[cfg(feature = "compiler")]
    pub(crate) compiled: crate::compile::Reuse,
}

impl Device {
    /// A device on a backend that is already open. Of the options, `capacities`, `board` and `timeout` apply.
    pub fn new(backend: impl Backend, options: &Options) -> Result<Self, DeviceError> {
        Self::on(AnyBackend::new(backend), options)
    }

    fn on(backend: AnyBackend, options: &Options) -> Result<Self, DeviceError> {
        let mut config = Config::default();
        (config.board, config.timeout) = (options.board.as_ref(), options.timeout);
        Ok(Self {
            inner: Hosted::new(kernlet_core::Device::with_capacities(
                backend,
                &options.capacities,
                &config,
            )?)?,
            passed_over: Vec::new(),
            #[cfg(feature = "compiler")]
            compiled: crate::compile::Reuse::new(options.board.map(|board| board.name)),
        })
    }

    pub(crate) fn after(self, passed_over: Vec<(BackendKind, DeviceError)>) -> Self {
        Self { passed_over, ..self }
    }

    /// Which backend it is on, going by the form of kernel that it runs.
    pub fn kind(&self) -> BackendKind {
        match self.backend().capabilities().form {
            FormKind::Spirv => BackendKind::Vulkan,
            FormKind::Glsl => BackendKind::Gles,
            FormKind::FixedBytecode => BackendKind::Fixed,
            _ => BackendKind::Soft,
        }
    }

    /// The EGL context that it runs in, if it is on GLES. Holding that across a frame makes the frame faster.
    #[cfg(feature = "gles")]
    pub fn gles_context(&self) -> Option<kernlet_gles::AdapterContext> {
        self.backend().downcast().map(kernlet_gles::Gles::context)
    }

    /// The backends that [`BackendKind::Auto`] tried before this one, each with why it was not taken.
    pub fn passed_over(&self) -> &[(BackendKind, DeviceError)] {
        &self.passed_over
    }
}

impl Deref for Device {
    type Target = kernlet_core::Device<AnyBackend>;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.fmt(f)
    }
}
