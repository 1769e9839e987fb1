//! Times ops and their peers, each after a second of warming up, and checks what the ops gave.

use std::time::Instant;

use kernlet::ops::MatMul;
use kernlet::{Device, DeviceError, Element, Encoder};
use kernlet_bench::Result;
use kernlet_bench::python::Python;
use kernlet_bench::timing::{Turn, median, race};
use serde_json::Value;

/// About how many seconds of work each side submits before it waits.
const BATCH: f64 = 0.03;

/// Numbers from -1 to 1. A chip draws more power on these than on constants, and so runs as it would in use.
pub(crate) fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// The median time of one run of `op`, over seven batches, after a second of warming up.
pub(crate) fn seconds(
    device: &Device,
    op: impl Fn(&Encoder<'_>) -> std::result::Result<(), DeviceError>,
) -> Result<f64> {
    let [once] = race(1, 5, [&mut || Ok(op(&device.encoder()).and_then(|()| device.finish())?)])?;
    let repeats = (BATCH / once).ceil() as usize;
    let batch = device.record(|encoder| (0..repeats).try_for_each(|_| op(encoder)))?;
    let mut run = || Ok(device.replay(batch).and_then(|()| device.finish())?);
    // A GPU's clocks fall while the host makes the inputs.
    let start = Instant::now();
    while start.elapsed().as_secs() < 1 {
        run()?;
    }
    let [seconds] = race(1, 7, [&mut run])?;
    device.free(batch)?;
    Ok(seconds / repeats as f64)
}

/// The median time of a workload of `peers/gpu.py`.
pub(crate) fn peer_seconds(python: &mut Python, name: &str, args: Value) -> Result<f64> {
    python.prepare(name, args)?;
    python.time(Turn { warm: 1.0, length: 0.2, sample: BATCH }).map(median)
}

pub(crate) fn check(got: f64, expected: f64, error: f64) -> Result {
    if (got - expected).abs() <= error {
        Ok(())
    } else {
        Err(format!("a result is {got}, not {expected}").into())
    }
}

/// The FLOP/s of a product, whose result is checked along a diagonal.
pub(crate) fn product<T: Element + Into<f64>>(
    device: &Device,
    [m, n, k]: [usize; 3],
    from: fn(f32) -> T,
) -> Result<f64> {
    let [left, right] = [(m * k, 1), (k * n, 2)]
        .map(|(len, seed)| random(len, seed).into_iter().map(from).collect::<Vec<_>>());
    let (a, b, c) = (device.tensor_from(&left)?, device.tensor_from(&right)?, device.tensor([m, n])?);
    let op = MatMul::load(device)?;
    let seconds = seconds(device, |e| op.run(e, a.reshape([m, k])?, b.reshape([k, n])?, None, c))?;
    let got = device.to_vec(c)?;
    for row in (0..m).rev().step_by(37) {
        let column = row * (n - 1) / (m - 1);
        let expected = (0..k).map(|i| left[row * k + i].into() * right[i * n + column].into()).sum();
        check(got[row * n + column].into(), expected, if size_of::<T>() == 2 { 0.05 } else { 1e-3 })?;
    }
    [a, b, c].into_iter().try_for_each(|tensor| device.free(tensor))?;
    op.free(device)?;
    Ok(2.0 * (m * n * k) as f64 / seconds)
}
