//! A kernel's own text, made safe to show.

use core::fmt::Write;
use std::string::String;

use serde::Serialize;

/// Characters of a line that are shown. Generated kernels have very long ones.
const SHOWN: usize = 200;

/// Keeps a kernel's text from steering the terminal, or flooding it.
pub fn printable(text: &str) -> String {
    let shown = text.chars().take(SHOWN).map(kernlet_core::inert);
    shown.chain(text.chars().nth(SHOWN).map(|_| '…')).collect()
}

/// One line of JSON, which also escapes the characters that JSON allows and a terminal would obey.
///
/// # Panics
///
/// If `value` has a map whose keys are not strings.
pub fn json(value: &impl Serialize) -> String {
    let mut line = String::new();
    for c in serde_json::to_string(value).expect("only a map's keys could fail").chars() {
        if kernlet_core::inert(c) == c { line.push(c) } else { _ = write!(line, "\\u{:04x}", u32::from(c)) }
    }
    line
}
