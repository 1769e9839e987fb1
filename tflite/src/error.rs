//! Why a model was not imported.

use std::path::PathBuf;
use std::{fmt, io};

/// Why a model was not imported.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file could not be read.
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
    /// The bytes are not a TensorFlow Lite model at all.
    #[error("this is not a TensorFlow Lite model: it lacks the mark `TFL3`")]
    NotAModel,
    /// The file is cut short or contradicts itself, in the way that the text says.
    #[error("the model is damaged: {0}")]
    Damaged(String),
    /// Everything in the model that Kernlet lacks, each once.
    #[error("the model needs what Kernlet lacks: {}", .0.join("; "))]
    Unsupported(Vec<String>),
    /// Shapes or scales do not fit together, or pass a limit.
    #[error("cannot import {place}: {cause}")]
    Refused {
        /// The operator or the tensor.
        place: String,
        /// The rule that it breaks.
        cause: kernlet_core::Error,
    },
    /// An operator, an input or an output could not become part of a graph.
    #[error("cannot import {place}: {cause}")]
    Graph {
        /// Which it is.
        place: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The model has no signature of the name that the options give.
    #[error("the model has no signature `{name}`, but has {known:?}")]
    Signature {
        /// The name that was given.
        name: String,
        /// Those that the model has.
        known: Vec<String>,
    },
}

/// The same as `Display`, so that a build script's `main` shows the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
