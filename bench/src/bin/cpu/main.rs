//! The software backend beside the best runtimes for a CPU. `docs/cpu.md` has the figures, and the method in short.
//!
//! `PYTHON` names the peers' interpreter. The rows beside lavapipe need `VK_ICD_FILENAMES` to name conda-forge's
//! `mesa-lavapipe`, and `LP_NATIVE_VECTOR_WIDTH=512`. `.ci/run onnx` and `tests/onnx/export.py` leave the ONNX models
//! in `target/onnx`.
//!
//! - A peer's arrays are aligned and reused, and its workers are asleep before Kernlet's turn. LiteRT runs with and
//!   without XNNPACK's latest operators. ONNX Runtime runs with channels first and last, and its time includes its own
//!   changes of layout.
//! - LiteRT refuses `person_detect` for the quantised axis of its biases, so it is given a copy with that field mended.
//! - NumPy multiplies `f32` where Kernlet has `f16`. OpenCV's area sampling weighs the pixels at the edges, and
//!   Kernlet's does not.
//! - Loading is from the file's bytes to a recorded session.
//! - A cliff is a size that takes longer than a larger neighbour, or longer for each unit of work than a smaller one.
//!   Its limit of 1.5 leaves room for a partly filled tile and for noise.

mod camera;
mod kernels;
mod models;
mod ops;
mod run;
mod sweeps;
mod table;
mod workloads;

use std::process::ExitCode;

use kernlet_bench::Result;
use kernlet_bench::python::Python;

use self::run::Run;

const USAGE: &str = "usage: cpu [FILTER...] [--models DIR]... [--wheels DIR] [--onnx DIR] [--chart FILE.svg] [--seconds N] [--all] [--steps]

  FILTER     Only the rows that have one of these in their name or their group's, in any case
  --models   A folder of .tflite files, or one file [default: $KERNLET_MODELS]
  --wheels   A folder to download the public wheels to; their models are run too
  --onnx     A folder with .onnx files at any depth
  --chart    Draw the table here
  --seconds  About how long a row takes [default: 1]
  --all      Print each shape of a sweep, and not only the worst
  --steps    Print the times of each model's steps, and compare nothing
  --json     Print each row as a line of JSON, and no table";

#[derive(Default)]
struct Args {
    filters: Vec<String>,
    models: Vec<String>,
    wheels: Option<String>,
    onnx: Option<String>,
    chart: Option<String>,
    seconds: f64,
    all: bool,
    steps: bool,
    json: bool,
}

impl Args {
    fn parse() -> Result<Self> {
        let (mut args, mut words) = (Self { seconds: 1.0, ..Self::default() }, std::env::args().skip(1));
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or(format!("`{word}` needs a value"));
            match &*word {
                "--models" => args.models.push(value()?),
                "--wheels" => args.wheels = Some(value()?),
                "--onnx" => args.onnx = Some(value()?),
                "--chart" => args.chart = Some(value()?),
                "--seconds" => {
                    let seconds = value()?.parse().ok().filter(|seconds| (0.0..1e6).contains(seconds));
                    args.seconds = seconds.ok_or("`--seconds` takes a number that is not negative")?;
                }
                "--all" => args.all = true,
                "--steps" => args.steps = true,
                "--json" => args.json = true,
                flag if flag.starts_with('-') => return Err(USAGE.into()),
                filter => args.filters.push(filter.to_lowercase()),
            }
        }
        if args.models.is_empty() && args.wheels.is_none() && args.onnx.is_none() {
            args.models.extend(std::env::var("KERNLET_MODELS"));
        }
        Ok(args)
    }
}

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("LP_NUM_THREADS", kernels::THREADS.to_string()) };
    compare().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn compare() -> Result {
    let mut run = Run { args: Args::parse()?, python: Python::start()?, rows: Vec::new(), notes: Vec::new() };
    if run.args.steps {
        return models::print_steps(&mut run);
    }
    models::compare(&mut run)?;
    camera::compare(&mut run)?;
    workloads::compare(&mut run);
    sweeps::compare(&mut run);
    kernels::compare(&mut run);
    if run.rows.is_empty() {
        return Err("no row matches the filters".into());
    }
    if run.args.json {
        run.rows.iter().for_each(|row| println!("{}", row.to_json()));
    } else {
        table::print(&run);
    }
    if let Some(path) = &run.args.chart {
        std::fs::write(path, table::chart(&run)).map_err(|why| format!("cannot write {path}: {why}"))?;
    }
    match run.rows.iter().filter(|row| row.outcome.is_err()).count() {
        0 => Ok(()),
        failed => Err(format!("{failed} rows failed").into()),
    }
}
