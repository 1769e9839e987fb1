//! An error that may not yet know its place in the model.

use kernlet_core::Error as Rule;

use crate::Error;

pub(crate) enum Fault {
    /// The graph, or a user's operator, refused it for this cause.
    Refused(String),
    /// No runtime would take it.
    Malformed(String),
    /// Nor would any take this: its tensors are not written once each, before they are read.
    Miswired(String),
    /// Kernlet lacks it. The words follow the operator's name.
    Unsupported(String),
    /// The same, where it is a size or a scale that passes a limit.
    OverLimit(&'static str),
    /// It needs the result of an operator that Kernlet lacks, so nothing can be said of it.
    Blocked,
    Placed(Error),
}

impl From<kernlet_graph::Error> for Fault {
    fn from(error: kernlet_graph::Error) -> Self {
        Self::Refused(error.cause().into())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Placed(error)
    }
}

impl Fault {
    pub(crate) fn at(self, place: String) -> Error {
        match self {
            Self::Refused(cause) => Error::Graph { place, cause },
            Self::Malformed(cause) | Self::Miswired(cause) => Error::Damaged(format!("{place}: {cause}")),
            Self::Unsupported(what) => Error::Unsupported(vec![format!("{place} {what}")]),
            Self::OverLimit(what) => Self::Unsupported(what.into()).at(place),
            Self::Blocked => Error::Unsupported(vec![place]),
            Self::Placed(error) => error,
        }
    }

    /// As [`at`](Self::at), but a prebuilt layer whose numbers are wrong is [`Error::Refused`], which callers match on.
    pub(crate) fn in_prebuilt_layer(self, place: String) -> Error {
        match self {
            Self::Refused(detail) | Self::Malformed(detail) => Error::Refused {
                place: format!("{place}, where {detail}"),
                cause: Rule::Operand("shapes, scales and options must fit together"),
            },
            Self::OverLimit(what) => {
                Error::Refused { place: format!("{place} {what}"), cause: Rule::Operand("it passes a limit") }
            }
            other => other.at(place),
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// Refuses what is valid but that Kernlet lacks, in words that follow the operator's name: "on INT64".
pub(crate) fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Fault::Unsupported(what.into()))
}

/// Refuses what no runtime would take. The error names the operator.
pub(crate) fn malformed<T>(cause: impl Into<String>) -> Result<T> {
    Err(Fault::Malformed(cause.into()))
}

/// Returns [`malformed`], with a formatted cause, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($cause:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return $crate::fault::malformed(format!($($cause)+));
        }
    };
}

pub(crate) use ensure;
