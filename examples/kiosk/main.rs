//! A kiosk that watches a camera for motion, and runs a detector or a classifier on it. `kiosk --help` lists its flags.
//!
//! `frames` and `camera` are the sources, `pipeline` is the work on one frame, and `watch` is the loop around them.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod camera;
mod frames;
mod pipeline;
mod report;
mod times;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use frames::{Frames, Source};
use kernlet::graph::camera::{Frame, PixelFormat};
use kernlet::graph::detect::{Detector, Suppression};
use pipeline::Model;

/// Reports motion, and what a model sees, in frames. With no frames, it watches a generated scene
#[derive(Parser)]
#[command(group = clap::ArgGroup::new("raw").args(["stdin", "camera"]).conflicts_with("folder"))]
struct Args {
    /// A folder of PNG, JPEG or BMP frames
    folder: Option<PathBuf>,
    /// Read raw frames of this size from standard input, as in 640x480
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size)]
    stdin: Option<[usize; 2]>,
    /// A V4L2 camera, such as /dev/video0. The kiosk waits for it whenever it is not there
    #[arg(long, value_name = "DEVICE")]
    camera: Option<PathBuf>,
    /// The size to ask the camera for [default: the one that it is set to]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size, requires = "camera")]
    size: Option<[usize; 2]>,
    /// The layout of raw frames, by ffmpeg's name for it [default: rgb24, or the smallest that the camera has]
    #[arg(long, value_parser = pixels(), requires = "raw")]
    pixels: Option<PixelFormat>,
    /// Raw frames are in BT.709, and not BT.601
    #[arg(long, requires = "raw")]
    bt709: bool,
    /// Their Y, U and V span 0 to 255
    #[arg(long, requires = "raw")]
    full_range: bool,
    /// A detector or a classifier, such as TFLite Micro's person_detect.tflite
    #[arg(long, value_name = "FILE.tflite")]
    model: Option<PathBuf>,
    /// The model's family [default: whichever its outputs have the shapes of]
    #[arg(long, value_name = "FAMILY", value_parser = family, requires = "model")]
    detector: Option<Detector>,
    /// The real values that the model takes for black and white, as in -1,1 [default: its metadata's]
    #[arg(long, value_name = "BLACK,WHITE", value_parser = range, allow_hyphen_values = true, requires = "model")]
    range: Option<[f32; 2]>,
    /// The names of the classes, one on each line [default: the model's own]
    #[arg(long, value_name = "FILE", requires = "model")]
    labels: Option<PathBuf>,
    /// The least score of a box
    #[arg(long, value_name = "SCORE", default_value_t = 0.5)]
    min_score: f32,
    /// The most boxes in a frame
    #[arg(long, value_name = "N", default_value_t = 20)]
    max_boxes: usize,
    /// Write every event to standard output, as a line of JSON
    #[arg(long)]
    json: bool,
    /// Stop after this many frames, and say how long they took
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
}

fn size(text: &str) -> Result<[usize; 2], &'static str> {
    let side = |text: &str| text.parse().ok().filter(|side| (1..=16_384).contains(side));
    let sides = text.split_once('x').and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides.ok_or("it needs a width and a height from 1 to 16384, as in 640x480")
}

fn range(text: &str) -> Result<[f32; 2], &'static str> {
    let ends =
        text.split_once(',').and_then(|(black, white)| Some([black.parse().ok()?, white.parse().ok()?]));
    ends.filter(|[black, white]| black != white).ok_or("it needs two different numbers, as in -1,1")
}

fn family(name: &str) -> Result<Detector, String> {
    let names = Vec::from_iter(Detector::ALL.iter().map(Detector::to_string));
    let known = names.iter().position(|known| known == name).map(|n| Detector::ALL[n]);
    known.ok_or_else(|| format!("the families are {}", names.join(", ")))
}

fn pixels() -> impl TypedValueParser<Value = PixelFormat> {
    use PixelFormat::{Bgr, Grey, I420, Nv12, Nv21, Rgb, Rgba, Uyvy, Yuyv};
    const NAMES: [&str; 9] =
        ["rgb24", "bgr24", "rgba", "gray", "yuyv422", "uyvy422", "nv12", "nv21", "yuv420p"];
    const FORMATS: [PixelFormat; 9] = [Rgb, Bgr, Rgba, Grey, Yuyv, Uyvy, Nv12, Nv21, I420];
    PossibleValuesParser::new(NAMES)
        .map(|name| FORMATS[NAMES.iter().take_while(|&&known| known != name).count()])
}

fn source(args: &Args) -> Result<Box<dyn Source>> {
    Ok(match (&args.folder, args.stdin, &args.camera) {
        (Some(folder), ..) => Box::new(Frames::folder(folder)?),
        (_, Some(size), _) => {
            Box::new(Frames::stream(io::stdin(), Frame::new(args.pixels.unwrap_or(PixelFormat::Rgb), size))?)
        }
        #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
        (.., Some(path)) => Box::new(camera::Camera {
            path: path.clone(),
            size: args.size,
            pixels: args.pixels,
            stream: None,
        }),
        #[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
        (.., Some(_)) => anyhow::bail!("`--camera` needs 64-bit Linux"),
        _ => Box::new(Frames::scene(args.frames.is_some())?),
    })
}

/// Tells systemd that the kiosk has started, and then that it lives, for as long as its loop turns.
///
/// That has a thread of its own, since a message allocates.
#[cfg(target_os = "linux")]
fn answer_watchdog() -> io::Result<()> {
    use sd_notify::{NotifyState, notify};
    if let Some(period) = sd_notify::watchdog_enabled() {
        let mut last = 0;
        std::thread::Builder::new().spawn(move || {
            loop {
                std::thread::sleep(period / 4);
                let now = watch::PULSE.load(std::sync::atomic::Ordering::Relaxed);
                if std::mem::replace(&mut last, now) != now {
                    // If this fails, systemd starts the kiosk again.
                    _ = notify(&[NotifyState::Watchdog]);
                }
            }
        })?;
    }
    notify(&[NotifyState::Ready])
}

fn run(args: &Args) -> Result<()> {
    let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot use {}", path.display()));
    let rule = Suppression::new(args.min_score, 0.4, args.max_boxes);
    let model = |file: Vec<u8>| Model { file, detector: args.detector, rule, range: args.range };
    let labels = args.labels.as_deref().map(read).transpose()?;
    let lines = |bytes: Vec<u8>| {
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(String::from).collect()
    };
    let settings = watch::Settings {
        model: args.model.as_deref().map(read).transpose()?.map(model),
        labels: labels.map(lines),
        frames: args.frames,
        is_bt709: args.bt709,
        is_full_range: args.full_range,
    };
    // A fault of the model is reported now, and not when a camera first appears.
    if let Some(path) = &args.model {
        let plan = pipeline::Plan::new(Frame::new(PixelFormat::Grey, [1; 2]), settings.model.as_ref());
        plan.with_context(|| format!("cannot use {}", path.display()))?;
    }
    let (mut source, mut report) =
        (source(args)?, report::Report { out: io::stdout().lock(), is_json: args.json });
    #[cfg(target_os = "linux")]
    answer_watchdog().context("cannot notify systemd")?;
    let times = watch::watch(&mut *source, &settings, &mut kernlet::open_with, &mut report)?;
    Ok(args.frames.map_or(Ok(()), |_| report.event("finished", times.count(), times))?)
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
