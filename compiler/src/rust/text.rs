//! Lines, names and expressions of Rust. Whatever comes from a kernel's source is made inert here.

use std::fmt::{self, Display};

/// Indented lines.
#[derive(Default)]
pub(super) struct Text {
    pub text: String,
    pub depth: usize,
}

impl Text {
    /// Indentation stops here, so that the text stays linear in the kernel's size.
    const DEEPEST: usize = 24;

    pub(super) fn line(&mut self, line: impl Display) {
        let line = line.to_string();
        let indent = if line.is_empty() { 0 } else { 4 * self.depth.min(Self::DEEPEST) };
        self.text += &format!("{:indent$}{line}\n", "");
    }

    pub(super) fn open(&mut self, head: impl Display) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
    }

    pub(super) fn close(&mut self) {
        self.close_with("}");
    }

    pub(super) fn close_with(&mut self, end: &str) {
        self.depth -= 1;
        self.line(end);
    }

    pub(super) fn otherwise(&mut self) {
        self.close_with("} else {");
        self.depth += 1;
    }
}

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
