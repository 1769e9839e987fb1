//! A workload on a software device of its own.

use kernlet::{Arg, AsArg, BackendKind, Device, Grid, Kernel, Options, Tensor};
use kernlet_bench::Result;

use crate::kernels::{Expected, Workload};

/// What runs a kernel.
#[derive(Clone, Copy)]
pub enum Code {
    Bytecode,
    Native,
}

pub struct Loaded<'a> {
    workload: &'a Workload,
    device: Device,
    kernel: Kernel,
    inputs: Vec<Tensor<f32>>,
    output: Tensor<f32>,
}

impl<'a> Loaded<'a> {
    pub fn new(workload: &'a Workload, code: Code, threads: usize) -> Result<Self> {
        let mut options = Options::default();
        (options.backend, options.threads) = (Some(BackendKind::Soft), Some(threads));
        let device = kernlet::open_with(&options)?;
        let kernel = match code {
            Code::Bytecode => device.compile(&workload.wgsl)?,
            Code::Native => device.load(&(workload.native)()?)?,
        };
        let inputs =
            workload.inputs.iter().map(|input| Ok(device.tensor_from(input)?)).collect::<Result<_>>()?;
        let output = device.tensor([workload.expected.len()])?;
        Ok(Self { workload, device, kernel, inputs, output })
    }

    /// Dispatches `times` times, and waits.
    pub fn run(&self, times: usize) -> Result {
        let counts = self.output.cast::<u32>()?;
        let output = match self.workload.expected {
            Expected::Counts(_) => counts.as_arg(),
            Expected::Floats(_) => self.output.as_arg(),
        };
        let args: Vec<Arg<'_>> = self.inputs.iter().map(AsArg::as_arg).chain([output]).collect();
        let grid = Grid::groups(self.workload.groups);
        (0..times).try_for_each(|_| self.device.run(self.kernel, &args[..], grid))?;
        Ok(self.device.finish()?)
    }

    /// Fails unless the runs left the right output.
    pub fn check(&self) -> Result {
        self.workload.check("Kernlet", &self.device.to_vec(self.output.cast::<u32>()?)?)
    }
}
