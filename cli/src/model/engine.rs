//! The two ways in which a model runs: as an int8 network, or as a program. No other file tells them apart.

use kernlet::ops::int8::{self, Network};
use kernlet::ops::program::{self, Program, Session};
use kernlet::{Device, DeviceError, Encoder, Tensor};

use super::outline::{Outline, Port, StepOutline};
use crate::output::inert;

type Result<T> = std::result::Result<T, DeviceError>;

/// What a device loads. Its weights are static, so that software reads them outside its pool.
pub(crate) enum Code {
    Network(Box<int8::Model>),
    Program(Box<Program<'static>>),
}

/// [`Code`] on a device.
pub(crate) enum Loaded {
    Network(Box<Network>),
    Session(Box<Session<'static>>),
}

impl Code {
    pub(super) fn outline(&self) -> Outline {
        match self {
            Self::Network(model) => network_outline(model),
            Self::Program(program) => program_outline(program),
        }
    }

    /// The least pool in which a device like this one can load it.
    pub(crate) fn pool_bytes(&self, device: &Device) -> Result<usize> {
        match self {
            Self::Network(model) => model.pool_bytes(device),
            Self::Program(program) => {
                let bound = bound_inputs(program).map(|bytes| bytes.next_multiple_of(device.alignment()));
                Ok(program.pool_bytes(device)? + bound.sum::<usize>())
            }
        }
    }

    pub(super) fn is_network(&self) -> bool {
        matches!(self, Self::Network(_))
    }

    /// The activations on a GPU with the limits of this software device.
    pub(super) fn gpu_activation_bytes(&self, software: &Device) -> Result<usize> {
        match self {
            Self::Network(model) => model.pool_bytes(software),
            Self::Program(program) => Ok(program.arena_bytes()),
        }
    }

    pub(crate) fn load(&self, device: &Device) -> Result<Loaded> {
        Ok(match self {
            Self::Network(model) => Loaded::Network(Network::load(device, model)?.into()),
            Self::Program(program) => {
                let mut session = Session::load(device, program)?;
                session.bind_new(device)?;
                Loaded::Session(session.into())
            }
        })
    }
}

impl Loaded {
    /// Adds one inference, which may overwrite the inputs.
    pub(crate) fn run(&self, encoder: &Encoder<'_>) -> Result<()> {
        match self {
            Self::Network(network) => network.feed_and_run(encoder, || Ok(())),
            Self::Session(session) => session.run(encoder),
        }
    }

    pub(crate) fn run_step(&self, encoder: &Encoder<'_>, n: usize) -> Result<()> {
        match self {
            Self::Network(network) => network.run_layer(encoder, n),
            Self::Session(session) => session.run_step(encoder, n),
        }
    }

    pub(crate) fn input(&self, n: usize) -> Result<Tensor<u8>> {
        match self {
            Self::Network(network) => network.input_bytes(n),
            Self::Session(session) => session.input_bytes(n),
        }
    }

    pub(crate) fn output(&self, n: usize) -> Result<Tensor<u8>> {
        match self {
            Self::Network(network) => network.output_bytes(n),
            Self::Session(session) => session.output_bytes(n),
        }
    }
}

fn network_outline(model: &int8::Model) -> Outline {
    let port =
        |port: &int8::Port| Port::new("", port.element(), port.shape(), port.quantisation(), port.slot());
    let step = |layer: &int8::Layer| StepOutline {
        name: layer.name().into(),
        macs: layer.macs(),
        shape: layer.result().shape().into(),
        reads: layer.reads().collect(),
        writes: vec![layer.result().slot()],
    };
    let mut inputs: Vec<_> = model.inputs().iter().map(port).collect();
    if let ([input], Some(first)) = (&mut inputs[..], model.layers().first())
        && first.name() == "quantise"
    {
        input.range = port(first.result()).range;
    }
    let tensors = model.inputs().iter().chain(model.layers().iter().map(int8::Layer::result));
    Outline {
        inputs,
        outputs: model.outputs().iter().map(port).collect(),
        steps: model.layers().iter().map(step).collect(),
        weight_bytes: model.weight_bytes(),
        blocks: tensors.map(|tensor| port(tensor).bytes()).collect(),
        // A layer has at most one kernel of its own, three tensors and 256 bytes of parameters.
        kernels: model.layers().len(),
        command_slots: model.layers().len() * 20,
    }
}

/// The bytes of each input that is outside the arena.
fn bound_inputs(program: &Program<'_>) -> impl Iterator<Item = usize> {
    program.inputs().filter(program::Port::is_bound).map(|port| port.elements() * port.element().size())
}

fn program_outline(program: &Program<'_>) -> Outline {
    let port = |port: program::Port<'_>| {
        Port::new(port.name(), port.element(), port.shape(), port.quantisation(), port.offset())
    };
    let step = |step: program::Step<'_>| {
        let [reads, writes] = step.operands().map(Iterator::collect);
        StepOutline { name: inert(step.name()), macs: step.macs(), shape: step.shape().into(), reads, writes }
    };
    Outline {
        inputs: program.inputs().map(port).collect(),
        outputs: program.outputs().map(port).collect(),
        steps: program.steps().map(step).collect(),
        weight_bytes: program.constant_bytes(),
        blocks: bound_inputs(program).chain([program.arena_bytes()]).collect(),
        kernels: program.kernel_count(),
        command_slots: program.command_slots(),
    }
}
