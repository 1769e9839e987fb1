//! The error of opening a device and compiling for it, which also takes in every device error.

use std::fmt;

use crate::{BackendKind, DeviceError};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A device refused a call, or its work failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// A kernel did not compile.
    #[cfg(feature = "compiler")]
    #[error(transparent)]
    Compile(#[from] kernlet_compiler::Error),
    /// A graph could not be built or compiled.
    #[cfg(feature = "graph")]
    #[error(transparent)]
    Graph(#[from] kernlet_graph::Error),
    /// A model could not be imported.
    #[cfg(feature = "tflite")]
    #[error(transparent)]
    Import(#[from] kernlet_tflite::Error),
    /// No backend could be opened, for these reasons.
    #[error("no device could be opened{}", .0.iter().map(|(kind, why)| format!("\n  {kind}: {why}")).collect::<String>())]
    NoDevice(Vec<(BackendKind, DeviceError)>),
    /// This is not the name of a backend.
    #[error("there is no backend `{0}`: the choices are auto, vulkan, gles, soft and fixed")]
    UnknownBackend(String),
}

/// The same as `Display`, so that `main` and `unwrap` show the message and the source line.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<crate::package::PackageError> for Error {
    fn from(error: crate::package::PackageError) -> Self {
        Self::Device(error.into())
    }
}
