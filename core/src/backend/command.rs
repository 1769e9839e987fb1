//! The commands that a backend carries out, all of them already validated.
//!
//! The enums that a command holds are closed sets, so that a backend cannot overlook a case.

use super::Backend;
use crate::package::BindingKind;
use crate::{Access, Error, Result};

/// The memory that a [`Span`] lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The pool.
    Pool,
    /// The staging ring, on a backend that has one.
    Staging,
    /// Read-only bytes that are static or imported, on a backend that borrows them. The offset is their exposed address.
    Borrowed,
}

/// A range of bytes. In a command it is never empty, and lies wholly in its space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Which memory.
    pub space: Space,
    /// Where it starts.
    pub offset: usize,
    /// How long it is.
    pub len: usize,
}

impl Span {
    /// The offset just past it.
    pub const fn end(&self) -> usize {
        self.offset + self.len
    }

    /// Whether the two share a byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.space == other.space && self.offset.max(other.offset) < self.end().min(other.end())
    }

    /// Whether every byte of `other` is in this one.
    pub fn contains(&self, other: &Self) -> bool {
        self.space == other.space && self.offset <= other.offset && other.end() <= self.end()
    }

    /// The `len` bytes that start `offset` into it.
    pub(crate) const fn part(&self, offset: usize, len: usize) -> Self {
        Self { space: self.space, offset: self.offset + offset, len }
    }
}

/// What a binding holds in one dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents<'a> {
    /// A range that meets the device's alignment, is a multiple of 4 long, and has the binding's least size.
    Span(Span),
    /// Parameters, a multiple of 4 long and at least the binding's least size. Never a storage binding.
    Bytes(&'a [u8]),
}

/// One argument of a dispatch. Its position is its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bound<'a> {
    /// Its data.
    pub contents: Contents<'a>,
    /// How the kernel reaches it.
    pub kind: BindingKind,
    /// What the kernel does to it.
    pub access: Access,
    /// It holds fixed-point numbers where the kernel declares `f32`, so loads and stores do not convert.
    pub fixed_point: bool,
}

/// Whether a dispatch writes a range that it binds twice. A GPU form declares that no two bindings overlap.
#[doc(hidden)]
pub fn is_in_place(bindings: &[Bound<'_>]) -> bool {
    let is_twice =
        |written: &Bound<'_>| bindings.iter().filter(|other| other.contents == written.contents).count() > 1;
    bindings.iter().filter(|bound| bound.access.contains(Access::WRITE)).any(is_twice)
}

/// How many workgroups a dispatch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Groups {
    /// Counts from 1 to the device's limit.
    Direct([u32; 3]),
    /// Three `u32` counts in memory. The backend must run nothing if one is over `max`, and must then
    /// report [`Error::GridTooLarge`].
    Indirect {
        /// The 12 bytes, at a multiple of 4.
        counts: Span,
        /// The limit of each axis.
        max: [u32; 3],
    },
}

/// One step of work. Its effects must be visible to every later command.
///
/// A later kind will come only to a backend that offers its feature. Answer any other with [`UNKNOWN_COMMAND`].
#[non_exhaustive]
pub enum Command<'a, B: Backend> {
    /// Copies bytes between ranges of one length that do not overlap, at any alignment.
    Copy {
        /// The source.
        from: Span,
        /// The target.
        to: Span,
    },
    /// Repeats a word over a range whose offset and length are multiples of 4.
    Fill {
        /// The target.
        to: Span,
        /// The pattern, in the host's byte order.
        word: u32,
    },
    /// Runs a kernel.
    Dispatch {
        /// What to run.
        kernel: &'a B::Kernel,
        /// One for each of the kernel's slots. Written ones overlap no other, unless the two are equal.
        bindings: &'a [Bound<'a>],
        /// The grid.
        groups: Groups,
    },
    /// Marks every timestamp of a new set as unwritten.
    ResetQueries(&'a B::QuerySet),
    /// Notes the time at which all earlier commands have finished.
    Timestamp {
        /// Where to keep it.
        set: &'a B::QuerySet,
        /// Below the set's length.
        index: u32,
    },
    /// Runs what [`Backend::record`] made.
    Replay(&'a B::Bundle),
}

/// The error for a [`Command`] that a backend does not know.
pub const UNKNOWN_COMMAND: Error =
    Error::Unavailable("the backend was given a command that it does not know");

/// Calls its argument with each command of a bundle in turn. It can be called more than once.
pub type Walk<'a, B> = &'a dyn Fn(&mut dyn FnMut(&Command<'_, B>) -> Result<()>) -> Result<()>;
