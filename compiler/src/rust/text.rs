//! Names and expressions of Rust. Whatever comes from a kernel's source is made inert here.

use std::fmt::{self, Display};

pub(super) type Text = crate::text::Text<4>;

/// An expression, which is displayed so that it can be an operand.
#[derive(Clone)]
pub(super) struct Expr {
    /// Without parentheses round it.
    pub bare: String,
    is_tight: bool,
}

impl Expr {
    /// A name, a literal or a call.
    pub(super) fn tight(text: impl Display) -> Self {
        Self { bare: text.to_string(), is_tight: true }
    }

    pub(super) fn loose(text: impl Display) -> Self {
        Self { bare: text.to_string(), is_tight: false }
    }

    pub(super) fn method<const N: usize>(&self, name: &str, arguments: [&str; N]) -> Self {
        Self::tight(format_args!("{self}.{name}({})", arguments.join(", ")))
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_tight { f.write_str(&self.bare) } else { write!(f, "({})", self.bare) }
    }
}

/// ASCII letters, digits and underscores that resemble `name` and start with a letter.
pub(super) fn identifier(name: &str) -> String {
    let parts = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    let mut name = parts.collect::<Vec<_>>().join("_");
    name.truncate(64);
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("v{name}") }
}

/// Printable ASCII that is safe in a line comment or between backticks in a doc comment.
pub(super) fn remark(text: &str) -> String {
    let plain = |c: char| if (c.is_ascii_graphic() && c != '`') || c == ' ' { c } else { '?' };
    text.trim().chars().take(100).map(plain).collect()
}
