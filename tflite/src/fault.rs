//! An error that may not yet know its place in the model.

use kernlet_core::Error as Rule;

use crate::Error;

pub(crate) enum Fault {
    /// The operator breaks a rule of the int8 builder.
    Rule(Rule),
    /// The graph, or a user's operator, refused it for this cause.
    Refused(String),
    /// No runtime would take it.
    Malformed(String),
    /// Kernlet lacks it. The words follow the operator's name.
    Unsupported(String),
    /// It needs the result of an operator that Kernlet lacks, so nothing can be said of it.
    Blocked,
    Placed(Error),
}

impl From<Rule> for Fault {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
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
            Self::Rule(cause) => Error::Refused { place, cause },
            Self::Refused(cause) => Error::Graph { place, cause },
            Self::Malformed(cause) => Error::Damaged(format!("{place}: {cause}")),
            Self::Unsupported(what) => Error::Unsupported(vec![format!("{place} {what}")]),
            Self::Blocked => Error::Unsupported(vec![place]),
            Self::Placed(error) => error,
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

pub(crate) fn count(value: i64) -> Result<usize> {
    Ok(usize::try_from(value).map_err(|_| Rule::Operand("a size, a stride or an axis is negative"))?)
}

pub(crate) fn require(holds: bool, rule: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Rule::Operand(rule).into()) }
}
