//! Small frames: 4 KiB up, one dispatch or a hundred, 4 KiB down.
//!
//! The bare driver keeps its context current. Kernlet runs both ways: with its guard held, and switching to
//! its context and back in every frame.

use kernlet::gles::{Extensions, Gles, Options};
use kernlet::{Device, Grid};
use kernlet_bench::timing::{median, race};
use kernlet_bench::{Result, workloads};

use crate::bare::Bare;
use crate::{PROBE, expect};

const ROUNDS: usize = 7;

fn open(extensions: Extensions) -> Result<Device> {
    let mut options = Options::default();
    options.extensions = extensions;
    Ok(Device::new(Gles::open(&options)?, &kernlet::Options::default())?)
}

/// One frame. A single dispatch is queued afresh each time, and more are replayed from a bundle.
fn frame<'a>(device: &'a Device, input: &'a [f32], times: usize) -> Result<impl FnMut() -> Result + 'a> {
    let (kernel, x) = (device.compile(workloads::INCREMENT)?, device.tensor_from(input)?);
    let bundle =
        device.record(|encoder| (0..times).try_for_each(|_| encoder.run(kernel, x, Grid::groups(1))))?;
    let mut output = vec![0.0; input.len()];
    Ok(move || {
        device.write(x, input)?;
        if times == 1 { device.run(kernel, x, Grid::groups(1)) } else { device.replay(bundle) }?;
        device.read(x, &mut output)?;
        expect(output[PROBE], input[PROBE] + times as f32)
    })
}

pub fn compare() -> Result {
    let input = workloads::noise(1024);
    let (device, unwatched) = (open(Extensions::all())?, open(!Extensions::ROBUSTNESS)?);
    let (context, bare) = (device.gles_context().ok_or("not on GLES")?, Bare::open(device.name())?);
    println!("{}", device.name());
    for (times, runs, title) in [(1, 300, "round trip"), (100, 100, "100 dispatches")] {
        let (mut ours, mut ours_unwatched) =
            (frame(&device, &input, times)?, frame(&unwatched, &input, times)?);
        let micros =
            |frame: &mut dyn FnMut() -> Result| race(1, runs, [frame]).map(|[seconds]| seconds * 1e6);
        let wanted = input[PROBE] + times as f32;
        let mut turns = [const { Vec::new() }; 4];
        for _ in 0..ROUNDS {
            turns[0].push(bare.hold(|frame| micros(&mut || expect(frame(&input, times)?, wanted)))??);
            let guard = context.lock()?;
            turns[1].push(micros(&mut ours)?);
            drop(guard);
            turns[2].push(micros(&mut ours)?);
            turns[3].push(micros(&mut ours_unwatched)?);
        }
        let [bare, ours @ ..] = turns.map(median);
        for (mode, ours) in ["guard held", "no guard", "no guard, no reset detection"].into_iter().zip(ours) {
            println!(
                "{title}, {mode}: Kernlet {ours:.1} µs, bare {bare:.1} µs, {:.2}× its time",
                ours / bare
            );
        }
    }
    Ok(())
}
