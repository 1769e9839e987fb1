//! The records of a program, decoded. Any bytes decode, and `verify` refuses those that make no sense.

use core::fmt;
use core::ops::Range;

use kernlet_core::package::ELEMENTS;
use kernlet_core::{ElementType, MAX_RANK};

use super::sections::{Record, Section, Sections, Span};
use crate::int8::Quantisation;
use crate::launch::product;

/// The code of fixed point is this plus its fraction bits.
pub(super) const FIXED_POINT: u32 = 32;

/// The offset of an input that is not in the arena.
#[cfg(feature = "std")]
pub(super) const BOUND: usize = u32::MAX as usize;

/// The element type with this code. All but fixed point are numbered as in packages.
pub(super) fn element(code: u32) -> Option<ElementType> {
    match code.wrapping_sub(FIXED_POINT) {
        bits @ ..32 => Some(ElementType::Fixed(bits as u8)),
        _ => ELEMENTS.get((code as usize).wrapping_sub(1)).copied(),
    }
}

/// The name and the shape with which the records of ports and of steps start.
#[derive(Clone, Copy)]
struct Heading<'a> {
    name: &'a [u8],
    extents: [usize; MAX_RANK],
    rank: usize,
}

impl<'a> Heading<'a> {
    fn read(sections: &Sections<'a>, record: Record<'a>) -> Self {
        let [name, shape] = [0, 2].map(|index| sections.data(record.span(index)).unwrap_or_default());
        Self { name, extents: core::array::from_fn(|axis| Record(shape).size(axis)), rank: shape.len() / 4 }
    }

    fn name(&self) -> &'a str {
        str::from_utf8(self.name).unwrap_or_default()
    }

    fn shape(&self) -> &[usize] {
        self.extents.get(..self.rank).unwrap_or_default()
    }
}

/// An input or an output of a [`Program`](super::Program).
#[derive(Clone, Copy)]
pub struct Port<'a> {
    heading: Heading<'a>,
    pub(super) element_code: u32,
    quantisation: Quantisation,
    offset: usize,
}

impl<'a> Port<'a> {
    pub(super) fn read(sections: &Sections<'a>, section: Section, index: usize) -> Self {
        let record = sections.record(section, index);
        Self {
            heading: Heading::read(sections, record),
            element_code: record.word(4),
            quantisation: Quantisation::new(f32::from_bits(record.word(5)), record.word(6) as i32),
            offset: record.size(7),
        }
    }

    /// Its name in the graph or the model.
    pub fn name(&self) -> &'a str {
        self.heading.name()
    }

    /// The type of its elements. A boolean is a `U8` of 0 or 1.
    pub fn element(&self) -> ElementType {
        element(self.element_code).unwrap_or(ElementType::U8)
    }

    /// Its extent along each axis.
    pub fn shape(&self) -> &[usize] {
        self.heading.shape()
    }

    /// How many elements it has.
    pub fn elements(&self) -> usize {
        product(self.shape())
    }

    /// What its elements stand for.
    pub const fn quantisation(&self) -> Quantisation {
        self.quantisation
    }

    /// Whether it is an input outside the arena, which needs [`Session::bind`](super::Session::bind).
    #[cfg(feature = "std")]
    pub const fn is_bound(&self) -> bool {
        self.offset == BOUND
    }

    /// Where it starts in the arena.
    #[doc(hidden)]
    pub const fn offset(&self) -> usize {
        self.offset
    }

    /// Its size, without padding.
    pub(super) fn bytes(&self) -> usize {
        self.elements().saturating_mul(self.element().size())
    }
}

impl fmt::Debug for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}{:?}", self.name(), self.element(), self.shape())
    }
}

/// One dispatch of a [`Program`](super::Program).
#[derive(Clone, Copy)]
pub struct Step<'a> {
    heading: Heading<'a>,
    record: Record<'a>,
    data: &'a [u8],
}

impl<'a> Step<'a> {
    pub(super) fn read(sections: &Sections<'a>, section: Section, index: usize) -> Self {
        let record = sections.record(section, index);
        Self { heading: Heading::read(sections, record), record, data: sections.bytes(Section::Data) }
    }

    /// What it does, or which of a model's operators it stands for.
    pub fn name(&self) -> &'a str {
        self.heading.name()
    }

    /// How many products it sums.
    pub fn macs(&self) -> u64 {
        u64::from(self.record.word(5)) << 32 | u64::from(self.record.word(4))
    }

    /// The shape of what it makes.
    pub fn shape(&self) -> &[usize] {
        self.heading.shape()
    }

    /// Where in the arena the tensors that it reads start, and then those that it writes. A run does not use these.
    #[doc(hidden)]
    pub fn operands(&self) -> [impl Iterator<Item = usize> + use<'a>; 2] {
        [14, 16].map(|index| {
            let (words, _) = self.record.span(index).within(self.data).unwrap_or_default().as_chunks();
            words.iter().map(|&word| u32::from_le_bytes(word) as usize)
        })
    }

    /// The number of its kernel.
    #[doc(hidden)]
    pub fn kernel(&self) -> usize {
        self.record.size(6)
    }

    pub(super) fn groups(&self) -> [usize; 3] {
        [7, 8, 9].map(|index| self.record.size(index))
    }

    /// Its arguments, among the program's buffers.
    pub(super) fn buffers(&self) -> Range<usize> {
        let span = self.record.span(10);
        span.start..span.end()
    }

    /// Its last argument, in the data, unless that is empty.
    pub(super) fn params(&self) -> Span {
        self.record.span(12)
    }

    /// A command takes one slot, and one more for each tensor and for each 16 bytes of parameters.
    pub(super) fn command_slots(&self) -> usize {
        1 + self.buffers().len() + self.params().len.div_ceil(16)
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {:?}, {} multiply-adds", self.name(), self.shape(), self.macs())
    }
}

/// A range of the arena, of the constants or of a bound input that a step binds.
pub(super) struct Buffer {
    pub(super) space: u32,
    /// The element type that its binding asks for.
    pub(super) element_code: u32,
    pub(super) bytes: Span,
}

impl Buffer {
    pub(super) const ARENA: u32 = 0;
    pub(super) const CONSTANTS: u32 = 1;
    /// Plus the number of a bound input.
    #[cfg(feature = "std")]
    pub(super) const INPUTS: u32 = 1 << 16;

    pub(super) fn read(sections: &Sections<'_>, index: usize) -> Self {
        let record = sections.record(Section::Buffers, index);
        Self { space: record.word(0), element_code: record.word(1), bytes: record.span(2) }
    }
}

/// Where a kernel comes from.
pub(super) struct KernelSource {
    pub(super) kind: u32,
    /// In the data.
    pub(super) bytes: Span,
}

impl KernelSource {
    /// The bytes are a kernel package.
    pub(super) const PACKAGE: u32 = 0;
    /// The bytes are a package with no code, which stands for the library's runner of native steps.
    pub(super) const NATIVE: u32 = 1;

    pub(super) fn read(sections: &Sections<'_>, index: usize) -> Self {
        let record = sections.record(Section::Kernels, index);
        Self { kind: record.word(0), bytes: record.span(1) }
    }
}
