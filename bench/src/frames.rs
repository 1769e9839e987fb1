//! Small frames: 4 KiB up, some dispatches of [`INCREMENT`] that depend on each other, and 4 KiB down.

use kernlet::{Device, Encoder, Grid};

use crate::Result;
use crate::workloads::{INCREMENT, noise};

/// What a frame uploads or downloads.
pub type Frame = [f32; 1024];

/// How Kernlet gets a frame's dispatches.
#[derive(Clone, Copy)]
pub enum Dispatches {
    /// By a call for each.
    Queued,
    /// From a bundle that was recorded once.
    Replayed,
}

/// A contender that runs a frame of `times` dispatches through `run`, and checks all of its output.
///
/// Two inputs take turns, so the output of the frame before cannot pass.
pub fn checked(times: usize, mut run: impl FnMut(&Frame, &mut Frame) -> Result) -> impl FnMut() -> Result {
    let values = noise(2048);
    let cases = [0, 1024].map(|start| {
        let input: Frame = std::array::from_fn(|at| values[start + at]);
        (input, input.map(|x| (0..times).fold(x, |x, _| x + 1.0)))
    });
    let (mut output, mut turn) = ([0.0; _], 0);
    move || {
        turn ^= 1;
        let (input, expected) = &cases[turn];
        run(input, &mut output)?;
        // A driver may round its sums towards zero.
        let close = |(got, wanted): (&f32, &f32)| (got - wanted).abs() < 1e-3;
        let right = output.iter().zip(expected).map(close).fold(true, |all, one| all & one);
        if right { Ok(()) } else { Err("a frame's output is wrong".into()) }
    }
}

/// Kernlet as a contender.
pub fn on(device: &Device, times: usize, dispatches: Dispatches) -> Result<impl FnMut() -> Result> {
    let (kernel, x) = (device.compile(INCREMENT)?, device.tensor::<f32>([1024])?);
    let encode =
        move |encoder: &Encoder<'_>| (0..times).try_for_each(|_| encoder.run(kernel, x, Grid::groups(1)));
    let bundle = device.record(encode)?;
    Ok(checked(times, move |input, output| {
        device.write(x, input)?;
        match dispatches {
            Dispatches::Queued => encode(&device.encoder())?,
            Dispatches::Replayed => device.replay(bundle)?,
        }
        Ok(device.read(x, output)?)
    }))
}
