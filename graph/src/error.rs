//! Why a node was refused.

use std::fmt;

/// Why a graph could not be built, evaluated or compiled. It names the node.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    node: String,
    cause: String,
    rule: Option<kernlet_core::Error>,
}

impl Error {
    pub(crate) fn new(node: &str, cause: impl ToString) -> Self {
        Self { node: node.into(), cause: cause.to_string(), rule: None }
    }

    pub(crate) fn broken(node: &str, rule: kernlet_core::Error) -> Self {
        Self { rule: Some(rule), ..Self::new(node, rule) }
    }

    /// The limit of a model that the node passes, if that is the cause.
    #[doc(hidden)]
    pub const fn rule(&self) -> Option<kernlet_core::Error> {
        self.rule
    }

    /// The node's [label](crate::Graph::set_label). It is empty if no one node is to blame.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// What is wrong with it.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.node.is_empty() {
            write!(f, "{}: ", self.node)?;
        }
        f.write_str(&self.cause)
    }
}

/// The same as `Display`, so that `main` shows the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// The result of a call on a graph.
pub type Result<T, E = Error> = std::result::Result<T, E>;
