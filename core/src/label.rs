//! Short names that need no heap.

use core::fmt;

const CAPACITY: usize = if cfg!(feature = "labels") { 31 } else { 0 };

/// The name of a tensor, kernel or binding, cut to 31 bytes.
///
/// Without the `labels` feature it is always empty, so that firmware pays nothing for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label {
    /// Padded with zeros.
    bytes: [u8; CAPACITY],
}

impl Label {
    /// No name.
    pub const EMPTY: Self = Self { bytes: [0; CAPACITY] };

    /// Keeps as much of `name` as fits.
    pub fn new(name: &str) -> Self {
        Self::from_bytes(name.as_bytes())
    }

    pub(crate) fn from_bytes(name: &[u8]) -> Self {
        let mut label = Self::EMPTY;
        for (to, from) in label.bytes.iter_mut().zip(name) {
            *to = *from;
        }
        label
    }

    /// The name, less any character that was cut in half.
    pub fn as_str(&self) -> &str {
        let kept = self.bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        kept.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    /// Shows as " `name`", or as nothing when there is no name.
    pub(crate) fn quoted(self) -> impl fmt::Display {
        fmt::from_fn(move |f| if self == Self::EMPTY { Ok(()) } else { write!(f, " `{self}`") })
    }
}

/// A space in place of any character that would steer a terminal, or break or reorder the line that shows it.
pub fn inert(c: char) -> char {
    let directs =
        matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if c.is_control() || directs { ' ' } else { c }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.as_str();
        if name.chars().all(|c| inert(c) == c) {
            return f.pad(name);
        }
        name.chars().try_for_each(|c| fmt::Write::write_char(f, inert(c)))
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Label {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str}", self.as_str());
    }
}
