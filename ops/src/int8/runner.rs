//! Runs a model over borrowed memory, with no device, queue or lock.
#![allow(unsafe_code, reason = "lends parts of the arena to each dispatch")]

use core::cell::Cell;
use core::ops::Range;

use kernlet_core::backend::Step;
use kernlet_core::{Element, Error, MAX_BINDINGS, Package, Result};
use kernlet_soft::native::{Buffer as Argument, Dispatch, Progress, in_slices};

use super::commands::{Buffer, Command, DAMAGED, Generated};
use super::network::{item, typed_port};
use super::parts::{COMMAND, NOTHING, WEIGHTS};
use super::{Layer, Model};
use crate::launch::require;

/// A [`Model`] that the caller drives. It masks no interrupt, and gives the bytes that a [`Network`](super::Network) gives.
///
/// A model with generated kernels must come from [`include_model!`](crate::include_model), which has their native code.
///
/// ```
/// use kernlet_core::ElementType;
/// use kernlet_ops::int8::{Builder, Fused, Quantisation, Runner, Window};
///
/// let mut builder = Builder::new();
/// let x = builder.input(ElementType::I8, &[1, 2, 2, 1], Quantisation::new(0.5, 0))?;
/// let y = builder.max_pool(x, [2, 2], Window::VALID, Fused::None)?;
/// let model = builder.finish(&[y])?;
///
/// let mut arena = vec![0; model.activation_bytes() / 4];
/// let mut runner = Runner::new(&model, &mut arena, &mut [])?;
/// runner.input::<i8>(0)?.copy_from_slice(&[3, -1, 7, 2]);
/// while !runner.step(10_000)? {}
/// assert_eq!(runner.output::<i8>(0)?, [7]);
/// # Ok::<(), kernlet_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Runner<'a> {
    model: &'a Model,
    arena: &'a mut [u32],
    scratch: &'a mut [u32],
    /// The layer that an inference has come to, and how far it is in that.
    layer: Option<usize>,
    progress: Progress,
    has_failed: bool,
    /// A bit for each of the first inputs that a run has overwritten.
    stale_inputs: u32,
    has_outputs: bool,
}

impl<'a> Runner<'a> {
    /// `arena` has at least [`Model::activation_bytes`], and `scratch` is fastest with [`Model::scratch_bytes`].
    pub fn new(model: &'a Model, arena: &'a mut [u32], scratch: &'a mut [u32]) -> Result<Self> {
        let (asked, free) = (model.activation_bytes(), size_of_val(arena));
        let arena =
            arena.get_mut(..asked / 4).ok_or(Error::OutOfMemory { asked, free, largest_gap: free })?;
        // A small processor would need a routine to move a runner that has been borrowed.
        Runner::over(model, arena, scratch).reset()?;
        Ok(Self::over(model, arena, scratch))
    }

    #[inline(always)]
    const fn over(model: &'a Model, arena: &'a mut [u32], scratch: &'a mut [u32]) -> Self {
        let progress = Progress::NONE;
        Self {
            model,
            arena,
            scratch,
            layer: None,
            progress,
            has_failed: false,
            stale_inputs: 0,
            has_outputs: false,
        }
    }

    /// Gives up any inference, zeroes the inputs, and gives the state its first values.
    pub fn reset(&mut self) -> Result<()> {
        (self.layer, self.progress, self.has_failed, self.stale_inputs, self.has_outputs) =
            (None, Progress::NONE, false, 0, false);
        self.arena.fill(0);
        for command in self.model.commands.first().map_or(&[][..], |commands| &commands.resets) {
            while self.step_command(command, u32::MAX)? == Step::Again {}
        }
        Ok(())
    }

    /// The elements of an input, to write between inferences. A model that [reuses](Model::reuses_input) it needs them all.
    pub fn input<T: Element>(&mut self, index: usize) -> Result<&mut [T]> {
        typed_port::<T>(self.model.inputs(), index)?;
        bytemuck::try_cast_slice_mut(self.input_bytes(index)?).map_err(|_| MISALIGNED)
    }

    /// The elements of an output of the last inference. In a model that reuses its input, they last until that is written.
    pub fn output<T: Element>(&self, index: usize) -> Result<&[T]> {
        typed_port::<T>(self.model.outputs(), index)?;
        bytemuck::try_cast_slice(self.output_bytes(index)?).map_err(|_| MISALIGNED)
    }

    /// An input as bytes, whatever its elements are.
    pub fn input_bytes(&mut self, index: usize) -> Result<&mut [u8]> {
        let bytes = self.bytes(item(self.model.inputs(), index)?)?;
        require(self.layer.is_none(), "an inference is under way: finish it, or reset the runner")?;
        self.stale_inputs &= !1u32.unbounded_shl(index as u32);
        self.has_outputs &= !self.model.reuses_input;
        bytemuck::cast_slice_mut(self.arena).get_mut(bytes).ok_or(DAMAGED)
    }

    /// An output as bytes, whatever its elements are.
    pub fn output_bytes(&self, index: usize) -> Result<&[u8]> {
        let bytes = self.bytes(item(self.model.outputs(), index)?)?;
        require(self.has_outputs, "the outputs are not those of a finished inference")?;
        bytemuck::cast_slice(self.arena).get(bytes).ok_or(DAMAGED)
    }

    /// Starts an inference or goes on with it, and says whether it has finished.
    ///
    /// A step ends with its layer, or with the workgroup in which it passes about so many instructions. After an error,
    /// each step gives [`Error::Poisoned`] until a [`reset`](Self::reset).
    pub fn step(&mut self, instructions: u32) -> Result<bool> {
        if self.has_failed {
            return Err(Error::Poisoned);
        }
        let (model, rule) =
            (self.model, "this model overwrites its inputs, so write each before every inference");
        require(self.stale_inputs == 0, rule)?;
        let mut index = self.layer.unwrap_or(0);
        (self.layer, self.has_outputs) = (Some(index), false);
        if let Some(layer) = model.layers.get(index) {
            let step = self.step_layer(layer, instructions).inspect_err(|_| self.has_failed = true)?;
            index += usize::from(step == Step::Done);
        }
        self.has_outputs = index >= model.layers.len();
        self.layer = (!self.has_outputs).then_some(index);
        if self.has_outputs && model.reuses_input {
            self.stale_inputs = !u32::MAX.unbounded_shl(model.inputs.len() as u32);
        }
        Ok(self.has_outputs)
    }

    /// Runs an inference to its end.
    pub fn run(&mut self) -> Result<()> {
        while !self.step(u32::MAX)? {}
        Ok(())
    }

    /// The same on any executor, which runs its other tasks after each [`step`](Self::step).
    pub async fn run_async(&mut self, instructions: u32) -> Result<()> {
        in_slices(|| self.step(instructions)).await
    }

    fn bytes(&self, port: &super::Port) -> Result<Range<usize>> {
        let (start, _) = self.model.place(0, port.slot)?;
        Ok(start..start.saturating_add(port.elements().saturating_mul(port.element.size())))
    }

    fn step_layer(&mut self, Layer { op, result, dispatch, .. }: &Layer, instructions: u32) -> Result<Step> {
        let model = self.model;
        if core::ptr::eq(*op, &COMMAND) {
            let command =
                model.commands.first().and_then(|commands| commands.layers.get(dispatch.groups as usize));
            return self.step_command(command.ok_or(DAMAGED)?, instructions);
        }
        let buffer = |slot: u16| {
            let in_weights = slot == WEIGHTS;
            let (start, bytes) = if in_weights { (0, model.weights.len()) } else { model.place(0, slot)? };
            let (start, bytes) = (start as u32, (bytes as u32).wrapping_add(3) & !3);
            Ok::<_, Error>(Buffer { in_weights, element: result.element, start, bytes })
        };
        let [first, second] = dispatch.reads;
        let buffers =
            [buffer(first)?, buffer(if second == NOTHING { first } else { second })?, buffer(result.slot)?];
        let buffers = if second == NOTHING { &buffers[1..] } else { &buffers[..] };
        let params =
            model.params.get(dispatch.params[0] as usize..dispatch.params[1] as usize).ok_or(DAMAGED)?;
        self.step_kernel(&(op.package)()?, buffers, params, [dispatch.groups, 1, 1], instructions)
    }

    fn step_command(&mut self, command: &Command, instructions: u32) -> Result<Step> {
        let (model, arena) = (self.model, Cell::from_mut(&mut *self.arena).as_slice_of_cells());
        let in_arena = |buffer: &Buffer| arena.get(words(buffer)).ok_or(DAMAGED);
        match command {
            Command::Fill(to, byte) => {
                in_arena(to)?.iter().for_each(|word| word.set(u32::from(*byte) * 0x0101_0101))
            }
            Command::Copy(from, to) if from.in_weights => {
                let from = model.weights.as_chunks().0.get(words(from)).ok_or(DAMAGED)?;
                in_arena(to)?.iter().zip(from).for_each(|(to, from)| to.set(u32::from_le_bytes(*from)));
            }
            Command::Copy(from, to) => {
                in_arena(to)?.iter().zip(in_arena(from)?).for_each(|(to, from)| to.set(from.get()))
            }
            Command::Run { kernel, groups, buffers, params } => {
                #[allow(irrefutable_let_patterns, reason = "without `std` every model is an included one")]
                let Generated::Static(packages) = &model.generated else {
                    return Err(Error::Operand(
                        "a model with generated kernels needs a device, unless it is included",
                    ));
                };
                let package = packages.get(usize::from(*kernel)).ok_or(DAMAGED)?()?;
                return self.step_kernel(&package, buffers, params, *groups, instructions);
            }
        }
        Ok(Step::Done)
    }

    #[inline(never)]
    fn step_kernel(
        &mut self,
        package: &Package<'_>,
        buffers: &[Buffer],
        params: &[u32],
        [x, y, z]: [u32; 3],
        instructions: u32,
    ) -> Result<Step> {
        let count = buffers.len() + usize::from(!params.is_empty());
        let arena = (self.arena.as_mut_ptr().cast::<u8>(), size_of_val(self.arena));
        let weights = (self.model.weights.as_ptr().cast_mut(), self.model.weights.len());
        // SAFETY: the parameters are borrowed, and not written.
        let last =
            |_| unsafe { Argument::raw(params.as_ptr().cast_mut().cast(), size_of_val(params), false) };
        let mut arguments: [_; MAX_BINDINGS] = core::array::from_fn(last);
        for (argument, &Buffer { in_weights, start, bytes, .. }) in arguments.iter_mut().zip(buffers) {
            let (whole, len) = if in_weights { weights } else { arena };
            (start as usize).checked_add(bytes as usize).filter(|&end| end <= len).ok_or(DAMAGED)?;
            // SAFETY: the bytes lie in the weights, which are not written, or in the arena, which this borrows alone.
            *argument = unsafe { Argument::raw(whole.add(start as usize), bytes as usize, !in_weights) };
        }
        let (arguments, groups) =
            (arguments.get_mut(..count).ok_or(DAMAGED)?, [x as usize, y as usize, z as usize]);
        let mut dispatch = Dispatch::as_compiled(package, arguments, groups, self.scratch)?;
        dispatch.step_from(&mut self.progress, instructions)
    }
}

const MISALIGNED: Error = Error::Operand("the arena must start at a multiple of the size of the elements");

fn words(buffer: &Buffer) -> Range<usize> {
    let start = buffer.start as usize / 4;
    start..start + buffer.bytes as usize / 4
}
