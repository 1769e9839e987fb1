//! Writes the bytes of a program. For the graph compiler; users get programs from it.

use core::ops::Range;
use std::string::String;
use std::vec::Vec;

use kernlet_core::package::ELEMENTS;
use kernlet_core::{ElementType, Error, MAX_RANK, Package, Result, checksum};

pub use super::native::{MOST_BOUND, native_kernel, native_params};
use super::records::{self, KernelSource};
use super::sections::{CHECKED, ENTRY, HEADER, MAGIC, Section};
use super::{FORMAT_VERSION, Program};
use crate::int8::Quantisation;
use crate::launch::require;

/// Software on a host aligns tensors to as much of a cache line as its pool's size is a multiple of. With
/// constants of whole lines, a pool of exactly the arena and the constants holds both. They also start on a line of
/// the program, for those that are read in place.
const CACHE_LINE: usize = 64;

/// An input or an output.
#[derive(Clone, Debug)]
pub struct PortParts {
    /// Its name in the graph.
    pub name: String,
    /// A boolean is a `U8`.
    pub element: ElementType,
    /// Its extent along each axis.
    pub shape: Vec<usize>,
    /// What its elements stand for.
    pub quantisation: Quantisation,
    /// Where it starts in the arena, at a multiple of 4, unless it is a bound input.
    pub offset: Option<usize>,
}

/// The bytes that a step binds, which start at a multiple of [`Parts::alignment`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// In the arena.
    Arena(Range<usize>),
    /// In the constants.
    Constants(Range<usize>),
    /// In the bound input with this number.
    Input(usize, Range<usize>),
}

/// One dispatch.
#[derive(Clone, Debug)]
pub struct StepParts {
    /// What it does.
    pub name: String,
    /// How many products it sums.
    pub macs: u64,
    /// The shape of its result.
    pub shape: Vec<usize>,
    /// Among [`Parts::kernels`].
    pub kernel: usize,
    /// Workgroups along each axis.
    pub groups: [u32; 3],
    /// One for each binding that the kernel uses, in slot order.
    pub buffers: Vec<Buffer>,
    /// The last argument, unless it is empty.
    pub params: Vec<u32>,
    /// Where in the arena the tensors that it reads start. This and `writes` serve only to draw the program.
    pub reads: Vec<usize>,
    /// Where in the arena the tensors that it writes start.
    pub writes: Vec<usize>,
}

/// Everything in a program.
#[derive(Clone, Debug)]
pub struct Parts {
    /// What it takes.
    pub inputs: Vec<PortParts>,
    /// What it gives.
    pub outputs: Vec<PortParts>,
    /// Kernel packages.
    pub kernels: Vec<Vec<u8>>,
    /// The scratch memory that native steps need.
    pub scratch_bytes: usize,
    /// Weights and tables.
    pub constants: Vec<u8>,
    /// The size of the arena.
    pub arena_bytes: usize,
    /// What the start of every buffer is a multiple of.
    pub alignment: usize,
    /// The steps that give state its first values, after the arena is zeroed.
    pub resets: Vec<StepParts>,
    /// The steps of one run.
    pub steps: Vec<StepParts>,
}

/// The stored form of `parts`, which [`Program::parse`] accepts.
pub fn write(parts: &Parts) -> Result<Vec<u8>> {
    let packages: Vec<_> =
        parts.kernels.iter().map(|bytes| Package::parse(bytes)).collect::<Result<_, _>>()?;
    let mut writer = Writer::default();
    let arena_bytes = parts.arena_bytes.checked_next_multiple_of(4).ok_or(Error::SizeOverflow)?;
    writer.put(Section::Memory, &[narrow(arena_bytes)?, narrow(parts.scratch_bytes)?]);
    for (section, ports) in [(Section::Inputs, &parts.inputs), (Section::Outputs, &parts.outputs)] {
        ports.iter().try_for_each(|port| writer.port(section, port))?;
    }
    for package in &packages {
        let [start, len] = writer.data(package.bytes())?;
        let inputs = package.interface().bindings().len().saturating_sub(3);
        let kind = if package.bytes() == native_kernel(inputs) {
            KernelSource::NATIVE
        } else {
            KernelSource::PACKAGE
        };
        writer.put(Section::Kernels, &[kind, start, len]);
    }
    for (section, steps) in [(Section::Resets, &parts.resets), (Section::Steps, &parts.steps)] {
        for step in steps {
            let package = packages.get(step.kernel).ok_or(Error::Operand("a step has no kernel"))?;
            writer.step(section, step, package, parts.alignment)?;
        }
    }
    let constants = writer.body(Section::Constants);
    constants.extend_from_slice(&parts.constants);
    constants.resize(constants.len().next_multiple_of(CACHE_LINE), 0);

    let bytes = writer.finish()?;
    let rule = "a port or a buffer leaves its tensor or splits a word, or a step has too many arguments";
    require(Program::parse(&bytes).is_ok(), rule).map(|()| bytes)
}

/// A program that [`write()`] gave, with these [notes](Program::notes).
pub fn with_notes(program: &Program<'_>, notes: &str) -> Result<Vec<u8>> {
    with_section(program, Section::Notes, notes.as_bytes())
}

/// A program that [`write()`] gave, with another as its [version for hosts](Program::for_device).
pub fn with_native(program: &Program<'_>, native: &Program<'_>) -> Result<Vec<u8>> {
    with_section(program, Section::Native, native.bytes())
}

fn with_section(program: &Program<'_>, section: Section, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut writer = Writer(Section::ALL.map(|section| program.sections.bytes(section).into()));
    *writer.body(section) = bytes.into();
    writer.finish()
}

/// The body of each section.
#[derive(Default)]
struct Writer([Vec<u8>; Section::ALL.len()]);

impl Writer {
    fn port(&mut self, section: Section, port: &PortParts) -> Result<()> {
        self.heading(section, &port.name, &port.shape)?;
        let Quantisation { scale, zero_point } = port.quantisation;
        self.put(
            section,
            &[
                code(port.element)?,
                scale.to_bits(),
                zero_point as u32,
                narrow(port.offset.unwrap_or(records::BOUND))?,
            ],
        );
        Ok(())
    }

    fn step(
        &mut self,
        section: Section,
        step: &StepParts,
        package: &Package<'_>,
        alignment: usize,
    ) -> Result<()> {
        let interface = package.interface();
        let (given, expected) =
            (step.buffers.len() + usize::from(!step.params.is_empty()), interface.bindings().len());
        if given != expected {
            return Err(Error::ArgumentCount { kernel: interface.label(), given, expected });
        }
        let first = self.body(Section::Buffers).len() / Section::Buffers.record_size();
        for (buffer, binding) in step.buffers.iter().zip(interface.bindings()) {
            let (space, range) = match buffer {
                Buffer::Arena(range) => (records::Buffer::ARENA, range),
                Buffer::Constants(range) => (records::Buffer::CONSTANTS, range),
                Buffer::Input(index, range) => (records::Buffer::INPUTS + narrow(*index)?, range),
            };
            if !range.start.is_multiple_of(alignment) {
                return Err(Error::Unaligned { value: range.start, alignment });
            }
            let element = code(binding.element.unwrap_or(ElementType::U8))?;
            self.put(Section::Buffers, &[space, element, narrow(range.start)?, narrow(range.len())?]);
        }
        let params = self.data(bytemuck::cast_slice(&step.params))?;
        self.heading(section, &step.name, &step.shape)?;
        self.put(section, &[step.macs as u32, (step.macs >> 32) as u32, narrow(step.kernel)?]);
        self.put(section, &step.groups);
        self.put(section, &[narrow(first)?, narrow(step.buffers.len())?]);
        self.put(section, &params);
        let flow = [self.words(&step.reads)?, self.words(&step.writes)?];
        self.put(section, flow.as_flattened());
        Ok(())
    }

    fn heading(&mut self, section: Section, name: &str, shape: &[usize]) -> Result<()> {
        if shape.len() > MAX_RANK {
            return Err(Error::RankTooHigh { rank: shape.len() });
        }
        let spans = [self.data(name.as_bytes())?, self.words(shape)?];
        self.put(section, spans.as_flattened());
        Ok(())
    }

    fn words(&mut self, values: &[usize]) -> Result<[u32; 2]> {
        let words: Vec<u32> = values.iter().copied().map(narrow).collect::<Result<_>>()?;
        self.data(bytemuck::cast_slice(&words))
    }

    /// Adds bytes to the data, and gives their start and length.
    fn data(&mut self, bytes: &[u8]) -> Result<[u32; 2]> {
        let data = self.body(Section::Data);
        let start = data.len();
        data.extend_from_slice(bytes);
        data.resize(data.len().next_multiple_of(4), 0);
        Ok([narrow(start)?, narrow(bytes.len())?])
    }

    fn put(&mut self, section: Section, words: &[u32]) {
        put(self.body(section), words);
    }

    const fn body(&mut self, section: Section) -> &mut Vec<u8> {
        &mut self.0[section as usize]
    }

    fn finish(&self) -> Result<Vec<u8>> {
        let mut bytes = std::vec![0; HEADER + ENTRY * self.0.len()];
        let mut table = Vec::new();
        for (section, body) in Section::ALL.into_iter().zip(&self.0) {
            if matches!(section, Section::Constants | Section::Native) && !body.is_empty() {
                bytes.resize(bytes.len().next_multiple_of(CACHE_LINE), 0);
            }
            let size = if section == Section::Memory { body.len() } else { section.record_size() };
            put(&mut table, &[section.tag(), narrow(bytes.len())?, (body.len() / size) as u32, size as u32]);
            bytes.extend_from_slice(body);
        }
        let mut header = Vec::from(MAGIC);
        put(&mut header, &[0, narrow(bytes.len())?, FORMAT_VERSION, self.0.len() as u32]);
        header.extend(table);
        bytes[..header.len()].copy_from_slice(&header);
        let sum = checksum(&bytes[CHECKED..]);
        bytes[MAGIC.len()..CHECKED].copy_from_slice(&sum.to_le_bytes());
        Ok(bytes)
    }
}

fn put(bytes: &mut Vec<u8>, words: &[u32]) {
    bytes.extend_from_slice(bytemuck::cast_slice(words));
}

fn narrow(value: usize) -> Result<u32> {
    value
        .try_into()
        .map_err(|_| Error::Operand("a program, its arena and each of its extents must be under 4 GiB"))
}

fn code(element: ElementType) -> Result<u32> {
    if let ElementType::Fixed(bits @ ..32) = element {
        return Ok(records::FIXED_POINT + u32::from(bits));
    }
    let index = ELEMENTS.iter().position(|&known| known == element);
    index.map(|index| index as u32 + 1).ok_or(Error::Operand("fixed point has at most 31 fraction bits"))
}
