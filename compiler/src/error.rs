//! Errors and warnings, and how they show the source line.

use std::fmt;

/// Characters of a source line shown on either side of the column; generated kernels have very long lines.
const CONTEXT: usize = 100;

/// A place in a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file's name, as the caller or the SPIR-V module gave it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// In bytes, counted from 1; 0 when the compiler that made the SPIR-V recorded none.
    pub column: u32,
    /// The text of that line, when the source is known.
    pub text: Option<String>,
}

/// Shows `file:line:column`. The alternate form, `{:#}`, is the two lines under an error's message.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            write!(f, "{:1$} ┌─ ", "", self.margin())?;
        }
        write!(f, "{}:{}", printable(self.file.chars()), self.line)?;
        if self.column != 0 {
            write!(f, ":{}", self.column)?;
        }
        let Some(text) = self.text.as_ref().filter(|_| f.alternate()) else { return Ok(()) };
        let column = text.char_indices().take_while(|&(at, _)| at < self.column as usize).count();
        let skipped = column.saturating_sub(CONTEXT);
        let shown = printable(text.chars().skip(skipped).take(2 * CONTEXT));
        let before = if skipped > 0 { "…" } else { "" };
        let after = if text.chars().count() > skipped + 2 * CONTEXT { "…" } else { "" };
        write!(f, "\n{} │ {before}{}{after}", self.line, shown.trim_end())
    }
}

impl Location {
    fn margin(&self) -> usize {
        self.line.to_string().len()
    }
}

fn printable(text: impl Iterator<Item = char>) -> String {
    text.map(kernlet_core::inert).collect()
}

#[derive(Clone, PartialEq, Eq)]
struct Report {
    message: String,
    location: Option<Location>,
    notes: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(self.message.chars()))?;
        let margin = self.location.as_ref().map_or(1, Location::margin);
        if let Some(at) = &self.location {
            write!(f, "\n{at:#}")?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n{:margin$} = {}", "", printable(note.chars())))
    }
}

macro_rules! diagnostic {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq)]
        pub struct $name(Box<Report>);

        impl $name {
            pub(crate) fn new(message: impl Into<String>) -> Self {
                Self(Box::new(Report { message: message.into(), location: None, notes: Vec::new() }))
            }

            /// Points at `location`, unless a closer place is already known.
            pub(crate) fn at(mut self, location: Option<Location>) -> Self {
                self.0.location = self.0.location.or(location);
                self
            }

            /// What is wrong, in one line.
            pub fn message(&self) -> &str {
                &self.0.message
            }

            /// Where it is wrong, if the source says.
            pub fn location(&self) -> Option<&Location> {
                self.0.location.as_ref()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        // `unwrap` and `main` print this form, and the source line is what their reader needs.
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    };
}

diagnostic! {
    /// Why a kernel did not compile.
    ///
    /// It displays as the message, followed by the source line where there is one:
    ///
    /// ```text
    /// kernel `blur` needs 512 invocations per workgroup, but raspberry-pi-5 allows 256
    ///   ┌─ blur.wgsl:7:10
    /// 7 │ @compute @workgroup_size(32, 16)
    /// ```
    Error
}

diagnostic! {
    /// Something suspect in a kernel that compiled. It displays like an [`Error`].
    Warning
}

impl Error {
    /// Adds a line below the source line.
    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }
}

impl std::error::Error for Error {}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Lists names as "`a`, `b`", for messages that say what would have been accepted.
pub(crate) fn quoted(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
