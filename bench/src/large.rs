//! Large kernels, where all that can differ is the code that the driver is given.

use std::time::Duration;

use kernlet::{BackendKind, Device, Grid, Kernel, Options, Tensor};

use crate::Result;
use crate::workloads::{self, BLOCK, pair};

/// Dispatches in one timed run, so that the cost of a submission hardly counts.
pub const TIMES: usize = 20;

/// A kernel that reads two inputs and writes an output, all of one length.
pub struct Workload {
    pub name: String,
    pub wgsl: String,
    pub inputs: Vec<Vec<f32>>,
    pub groups: [usize; 2],
    /// The unit of its rate, and how much of that one dispatch does.
    rate: (&'static str, f64),
    /// Some or all of the output's elements, each with its place.
    expected: Vec<(u32, f32)>,
    tolerance: f32,
}

impl Workload {
    /// A product of matrices with this side, after an add of four times as many elements.
    pub fn both(side: usize) -> Result<[Self; 2]> {
        if side == 0 || !side.is_multiple_of(256) {
            return Err("the side must be a multiple of 256".into());
        }
        Ok([Self::add(side * side * 4), Self::product(side)])
    }

    /// `c = a + b` in `vec4f`. `len` is a multiple of 2^18.
    pub fn add(len: usize) -> Self {
        let inputs = pair(len);
        Self {
            name: format!("`c = a + b`, {} MiB each", len >> 18),
            wgsl: workloads::add(),
            groups: [256, len >> 18],
            rate: ("GB/s", len as f64 * 12.0 / 1e9),
            expected: (0..).zip(inputs[0].iter().zip(&inputs[1]).map(|(a, b)| a + b)).collect(),
            tolerance: 1e-6,
            inputs,
        }
    }

    /// One element of each row and of each column is checked.
    pub fn product(side: usize) -> Self {
        let inputs = pair(side * side);
        let element = |row: usize| {
            let column = row * 8191 % side;
            let term = |k| f64::from(inputs[0][row * side + k]) * f64::from(inputs[1][k * side + column]);
            ((row * side + column) as u32, (0..side).map(term).sum::<f64>() as f32)
        };
        Self {
            name: format!("f32 matrix product, {side}³"),
            wgsl: workloads::matrix_product(side),
            groups: [side / BLOCK; 2],
            rate: ("TFLOP/s", 2.0 * (side as f64).powi(3) / 1e12),
            expected: (0..side).map(element).collect(),
            tolerance: side as f32 * 1e-5,
            inputs,
        }
    }

    /// The rate of a run that took this long, with its unit.
    pub fn rate(&self, seconds: f64) -> String {
        format!("{} {}", crate::report::digits(self.rate.1 * TIMES as f64 / seconds), self.rate.0)
    }

    /// Fails unless this is the output.
    pub fn check(&self, who: &str, output: &[f32]) -> Result {
        let close = |&(at, wanted): &(u32, f32)| (output[at as usize] - wanted).abs() <= self.tolerance;
        if self.expected.iter().all(close) {
            Ok(())
        } else {
            Err(format!("{who} got {} wrong", self.name).into())
        }
    }
}

/// A workload on a device of its own, which blocks when it waits.
pub struct Loaded<'a> {
    workload: &'a Workload,
    device: Device,
    kernel: Kernel,
    tensors: (Tensor<f32>, Tensor<f32>, Tensor<f32>),
}

impl<'a> Loaded<'a> {
    pub fn new(backend: BackendKind, workload: &'a Workload) -> Result<Self> {
        let mut options = Options::default();
        options.backend = Some(backend);
        Self::open(options, workload)
    }

    /// On the device that these options choose.
    pub fn open(mut options: Options, workload: &'a Workload) -> Result<Self> {
        let [a, b] = [0, 1].map(|n| &workload.inputs[n][..]);
        (options.pool, options.spin) = (3 * size_of_val(a), Some(Duration::ZERO));
        let device = kernlet::open_with(&options)?;
        let tensors = (device.tensor_from(a)?, device.tensor_from(b)?, device.tensor([a.len()])?);
        Ok(Self { workload, kernel: device.compile(&workload.wgsl)?, device, tensors })
    }

    /// Its device's name.
    pub fn name(&self) -> &str {
        self.device.name()
    }

    /// Dispatches [`TIMES`] times, and reads back one element.
    pub fn run(&self) -> Result {
        self.dispatch(TIMES)
    }

    /// The same, for another number of times.
    pub fn dispatch(&self, times: usize) -> Result {
        let grid = Grid::groups(self.workload.groups);
        (0..times).try_for_each(|_| self.device.run(self.kernel, self.tensors, grid))?;
        Ok(self.device.read(self.tensors.2.slice(..1)?, &mut [0.0])?)
    }

    /// Fails unless the runs left the right output.
    pub fn check(&self) -> Result {
        self.workload
            .check(&format!("Kernlet on {}", self.device.kind()), &self.device.to_vec(self.tensors.2)?)
    }
}
