//! Runs a model in exactly the memory that it asks for, and compares every byte of its outputs.
#![no_std]

mod memory;

use kernlet_core::{Device, ElementType, Error, Result, Tensor};
use kernlet_ops::int8::{Model, Network, Runner};

pub use crate::memory::{Backend, Memory, words_for};

/// The most inputs, or outputs, of any model here.
const EDGES: usize = 2;

/// A model, with what it must give.
pub struct Case {
    /// The model's name, and that of its count of instructions.
    pub name: &'static str,
    /// Its weights are in flash.
    pub model: Model,
    /// How many inferences the bytes are for.
    pub count: usize,
    /// The bytes of every input of every inference, one after another.
    pub inputs: &'static [u8],
    /// In the same order.
    pub outputs: &'static [u8],
}

/// How a [`Case`] went.
pub struct Outcome {
    /// Every byte is as expected, and none was written outside the device's memory.
    pub right: bool,
    /// The most that one inference took, from writing its input to reading its output. 0 without `figures`.
    pub instructions: u64,
}

/// A network's inputs or outputs, whatever their types, as tensors of bytes.
macro_rules! bytes_of {
    ($network:ident.$edge:ident, $ports:expr) => {{
        let mut tensors = heapless::Vec::<Tensor<i8>, EDGES>::new();
        for (n, port) in $ports.iter().enumerate() {
            let tensor = match port.element() {
                ElementType::F32 => $network.$edge::<f32>(n)?.cast(),
                ElementType::U8 => $network.$edge::<u8>(n)?.cast(),
                _ => $network.$edge(n),
            };
            tensors.push(tensor?).map_err(|_| Error::Unavailable("too many inputs or outputs"))?;
        }
        tensors
    }};
}

impl Case {
    /// Runs every inference, on a device with this much scratch memory.
    pub fn check(&self, memory: Memory<'_>, scratch_bytes: usize) -> Result<Outcome> {
        let (outcome, intact) = memory.with_device(&self.model, scratch_bytes, |device| {
            let network = Network::load(device, &self.model)?;
            let x = bytes_of!(network.input, self.model.inputs());
            let y = bytes_of!(network.output, self.model.outputs());
            self.run(device, &network, &x, &y)
        })?;
        let right = outcome.right && intact;
        #[cfg(feature = "report")]
        if !right {
            let fault = if intact { "gave a wrong byte" } else { "wrote outside its memory" };
            defmt::error!("{=str}, with {} bytes of scratch, {=str}", self.name, scratch_bytes, fault);
        }
        Ok(Outcome { right, ..outcome })
    }

    /// The same with a model that is loaded, given its inputs and its outputs.
    pub fn run(
        &self,
        device: &Device<Backend>,
        network: &Network,
        x: &[Tensor<i8>],
        y: &[Tensor<i8>],
    ) -> Result<Outcome> {
        self.each_inference(|inputs, outputs| {
            let feed = || x.iter().try_for_each(|&x| device.write(x, take(inputs, x.len())));
            network.feed_and_run(&device.encoder(), feed)?;
            y.iter().try_fold(true, |right, &y| Ok(right & (*device.lease(y)? == *take(outputs, y.len()))))
        })
    }

    /// Runs every inference with no device, in the shortest slices.
    pub fn check_directly(&self, memory: Memory<'_>) -> Result<Outcome> {
        let run = |arena: &mut [u32], scratch: &mut [u32]| self.run_directly(arena, scratch, 1);
        let (outcome, intact) = memory.guarded(&self.model, self.model.scratch_bytes(), run)?;
        Ok(Outcome { right: outcome.right && intact, ..outcome })
    }

    /// The same in this memory, and in slices of so many instructions.
    pub fn run_directly(&self, arena: &mut [u32], scratch: &mut [u32], slice: u32) -> Result<Outcome> {
        let mut runner = Runner::new(&self.model, arena, scratch)?;
        self.each_inference(|inputs, outputs| {
            for n in 0..self.model.inputs().len() {
                let x = runner.input_bytes(n)?;
                let input = inputs.split_off(..x.len()).unwrap_or_default();
                x.iter_mut().zip(input).for_each(|(to, from)| *to = *from);
            }
            while !runner.step(slice)? {}
            (0..self.model.outputs().len()).try_fold(true, |right, n| {
                runner
                    .output_bytes(n)
                    .map(|y| right & outputs.split_off(..y.len()).is_some_and(|wanted| wanted.iter().eq(y)))
            })
        })
    }

    /// `infer` takes its bytes from the front of the inputs and of the outputs, and says whether it gave the latter.
    #[inline(always)]
    fn each_inference(
        &self,
        mut infer: impl FnMut(&mut &[u8], &mut &[u8]) -> Result<bool>,
    ) -> Result<Outcome> {
        let (mut inputs, mut outputs) = (self.inputs, self.outputs);
        let mut outcome = Outcome { right: true, instructions: 0 };
        for _ in 0..self.count {
            let (right, instructions) = counted(|| infer(&mut inputs, &mut outputs));
            outcome = Outcome {
                right: outcome.right & right?,
                instructions: outcome.instructions.max(instructions),
            };
        }
        outcome.right &= inputs.is_empty() && outputs.is_empty();
        Ok(outcome)
    }

    /// The most instructions that pass between two chances to feed a watchdog.
    pub fn longest_slice(&self, memory: Memory<'_>) -> Result<u64> {
        let measure = |device: &Device<Backend>| {
            let (network, mut longest) = (Network::load(device, &self.model)?, 0);
            for layer in 0..self.model.layers().len() {
                network.run_layer(&device.encoder(), layer)?;
                let (fence, mut done) = (device.submit(), false);
                while !done {
                    let (polled, instructions) = counted(|| fence.poll());
                    (done, longest) = (polled?, longest.max(instructions));
                }
            }
            Ok(longest)
        };
        Ok(memory.with_device(&self.model, self.model.scratch_bytes(), measure)?.0)
    }
}

/// The next `len` bytes, or none if there are too few.
fn take<'a>(bytes: &mut &'a [u8], len: usize) -> &'a [i8] {
    bytemuck::cast_slice(bytes.split_off(..len).unwrap_or_default())
}

// The timer cannot serve both.
#[cfg(all(feature = "figures", not(feature = "sections")))]
use rig::instructions as counted;

#[cfg(any(not(feature = "figures"), feature = "sections"))]
fn counted<R>(work: impl FnOnce() -> R) -> (R, u64) {
    (work(), 0)
}
