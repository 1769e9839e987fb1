//! Small frames: 4 KiB up, one dispatch or a hundred, 4 KiB down.
//!
//! The bare driver increments one buffer and wgpu adds two, so Kernlet runs both kernels.

use std::time::Duration;

use kernlet::{Device, Encoder, Grid};
use kernlet_bench::peer::Wgpu;
use kernlet_bench::timing::race;
use kernlet_bench::{Result, workloads};

use crate::bare::Bare;
use crate::{PROBE, expect, open};

/// One frame. A single dispatch is queued afresh each time, and more are replayed from a bundle.
fn frame<'a>(
    device: &'a Device,
    input: &'a [f32],
    times: usize,
    adds: bool,
) -> Result<impl FnMut() -> Result + 'a> {
    let kernel = if adds { device.compile(&workloads::add()) } else { device.compile(workloads::INCREMENT) }?;
    let (a, b, c) = (device.tensor_from(input)?, device.tensor_from(input)?, device.tensor_from(input)?);
    let dispatch = move |encoder: &Encoder<'_>| {
        if adds {
            encoder.run(kernel, (a, b, c), Grid::groups(1))
        } else {
            encoder.run(kernel, a, Grid::groups(1))
        }
    };
    let bundle = device.record(|encoder| (0..times).try_for_each(|_| dispatch(encoder)))?;
    let (result, wanted) = if adds { (c, input[PROBE] * 2.0) } else { (a, input[PROBE] + times as f32) };
    let mut output = vec![0.0; input.len()];
    Ok(move || {
        device.write(a, input)?;
        if times == 1 { dispatch(&device.encoder()) } else { device.replay(bundle) }?;
        device.read(result, &mut output)?;
        expect(output[PROBE], wanted)
    })
}

pub fn compare(wgpu: &Wgpu) -> Result {
    let input: [f32; 1024] = workloads::noise(1024).try_into().map_err(|_| "1,024 floats")?;
    let polling = open(|options| options.spin = Some(Duration::from_secs(1)))?;
    let blocking = open(|options| options.spin = Some(Duration::ZERO))?;
    let bare = Bare::open(polling.name())?;
    let job = wgpu.job(&workloads::add(), &[4096; 3], 4096);
    wgpu.write(&job, 1, &input);
    let mut output = [0f32; 1024];
    for (times, title) in [(1, "round trip"), (100, "100 dispatches")] {
        let commands = bare.record(times)?;
        let bare_frame = |poll: bool| expect(bare.run(commands, &input, poll)?, input[PROBE] + times as f32);
        let [bare_polls, we_poll, bare_blocks, we_block, theirs, we_add] = race(
            5,
            if times == 1 { 400 } else { 100 },
            [
                &mut || bare_frame(true),
                &mut frame(&polling, &input, times, false)?,
                &mut || bare_frame(false),
                &mut frame(&blocking, &input, times, false)?,
                &mut || {
                    wgpu.write(&job, 0, &input);
                    wgpu.run(&job, times, [1, 1], &mut output)?;
                    expect(output[PROBE], input[PROBE] * 2.0)
                },
                &mut frame(&polling, &input, times, true)?,
            ],
        )?
        .map(|seconds| seconds * 1e6);
        for (mode, bare, ours) in [("polling", bare_polls, we_poll), ("blocking", bare_blocks, we_block)] {
            println!(
                "{title}, {mode}: Kernlet {ours:.1} µs, bare {bare:.1} µs, {:.2}× its time",
                ours / bare
            );
        }
        println!(
            "{title}, adding: Kernlet {we_add:.1} µs, wgpu {theirs:.1} µs, {:.2}× its speed",
            theirs / we_add
        );
    }
    Ok(())
}
