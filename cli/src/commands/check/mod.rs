//! `kernlet check`: runs a kernel in software, and reports what it does wrong. `model` does so for a model.

mod layers;
pub(crate) mod model;

use std::io::Write;

use anyhow::{Result, ensure};
use kernlet::check::Checker;

use super::run;
use crate::{output, trace};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "A model takes other flags: see `kernlet check MODEL.tflite --help`.")]
pub(crate) struct Args {
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Write the report to standard output as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: run::Args,
}

pub(crate) fn execute(args: &Args) -> Result<()> {
    let job = args.run.prepare_watched()?;
    let checker = Checker::open_with(&job.options)?;
    let loaded = job.load(&checker)?;
    let trace = args.run.trace.start(&checker)?;
    let report = args.run.device.timeout().limit(|| loaded.queue(&checker).map(|()| checker.report()))?;
    // What was found before a failure comes in the next report.
    let (report, failure) = match report {
        Err(kernlet::Error::Device(error)) => (checker.report()?, Some(loaded.explain(error))),
        report => (report?, None),
    };
    if args.json {
        output::print((report.to_json() + "\n").as_bytes())?;
    } else if failure.is_none() || !report.is_clean() {
        _ = writeln!(std::io::stderr(), "{report:#}");
    }
    trace::finish(trace)?;
    failure.map_or(Ok(()), Err)?;
    ensure!(report.passed(), "the kernel failed its check");
    ensure!(report.is_clean() || !args.deny_warnings, "the kernel has warnings, and they are denied");
    loaded.save(&checker)
}
