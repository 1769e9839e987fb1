//! What `kernlet bench` times. Each workload grows until it keeps its device busy, from a Pi to a server.

use std::f64::consts::FRAC_2_PI;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernlet::ops::{
    Activate, Activation, Arithmetic, MatMul, Operator, Reduce, Reduction, Softmax, Transpose,
};
use kernlet::testing::{Tolerance, compare};
use kernlet::{Device, DeviceError, Encoder, Tensor};

use crate::timeout::Timeout;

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
    /// What the output must start with, given the side.
    expected: fn(usize) -> Vec<f64>,
}

pub(super) struct Measured {
    pub(super) rate: f64,
    pub(super) side: usize,
}

/// The inputs repeat after this many elements, which makes the right results cheap to work out.
const PERIOD: usize = 61;
/// What the output holds before the timed runs. No workload gives it.
const UNWRITTEN: f32 = -7777.0;

/// An element of the first input, and of the second. Fixed point holds these, their products and their sum exactly.
fn a(at: usize) -> f64 {
    ((at % PERIOD) as f64 - 30.0) / 32.0 + 1.0 / 256.0
}

fn b(at: usize) -> f64 {
    a(at % PERIOD * 7 + 3)
}

/// A matrix in which each row and each column repeats as the inputs do.
fn periodic(side: usize, element: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let corner: Vec<_> = (0..PERIOD * PERIOD).map(|at| element(at / PERIOD, at % PERIOD)).collect();
    (0..side * side).map(|at| corner[at / side % PERIOD * PERIOD + at % side % PERIOD]).collect()
}

/// A workload that reads or writes `TENSORS` matrices.
const fn streaming<const TENSORS: u8>(
    name: &'static str,
    load: fn(&Device) -> Result<Op>,
    expected: fn(usize) -> Vec<f64>,
) -> Workload {
    Workload { name, unit: "GB/s", work: |side| f64::from(TENSORS) * 4.0 * side * side, load, expected }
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
        expected: |side| {
            periodic(side, |row, column| (0..side).map(|k| a(row * side + k) * b(k * side + column)).sum())
        },
    },
    streaming::<3>(
        "add",
        |device| {
            let op = Arithmetic::load(device, Operator::Add)?;
            Ok(Box::new(move |e, [a, b, y]| op.run(e, a, b, y)))
        },
        |side| periodic(side, |row, column| a(row * side + column) + b(row * side + column)),
    ),
    streaming::<2>(
        "GELU",
        |device| {
            let op = Activate::load(device, Activation::Gelu)?;
            Ok(Box::new(move |e, [x, _, y]| op.run(e, x, y)))
        },
        |side| {
            let gelu = |x: f64| 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh());
            periodic(side, |row, column| gelu(a(row * side + column)))
        },
    ),
    streaming::<1>(
        "sum",
        |device| {
            let op = Reduce::load(device, Reduction::Sum)?;
            Ok(Box::new(move |e, [x, _, y]| op.run(e, x.reshape([x.len()])?, 0, y.view(0, [1])?)))
        },
        |side| vec![(0..side * side).map(a).sum()],
    ),
    streaming::<2>(
        "softmax",
        |device| {
            let op = Softmax::load(device)?;
            Ok(Box::new(move |e, [x, _, y]| op.run(e, x, y)))
        },
        |side| {
            let power = |row: usize, column: usize| a(row * side + column).exp();
            let totals: Vec<f64> =
                (0..PERIOD).map(|row| (0..side).map(|column| power(row, column)).sum()).collect();
            periodic(side, |row, column| power(row, column) / totals[row])
        },
    ),
    streaming::<2>(
        "transpose",
        |device| {
            let op = Transpose::load(device)?;
            Ok(Box::new(move |e, [x, _, y]| op.run(e, x, y)))
        },
        |side| periodic(side, |row, column| a(column * side + row)),
    ),
];

impl Workload {
    /// Runs it for about `seconds`, at the largest side that takes a small part of that, and checks what the timed
    /// runs made. A wrong result is a [`Mismatch`](kernlet::testing::Mismatch).
    pub(super) fn measure(&self, device: &Device, seconds: f64, timeout: Timeout) -> Result<Measured> {
        let op = (self.load)(device)?;
        // Timed runs are meant to take a while, and on a busy machine take longer than was planned.
        let timeout = timeout.on(device).after(Duration::from_secs_f64(2.0 * seconds));
        let mut measured = Measured { rate: 0.0, side: 0 };
        for side in SIDES {
            let input = |element: fn(usize) -> f64| {
                device.tensor_from(&(0..side * side).map(|at| element(at) as f32).collect::<Vec<_>>())
            };
            let [a, b, c] = [input(a)?, input(b)?, device.tensor([side * side])?];
            let squares = [a.reshape([side; 2])?, b.reshape([side; 2])?, c.reshape([side; 2])?];
            let time = |runs: usize| {
                timeout.limit(|| {
                    let start = Instant::now();
                    (0..runs).try_for_each(|_| op(&device.encoder(), squares))?;
                    device.finish()?;
                    Ok(start.elapsed().as_secs_f64() / runs as f64)
                })
            };
            // The first run pays for the uploads, and for whatever the driver has put off.
            let once = time(1)?.min(time(1)?);
            let is_last = once > seconds / 16.0 || SIDES.last() == Some(&side);
            if is_last {
                device.fill(c, UNWRITTEN)?;
                device.finish()?;
                let each = time((seconds / once).clamp(1.0, 1000.0) as usize)?;
                self.check(&device.to_vec(c)?, side)?;
                measured = Measured { rate: (self.work)(side as f64) / each / 1e9, side };
            }
            [a, b, c].into_iter().try_for_each(|tensor| device.free(tensor))?;
            if is_last {
                break;
            }
        }
        Ok(measured)
    }

    fn check(&self, output: &[f32], side: usize) -> Result<()> {
        let expected = (self.expected)(side);
        // The absolute part is four steps of fixed point, and a third of softmax's least result.
        compare(&output[..expected.len()], &expected, &[expected.len()], Tolerance::new(6e-5, 1e-4))
            .with_context(|| format!("the result is wrong at a side of {side}"))
    }
}

#[cfg(test)]
mod tests {
    use kernlet::testing::Mismatch;
    use kernlet::{BackendKind, Options};

    use super::*;

    #[test]
    fn work_that_is_skipped_or_wrong_gets_no_rate() {
        let mut options = Options::default();
        (options.backend, options.pool) = (Some(BackendKind::Soft), POOL);
        let device = kernlet::open_with(&options).unwrap();
        let measure = |workload: &Workload| workload.measure(&device, 1e-9, Timeout::default());
        for (n, workload) in WORKLOADS.iter().enumerate() {
            assert!(measure(workload).unwrap().rate > 0.0);
            for load in [
                |_: &Device| Ok(Box::new(|_: &Encoder<'_>, _| Ok(())) as Op),
                WORKLOADS[(n + 1) % WORKLOADS.len()].load,
            ] {
                let error = measure(&Workload { load, ..*workload }).err().expect(workload.name);
                assert!(error.is::<Mismatch>(), "{error:#}");
            }
        }
    }

    #[test]
    fn one_wrong_element_fails_the_check() {
        for workload in WORKLOADS {
            let mut output: Vec<_> = (workload.expected)(128).into_iter().map(|value| value as f32).collect();
            workload.check(&output, 128).unwrap();
            *output.last_mut().unwrap() += 0.01;
            assert!(workload.check(&output, 128).is_err(), "{}", workload.name);
        }
    }
}
