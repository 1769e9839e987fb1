//! A network as data: its layers, their packed weights, and where each activation lies.

use core::fmt;
use core::ops::Deref;

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Error, Result};

use super::Port;
use super::commands::{Commands, DAMAGED, Generated};
use super::parts::{Dispatch, NOTHING, Op, PLANS, Slot, WEIGHTS};
use crate::launch::require;

/// Items that are in the program's image, or that were made at run time.
#[derive(Clone)]
pub enum List<T: 'static> {
    /// In the image.
    Static(&'static [T]),
    /// On the heap.
    #[cfg(feature = "std")]
    Shared(std::sync::Arc<[T]>),
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Static(items) => items,
            #[cfg(feature = "std")]
            Self::Shared(items) => items,
        }
    }
}

#[cfg(feature = "std")]
impl<T> From<std::vec::Vec<T>> for List<T> {
    fn from(items: std::vec::Vec<T>) -> Self {
        Self::Shared(items.into())
    }
}

/// As the constant expression that `Model::save` writes.
impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "List::Static(const {{ &{:?} }})", &**self)
    }
}

/// One dispatch or copy of a model. A reshape moves nothing, and has none.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub(super) name: &'static str,
    pub(super) op: &'static Op,
    pub(super) macs: u64,
    pub(super) result: Port,
    pub(super) dispatch: Dispatch,
}

impl Layer {
    /// What it does, such as `conv` or `softmax`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// How many products it sums.
    pub const fn macs(&self) -> u64 {
        self.macs
    }

    /// What it makes.
    pub const fn result(&self) -> &Port {
        &self.result
    }

    /// The [slots](Port::slot) of the activations that it reads.
    #[doc(hidden)]
    pub fn reads(&self) -> impl Iterator<Item = usize> {
        self.dispatch.reads.into_iter().filter(|slot| ![WEIGHTS, NOTHING].contains(slot)).map(usize::from)
    }
}

/// A network's layers and weights, with a plan for its activations. Clones share the weights.
#[derive(Clone)]
pub struct Model {
    pub(super) inputs: List<Port>,
    pub(super) outputs: List<Port>,
    pub(super) layers: List<Layer>,
    pub(super) params: List<u32>,
    pub(super) slots: List<Slot>,
    pub(super) weights: List<u8>,
    /// The size of the arena in each plan, or 0 for one that it lacks.
    pub(super) arena: [u32; PLANS],
    pub(super) scratch: u32,
    pub(super) reuses_input: bool,
    pub(super) command_slots: u8,
    pub(super) kernel_count: u16,
    /// For each plan, unless all layers are prebuilt and there is no state. Firmware has only the first.
    pub(super) commands: List<Commands>,
    pub(super) generated: Generated,
}

impl Model {
    /// What it takes.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// What it gives.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Its dispatches, in order.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Whether activations overwrite its inputs, so that those must be written anew for each run.
    pub const fn reuses_input(&self) -> bool {
        self.reuses_input
    }

    /// The bytes that its inputs, activations and outputs take on the software backend.
    ///
    /// That is the whole pool of firmware that runs an [included](crate::include_model) model.
    pub const fn activation_bytes(&self) -> usize {
        self.arena[0] as usize
    }

    /// The scratch memory with which it is fastest on a microcontroller. It gives the same bytes with less, or none.
    pub const fn scratch_bytes(&self) -> usize {
        self.scratch as usize
    }

    /// How many of a software device's `objects` it takes, and the length of the table for
    /// [`Network::load_in`](super::Network::load_in). It also takes two `tensors`.
    pub const fn kernel_count(&self) -> usize {
        self.kernel_count as usize
    }

    /// The fewest `commands` with which a device can run it: those of its largest layer.
    pub const fn command_slots(&self) -> usize {
        self.command_slots as usize
    }

    /// The bytes of its weights, biases, multipliers and tables.
    pub fn weight_bytes(&self) -> usize {
        self.weights.len()
    }

    /// The least pool in which a device like this one can load it.
    ///
    /// That includes the weights, unless they are static and the device is software.
    pub fn pool_bytes(&self, device: &Device<impl Backend>) -> Result<usize> {
        let limits = device.limits();
        // Software aligns to more than its limits only where the pool's size allows.
        let (alignment, weights) = match (device.is_software(), &self.weights) {
            (false, weights) => (device.alignment(), weights.len()),
            (true, weights) => {
                let alignment = limits.storage_alignment.max(limits.uniform_alignment).max(4) as usize;
                (alignment, if matches!(weights, List::Static(_)) { 0 } else { weights.len() })
            }
        };
        let block = |bytes: usize| (bytes + (alignment - 1)) & !(alignment - 1);
        let (plan, arena) = self.plan_for(device)?;
        Ok(block(arena) + block(weights) + self.code_bytes(device, plan, block)?)
    }

    /// The same model with its weights kept until the program ends, so that software reads them outside its pool.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn leak(self) -> Self {
        let List::Shared(bytes) = &self.weights else { return self };
        let words = std::vec![0u32; bytes.len() / 4].leak();
        bytemuck::cast_slice_mut(words).copy_from_slice(bytes);
        Self { weights: List::Static(bytemuck::cast_slice(words)), ..self }
    }

    /// What the device keeps in its pool of the kernels that are compiled at run time.
    #[cfg_attr(not(feature = "std"), allow(unused_variables, reason = "static kernels stay where they are"))]
    fn code_bytes(
        &self,
        device: &Device<impl Backend>,
        plan: usize,
        block: impl Fn(usize) -> usize,
    ) -> Result<usize> {
        #[cfg(feature = "std")]
        if let (Generated::Sources(_), Some(commands)) = (&self.generated, self.commands.get(plan)) {
            let mut bytes = 0;
            for kernel in commands.kernels().collect::<std::collections::BTreeSet<_>>() {
                self.generated.with_package(device, kernel, &mut |package| {
                    bytes += block(device.backend().kernel_home(package));
                    Ok(())
                })?;
            }
            return Ok(bytes);
        }
        Ok(0)
    }

    /// The offset of a slot in a plan's arena, and its bytes.
    pub(super) fn place(&self, plan: usize, slot: u16) -> Result<(usize, usize)> {
        let slot = self.slots.get(usize::from(slot)).ok_or(DAMAGED)?;
        Ok((*slot.offsets.get(plan).ok_or(DAMAGED)? as usize, slot.bytes as usize))
    }

    /// The number of the plan that suits the device, and the size of its arena.
    pub(super) fn plan_for(&self, device: &Device<impl Backend>) -> Result<(usize, usize)> {
        let alignment = device.limits().storage_alignment;
        let plan = alignment.max(4).trailing_zeros() as usize - 2;
        let bytes = self.arena.get(plan).ok_or(Error::BadAlignment(alignment as usize))?;
        require(*bytes > 0, "a model in bands runs only in software")?;
        Ok((plan, *bytes as usize))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .field("layers", &self.layers.len())
            .field("activation_bytes", &self.activation_bytes())
            .field("weight_bytes", &self.weight_bytes())
            .finish_non_exhaustive()
    }
}
