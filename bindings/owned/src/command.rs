//! Kernels, the commands that run them, and bundles of those.

use std::sync::Arc;

use anyhow::{Result, ensure};
use kernlet::{Arg, AsArg, DeviceError, Encoder, Grid, MAX_BINDINGS, Sampler, Texture};

use crate::{Device, Owned, Program, Tensor};

/// A kernel that is loaded.
#[derive(Clone)]
pub struct Kernel(Arc<Owned<kernlet::Kernel>>);

impl Kernel {
    /// Takes over a kernel of `device`.
    pub fn new(device: &Device, handle: kernlet::Kernel) -> Self {
        Self(Arc::new(Owned { device: device.clone(), handle }))
    }
}

/// What a binding is given.
pub enum Argument<'a> {
    /// A buffer.
    Tensor(Tensor),
    /// A texture, and the tensor that it is a view of.
    Texture(Texture, Tensor),
    /// A sampler.
    Sampler(Sampler),
    /// A uniform or immediate block.
    Params(&'a [u8]),
}

/// Work for a device.
pub enum Command<'a> {
    /// A kernel, with an argument for each binding in order.
    Dispatch(Kernel, &'a [Argument<'a>], Grid),
    /// One run of a program.
    Run(Arc<Program>),
}

impl Command<'_> {
    /// That of its kernel or program.
    pub fn device(&self) -> &Device {
        match self {
            Self::Dispatch(kernel, ..) => &kernel.0.device,
            Self::Run(program) => &program.device,
        }
    }

    /// Queues it. That allocates nothing.
    pub fn queue(&self, device: &Device) -> Result<()> {
        Ok(self.add_to(&device.encoder())?)
    }

    fn add_to(&self, encoder: &Encoder<'_>) -> Result<(), DeviceError> {
        let (kernel, arguments, grid) = match self {
            Self::Dispatch(kernel, arguments, grid) => (kernel, arguments, grid),
            Self::Run(program) => return program.add_to(encoder),
        };
        let (mut typed, mut args) = ([None; MAX_BINDINGS], [Arg::bytes(&[]); MAX_BINDINGS]);
        for ((arg, typed), argument) in args.iter_mut().zip(&mut typed).zip(*arguments) {
            *arg = match argument {
                Argument::Tensor(tensor) => typed.insert(tensor.bytes.bound_as(tensor.element)).as_arg(),
                Argument::Texture(texture, _) => texture.as_arg(),
                Argument::Sampler(sampler) => sampler.as_arg(),
                Argument::Params(bytes) => Arg::bytes(bytes),
            };
        }
        let args =
            args.get(..arguments.len()).ok_or(DeviceError::Operand("no kernel takes so many arguments"))?;
        encoder.run(kernel.0.handle, args, *grid)
    }
}

/// Commands that were recorded once, with all that they use.
pub struct Bundle {
    own: Owned<kernlet::Bundle>,
    _kernels: Vec<Kernel>,
    _programs: Vec<Arc<Program>>,
    _tensors: Vec<Tensor>,
}

impl Bundle {
    /// Records them, and runs none.
    pub fn record(device: &Device, commands: &[Command<'_>]) -> Result<Self> {
        ensure!(!commands.is_empty(), "a bundle needs a command");
        let (mut kernels, mut programs, mut tensors) = (Vec::new(), Vec::new(), Vec::new());
        for command in commands {
            match command {
                Command::Dispatch(kernel, arguments, _) => {
                    kernels.push(kernel.clone());
                    tensors.extend(arguments.iter().filter_map(|argument| match argument {
                        Argument::Tensor(tensor) | Argument::Texture(_, tensor) => Some(tensor.clone()),
                        _ => None,
                    }));
                }
                Command::Run(program) => {
                    programs.push(program.clone());
                    tensors.extend(program.bound());
                }
            }
        }
        let handle =
            device.record(|encoder| commands.iter().try_for_each(|command| command.add_to(encoder)))?;
        let own = Owned { device: device.clone(), handle };
        Ok(Self { own, _kernels: kernels, _programs: programs, _tensors: tensors })
    }

    /// Queues its commands.
    pub fn replay(&self) -> Result<()> {
        Ok(self.own.device.replay(self.own.handle)?)
    }
}
