//! What a model has beside its prebuilt layers: kernels that were generated for it, and the copies that its state needs.
//!
//! A generated kernel binds the whole arena and takes offsets as parameters, so each plan has commands of its own.

use kernlet_core::backend::Backend;
use kernlet_core::{
    Arg, AsArg, Device, ElementType, Encoder, Error, Grid, Kernel, MAX_BINDINGS, Package, Result, Tensor,
};

use super::model::List;

pub(super) const DAMAGED: Error = Error::Operand("the model's parts do not belong together");

/// Whole words of the arena or of the weights.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// Otherwise it is in the arena.
    pub in_weights: bool,
    /// What a kernel takes its elements for.
    pub element: ElementType,
    /// Its first byte.
    pub start: u32,
    /// Its length.
    pub bytes: u32,
}

/// Work for a device.
#[derive(Clone, Debug)]
pub enum Command {
    /// A dispatch.
    Run {
        /// Among the model's generated kernels.
        kernel: u16,
        /// Workgroups along each axis.
        groups: [u32; 3],
        /// One for each storage binding.
        buffers: List<Buffer>,
        /// The last argument, unless it is empty.
        params: List<u32>,
    },
    /// From the first to the second.
    Copy(Buffer, Buffer),
    /// With this byte.
    Fill(Buffer, u8),
}

/// A model's commands for one plan of its arena.
#[derive(Clone, Debug)]
pub struct Commands {
    /// Those that give its state its first values, once the arena is zeroed.
    pub resets: List<Command>,
    /// One for each layer that is not prebuilt.
    pub layers: List<Command>,
}

/// Gives a kernel that is in the program's image.
pub(super) type Linked = fn() -> Result<Package<'static>>;

/// A model's generated kernels.
#[derive(Clone)]
pub(super) enum Generated {
    Static(&'static [Linked]),
    #[cfg(feature = "std")]
    Sources(std::sync::Arc<dyn Sources>),
}

/// Generated kernels that are compiled when they are needed. This crate has no compiler.
#[cfg(feature = "std")]
pub trait Sources: Send + Sync + core::panic::RefUnwindSafe {
    /// How many there are.
    fn count(&self) -> usize;

    /// Gives `work` a kernel in this form, and for fixed point in this format.
    fn with_package(
        &self,
        kernel: usize,
        form: (kernlet_core::package::FormKind, Option<u8>),
        work: &mut dyn FnMut(&Package<'_>) -> Result<()>,
    ) -> Result<()>;

    /// A kernel's package and its native code. For firmware the package has no other form.
    fn native(
        &self,
        kernel: usize,
        is_firmware: bool,
    ) -> std::io::Result<(std::vec::Vec<u8>, std::string::String)>;
}

impl Generated {
    #[cfg_attr(not(feature = "std"), allow(unused_variables, reason = "static packages suit any device"))]
    pub(super) fn with_package(
        &self,
        device: &Device<impl Backend>,
        kernel: usize,
        work: &mut dyn FnMut(&Package<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Static(packages) => work(&packages.get(kernel).ok_or(DAMAGED)?()?),
            #[cfg(feature = "std")]
            Self::Sources(sources) => sources.with_package(
                kernel,
                (device.backend().capabilities().form, device.fraction_bits()),
                work,
            ),
        }
    }
}

impl Commands {
    /// The number of each generated kernel that they dispatch, as often as they do.
    pub(super) fn kernels(&self) -> impl Iterator<Item = usize> {
        self.layers.iter().filter_map(|command| match command {
            Command::Run { kernel, .. } => Some(usize::from(*kernel)),
            _ => None,
        })
    }
}

impl Command {
    #[inline(never)]
    pub(super) fn add_to(
        &self,
        encoder: &Encoder<'_, impl Backend>,
        [arena, weights]: [&Tensor<u8>; 2],
        kernels: &[Option<Kernel>],
    ) -> Result<()> {
        let bytes = |buffer: &Buffer| {
            let whole = if buffer.in_weights { weights } else { arena };
            whole.place::<u8>(buffer.start as usize, [buffer.bytes as usize])
        };
        match self {
            Self::Copy(from, to) => encoder.copy(bytes(from)?, bytes(to)?),
            Self::Fill(to, byte) => encoder.fill(bytes(to)?, *byte),
            Self::Run { kernel, groups, buffers, params } => {
                let kernel = kernels.get(usize::from(*kernel)).copied().flatten().ok_or(DAMAGED)?;
                let mut args = [Arg::bytes(bytemuck::cast_slice(params)); MAX_BINDINGS];
                let mut tensors = [None; MAX_BINDINGS];
                for ((arg, tensor), buffer) in args.iter_mut().zip(&mut tensors).zip(buffers.iter()) {
                    *arg = tensor.insert(bytes(buffer)?.bound_as(buffer.element)).as_arg();
                }
                let args = args.get(..buffers.len() + usize::from(!params.is_empty())).ok_or(DAMAGED)?;
                encoder.run(kernel, args, Grid::groups(groups.map(|count| count as usize)))
            }
        }
    }
}
