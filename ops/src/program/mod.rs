//! Stored programs: a compiled graph or model that loads in place, with no importer, compiler or heap.
//!
//! A [`Program`] is the stored bytes, verified. A [`Session`] is a program on a device.
//! `src/reference/program-format.md` specifies the bytes.
//!
//! ```
//! use kernlet_core::{Device, Result, backend::Backend};
//! use kernlet_ops::program::{Program, Session};
//!
//! fn once(device: &Device<impl Backend>, program: &Program<'_>, x: &[f32], y: &mut [f32]) -> Result<()> {
//!     let mut kernels = [None; 16];
//!     let session = Session::load_in(device, program, &mut kernels)?;
//!     device.write(session.input(0)?, x)?;
//!     session.run(&device.encoder())?;
//!     device.read(session.output(0)?, y)?;
//!     session.free(device)
//! }
//! ```
#![allow(
    unsafe_code,
    reason = "trusting a program is the caller's promise, which is passed on to its packages"
)]

mod error;
#[cfg(feature = "std")]
mod native;
mod records;
mod sections;
mod session;
mod verify;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod writer;

use core::fmt;

use kernlet_core::backend::Backend;
use kernlet_core::package::PackageError;
use kernlet_core::{Device, Package, Result};

pub use error::ProgramError;
pub use records::{Port, Step};
use sections::{Section, Sections};
pub use session::Session;

/// The newest format that this library reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 1;

/// A stored program whose checksum and structure have been checked: its ports, steps, kernels and constants.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    bytes: &'a [u8],
    sections: Sections<'a>,
    /// The data, the constants and the version for hosts again, if they outlive every device.
    forever: Option<[&'static [u8]; 3]>,
    trusted: bool,
}

impl Program<'static> {
    /// Like [`Program::parse`], but the software backend uses the kernels where they lie, outside its pool.
    /// It does the same with the constants if `bytes` starts at a multiple of 4.
    pub fn from_static(bytes: &'static [u8]) -> Result<Self, ProgramError> {
        Self::parse(bytes).map(Self::lasting)
    }

    fn lasting(self) -> Self {
        let parts = [Section::Data, Section::Constants, Section::Native];
        Self { forever: Some(parts.map(|section| self.sections.bytes(section))), ..self }
    }
}

impl<'a> Program<'a> {
    /// Checks the program at the start of `bytes`, which may have any alignment. Whatever follows it is ignored.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ProgramError> {
        let program = Self::unverified(sections::sealed(bytes)?)?;
        program.verify().map(|()| program)
    }

    fn unverified(bytes: &'a [u8]) -> Result<Self, ProgramError> {
        Ok(Self { bytes, sections: Sections::find(bytes)?, forever: None, trusted: false })
    }

    /// What a device like this one runs.
    ///
    /// A program for a board with a GPU holds a second version, of native steps, for the board's processor. Both have
    /// the same inputs and outputs, but other steps and sizes. A [`Session`] makes this choice itself.
    #[must_use]
    #[cfg_attr(not(feature = "std"), expect(unused_variables, reason = "firmware has no native steps"))]
    pub fn for_device(&self, device: &Device<impl Backend>) -> Self {
        #[cfg(feature = "std")]
        if let Ok(Some(native)) = self.native()
            && native.suits(device)
        {
            return native;
        }
        *self
    }

    /// Allows the program's kernels to reach a GPU driver.
    ///
    /// # Safety
    ///
    /// Kernlet's compiler made these bytes. The checksum catches damage but not forgery, and a driver may do
    /// anything when it is given malformed code.
    #[must_use]
    pub const unsafe fn assume_trusted(self) -> Self {
        Self { trusted: true, ..self }
    }

    /// The whole program, as it is stored.
    pub const fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// What it takes.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = Port<'a>> + Clone + use<'a> {
        self.ports(Section::Inputs)
    }

    /// What it gives.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = Port<'a>> + Clone + use<'a> {
        self.ports(Section::Outputs)
    }

    /// The dispatches of one run, in order.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = Step<'a>> + Clone + use<'a> {
        self.dispatches(Section::Steps)
    }

    /// JSON for tools, such as the names of its classes. It may be empty, and a run never reads it.
    pub fn notes(&self) -> &'a str {
        str::from_utf8(self.sections.bytes(Section::Notes)).unwrap_or_default()
    }

    /// The bytes that hold its inputs, outputs, state and intermediate values.
    pub fn arena_bytes(&self) -> usize {
        self.sections.record(Section::Memory, 0).size(0)
    }

    /// The bytes of its weights and tables.
    pub fn constant_bytes(&self) -> usize {
        self.constants().len()
    }

    /// The scratch memory that its native steps need on each thread of the software backend.
    pub fn scratch_bytes(&self) -> usize {
        self.sections.record(Section::Memory, 0).size(1)
    }

    /// How many kernels it loads. Each takes one of a device's `objects`.
    pub fn kernel_count(&self) -> usize {
        self.sections.count(Section::Kernels)
    }

    /// How many of a device's `commands` a bundle of one run takes, at most.
    pub fn command_slots(&self) -> usize {
        self.steps().fold(0, |slots, step| slots.saturating_add(step.command_slots()))
    }

    /// The least pool in which a device like this one can load it.
    ///
    /// That is the arena, the constants and any kernel code that the device keeps in its pool. Software needs
    /// only the arena for a program [from static bytes](Program::from_static).
    pub fn pool_bytes(&self, device: &Device<impl Backend>) -> Result<usize> {
        let (program, limits) = (self.for_device(device), device.limits());
        // Software aligns to more than its limits only where the pool's size allows.
        let least = limits.storage_alignment.max(limits.uniform_alignment).max(4) as usize;
        let alignment = if device.is_software() { least } else { device.alignment() };
        let block = |bytes: usize| bytes.saturating_add(alignment - 1) & !(alignment - 1);
        let constants =
            if program.constants_in_place(device).is_some() { 0 } else { program.constant_bytes() };
        let mut bytes = block(program.arena_bytes()).saturating_add(block(constants));
        for index in 0..program.kernel_count() {
            bytes = bytes.saturating_add(block(device.backend().kernel_home(&program.package(index)?)));
        }
        Ok(bytes)
    }

    fn ports(&self, section: Section) -> impl ExactSizeIterator<Item = Port<'a>> + Clone + use<'a> {
        let sections = self.sections;
        (0..sections.count(section)).map(move |index| Port::read(&sections, section, index))
    }

    fn dispatches(&self, section: Section) -> impl ExactSizeIterator<Item = Step<'a>> + Clone + use<'a> {
        let sections = self.sections;
        (0..sections.count(section)).map(move |index| Step::read(&sections, section, index))
    }

    fn constants(&self) -> &'a [u8] {
        self.sections.bytes(Section::Constants)
    }

    /// The constants, if this device can read them where they lie.
    fn constants_in_place(&self, device: &Device<impl Backend>) -> Option<&'static [u8]> {
        let [_, constants, _] = self.forever?;
        (device.is_software() && constants.as_ptr().addr().is_multiple_of(4)).then_some(constants)
    }

    /// One of its kernels. `index` is below [`kernel_count`](Self::kernel_count).
    #[doc(hidden)]
    pub fn package(&self, index: usize) -> Result<Package<'a>, PackageError> {
        let kernel = records::KernelSource::read(&self.sections, index);
        let package = match self.forever {
            Some([data, ..]) => Package::from_static(kernel.bytes.within(data).unwrap_or_default()),
            None => Package::parse(self.sections.data(kernel.bytes).unwrap_or_default()),
        }?;
        #[cfg(feature = "std")]
        let package = native::attach(package, kernel.kind);
        // SAFETY: whoever vouched for the program vouched for the packages in it.
        Ok(if self.trusted { unsafe { package.assume_trusted() } } else { package })
    }
}

impl fmt::Debug for Program<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("inputs", &fmt::from_fn(|f| f.debug_list().entries(self.inputs()).finish()))
            .field("outputs", &fmt::from_fn(|f| f.debug_list().entries(self.outputs()).finish()))
            .field("steps", &self.steps().len())
            .field("arena_bytes", &self.arena_bytes())
            .field("constant_bytes", &self.constant_bytes())
            .finish_non_exhaustive()
    }
}
