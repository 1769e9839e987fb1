//! Times some work on one device, briefly.

use std::time::{Duration, Instant};

use crate::{Device, DeviceError, Encoder, Tensor};

type Result<T> = std::result::Result<T, DeviceError>;

/// A run is given up after this long, and counts as taking it.
pub const LIMIT: Duration = Duration::from_secs(5);
/// Runs go on for this long after the first, which gives a GPU's clocks time to rise.
const SPAN: Duration = Duration::from_millis(100);

/// The median time to write zeros to the inputs, do `work` and read the outputs.
///
/// The first run does not count, since a driver may finish compiling in it.
pub fn time_runs(
    device: &Device,
    inputs: impl Iterator<Item = Result<Tensor<u8>>>,
    work: impl FnOnce(&Encoder<'_>) -> Result<()>,
    outputs: impl Iterator<Item = Result<Tensor<u8>>>,
) -> Result<Duration> {
    let (inputs, outputs) = (inputs.collect::<Result<Vec<_>>>()?, outputs.collect::<Result<Vec<_>>>()?);
    let largest = |tensors: &[Tensor<u8>]| vec![0; tensors.iter().map(Tensor::len).max().unwrap_or(0)];
    let (zeros, mut results, bundle) = (largest(&inputs), largest(&outputs), device.record(work)?);
    let mut run = || {
        let start = Instant::now();
        inputs.iter().try_for_each(|&input| device.write(input, &zeros[..input.len()]))?;
        device.replay(bundle)?;
        device.submit().wait_timeout(LIMIT)?;
        outputs.iter().try_for_each(|&output| device.read(output, &mut results[..output.len()]))?;
        Ok(start.elapsed())
    };
    let median = run().and_then(|_| {
        let (start, mut times) = (Instant::now(), vec![run()?]);
        while start.elapsed() < SPAN {
            times.push(run()?);
        }
        times.sort();
        Ok(times[times.len() / 2])
    });
    if let Err(DeviceError::Timeout) = median {
        device.cancel();
        return Ok(LIMIT);
    }
    median
}
