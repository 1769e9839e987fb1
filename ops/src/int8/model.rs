//! A network as data: its layers, their packed weights, and where each activation lies.

use core::fmt;
use core::ops::Deref;

use kernlet_core::backend::Backend;
use kernlet_core::{Device, Error, Result};

use super::Port;
use super::parts::{Dispatch, NOTHING, Op, PLANS, Slot, WEIGHTS};

/// Items that are in the program's image, or that were made at run time.
#[derive(Clone)]
pub(super) enum List<T: 'static> {
    Static(&'static [T]),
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

/// One dispatch of a model. A reshape moves nothing, and has none.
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
    /// The size of the arena in each plan.
    pub(super) arena: [u32; PLANS],
    pub(super) scratch: u32,
    pub(super) reuses_input: bool,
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

    /// The scratch memory with which it is fastest on a Cortex-M4 or M7. It gives the same bytes with less, or none.
    pub const fn scratch_bytes(&self) -> usize {
        self.scratch as usize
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
        Ok(block(self.plan_for(device)?.1) + block(weights))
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

    /// The number of the plan that suits the device, and the size of its arena.
    pub(super) fn plan_for(&self, device: &Device<impl Backend>) -> Result<(usize, usize)> {
        let alignment = device.limits().storage_alignment;
        let plan = alignment.max(4).trailing_zeros() as usize - 2;
        let bytes = self.arena.get(plan).ok_or(Error::BadAlignment(alignment as usize))?;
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
