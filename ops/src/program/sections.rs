//! The container: a checksummed header, and tagged sections that each hold records of one size.

use kernlet_core::checksum;
use kernlet_core::package::word;

use super::{FORMAT_VERSION, ProgramError};

pub(super) const MAGIC: [u8; 4] = *b"\x89KNP";
/// Magic, checksum, length, version and section count.
pub(super) const HEADER: usize = 20;
/// Where the bytes under the checksum start.
pub(super) const CHECKED: usize = 8;
/// Tag, offset, record count and record size.
pub(super) const ENTRY: usize = 16;
/// A reader skips an unknown section from this tag on, and refuses one below it.
const FIRST_OPTIONAL_TAG: u32 = 1 << 16;

/// The sections that this release knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    Memory,
    Inputs,
    Outputs,
    Kernels,
    Resets,
    Steps,
    Buffers,
    /// The names, shapes, parameters and packages that records point into.
    Data,
    Constants,
    Notes,
    /// Another whole program, of native steps.
    Native,
}

impl Section {
    pub(super) const ALL: [Self; 11] = {
        use Section::*;
        [Memory, Inputs, Outputs, Kernels, Resets, Steps, Buffers, Data, Constants, Notes, Native]
    };

    pub(super) const fn tag(self) -> u32 {
        match self {
            Self::Notes => FIRST_OPTIONAL_TAG,
            Self::Native => FIRST_OPTIONAL_TAG + 1,
            _ => self as u32 + 1,
        }
    }

    /// The bytes of a record that this release reads. A later one may store more.
    pub(super) const fn record_size(self) -> usize {
        match self {
            Self::Memory => 4,
            Self::Inputs | Self::Outputs => 32,
            Self::Kernels => 12,
            Self::Resets | Self::Steps => 72,
            Self::Buffers => 16,
            Self::Data | Self::Constants | Self::Notes | Self::Native => 1,
        }
    }
}

/// The program at the start of `bytes`, if it is whole, unchanged and of a known format.
pub(super) fn sealed(bytes: &[u8]) -> Result<&[u8], ProgramError> {
    if bytes.first_chunk() != Some(&MAGIC) {
        return Err(ProgramError::NotAProgram);
    }
    let expected = (word(bytes, 2) as usize).max(HEADER);
    let bytes = bytes.get(..expected).ok_or(ProgramError::Truncated { len: bytes.len(), expected })?;
    if checksum(bytes.get(CHECKED..).unwrap_or_default()) != word(bytes, 1) {
        return Err(ProgramError::Checksum);
    }
    match word(bytes, 3) {
        FORMAT_VERSION => Ok(bytes),
        version => Err(ProgramError::Version(version)),
    }
}

/// Where some bytes lie among others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) start: usize,
    pub(super) len: usize,
}

impl Span {
    pub(super) fn within(self, bytes: &[u8]) -> Option<&[u8]> {
        bytes.get(self.start..)?.get(..self.len)
    }

    pub(super) const fn end(self) -> usize {
        self.start.saturating_add(self.len)
    }
}

/// Little-endian words at any alignment.
#[derive(Clone, Copy)]
pub(super) struct Record<'a>(pub(super) &'a [u8]);

impl Record<'_> {
    pub(super) fn word(self, index: usize) -> u32 {
        word(self.0, index)
    }

    pub(super) fn size(self, index: usize) -> usize {
        self.word(index) as usize
    }

    pub(super) fn span(self, index: usize) -> Span {
        Span { start: self.size(index), len: self.size(index + 1) }
    }
}

#[derive(Clone, Copy, Default)]
struct Table<'a> {
    bytes: &'a [u8],
    count: usize,
    /// 0 for a section that is absent, which is the same as an empty one.
    record_size: usize,
}

/// The known sections of a program, each of which lies inside it.
#[derive(Clone, Copy, Default)]
pub(super) struct Sections<'a>([Table<'a>; Section::ALL.len()]);

impl<'a> Sections<'a> {
    pub(super) fn find(program: &'a [u8]) -> Result<Self, ProgramError> {
        let mut sections = Self::default();
        let mut entries = program.get(HEADER..).unwrap_or_default();
        for index in 0..word(program, 4) as usize {
            let malformed = ProgramError::Malformed { what: "section", index };
            let (entry, rest) = entries.split_first_chunk::<ENTRY>().ok_or(malformed)?;
            entries = rest;
            let entry = Record(entry);
            let (tag, count, record_size) = (entry.word(0), entry.size(2), entry.size(3));
            let span = Span { start: entry.size(1), len: count.saturating_mul(record_size) };
            let bytes = span.within(program).ok_or(malformed)?;
            match Section::ALL.into_iter().zip(&mut sections.0).find(|(section, _)| section.tag() == tag) {
                Some((section, table)) if table.record_size == 0 && record_size >= section.record_size() => {
                    *table = Table { bytes, count, record_size };
                }
                Some(_) => return Err(malformed),
                None if tag >= FIRST_OPTIONAL_TAG => {}
                None => return Err(ProgramError::Unknown { what: "the section tag", code: tag }),
            }
        }
        Ok(sections)
    }

    pub(super) const fn bytes(&self, section: Section) -> &'a [u8] {
        self.table(section).bytes
    }

    pub(super) const fn count(&self, section: Section) -> usize {
        self.table(section).count
    }

    /// One record. Past the last, every word reads as 0.
    pub(super) fn record(&self, section: Section, index: usize) -> Record<'a> {
        let Table { bytes, record_size, .. } = *self.table(section);
        let span = Span { start: index.saturating_mul(record_size), len: record_size };
        Record(span.within(bytes).unwrap_or_default())
    }

    /// What a record points to.
    pub(super) fn data(&self, span: Span) -> Option<&'a [u8]> {
        span.within(self.bytes(Section::Data))
    }

    const fn table(&self, section: Section) -> &Table<'a> {
        &self.0[section as usize]
    }
}
