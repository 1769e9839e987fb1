//! Why a model was not imported.

use std::path::PathBuf;
use std::{fmt, io};

/// Why a model was not imported.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model, or a file of its external data, could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The model could not be saved for the program that is being built.
    #[error("cannot save the model: {0}")]
    Save(io::Error),
    /// The bytes are cut short, or are not ONNX at all.
    #[error("this is not an ONNX model, or it is damaged: {0}")]
    Damaged(String),
    /// What the model needs and Kernlet lacks. Missing operators are listed together.
    #[error("the model needs what Kernlet lacks: {}", .0.join("; "))]
    Unsupported(Vec<String>),
    /// Neither the file nor the options give all the extents of an input.
    #[error("the input `{input}` leaves {what} open")]
    OpenShape {
        /// Its name.
        input: String,
        /// A dimension by its name, an axis by its number, or the whole shape.
        what: String,
    },
    /// An operator, an input or an output breaks a rule or passes a limit.
    #[error("cannot import {place}: {cause}")]
    Refused {
        /// Which it is.
        place: String,
        /// What is wrong with it.
        cause: String,
    },
}

/// The same as `Display`, so that a build script's `main` shows the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An error that may not know its place yet.
pub(crate) enum Fault {
    /// It goes on from an operator's name: "on strings".
    Unsupported(String),
    Refused(String),
    Placed(Error),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub(crate) fn at(self, place: &str) -> Error {
        match self {
            Self::Unsupported(what) => Error::Unsupported(vec![format!("{place} {what}")]),
            Self::Refused(cause) => Error::Refused { place: place.into(), cause },
            Self::Placed(error) => error,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Placed(error)
    }
}

impl From<kernlet_graph::Error> for Fault {
    fn from(error: kernlet_graph::Error) -> Self {
        Self::Refused(error.cause().into())
    }
}

pub(crate) fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Fault::Unsupported(what.into()))
}

pub(crate) fn refused<T>(cause: impl Into<String>) -> Result<T> {
    Err(Fault::Refused(cause.into()))
}

/// Refuses with a formatted cause, unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            return Err($crate::error::Fault::Refused(format!($($cause)*)));
        }
    };
}
pub(crate) use ensure;
