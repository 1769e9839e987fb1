//! The frame loop, which outlives its camera and its device.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kernlet::graph::Target;
use kernlet::graph::camera::{Encoding, Frame};
use kernlet::{Device, DeviceError, Mapping, Options};

use crate::frames::{Arrival, Connection, Source};
use crate::pipeline::{Model, Pipeline, Plan};
use crate::report::Report;
use crate::times::Times;

/// How many new devices may fail in a row. The pause between them doubles, to about 25 seconds in all.
const REOPENINGS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const CAMERA_PAUSE: Duration = Duration::from_millis(500);
/// No device aligns a tensor to more.
const ALIGNMENT: usize = 256;
const CANNOT_WRITE: &str = "cannot write the report";

/// It counts up for as long as the loop is not stuck.
pub(crate) static PULSE: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(crate) struct Settings {
    pub model: Option<Model>,
    /// In place of the model's own.
    pub labels: Option<Vec<String>>,
    /// Stop after this many.
    pub frames: Option<usize>,
    pub is_bt709: bool,
    pub is_full_range: bool,
}

/// Why a device's turn has ended.
enum Stop {
    End,
    Source(std::io::Error),
    Device(kernlet::Error),
}

struct Watch<'a, W> {
    source: &'a mut dyn Source,
    settings: &'a Settings,
    open: &'a mut dyn FnMut(&Options) -> kernlet::Result<Device>,
    report: &'a mut Report<W>,
    /// Of the frames so far.
    times: Times,
    /// Whether any device has been set up, and how many have failed since the last good frame.
    has_started: bool,
    failures: u32,
}

/// Reports each frame, on a device from `open`, and on another if that one is lost.
pub(crate) fn watch(
    source: &mut dyn Source,
    settings: &Settings,
    open: &mut dyn FnMut(&Options) -> kernlet::Result<Device>,
    report: &mut Report<impl Write>,
) -> Result<Times> {
    let mut watch =
        Watch { source, settings, open, report, times: Times::new(), has_started: false, failures: 0 };
    let mut absence = None;
    loop {
        PULSE.fetch_add(1, Relaxed);
        let (frame, buffers) = match watch.source.connect()? {
            Connection::Ready(frame, buffers) => (frame, buffers),
            Connection::Absent(why) => {
                if absence.replace(why.kind()) != Some(why.kind()) {
                    watch.event("waiting for the camera", why)?;
                }
                std::thread::sleep(CAMERA_PAUSE);
                continue;
            }
        };
        absence = None;
        match watch.turn(frame, buffers)? {
            Stop::End => return Ok(watch.times),
            Stop::Source(why) => {
                watch.event("camera lost", why).map(|()| std::thread::sleep(CAMERA_PAUSE))?
            }
            Stop::Device(why) if !watch.has_started => return Err(why.into()),
            Stop::Device(why) if watch.failures > REOPENINGS => {
                return Err(why).context("the device did not come back");
            }
            // While a driver resets its GPU, any step of setting up can fail.
            Stop::Device(why) => {
                watch.event("device lost", why)?;
                std::thread::sleep(FIRST_PAUSE * (1 << watch.failures >> 1));
                watch.failures += 1;
            }
        }
    }
}

impl<W: Write> Watch<'_, W> {
    fn event(&mut self, name: &str, detail: impl std::fmt::Display) -> Result<()> {
        self.report.event(name, self.times.count(), detail).context(CANNOT_WRITE)
    }

    /// Sets up a device, and watches on it for as long as that and the source last.
    fn turn(&mut self, mut frame: Frame, buffers: Vec<Mapping>) -> Result<Stop> {
        frame.encoding = if self.settings.is_bt709 { Encoding::Bt709 } else { Encoding::Bt601 };
        frame.is_full_range = self.settings.is_full_range;
        let plan = Plan::new(frame, self.settings.model.as_ref())?;
        let mut open = || {
            // The pool is sized from the program, so a first device serves only to compile for.
            let mut options = Options::default();
            options.pool = ALIGNMENT;
            let compiled = plan.graph.compile(&Target::device(&*(self.open)(&options)?))?;
            let copies = buffers.len() * frame.bytes().next_multiple_of(64 << 10);
            let blocks = [compiled.program().arena_bytes(), compiled.program().constant_bytes(), copies];
            options.pool = blocks.map(|bytes| bytes.next_multiple_of(ALIGNMENT)).iter().sum();
            (self.open)(&options).map(|device| (compiled, device))
        };
        let (compiled, device) = match open() {
            Ok(opened) => opened,
            Err(why) => return Ok(Stop::Device(why)),
        };
        let mut pipeline = match Pipeline::new(&plan, &compiled, &device, buffers) {
            Ok(pipeline) => pipeline,
            Err(why) => return Ok(Stop::Device(why.into())),
        };
        self.has_started = true;
        let (Frame { format, size: [width, height], .. }, pool) = (frame, device.pool_stats().size);
        let (name, route) = (device.name(), pipeline.route());
        self.event(
            "watching",
            format!("on {name}, with a pool of {pool} bytes; {width}×{height} {format:?} is {route}"),
        )?;
        self.frames(&mut pipeline, self.settings.labels.as_ref().unwrap_or(&plan.labels))
    }

    fn frames(&mut self, pipeline: &mut Pipeline<'_>, labels: &[String]) -> Result<Stop> {
        while self.settings.frames != Some(self.times.count()) {
            PULSE.fetch_add(1, Relaxed);
            let (n, mut time) = (self.times.count(), Duration::ZERO);
            let mut look = |buffer: usize| {
                let start = Instant::now();
                pipeline.look(buffer).map(|()| time = start.elapsed())
            };
            match self.source.next(n, &mut look)? {
                Arrival::Seen(Ok(())) => {
                    self.report.frame(n, &pipeline.sighting(), labels).context(CANNOT_WRITE)?;
                    self.times.add(time);
                    self.failures = 0;
                }
                // A GPU that hangs is as good as lost, and some drivers report a loss as any other failure.
                Arrival::Seen(Err(
                    why @ (DeviceError::DeviceLost
                    | DeviceError::Timeout
                    | DeviceError::Driver { .. }
                    | DeviceError::Killed { .. }),
                )) => return Ok(Stop::Device(why.into())),
                Arrival::Seen(Err(why)) => return Err(why.into()),
                Arrival::Short(bytes) => {
                    self.event("short frame", format_args!("it is damaged, or has only {bytes} bytes"))?
                }
                Arrival::Lost(why) => return Ok(Stop::Source(why)),
                Arrival::End => break,
            }
        }
        Ok(Stop::End)
    }
}
