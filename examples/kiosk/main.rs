//! A kiosk that watches a camera for motion and for people. `kiosk --help` lists its flags.
//!
//! `frames` reads the camera, `pipeline` is the work on one frame, and `watch` is the loop around them.

mod frames;
mod pipeline;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use frames::{Format, Frames};
use kernlet::ops::Pixels;
use kernlet::ops::int8::Model;

/// Reports motion and people in frames. With no frames, it watches a generated scene
#[derive(Parser)]
struct Args {
    /// A folder of PNG, JPEG or BMP frames
    folder: Option<PathBuf>,
    /// Read raw frames of this size from standard input, as in 640x480
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = size, conflicts_with = "folder")]
    stdin: Option<[usize; 2]>,
    /// The layout of raw frames, by ffmpeg's name for it
    #[arg(long, default_value = "rgb24", value_parser = pixels(), requires = "stdin")]
    pixels: Pixels,
    /// A person detector, such as TFLite Micro's person_detect.tflite
    #[arg(long, value_name = "FILE.tflite")]
    model: Option<PathBuf>,
}

fn size(text: &str) -> Result<[usize; 2], &'static str> {
    let side = |text: &str| text.parse().ok().filter(|side| (1..=16_384).contains(side));
    let sides = text.split_once('x').and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides.ok_or("it needs a width and a height from 1 to 16384, as in 640x480")
}

fn pixels() -> impl TypedValueParser<Value = Pixels> {
    PossibleValuesParser::new(["rgb24", "yuyv422", "nv12", "yuv420p"]).map(|name| match &*name {
        "rgb24" => Pixels::Rgb,
        "yuyv422" => Pixels::Yuyv,
        // The two differ only in the order of their colours, which grey leaves out.
        _ => Pixels::Nv12,
    })
}

fn import(path: &Path) -> Result<Model> {
    let options = kernlet::tflite::Options::new().reuse_input(true);
    Ok(kernlet::tflite::import(&std::fs::read(path)?, &options)?)
}

fn run(args: Args) -> Result<()> {
    let model =
        args.model.map(|path| import(&path).with_context(|| format!("cannot use {}", path.display())));
    let frames = match (args.folder, args.stdin) {
        (Some(folder), _) => Frames::folder(&folder)?,
        (_, Some([width, height])) => {
            Frames::stream(io::stdin(), Format { width, height, pixels: args.pixels })
        }
        _ => Frames::scene(),
    };
    watch::watch(frames, model.transpose()?, kernlet::open_with, &mut io::stdout())
}

fn main() -> ExitCode {
    let Err(error) = run(Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
