//! What `kernlet bench` times. Each workload grows until it keeps its device busy, from a Pi to a server.

use std::time::Instant;

use anyhow::Result;
use kernlet::ops::{
    Activate, Activation, Arithmetic, MatMul, Operator, Reduce, Reduction, Softmax, Transpose,
};
use kernlet::{Device, DeviceError, Encoder, Tensor};

/// The sides of the square matrices that are tried.
const SIDES: [usize; 6] = [64, 128, 256, 512, 1024, 2048];
/// Three of the largest, and room for what the ops keep.
pub(super) const POOL: usize = 50 << 20;

/// Adds one run of a loaded op, on two inputs and an output.
type Op = Box<dyn Fn(&Encoder<'_>, [Tensor<f32>; 3]) -> Result<(), DeviceError>>;

pub(super) struct Workload {
    pub(super) name: &'static str,
    pub(super) unit: &'static str,
    /// The operations or bytes of one run, given the side.
    work: fn(f64) -> f64,
    load: fn(&Device) -> Result<Op>,
}

pub(super) struct Measured {
    pub(super) rate: f64,
    pub(super) side: usize,
}

/// A workload that reads or writes `TENSORS` matrices.
const fn streaming<const TENSORS: u8>(name: &'static str, load: fn(&Device) -> Result<Op>) -> Workload {
    Workload { name, unit: "GB/s", work: |side| f64::from(TENSORS) * 4.0 * side * side, load }
}

pub(super) const WORKLOADS: &[Workload] = &[
    Workload {
        name: "matrix product",
        unit: "GFLOP/s",
        work: |side| 2.0 * side.powi(3),
        load: |device| {
            let op = MatMul::load(device)?;
            Ok(Box::new(move |e, [a, b, c]| op.run(e, a, b, None, c)))
        },
    },
    streaming::<3>("add", |device| {
        let op = Arithmetic::load(device, Operator::Add)?;
        Ok(Box::new(move |e, [a, b, y]| op.run(e, a, b, y)))
    }),
    streaming::<2>("GELU", |device| {
        let op = Activate::load(device, Activation::Gelu)?;
        Ok(Box::new(move |e, [x, _, y]| op.run(e, x, y)))
    }),
    streaming::<1>("sum", |device| {
        let op = Reduce::load(device, Reduction::Sum)?;
        Ok(Box::new(move |e, [x, _, y]| op.run(e, x.reshape([x.len()])?, 0, y.view(0, [1])?)))
    }),
    streaming::<2>("softmax", |device| {
        let op = Softmax::load(device)?;
        Ok(Box::new(move |e, [x, _, y]| op.run(e, x, y)))
    }),
    streaming::<2>("transpose", |device| {
        let op = Transpose::load(device)?;
        Ok(Box::new(move |e, [x, _, y]| op.run(e, x, y)))
    }),
];

impl Workload {
    /// Runs it for about `seconds`, at the largest side that takes a small part of that.
    pub(super) fn measure(&self, device: &Device, seconds: f64) -> Result<Measured> {
        let op = (self.load)(device)?;
        let mut measured = Measured { rate: 0.0, side: 0 };
        for side in SIDES {
            let values: Vec<f32> = (0..side * side).map(|at| (at % 251) as f32 / 125.0 - 1.0).collect();
            let [a, b, c] =
                [device.tensor_from(&values)?, device.tensor_from(&values)?, device.tensor([side * side])?];
            let squares = [a.reshape([side; 2])?, b.reshape([side; 2])?, c.reshape([side; 2])?];
            let time = |runs: usize| -> Result<f64> {
                let start = Instant::now();
                (0..runs).try_for_each(|_| op(&device.encoder(), squares))?;
                device.finish()?;
                Ok(start.elapsed().as_secs_f64() / runs as f64)
            };
            // The first run pays for the uploads, and for whatever the driver has put off.
            let once = time(1)?.min(time(1)?);
            let is_last = once > seconds / 16.0 || SIDES.last() == Some(&side);
            if is_last {
                let each = time((seconds / once).clamp(1.0, 1000.0) as usize)?;
                measured = Measured { rate: (self.work)(side as f64) / each / 1e9, side };
            }
            [a, b, c].into_iter().try_for_each(|tensor| device.free(tensor))?;
            if is_last {
                break;
            }
        }
        Ok(measured)
    }
}
