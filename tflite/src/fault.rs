//! An error that may not yet know its place in the model.

use kernlet_core::Error as Rule;

use crate::Error;

pub(crate) enum Fault {
    Rule(Rule),
    Placed(Error),
}

impl From<Rule> for Fault {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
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
            Self::Placed(error) => error,
        }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

pub(crate) fn count(value: i64) -> Result<usize> {
    Ok(usize::try_from(value).map_err(|_| Rule::Operand("a size, a stride or an axis is negative"))?)
}

pub(crate) fn require(holds: bool, rule: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Rule::Operand(rule).into()) }
}
