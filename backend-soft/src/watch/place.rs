//! Where something happened: in the grid, and in the source.

use core::fmt;
use std::string::{String, ToString};

use serde::Serialize;

use super::printable;

/// One invocation of a dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Invocation {
    /// Its `global_invocation_id`.
    pub global: [u32; 3],
    /// Its `local_invocation_id`.
    pub local: [u32; 3],
    /// Its `workgroup_id`.
    pub workgroup: [u32; 3],
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { global: [x, y, z], workgroup: [a, b, c], .. } = self;
        write!(f, "invocation ({x}, {y}, {z}) in workgroup ({a}, {b}, {c})")
    }
}

/// An instruction of a kernel, and its source.
///
/// It displays as `file:line`, or as the instruction if there is no line. `{:#}` draws the source line too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// The instruction's number, as traces and the debugger count them.
    pub position: u32,
    /// The name of its file.
    pub file: Option<String>,
    /// Its line, from 1.
    pub line: Option<u32>,
    /// The text of that line.
    pub text: Option<String>,
    /// The SPIR-V instruction, if the kernel was given as SPIR-V.
    pub spirv: Option<String>,
}

impl Site {
    /// The width of the margin in which `{:#}` puts the line's number.
    pub(crate) fn margin(&self) -> usize {
        self.line.map_or(1, |line| line.to_string().len())
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = self.margin();
        if f.alternate() {
            write!(f, "{:margin$} ┌─ ", "")?;
        }
        match self.line {
            Some(line) => write!(f, "{}:{line}", printable(self.file.as_deref().unwrap_or("kernel")))?,
            None => write!(f, "instruction {}", self.position)?,
        }
        match self.text.as_ref().or(self.spirv.as_ref()).filter(|_| f.alternate()) {
            Some(text) => {
                let line = self.line.map_or(" ".into(), |line| line.to_string());
                write!(f, "\n{line} │ {}", printable(text).trim_end())
            }
            None => Ok(()),
        }
    }
}
