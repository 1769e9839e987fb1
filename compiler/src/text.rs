//! Indented text, for the printers of GLSL and Rust.

use std::fmt::Display;

/// Lines that are indented by `STEP` spaces for each open brace.
#[derive(Default)]
pub(crate) struct Text<const STEP: usize> {
    pub text: String,
    pub depth: usize,
}

impl<const STEP: usize> Text<STEP> {
    /// Indentation stops here, so that the text stays linear in the kernel's size.
    const DEEPEST: usize = 24;

    pub(crate) fn line(&mut self, line: impl Display) {
        let line = line.to_string();
        let indent = if line.is_empty() { 0 } else { STEP * self.depth.min(Self::DEEPEST) };
        self.text += &format!("{:indent$}{line}\n", "");
    }

    pub(crate) fn open(&mut self, head: impl Display) {
        self.line(format!("{head} {{").trim_start());
        self.depth += 1;
    }

    pub(crate) fn close(&mut self) {
        self.close_with("}");
    }

    pub(crate) fn close_with(&mut self, end: &str) {
        self.depth -= 1;
        self.line(end);
    }

    pub(crate) fn otherwise(&mut self) {
        self.close_with("} else {");
        self.depth += 1;
    }
}
