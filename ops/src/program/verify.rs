//! Checks that every record points inside the program, its arena or its constants, in time linear in its size.
//!
//! Whether a step's arguments suit its kernel is the device's to check, as for any dispatch.

use kernlet_core::{ElementType, MAX_BINDINGS, MAX_PARAMS_BYTES, MAX_RANK};

use super::records::{Buffer, KernelSource, element};
use super::sections::{Section, Span};
use super::{Program, ProgramError};

type Verdict = Result<(), ProgramError>;

impl Program<'_> {
    pub(super) fn verify(&self) -> Verdict {
        let whole_words = self.arena_bytes().is_multiple_of(4) && self.constant_bytes().is_multiple_of(4);
        require(self.sections.count(Section::Memory) == 1 && whole_words, "memory record", 0)?;
        self.verify_ports(Section::Inputs, "input")?;
        self.verify_ports(Section::Outputs, "output")?;
        self.verify_buffers()?;
        self.verify_steps(Section::Resets, "reset")?;
        self.verify_steps(Section::Steps, "step")?;
        self.verify_kernels()?;
        #[cfg(feature = "std")]
        self.verify_native()?;
        Ok(())
    }

    /// The version for hosts has the same ports, and no version of its own.
    #[cfg(feature = "std")]
    fn verify_native(&self) -> Verdict {
        let Some(native) = self.native()? else { return Ok(()) };
        let describe = |port: super::Port<'_>| (port.element_code, port.shape().to_vec(), port.is_bound());
        let is_alike = native.inputs().map(describe).eq(self.inputs().map(describe))
            && native.outputs().map(describe).eq(self.outputs().map(describe));
        require(is_alike && native.sections.count(Section::Native) == 0, "version for hosts", 0)?;
        native.verify()
    }

    fn verify_ports(&self, section: Section, what: &'static str) -> Verdict {
        self.ports(section).enumerate().try_for_each(|(index, port)| {
            known_element(port.element_code)?;
            let bytes = Span { start: port.offset(), len: port.bytes() };
            let is_inside = fits(bytes, self.arena_bytes());
            #[cfg(feature = "std")]
            let is_inside =
                is_inside || section == Section::Inputs && port.is_bound() && bytes.len <= i32::MAX as usize;
            require(self.has_heading(section, index) && is_inside, what, index)
        })
    }

    fn verify_buffers(&self) -> Verdict {
        (0..self.sections.count(Section::Buffers)).try_for_each(|index| {
            let buffer = Buffer::read(&self.sections, index);
            known_element(buffer.element_code)?;
            let size = match buffer.space {
                Buffer::ARENA => self.arena_bytes(),
                Buffer::CONSTANTS => self.constant_bytes(),
                #[cfg(feature = "std")]
                code @ Buffer::INPUTS.. => {
                    let input = (code - Buffer::INPUTS) as usize;
                    let port = (input < self.inputs().len())
                        .then(|| super::Port::read(&self.sections, Section::Inputs, input));
                    port.filter(super::Port::is_bound).map_or(0, |port| port.bytes().saturating_add(3) & !3)
                }
                code => return Err(ProgramError::Unknown { what: "the kind of buffer", code }),
            };
            require(fits(buffer.bytes, size), "buffer", index)
        })
    }

    fn verify_steps(&self, section: Section, what: &'static str) -> Verdict {
        self.dispatches(section).enumerate().try_for_each(|(index, step)| {
            let (buffers, params) = (step.buffers(), step.params());
            let sound = self.has_heading(section, index)
                && step.kernel() < self.kernel_count()
                && buffers.end <= self.sections.count(Section::Buffers)
                && self.sections.data(params).is_some()
                && params.len <= MAX_PARAMS_BYTES
                && buffers.len() + usize::from(params.len > 0) <= MOST_ARGUMENTS;
            require(sound, what, index)
        })
    }

    /// Packages lie in the order of their kernels and share no bytes, so that none is summed twice.
    fn verify_kernels(&self) -> Verdict {
        let mut end = 0;
        (0..self.kernel_count()).try_for_each(|index| {
            let KernelSource { kind, bytes } = KernelSource::read(&self.sections, index);
            if ![KernelSource::PACKAGE, KernelSource::NATIVE].contains(&kind) {
                return Err(ProgramError::Unknown { what: "the kind of kernel", code: kind });
            }
            require(bytes.start >= end && self.sections.data(bytes).is_some(), "kernel", index)?;
            end = bytes.end();
            self.package(index).map(drop).map_err(|error| ProgramError::Kernel { index, error })
        })
    }

    fn has_heading(&self, section: Section, index: usize) -> bool {
        let record = self.sections.record(section, index);
        let (name, shape) = (record.span(0), record.span(2));
        [name, shape].iter().all(|&span| self.sections.data(span).is_some())
            && shape.len.is_multiple_of(4)
            && shape.len <= 4 * MAX_RANK
    }
}

/// What the format allows. Firmware binds fewer, and refuses such a kernel by name when it is loaded.
const MOST_ARGUMENTS: usize = 32;
const _: () = assert!(MAX_BINDINGS <= MOST_ARGUMENTS);

/// Whether `bytes` starts on a word, and ends within a tensor of `size` bytes.
fn fits(bytes: Span, size: usize) -> bool {
    bytes.start.is_multiple_of(4) && bytes.end() <= size
}

fn known_element(code: u32) -> Result<ElementType, ProgramError> {
    element(code).ok_or(ProgramError::Unknown { what: "the element type", code })
}

fn require(holds: bool, what: &'static str, index: usize) -> Verdict {
    if holds { Ok(()) } else { Err(ProgramError::Malformed { what, index }) }
}
