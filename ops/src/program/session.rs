//! A program on a device.

use core::fmt;

use kernlet_core::backend::Backend;
use kernlet_core::{
    Arg, AsArg, Device, Element, ElementType, Encoder, Error, Grid, Kernel, MAX_BINDINGS, Result, Setting,
    Tensor, TensorOptions, Usage,
};

use super::records::{Buffer, element};
use super::sections::Section;
use super::{Port, Program, Step};
use crate::launch::extent;

/// A [`Program`] that is loaded: one tensor for its arena, one for its constants, and its kernels.
///
/// Its state lasts from one run to the next. Dropping it frees nothing: see [`Session::free`].
pub struct Session<'a> {
    program: Program<'a>,
    arena: Tensor<u8>,
    constants: Option<Tensor<u8>>,
    kernels: Kernels<'a>,
    /// The bytes of each input that has been bound, by its number.
    #[cfg(feature = "std")]
    bound: std::collections::BTreeMap<usize, Tensor<u8>>,
}

/// One handle for each of the program's kernels.
enum Kernels<'a> {
    Lent(&'a mut [Option<Kernel>]),
    #[cfg(feature = "std")]
    Owned(std::vec::Vec<Option<Kernel>>),
}

impl Kernels<'_> {
    fn handles(&self) -> &[Option<Kernel>] {
        match self {
            Self::Lent(handles) => handles,
            #[cfg(feature = "std")]
            Self::Owned(handles) => handles,
        }
    }

    fn handles_mut(&mut self) -> &mut [Option<Kernel>] {
        match self {
            Self::Lent(handles) => handles,
            #[cfg(feature = "std")]
            Self::Owned(handles) => handles,
        }
    }
}

impl<'a> Session<'a> {
    /// Takes [`Program::pool_bytes`] of the device's pool and [`Program::kernel_count`] of its `objects`, and
    /// queues a [`reset`](Self::reset). If it fails, it has taken nothing.
    #[cfg(feature = "std")]
    pub fn load(device: &Device<impl Backend>, program: &Program<'a>) -> Result<Self> {
        let program = &program.for_device(device);
        Self::load_with(device, program, Kernels::Owned(std::vec![None; program.kernel_count()]))
    }

    /// Like `load`, with no heap: the handles go in `kernels`, which holds at least [`Program::kernel_count`].
    pub fn load_in(
        device: &Device<impl Backend>,
        program: &Program<'a>,
        kernels: &'a mut [Option<Kernel>],
    ) -> Result<Self> {
        let program = &program.for_device(device);
        let count = program.kernel_count();
        let room = count.min(kernels.len());
        let kernels = kernels.get_mut(..room).unwrap_or_default();
        extent("the length of the table of kernels", kernels.len(), count)?;
        kernels.fill(None);
        Self::load_with(device, program, Kernels::Lent(kernels))
    }

    /// What it was loaded from, in the version [for its device](Program::for_device).
    pub const fn program(&self) -> &Program<'a> {
        &self.program
    }

    /// Has the runs that are added from now on read a [bound input](Port::is_bound) from the start of `tensor`.
    ///
    /// Bundles keep the tensor that they were recorded with, so record one for each of a camera's buffers.
    #[cfg(feature = "std")]
    pub fn bind<T: Element>(&mut self, index: usize, tensor: Tensor<T>) -> Result<()> {
        let port = self.port(Section::Inputs, index)?;
        crate::launch::require(
            port.is_bound(),
            "only an input that the graph made with `bound_input` can be bound",
        )?;
        let (bytes, needed) = (tensor.cast::<u8>()?, port.bytes());
        if bytes.len() < needed {
            return Err(Error::BufferTooShort { size: bytes.len(), needed });
        }
        self.bound.insert(index, bytes.view(0, [needed])?);
        Ok(())
    }

    /// For tools: binds a new tensor, which nothing frees, to each bound input.
    #[cfg(feature = "std")]
    #[doc(hidden)]
    pub fn bind_new(&mut self, device: &Device<impl Backend>) -> Result<()> {
        let mut ports = self.program.inputs().enumerate().filter(|(_, port)| port.is_bound());
        ports.try_for_each(|(index, port)| self.bind(index, device.tensor::<u8>([port.bytes()])?))
    }

    #[cfg(feature = "std")]
    fn bound(&self, index: usize) -> Result<Tensor<u8>> {
        self.bound
            .get(&index)
            .copied()
            .ok_or(Error::Operand("an input has no tensor yet: give it one with `Session::bind`"))
    }

    /// The tensor of one of [`Program::inputs`], for the host or another kernel to write.
    pub fn input<T: Element>(&self, index: usize) -> Result<Tensor<T>> {
        let port = self.port(Section::Inputs, index)?;
        #[cfg(feature = "std")]
        if port.is_bound() && port.element() == T::TYPE {
            return self.bound(index)?.cast()?.reshape(port.shape());
        }
        self.typed(&port)
    }

    /// The tensor of one of [`Program::outputs`]. It lasts until the next run.
    pub fn output<T: Element>(&self, index: usize) -> Result<Tensor<T>> {
        self.typed(&self.port(Section::Outputs, index)?)
    }

    /// An input as a row of bytes, whatever its elements are.
    pub fn input_bytes(&self, index: usize) -> Result<Tensor<u8>> {
        let port = self.port(Section::Inputs, index)?;
        #[cfg(feature = "std")]
        if port.is_bound() {
            return self.bound(index);
        }
        self.arena.place(port.offset(), [port.bytes()])
    }

    /// An output as a row of bytes, whatever its elements are.
    pub fn output_bytes(&self, index: usize) -> Result<Tensor<u8>> {
        self.port(Section::Outputs, index).and_then(|port| self.arena.place(port.offset(), [port.bytes()]))
    }

    /// Adds one run. It allocates nothing, and may be recorded in a bundle.
    pub fn run(&self, encoder: &Encoder<'_, impl Backend>) -> Result<()> {
        #[cfg(feature = "std")]
        return super::native::joined(&self.program).try_for_each(|(step, recipes)| match recipes {
            Some(words) => self.dispatch_with(encoder, &step, bytemuck::bytes_of(&words)),
            None => self.dispatch(encoder, &step),
        });
        #[cfg(not(feature = "std"))]
        self.program.steps().try_for_each(|step| self.dispatch(encoder, &step))
    }

    /// Adds one of [`Program::steps`], to time it. It is right only when the step before it was the last to run.
    pub fn run_step(&self, encoder: &Encoder<'_, impl Backend>, index: usize) -> Result<()> {
        self.require(Section::Steps, index)?;
        self.dispatch(encoder, &Step::read(&self.program.sections, Section::Steps, index))
    }

    /// Zeroes its inputs and outputs, and gives its state its first values.
    ///
    /// After failed or cancelled work, it is of no use until this is done.
    pub fn reset(&self, encoder: &Encoder<'_, impl Backend>) -> Result<()> {
        encoder.fill(self.arena, 0)?;
        self.initialise_state(encoder)
    }

    /// Unloads it, once the work that uses it has finished.
    pub fn free(self, device: &Device<impl Backend>) -> Result<()> {
        let tensors =
            [Some(self.arena), self.constants].into_iter().flatten().map(|tensor| device.free(tensor));
        let kernels = self.kernels.handles().iter().flatten().map(|&kernel| device.free(kernel));
        tensors.chain(kernels).fold(Ok(()), Result::and)
    }

    fn load_with(device: &Device<impl Backend>, program: &Program<'a>, kernels: Kernels<'a>) -> Result<Self> {
        #[cfg(feature = "std")]
        program.check_native(device)?;
        check_alignment(program, device.limits().storage_alignment as usize)?;
        let (asked, stats) = (program.pool_bytes(device)?, device.pool_stats());
        let free = stats.size - stats.used;
        if asked > free {
            return Err(Error::OutOfMemory { asked, free, largest_gap: stats.largest_gap });
        }
        let arena = device.tensor_with([program.arena_bytes()], &TensorOptions::labelled("arena"))?;
        let mut session = Self {
            program: *program,
            arena,
            constants: None,
            kernels,
            #[cfg(feature = "std")]
            bound: Default::default(),
        };
        let loaded = session
            .load_constants(device)
            .and_then(|()| session.load_kernels(device))
            .and_then(|()| session.initialise_state(&device.encoder()));
        match loaded {
            Ok(()) => Ok(session),
            Err(error) => {
                _ = session.free(device);
                Err(error)
            }
        }
    }

    fn load_constants(&mut self, device: &Device<impl Backend>) -> Result<()> {
        let bytes = self.program.constants();
        if bytes.is_empty() {
            return Ok(());
        }
        if let Some(bytes) = self.program.constants_in_place(device) {
            return device.tensor_static(bytes).map(|tensor| self.constants = Some(tensor));
        }
        let options = TensorOptions::labelled("constants").usage(Usage::READ_ONLY | Usage::COPY_DST);
        device.write(*self.constants.insert(device.tensor_with([bytes.len()], &options)?), bytes)
    }

    fn load_kernels(&mut self, device: &Device<impl Backend>) -> Result<()> {
        let count = self.program.kernel_count();
        for (index, handle) in self.kernels.handles_mut().iter_mut().enumerate() {
            *handle = Some(device.load(&self.program.package(index)?).map_err(|error| match error {
                Error::Full { setting: setting @ Setting::Objects, capacity } => {
                    let (min, max) = (capacity + (count - index), u16::MAX.into());
                    Error::BadSetting { setting, value: capacity, min, max }
                }
                other => other,
            })?);
        }
        Ok(())
    }

    fn initialise_state(&self, encoder: &Encoder<'_, impl Backend>) -> Result<()> {
        self.program.dispatches(Section::Resets).try_for_each(|step| self.dispatch(encoder, &step))
    }

    fn dispatch(&self, encoder: &Encoder<'_, impl Backend>, step: &Step<'_>) -> Result<()> {
        self.dispatch_with(encoder, step, self.program.sections.data(step.params()).unwrap_or_default())
    }

    #[inline(never)]
    fn dispatch_with(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        step: &Step<'_>,
        params: &[u8],
    ) -> Result<()> {
        const FOREIGN: Error = Error::Operand("a step of the program does not suit its kernel");
        let kernel = self.kernels.handles().get(step.kernel()).copied().flatten().ok_or(FOREIGN)?;
        let mut tensors = [self.arena; MAX_BINDINGS];
        let tensors = tensors.get_mut(..step.buffers().len()).ok_or(FOREIGN)?;
        for (tensor, index) in tensors.iter_mut().zip(step.buffers()) {
            *tensor = self.buffer(index)?;
        }
        let mut args = [Arg::bytes(params); MAX_BINDINGS];
        args.iter_mut().zip(&*tensors).for_each(|(arg, tensor)| *arg = tensor.as_arg());
        let args = args.get(..tensors.len() + usize::from(!params.is_empty())).ok_or(FOREIGN)?;
        encoder.run(kernel, args, Grid::groups(step.groups()))
    }

    fn buffer(&self, index: usize) -> Result<Tensor<u8>> {
        let Buffer { space, element_code, bytes } = Buffer::read(&self.program.sections, index);
        #[cfg(feature = "std")]
        if let Some(input) = space.checked_sub(Buffer::INPUTS) {
            // A binding takes in the padding of its last word by itself.
            let whole = self.bound(input as usize)?;
            let part = whole.slice(bytes.start..bytes.end().min(whole.len()))?;
            return Ok(part.bound_as(element(element_code).unwrap_or(ElementType::U8)));
        }
        // Where there are no constants, a buffer of them is empty, as a view of the arena can be too.
        let whole = self.constants.filter(|_| space == Buffer::CONSTANTS).unwrap_or(self.arena);
        Ok(whole
            .place::<u8>(bytes.start, [bytes.len])?
            .bound_as(element(element_code).unwrap_or(ElementType::U8)))
    }

    fn port(&self, section: Section, index: usize) -> Result<Port<'a>> {
        self.require(section, index).map(|()| Port::read(&self.program.sections, section, index))
    }

    fn typed<T: Element>(&self, port: &Port<'_>) -> Result<Tensor<T>> {
        if port.element() != T::TYPE {
            return Err(Error::WrongElement { given: T::TYPE, expected: port.element() });
        }
        self.arena.place(port.offset(), port.shape())
    }

    fn require(&self, section: Section, index: usize) -> Result<()> {
        let len = self.program.sections.count(section);
        if index < len {
            Ok(())
        } else {
            Err(Error::OutOfBounds { start: index, end: index.saturating_add(1), len })
        }
    }
}

/// Refuses a program that was planned for a device with a smaller alignment, before any of it has run.
fn check_alignment(program: &Program<'_>, alignment: usize) -> Result<()> {
    (0..program.sections.count(Section::Buffers)).try_for_each(|index| {
        let value = Buffer::read(&program.sections, index).bytes.start;
        if value & (alignment - 1) == 0 { Ok(()) } else { Err(Error::Unaligned { value, alignment }) }
    })
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("program", &self.program).finish_non_exhaustive()
    }
}
