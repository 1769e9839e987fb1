//! `kernlet check MODEL`: runs a model in the checker a layer at a time, to find where fixed point saturates.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::Parser;
use kernlet::BackendKind;
use kernlet::check::Checker;

use super::layers::Findings;
use crate::commands::infer::inputs::{Batch, Given, InputArgs};
use crate::commands::infer::runner::Runner;
use crate::device::{DeviceArgs, MAX_ALIGNMENT};
use crate::model::{Model, ModelArgs, ModelFile};
use crate::output;

/// Run a model in software, and name the layers that saturate in fixed point
///
/// The backend is `fixed`, unless `--backend soft` asks for floats. Without `--in`, the inputs are noise.
#[derive(Parser)]
#[command(name = "kernlet check", mut_arg("files", |arg| arg.required(false)))]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Fraction bits in fixed point
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u8).range(8..=24))]
    fraction_bits: u8,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Write the report to standard output as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    inputs: InputArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

impl Args {
    /// The arguments, if the command is `check` and it names a model. A kernel's flags have the same names in other
    /// forms, so one parser cannot take both.
    pub(crate) fn from_command_line(words: &[OsString]) -> Option<Self> {
        let is_model = |word: &OsString| ModelFile::is_one(Path::new(word));
        (words.first()? == "check" && words[1..].iter().any(is_model))
            .then(|| Self::parse_from([&["kernlet check".into()], &words[1..]].concat()))
    }

    fn options(&self, mut options: kernlet::Options, fraction_bits: u8) -> kernlet::Options {
        options.backend =
            self.device.backend.filter(|&kind| kind != BackendKind::Auto).or(Some(BackendKind::Fixed));
        options.fraction_bits = fraction_bits;
        options
    }

    fn prepare(&self, file: &ModelFile<'_>, shapes: &[&[u64]], fraction_bits: u8) -> Result<Model> {
        let checker = Checker::open_with(&self.options(self.device.options(MAX_ALIGNMENT)?, fraction_bits))?;
        file.prepare_on(&checker, shapes)
    }

    fn run(&self, model: &Model, batch: &Batch, fraction_bits: u8) -> Result<Findings> {
        let options = self.options(Runner::options(model, &self.device, None)?, fraction_bits);
        let checker = Checker::open_with(&options)?;
        let runner = Runner::load(model, &checker, &options, &self.device)?;
        // What loading ran belongs to no layer.
        checker.report()?;
        let mut findings = Findings::new(&model.outline, checker.fraction_bits());
        runner.run_steps(batch, |step| {
            findings.add(step, &checker.report()?);
            Ok(())
        })?;
        Ok(findings)
    }
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let file = ModelFile::read(&args.model.path, &args.model.import)?;
    let given = args.inputs.read();
    let shapes: Vec<Vec<u64>> = given.iter().flatten().map(|given| Given::shape(given).into()).collect();
    let shapes: Vec<&[u64]> = shapes.iter().map(Vec::as_slice).collect();
    let model = args.prepare(&file, &shapes, args.fraction_bits)?;
    let (given, mut text) = (given?, String::new());
    let batch = if given.is_empty() {
        let batch = args.inputs.noise(&model)?;
        text += &format!("inputs: {} of noise; give real ones with `--in`\n", batch.len);
        batch
    } else {
        args.inputs.batch(given, &model)?
    };
    let mut findings = args.run(&model, &batch, args.fraction_bits)?;

    // A saturated layer hands on values that are too small, so the format that it suggests is tried in turn.
    let (mut tried, is_stored) = (args.fraction_bits, file.is_stored());
    while let Some(bits) = findings.finest_format().filter(|&bits| bits < tried && !is_stored) {
        findings.widen(&args.run(&args.prepare(&file, &shapes, bits)?, &batch, bits)?);
        tried = bits;
    }
    if args.json {
        output::print(format!("{:#}\n", findings.to_json()).as_bytes())?;
    } else {
        _ = write!(std::io::stderr(), "{text}{}", findings.to_text(is_stored));
    }
    ensure!(findings.passed(), "the model failed its check");
    ensure!(findings.is_clean() || !args.deny_warnings, "the model has warnings, and they are denied");
    Ok(())
}
