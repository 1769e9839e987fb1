//! `kernlet infer`: runs a model on arrays, a picture or a sound.

pub(crate) mod decode;
mod draw;
mod fastest;
mod findings;
pub(super) mod inputs;
mod labels;
mod noise;
mod picture;
mod report;
pub(super) mod runner;
mod sound;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use image::codecs::png::PngEncoder;
use kernlet::Board;

use self::findings::{BoxArgs, Finder};
use self::inputs::{Given, InputArgs};
use self::labels::Labels;
use self::picture::Picture;
use self::runner::Runner;
use crate::device::DeviceArgs;
use crate::model::{Model, ModelArgs, ModelFile};
use crate::output::{self, Contents};
use crate::parse;

/// So many inferences repay compiling an int8 network for its device.
const MANY_ROWS: usize = 64;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Save one row for each input; give it once for each of the model's outputs
    #[arg(long = "out", value_name = "FILE.npy")]
    outputs: Vec<PathBuf>,
    /// How many of the best classes to print
    #[arg(long, value_name = "N", default_value_t = 3)]
    top: usize,
    /// The names of the classes, one on each line, in order or each after its number [default: the model's own]
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Save the picture with the boxes, key points or mask that the model finds in it
    #[arg(long, value_name = "FILE.png")]
    draw: Option<PathBuf>,
    /// Print the time that each layer takes: the least of five runs on the first input
    #[arg(long)]
    layers: bool,
    /// Take whichever device runs the model fastest, by a short trial that `--cache` remembers
    #[arg(long)]
    fastest: bool,
    /// Hold the device to a board's limits and memory
    #[arg(long, value_name = "NAME", value_parser = parse::board(), hide_possible_values = true)]
    board: Option<Board>,
    /// Fraction bits of the `fixed` backend
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u8).range(8..=24))]
    fraction_bits: u8,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    boxes: BoxArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let file = ModelFile::read(&args.model.path, &args.model.import)?;
    // The arrays may settle the model's shapes, but a fault of the model is the one to report first.
    let given = args.inputs.read();
    let shapes: Vec<_> = given.iter().flatten().map(Given::shape).collect();
    let mut options = args.device.options(0)?;
    (options.board, options.fraction_bits) = (args.board, args.fraction_bits);
    let (model, flags) = if args.fastest {
        fastest::prepare(&file, &shapes, &args.device, &options)?
    } else {
        (file.prepare(options, &shapes)?, args.device.clone())
    };
    let (named, wanted) = (args.outputs.len(), model.outline.outputs.len());
    ensure!(
        named == 0 || named == wanted,
        "give one `--out` for each of the model's outputs: it has {wanted}, not {named}"
    );
    let given = given?;
    let picture = given.first().and_then(Given::picture);
    ensure!(args.draw.is_none() || picture.is_some(), "`--draw` needs a picture as the first `--in`");
    let finder = Finder::new(&args.boxes, &model.outline, picture.map(Picture::sides), args.draw.is_some())?;
    let finds_boxes = finder.as_ref().is_some_and(Finder::finds_boxes);
    let labels = Labels::of_outputs(args.labels.as_deref().filter(|_| !finds_boxes), &model)?;
    let box_labels = finds_boxes.then(|| Labels::of_boxes(args.labels.as_deref(), &model)).transpose()?;
    let canvas = picture.filter(|_| args.draw.is_some()).map(Picture::to_rgb);
    let batch = args.inputs.batch(given, &model)?;
    // An array may replace an array, which is how a model is fed its own output.
    let inputs = [&args.model.path].into_iter().chain(&args.labels).chain(&batch.media).map(PathBuf::as_path);
    output::check(
        &args.outputs.iter().chain(&args.draw).map(PathBuf::as_path).collect::<Vec<_>>(),
        &inputs.collect::<Vec<_>>(),
    )?;

    let open = |model: &Model| {
        let mut options = Runner::options(model, &flags, args.board)?;
        options.fraction_bits = args.fraction_bits;
        anyhow::Ok((kernlet::open_with(&options)?, options))
    };
    let (device, options) = open(&model)?;
    let runner = Runner::load(&model, &device, &options, &flags)?;
    // A network keeps its own layers and its own pool where the flags ask about those.
    let repays = batch.len >= MANY_ROWS && !args.layers && args.board.is_none() && flags.pool.is_none();
    let results = match repays.then(|| file.recompiled(&model, &device)).flatten() {
        Some(program) => {
            let (device, options) = open(&program)?;
            Runner::load(&program, &device, &options, &flags)?.run(&batch)?
        }
        None => runner.run(&batch)?,
    };
    let mut text = report::outputs(&model.outline.outputs, &results, &labels, args.top);
    let findings =
        finder.map(|finder| finder.find(&model.outline.outputs, &results)).transpose()?.unwrap_or_default();
    if finds_boxes && args.top > 0 {
        text.extend(findings.iter().enumerate().map(|(row, found)| found.describe(row, box_labels.as_ref())));
    }
    if args.layers {
        text += &model.outline.table(Some(&runner.time_steps(&batch)?));
    }
    text += &report::memory(&model, &device)?;
    output::print(text.as_bytes())?;

    let files = args.outputs.iter().zip(&results).map(|(path, array)| {
        (&**path, Box::new(|file: &mut dyn std::io::Write| array.write(file)) as Contents<'_>)
    });
    let drawn =
        canvas.zip(findings.first()).map(|(canvas, found)| draw::draw(canvas, found, box_labels.as_ref()));
    let files = files.chain(args.draw.as_deref().zip(drawn).map(|(path, drawn)| {
        let write = move |file: &mut dyn std::io::Write| {
            drawn.write_with_encoder(PngEncoder::new(file)).map_err(std::io::Error::other)
        };
        (path, Box::new(write) as Contents<'_>)
    }));
    output::save(&files.collect::<Vec<_>>())
}
