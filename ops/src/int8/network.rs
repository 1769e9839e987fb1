//! A model on a device.

use kernlet_core::backend::Backend;
use kernlet_core::{
    Arg, AsArg, Device, Element, Encoder, Error, Kernel, Package, Result, Tensor, TensorOptions,
};

use super::model::List;
use super::parts::{NOTHING, OP_NAMES, WEIGHTS};
use super::{Layer, Model, Port};
use crate::launch::{groups, require};

const DAMAGED: Error = Error::Operand("the model's parts do not belong together");

/// A kernel for each op, and on a host its long form after all of those.
const KERNELS: usize = OP_NAMES.len() * if cfg!(target_os = "none") { 1 } else { 2 };

/// A [`Model`] that is loaded: one tensor of activations, one of weights, and a kernel for each kind of op.
#[derive(Debug)]
pub struct Network {
    model: Model,
    plan: usize,
    arena: Tensor<u8>,
    /// The arena again, if the model has no weights.
    weights: Tensor<u8>,
    kernels: [Option<Kernel>; KERNELS],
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
    #[inline(never)]
    pub fn load(device: &Device<impl Backend>, model: &Model) -> Result<Self> {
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
        let mut network = Self { model: model.clone(), plan, arena, weights, kernels: [None; _] };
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
        Ok(network)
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

    /// Adds one of [`Model::layers`], to time it. It is right only when the layer before it was the last to run.
    #[inline(never)]
    pub fn run_layer(&self, encoder: &Encoder<'_, impl Backend>, index: usize) -> Result<()> {
        let layer @ Layer { result, dispatch, .. } = item(self.model.layers(), index)?;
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

    /// Zeroes its inputs and activations. After failed or cancelled work, it is of no use until this is done.
    pub fn reset(&self, encoder: &Encoder<'_, impl Backend>) -> Result<()> {
        encoder.fill(self.arena, 0)
    }

    /// Unloads it, once the work that uses it has finished.
    pub fn free(self, device: &Device<impl Backend>) -> Result<()> {
        let mut result = device.free(self.arena);
        if !self.model.weights.is_empty() {
            result = result.and(device.free(self.weights));
        }
        self.kernels.into_iter().flatten().fold(result, |result, kernel| result.and(device.free(kernel)))
    }

    #[cfg_attr(target_os = "none", allow(unused_variables, reason = "firmware has one form of each op"))]
    #[inline(always)]
    fn form(&self, device: &Device<impl Backend>, Layer { op, dispatch, .. }: &Layer) -> Form {
        let number = usize::from(op.number);
        #[cfg(not(target_os = "none"))]
        if let Some(long) = op.long
            && let Some(params) =
                self.model.params.get(dispatch.params[0] as usize..dispatch.params[1] as usize)
            && let Some(groups) = (long.groups)(params)
            && crate::long::cuts_loops(device)
        {
            return Form { number: OP_NAMES.len() + number, package: long.package, groups };
        }
        Form { number, package: op.package, groups: dispatch.groups as usize }
    }

    fn bytes(&self, slot: u16) -> Result<Tensor<u8>> {
        if slot == WEIGHTS {
            return Ok(self.weights);
        }
        let (offset, len) = self.place(slot)?;
        self.arena.place(offset, [len])
    }

    fn edge<T: Element>(&self, ports: &[Port], index: usize) -> Result<Tensor<T>> {
        let port = item(ports, index)?;
        if port.element != T::TYPE {
            return Err(Error::WrongElement { given: T::TYPE, expected: port.element });
        }
        self.arena.place(self.place(port.slot)?.0, port.shape())
    }

    fn place(&self, slot: u16) -> Result<(usize, usize)> {
        let slot = self.model.slots.get(usize::from(slot)).ok_or(DAMAGED)?;
        Ok((*slot.offsets.get(self.plan).ok_or(DAMAGED)? as usize, slot.bytes as usize))
    }
}

fn item<T>(items: &[T], index: usize) -> Result<&T> {
    items.get(index).ok_or(Error::OutOfBounds {
        start: index,
        end: index.saturating_add(1),
        len: items.len(),
    })
}
