//! A kernel's source, and the way back from a position in it to a line of text.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use kernlet_core::Package;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, Word};

use crate::error::{Error, Location, Result};
use crate::limits;

/// Marks the source files among the chunks of a package's debug data.
const SOURCES_TAG: u32 = 1;

/// A kernel to compile: WGSL text or a SPIR-V module. A `&str` converts to WGSL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) code: Code<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Code<'a> {
    Wgsl(Cow<'a, str>),
    Spirv(Cow<'a, [u8]>),
}

impl<'a> Source<'a> {
    /// WGSL text.
    pub fn wgsl(text: impl Into<Cow<'a, str>>) -> Self {
        Self { name: "kernel.wgsl".into(), code: Code::Wgsl(text.into()) }
    }

    /// A SPIR-V module of version 1.0 to 1.6, in either byte order.
    pub fn spirv(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { name: "kernel.spv".into(), code: Code::Spirv(bytes.into()) }
    }

    /// Sets the file name that messages and debug data show.
    #[must_use]
    pub fn named(self, name: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Reads a `.wgsl` or `.spv` file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let is = |wanted| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
        if !is("wgsl") && !is("spv") {
            return Err(Error::new(format!("{name} is neither a `.wgsl` nor a `.spv` file")));
        }
        let mut bytes = Vec::new();
        // One byte past the limit is enough for the compiler to refuse it.
        File::open(path)
            .and_then(|file| file.take(limits::SPIRV_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Error::new(format!("cannot read {name}: {error}")))?;
        if is("spv") {
            return Ok(Self::spirv(bytes).named(name));
        }
        // Comments are the only place where other encodings differ, and a stray byte elsewhere is a syntax error.
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        Ok(Self::wgsl(text.into_owned()).named(name))
    }

    /// Copies whatever is borrowed, for example to key a cache.
    pub fn into_owned(self) -> Source<'static> {
        let code = match self.code {
            Code::Wgsl(text) => Code::Wgsl(text.into_owned().into()),
            Code::Spirv(bytes) => Code::Spirv(bytes.into_owned().into()),
        };
        Source { name: self.name.into_owned().into(), code }
    }
}

impl<'a> From<&'a str> for Source<'a> {
    fn from(text: &'a str) -> Self {
        Self::wgsl(text)
    }
}

impl<'a> From<&'a String> for Source<'a> {
    fn from(text: &'a String) -> Self {
        Self::wgsl(text)
    }
}

impl<'a> From<&'a Source<'_>> for Source<'a> {
    fn from(source: &'a Source<'_>) -> Self {
        let code = match &source.code {
            Code::Wgsl(text) => Code::Wgsl(Cow::Borrowed(text)),
            Code::Spirv(bytes) => Code::Spirv(Cow::Borrowed(bytes)),
        };
        Self { name: Cow::Borrowed(&source.name), code }
    }
}

/// What an `OpLine` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    /// The [`SourceFile::id`].
    pub file: Word,
    pub line: u32,
    pub column: u32,
}

impl Position {
    /// The position that `instruction` sets, if it is an `OpLine`.
    pub(crate) fn of(instruction: &Instruction) -> Option<Self> {
        match (instruction.class.opcode, &instruction.operands[..]) {
            (
                Op::Line,
                &[Operand::IdRef(file), Operand::LiteralBit32(line), Operand::LiteralBit32(column)],
            ) => Some(Self { file, line, column }),
            _ => None,
        }
    }
}

/// One file that went into a shader.
#[derive(Clone, Debug)]
pub(crate) struct SourceFile {
    /// The id of the `OpString` that holds its name.
    pub id: Word,
    pub name: String,
    pub text: Option<String>,
}

/// Every file that went into a shader; GLSL may include several.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {
    pub files: Vec<SourceFile>,
}

impl Sources {
    /// A chunk of a package's debug data: each file's name and then its text, both as a 32-bit length and UTF-8.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let strings =
            self.files.iter().flat_map(|file| [&*file.name, file.text.as_deref().unwrap_or_default()]);
        let body: Vec<u8> = strings
            .flat_map(|string| (string.len() as u32).to_le_bytes().into_iter().chain(string.bytes()))
            .collect();
        [SOURCES_TAG, body.len() as u32].into_iter().flat_map(u32::to_le_bytes).chain(body).collect()
    }

    pub(crate) fn locate(&self, at: Option<Position>) -> Option<Location> {
        let Position { file, line, column } = at?;
        let file = self.files.iter().find(|candidate| candidate.id == file)?;
        let text = file.text.as_ref().and_then(|text| text.lines().nth((line as usize).checked_sub(1)?));
        Some(Location { file: file.name.clone(), line, column, text: text.map(str::to_owned) })
    }
}

impl Location {
    /// A line that a device's error names, in the main source file of a package that has debug data.
    pub fn in_package(package: &Package<'_>, line: u32) -> Option<Self> {
        let (_, chunk) = package
            .debug()?
            .split_first_chunk()
            .filter(|(tag, _)| u32::from_le_bytes(**tag) == SOURCES_TAG)?;
        let (name, rest) = counted(counted(chunk)?.0)?;
        let text = String::from_utf8_lossy(counted(rest)?.0);
        let text = text.lines().nth((line as usize).checked_sub(1)?).map(str::to_owned);
        Some(Self { file: String::from_utf8_lossy(name).into(), line, column: 0, text })
    }
}

/// Splits off as many bytes as the word at the start says.
fn counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize)
}
