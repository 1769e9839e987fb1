//! `kernlet infer`: runs a `.tflite` model on arrays or on a picture.

mod decode;
mod inputs;
mod labels;
mod picture;
mod report;
mod runner;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernlet::Board;
use kernlet::ops::int8::Model;

use self::inputs::InputArgs;
use self::labels::Labels;
use self::runner::Runner;
use crate::device::DeviceArgs;
use crate::output::{self, Contents};
use crate::parse;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An int8 model
    #[arg(value_name = "MODEL.tflite")]
    model: PathBuf,
    /// Save one row for each input; give it once for each of the model's outputs
    #[arg(long = "out", value_name = "FILE.npy")]
    outputs: Vec<PathBuf>,
    /// How many of the best classes to print
    #[arg(long, value_name = "N", default_value_t = 3)]
    top: usize,
    /// The names of the classes, one on each line, in order or each after its number
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Print the time that each layer takes
    #[arg(long)]
    layers: bool,
    /// Hold the device to a board's limits and memory
    #[arg(long, value_name = "NAME", value_parser = parse::board(), hide_possible_values = true)]
    board: Option<Board>,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let model = import(&args.model).with_context(|| format!("cannot use {}", args.model.display()))?;
    let (given, wanted) = (args.outputs.len(), model.outputs().len());
    ensure!(
        given == 0 || given == wanted,
        "give one `--out` for each of the model's outputs: it has {wanted}, not {given}"
    );
    let labels = args.labels.as_ref().map(|path| Labels::read(path, &model)).transpose()?;
    let batch = args.inputs.read(&model)?;
    // An array may replace an array, which is how a model is fed its own output.
    let inputs = [&args.model].into_iter().chain(&args.labels).chain(&batch.pictures).map(PathBuf::as_path);
    output::check(
        &args.outputs.iter().map(PathBuf::as_path).collect::<Vec<_>>(),
        &inputs.collect::<Vec<_>>(),
    )?;

    let runner = Runner::open(&model, &args.device, args.board)?;
    let results = runner.run(&batch)?;
    let mut text = report::classes(&model, &results, labels.as_ref(), args.top);
    if args.layers {
        text += &report::layers(&model, &runner.time_layers(&batch)?);
    }
    text += &report::memory(&model, &runner.device)?;
    output::print(text.as_bytes())?;

    let files = args.outputs.iter().zip(&results).map(|(path, array)| {
        (&**path, Box::new(|file: &mut dyn std::io::Write| array.write(file)) as Contents<'_>)
    });
    output::save(&files.collect::<Vec<_>>())
}

/// The model in the least memory: activations overwrite its input, and software reads its weights outside the pool.
fn import(path: &Path) -> Result<Model> {
    let options = kernlet::tflite::Options::new().reuse_input(true);
    Ok(kernlet::tflite::import(&std::fs::read(path)?, &options)?.leak())
}
