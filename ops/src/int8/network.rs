//! A model on a device.

use kernlet_core::backend::Backend;
use kernlet_core::{
    Arg, AsArg, Device, Element, Encoder, Error, Kernel, Package, Result, Tensor, TensorOptions,
};

use super::commands::{Command, Commands, DAMAGED};
use super::model::List;
use super::parts::{COMMAND, NOTHING, OP_NAMES, WEIGHTS};
use super::{Inference, Layer, Model, Port};
use crate::launch::{extent, groups, require};

/// A kernel for each op, and on a host its long form after all of those.
const KERNELS: usize = OP_NAMES.len() * if cfg!(target_os = "none") { 1 } else { 2 };

/// Where [`Network::load`] keeps the handles of generated kernels. Without a heap it has no room for them.
#[cfg(feature = "std")]
type Handles = std::vec::Vec<Option<Kernel>>;
#[cfg(not(feature = "std"))]
type Handles = [Option<Kernel>; 0];

/// A [`Model`] that is loaded: one tensor of activations and state, one of weights, and its kernels.
///
/// `K` is the table that [`load_in`](Self::load_in) was given.
#[derive(Debug)]
pub struct Network<K = Handles> {
    model: Model,
    plan: usize,
    arena: Tensor<u8>,
    /// The arena again, if the model has no weights.
    weights: Tensor<u8>,
    kernels: [Option<Kernel>; KERNELS],
    generated: K,
}

/// The kernel that runs a layer on a device.
struct Form {
    /// Its place among a network's kernels.
    number: usize,
    package: fn() -> Result<Package<'static>>,
    groups: usize,
}

impl Network {
    /// Takes [`Model::pool_bytes`] of the device's pool. If it fails, it has taken nothing.
    ///
    /// Without `std`, a model that has generated kernels or state needs [`load_in`](Self::load_in).
    #[inline]
    pub fn load(device: &Device<impl Backend>, model: &Model) -> Result<Self> {
        #[cfg(feature = "std")]
        let kernels = std::vec![None; if model.commands.is_empty() { 0 } else { model.kernel_count() }];
        #[cfg(not(feature = "std"))]
        let kernels = [];
        Self::load_in(device, model, kernels)
    }
}

impl<K: AsRef<[Option<Kernel>]> + AsMut<[Option<Kernel>]>> Network<K> {
    /// A network with no table links none of the code for commands.
    const HAS_TABLE: bool = size_of::<K>() > 0;

    /// Loads any model with no heap. `kernels` is a table for its handles: `[None; MODEL.kernel_count()]`.
    #[inline(never)]
    pub fn load_in(device: &Device<impl Backend>, model: &Model, mut kernels: K) -> Result<Self> {
        if !model.commands.is_empty() {
            require(Self::HAS_TABLE, "the model needs `load_in`")?;
            extent(
                "the length of the table of kernels",
                kernels.as_ref().len().min(model.kernel_count()),
                model.kernel_count(),
            )?;
        }
        kernels.as_mut().fill(None);
        let (plan, bytes) = model.plan_for(device)?;
        let (asked, stats) = (model.pool_bytes(device)?, device.pool_stats());
        let free = stats.size - stats.used;
        if asked > free {
            return Err(Error::OutOfMemory { asked, free, largest_gap: stats.largest_gap });
        }
        let arena = device.tensor_with([bytes], &TensorOptions::labelled("activations"))?;
        let weights = match &model.weights {
            weights if weights.is_empty() => Ok(arena),
            List::Static(bytes) => device.tensor_static(bytes),
            #[cfg(feature = "std")]
            List::Shared(bytes) => device.tensor_from(bytes),
        };
        let weights = weights.inspect_err(|_| _ = device.free(arena))?;
        let mut network =
            Self { model: model.clone(), plan, arena, weights, kernels: [None; _], generated: kernels };
        for layer in model.layers() {
            let Form { number, package, .. } = network.form(device, layer);
            if let Some(kernel @ None) = network.kernels.get_mut(number) {
                match package().and_then(|package| device.load(&package)) {
                    Ok(loaded) => *kernel = Some(loaded),
                    Err(error) => {
                        _ = network.free(device);
                        return Err(error);
                    }
                }
            }
        }
        if Self::HAS_TABLE
            && let Err(error) = network.load_commands(device)
        {
            _ = network.free(device);
            return Err(error);
        }
        Ok(network)
    }

    fn load_commands(&mut self, device: &Device<impl Backend>) -> Result<()> {
        if self.model.commands.is_empty() {
            return Ok(());
        }
        let commands = self.model.commands.get(self.plan).ok_or(Error::BadAlignment(4 << self.plan))?;
        for kernel in commands.kernels() {
            if let handle @ None = self.generated.as_mut().get_mut(kernel).ok_or(DAMAGED)? {
                let mut load =
                    |package: &Package<'_>| device.load(package).map(|loaded| *handle = Some(loaded));
                self.model.generated.with_package(device, kernel, &mut load)?;
            }
        }
        self.initialise_state(&device.encoder())
    }

    /// What it was loaded from.
    pub const fn model(&self) -> &Model {
        &self.model
    }

    /// The tensor of one of [`Model::inputs`], for the host or another kernel to write.
    pub fn input<T: Element>(&self, index: usize) -> Result<Tensor<T>> {
        self.edge(self.model.inputs(), index)
    }

    /// The tensor of one of [`Model::outputs`]. It lasts until the next run, or in a model that
    /// [reuses its input](Model::reuses_input), until that is written.
    pub fn output<T: Element>(&self, index: usize) -> Result<Tensor<T>> {
        self.edge(self.model.outputs(), index)
    }

    /// An input as a row of bytes, whatever its elements are.
    pub fn input_bytes(&self, index: usize) -> Result<Tensor<u8>> {
        self.bytes(item(self.model.inputs(), index)?.slot)
    }

    /// An output as a row of bytes, whatever its elements are.
    pub fn output_bytes(&self, index: usize) -> Result<Tensor<u8>> {
        self.bytes(item(self.model.outputs(), index)?.slot)
    }

    /// Adds one inference, which leaves the inputs as they are. A model that would not is refused.
    pub fn run(&self, encoder: &Encoder<'_, impl Backend>) -> Result<()> {
        let rule = "this model overwrites its input, so run it with `feed_and_run`";
        require(!self.model.reuses_input, rule)?;
        self.feed_and_run(encoder, || Ok(()))
    }

    /// Calls `feed`, which must write every input, and then adds one inference.
    ///
    /// For a bundle, `feed` records the copy or the kernel that does so, so that each replay has its input.
    pub fn feed_and_run(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        feed: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        feed()?;
        (0..self.model.layers.len()).try_for_each(|index| self.run_layer(encoder, index))
    }

    /// Calls `feed`, as [`feed_and_run`](Self::feed_and_run) does, and starts an inference that never blocks.
    pub fn start<'a, B: Backend>(
        &'a self,
        device: &'a Device<B>,
        feed: impl FnOnce() -> Result<()>,
    ) -> Result<Inference<'a, B, K>> {
        feed().map(|()| Inference::new(self, device))
    }

    /// Adds one of [`Model::layers`], to time it. It is right only when the layer before it was the last to run.
    #[inline(never)]
    pub fn run_layer(&self, encoder: &Encoder<'_, impl Backend>, index: usize) -> Result<()> {
        let layer @ Layer { result, dispatch, .. } = item(self.model.layers(), index)?;
        if Self::HAS_TABLE && core::ptr::eq(layer.op, &COMMAND) {
            let command = self.commands().and_then(|commands| commands.layers.get(dispatch.groups as usize));
            return self.add(encoder, command.ok_or(DAMAGED)?);
        }
        let form = self.form(encoder.device(), layer);
        let kernel = self.kernels.get(form.number).copied().flatten().ok_or(DAMAGED)?;
        let [start, end] = dispatch.params.map(|word| word as usize);
        let params = Arg::bytes(bytemuck::cast_slice(self.model.params.get(start..end).ok_or(DAMAGED)?));
        let [first, second] = dispatch.reads;
        let (x, y) = (self.bytes(first)?, self.bytes(result.slot)?);
        let other = self.bytes(if second == NOTHING { first } else { second })?;
        let args = [x.as_arg(), other.as_arg(), y.as_arg(), params];
        let args = if second == NOTHING { &args[1..] } else { &args[..] };
        encoder.run(kernel, args, groups(form.groups))
    }

    /// Zeroes its inputs and activations, and gives its state its first values.
    ///
    /// After failed or cancelled work, it is of no use until this is done.
    pub fn reset(&self, encoder: &Encoder<'_, impl Backend>) -> Result<()> {
        encoder.fill(self.arena, 0)?;
        if Self::HAS_TABLE { self.initialise_state(encoder) } else { Ok(()) }
    }

    /// Unloads it, once the work that uses it has finished.
    pub fn free(self, device: &Device<impl Backend>) -> Result<()> {
        let mut result = device.free(self.arena);
        if !self.model.weights.is_empty() {
            result = result.and(device.free(self.weights));
        }
        let free = |result: Result<()>, &kernel: &Kernel| result.and(device.free(kernel));
        let result = self.kernels.iter().flatten().fold(result, free);
        if Self::HAS_TABLE { self.generated.as_ref().iter().flatten().fold(result, free) } else { result }
    }

    fn commands(&self) -> Option<&Commands> {
        self.model.commands.get(self.plan)
    }

    fn initialise_state(&self, encoder: &Encoder<'_, impl Backend>) -> Result<()> {
        let resets = self.commands().map_or(&[][..], |commands| &commands.resets);
        resets.iter().try_for_each(|command| self.add(encoder, command))
    }

    fn add(&self, encoder: &Encoder<'_, impl Backend>, command: &Command) -> Result<()> {
        command.add_to(encoder, [&self.arena, &self.weights], self.generated.as_ref())
    }

    #[cfg_attr(target_os = "none", allow(unused_variables, reason = "firmware has one form of each op"))]
    #[inline(always)]
    fn form(&self, device: &Device<impl Backend>, Layer { op, dispatch, .. }: &Layer) -> Form {
        let number = usize::from(op.number);
        #[cfg(not(target_os = "none"))]
        if let Some(params) = self.model.params.get(dispatch.params[0] as usize..dispatch.params[1] as usize)
        {
            if let Some(long) = op.long
                && let Some(groups) = (long.groups)(params)
                && crate::long::cuts_loops(device)
            {
                return Form { number: OP_NAMES.len() + number, package: long.package, groups };
            }
            if let Some((package, groups)) = super::team::form(device, op, params) {
                return Form { number, package, groups };
            }
        }
        Form { number, package: op.package, groups: dispatch.groups as usize }
    }

    fn bytes(&self, slot: u16) -> Result<Tensor<u8>> {
        if slot == WEIGHTS {
            return Ok(self.weights);
        }
        let (offset, len) = self.model.place(self.plan, slot)?;
        self.arena.place(offset, [len])
    }

    fn edge<T: Element>(&self, ports: &[Port], index: usize) -> Result<Tensor<T>> {
        let port = typed_port::<T>(ports, index)?;
        self.arena.place(self.model.place(self.plan, port.slot)?.0, port.shape())
    }
}

/// One of a model's inputs or outputs, if it holds `T`.
pub(super) fn typed_port<T: Element>(ports: &[Port], index: usize) -> Result<&Port> {
    let port = item(ports, index)?;
    if port.element == T::TYPE {
        Ok(port)
    } else {
        Err(Error::WrongElement { given: T::TYPE, expected: port.element })
    }
}

pub(super) fn item<T>(items: &[T], index: usize) -> Result<&T> {
    items.get(index).ok_or(Error::OutOfBounds {
        start: index,
        end: index.saturating_add(1),
        len: items.len(),
    })
}
