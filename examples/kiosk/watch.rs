//! The frame loop, which outlives its device.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use kernlet::ops::int8::Model;
use kernlet::{Device, DeviceError, Error, Options};

use crate::frames::Frames;
use crate::pipeline::{Motion, Pipeline, Plan, Sighting};

/// How many new devices may fail on one frame. The pause between them doubles, to about 25 seconds in all.
const REOPENINGS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// Writes a line for each frame, on a device from `open`, and on another if that one is lost.
pub(crate) fn watch(
    mut frames: Frames,
    model: Option<Model>,
    mut open: impl FnMut(&Options) -> kernlet::Result<Device>,
    out: &mut impl Write,
) -> Result<()> {
    let plan = Plan::new(frames.format, model)?;
    let mut options = Options::default();
    options.pool = plan.pool_bytes();
    let mut start = || {
        let device = open(&options)?;
        eprintln!("watching on {}, with a pool of {} bytes", device.name(), options.pool);
        Pipeline::new(&plan, device)
    };

    let mut pipeline = start()?;
    let mut frame = vec![0; frames.format.frame_len()];
    let mut n = 0;
    while frames.read(n, &mut frame)? {
        let sighting = match pipeline.look(&frame) {
            // A GPU that hangs is as good as lost, and some drivers report a loss as any other failure.
            Err(error @ (DeviceError::DeviceLost | DeviceError::Timeout | DeviceError::Driver { .. })) => {
                eprintln!("frame {n}: {error}");
                drop(pipeline);
                let sighting;
                (pipeline, sighting) = reopen(&mut start, &frame)?;
                sighting
            }
            other => other?,
        };
        report(n, &sighting, out).context("cannot write the report")?;
        n += 1;
    }
    Ok(())
}

/// Looks at the same frame on a new device. While a driver resets its GPU, any step of that can fail.
fn reopen<'a>(
    mut start: impl FnMut() -> kernlet::Result<Pipeline<'a>>,
    frame: &[u8],
) -> Result<(Pipeline<'a>, Sighting)> {
    let mut attempt = || -> Result<_, Error> {
        let mut pipeline = start()?;
        let sighting = pipeline.look(frame)?;
        Ok((pipeline, sighting))
    };
    for failures in 0..REOPENINGS {
        match attempt() {
            Ok(restarted) => return Ok(restarted),
            Err(error) => eprintln!("cannot go on yet: {error}"),
        }
        std::thread::sleep(FIRST_PAUSE * (1 << failures));
    }
    attempt().context("the device did not come back")
}

fn report(n: usize, sighting: &Sighting, out: &mut impl Write) -> std::io::Result<()> {
    match sighting.motion {
        Some(Motion { share, centre: [x, y] }) => {
            write!(out, "frame {n}: motion in {:.0}% around ({x}, {y})", 100.0 * share)?;
        }
        None => write!(out, "frame {n}: still")?,
    }
    match sighting.person {
        Some(score) => writeln!(out, ", {} ({score:.2})", if score > 0.5 { "a person" } else { "nobody" }),
        None => writeln!(out),
    }
}
