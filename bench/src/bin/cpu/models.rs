//! Models beside LiteRT with XNNPACK or ONNX Runtime, and the time that they take to load.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use kernlet::graph::{Compiled, Target};
use kernlet::ops::program::Session;
use kernlet::{Bundle, Device, onnx, tflite};
use kernlet_bench::Result;
use kernlet_bench::python::Message;
use kernlet_bench::report::{digits, header, time};
use kernlet_bench::timing::median;
use serde_json::json;

use crate::run::{Group, Run, Times, open};

const FLOAT: Group = Group { mean: Some(0.8), floor: 100e-6, ..Group::new("Float models", 1.25) };
const QUANTISED: Group = Group { name: "Quantised models", ..FLOAT };
const ONNX: Group = Group { mean: Some(1.0), ..Group::new("ONNX models", 1.3) };
const TWO_THREADS: Group = Group::new("Models on two threads", 0.9);
const LOADING: Group = Group::new("Import and load", 1.0);
const GROWTH: Group = Group::new("Growth of loading", 1.5);
/// A model runs on two threads too if LiteRT takes more seconds than this on one.
const LARGE: f64 = 2e-3;
const LAYERS: [usize; 3] = [100, 400, 1600];

/// A file, with the inputs that Python made for it. Each input is a stack of those of several runs.
struct Model {
    source: Source,
    work: Message,
}

enum Source {
    Tflite(Vec<u8>, tflite::Options),
    Onnx(PathBuf, onnx::Options),
}

impl Model {
    fn prepare(run: &mut Run, path: &Path, threads: usize) -> Result<Self> {
        if is_onnx(path) {
            let work = run.python.prepare("exported.model", json!([path, threads]))?;
            let shapes: BTreeMap<String, Vec<usize>> = serde_json::from_value(work.facts["shapes"].clone())?;
            let constants: BTreeMap<String, f64> = serde_json::from_value(work.facts["constants"].clone())?;
            let options = shapes
                .iter()
                .fold(onnx::Options::new(), |options, (name, shape)| options.input_shape(name, shape));
            let options =
                constants.iter().fold(options, |options, (name, &value)| options.constant(name, &[value]));
            return Ok(Self { source: Source::Onnx(path.into(), options), work });
        }
        let work = run.python.prepare("models.model", json!([path, threads]))?;
        let shape: Option<Vec<usize>> = serde_json::from_value(work.facts["shape"].clone())?;
        let options =
            shape.iter().fold(tflite::Options::new(), |options, shape| options.input_shape(0, shape));
        Ok(Self { source: Source::Tflite(std::fs::read(path)?, options), work })
    }

    fn compile(&self, device: &Device) -> Result<Compiled> {
        let graph = match &self.source {
            Source::Tflite(bytes, options) => tflite::import_graph(bytes, options)?.graph,
            Source::Onnx(path, options) => onnx::read(path, options)?,
        };
        Ok(graph.compile(&Target::device(device))?)
    }

    fn feed(&self, device: &Device, session: &Session<'_>, row: usize) -> Result {
        self.work.blocks.iter().enumerate().try_for_each(|(n, stack)| {
            let input = session.input_bytes(n)?;
            let bytes = stack.chunks_exact(input.len()).nth(row).ok_or("an input has the wrong size")?;
            Ok(device.write(input, bytes)?)
        })
    }

    /// The stacked outputs of all its runs, from its first state.
    fn outputs(&self, device: &Device, session: &Session<'_>, inference: Bundle) -> Result<Vec<Vec<u8>>> {
        let mut outputs = vec![Vec::new(); session.program().outputs().len()];
        session.reset(&device.encoder())?;
        for row in 0..serde_json::from_value(self.work.facts["inputs"][0]["shape"][0].clone())? {
            self.feed(device, session, row)?;
            device.replay(inference)?;
            for (n, stack) in outputs.iter_mut().enumerate() {
                stack.extend(device.to_vec(session.output_bytes(n)?)?);
            }
        }
        Ok(outputs)
    }

    /// Both sides run with their inputs in place. The session that was timed is then checked.
    fn race(&self, run: &mut Run, threads: usize) -> Result<Times> {
        let device = open(threads)?;
        let compiled = self.compile(&device)?;
        let session = Session::load(&device, &compiled.program())?;
        let inference = device.record(|encoder| session.run(encoder))?;
        self.feed(&device, &session, 0)?;
        let ours = &mut || Ok(device.replay(inference).and_then(|()| device.finish())?);
        let times = run.beside_python(&self.work.facts, 1.5, ours)?;
        run.python.check(&self.outputs(&device, &session, inference)?)?;
        Ok(times)
    }

    /// The median seconds from the file's bytes to a session that is ready, in up to five tries.
    fn load_time(&self, budget: f64) -> Result<f64> {
        let mut seconds = Vec::new();
        while seconds.is_empty() || seconds.len() < 5 && seconds.iter().sum::<f64>() < budget {
            let (device, start) = (open(1)?, Instant::now());
            let compiled = self.compile(&device)?;
            let session = Session::load(&device, &compiled.program())?;
            device.record(|encoder| session.run(encoder)).and_then(|_| device.finish())?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        Ok(median(seconds))
    }
}

fn is_onnx(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "onnx")
}

/// The name and path of each model that may have a wanted row.
fn wanted(run: &mut Run) -> Result<Vec<(String, PathBuf)>> {
    if run.args.models.is_empty() && run.args.wheels.is_none() && run.args.onnx.is_none() {
        run.notes.push("No model was run: give `--models` or `--wheels`.".into());
        return Ok(Vec::new());
    }
    let mut paths = run.python.models(&run.args.models, run.args.wheels.as_deref())?;
    if let Some(folder) = &run.args.onnx {
        let found = run.python.prepare("exported.find", json!([folder]))?.facts["paths"].take();
        paths.extend(serde_json::from_value::<Vec<PathBuf>>(found)?);
    }
    let named =
        paths.into_iter().map(|path| (format!("`{}`", path.file_stem().unwrap_or_default().display()), path));
    let groups = [FLOAT, QUANTISED, ONNX, TWO_THREADS, LOADING];
    Ok(named.filter(|(name, _)| groups.iter().any(|&group| run.wants(group, name))).collect())
}

pub(crate) fn compare(run: &mut Run) -> Result {
    for (name, path) in wanted(run)? {
        match Model::prepare(run, &path, 1) {
            Ok(model) if is_onnx(&path) => _ = run.row(ONNX, &name, |run| model.race(run, 1)),
            Ok(model) => rows(run, &name, &path, &model),
            Err(error) => _ = run.add(Group::new("Models with no reference", 1.0), &name, Err(error)),
        }
    }
    // Whatever the order of the files, the groups keep theirs.
    let order = [FLOAT, QUANTISED, ONNX, TWO_THREADS, LOADING];
    run.rows.sort_by_key(|row| order.iter().position(|&group| group == row.group));
    growth(run);
    Ok(())
}

fn rows(run: &mut Run, name: &str, path: &Path, model: &Model) {
    let facts = &model.work.facts;
    let group = if facts["quantised"] == true { QUANTISED } else { FLOAT };
    run.notes.extend(facts["note"].as_str().map(|note| format!("{name}: {}.", note.trim_end_matches('.'))));
    let is_wanted = run.wants(group, name) || run.wants(TWO_THREADS, name);
    let outcome = is_wanted.then(|| model.race(run, 1));
    let one = outcome.and_then(|outcome| run.add(group, name, outcome));
    if one.and_then(|times| times.theirs).is_some_and(|theirs| theirs > LARGE) {
        run.row(TWO_THREADS, name, |run| Model::prepare(run, path, 2)?.race(run, 2));
    }
    let megabytes = path.metadata().map_or(f64::NAN, |file| file.len() as f64 / 1e6);
    run.row(LOADING, &format!("{name}, {megabytes:.1} MB"), |run| {
        let (ours, peer) = (model.load_time(run.args.seconds / 2.0)?, "1 s, or 1 s for each 5 MB".into());
        Ok(Times { ours, theirs: Some((megabytes / 5.0).max(1.0)), peer })
    });
}

/// Chains of layers, each beside the time that it would take at the shortest one's rate.
fn growth(run: &mut Run) {
    let time_chain = |run: &mut Run, layers: usize| {
        let mut work = run.python.prepare("models.chain", json!([layers]))?;
        let bytes = work.blocks.pop().ok_or("the peer made no model")?;
        Model { source: Source::Tflite(bytes, tflite::Options::new()), work }.load_time(run.args.seconds)
    };
    let [fewest, more @ ..] = LAYERS;
    for layers in more {
        run.row(GROWTH, &format!("{layers} layers"), |run| {
            let linear = time_chain(run, fewest)? * (layers / fewest) as f64;
            let peer = format!("the rate of {fewest} layers");
            Ok(Times { ours: time_chain(run, layers)?, theirs: Some(linear), peer })
        });
    }
}

/// Prints the median time of each step of each model, the slowest first. Each step is a submission of its own.
pub(crate) fn print_steps(run: &mut Run) -> Result {
    let models = wanted(run)?;
    if models.is_empty() {
        return Err("no model matches the filters".into());
    }
    for (name, path) in models {
        let (model, device) = (Model::prepare(run, &path, 1)?, open(1)?);
        let compiled = model.compile(&device)?;
        let session = Session::load(&device, &compiled.program())?;
        let steps: Vec<_> = session.program().steps().collect();
        let bundles = (0..steps.len()).map(|n| Ok(device.record(|encoder| session.run_step(encoder, n))?));
        let (bundles, mut seconds) = (bundles.collect::<Result<Vec<_>>>()?, vec![Vec::new(); steps.len()]);
        let start = Instant::now();
        for _ in (0..1000).take_while(|&n| n < 3 || start.elapsed().as_secs_f64() < run.args.seconds) {
            model.feed(&device, &session, 0)?;
            for (&bundle, seconds) in bundles.iter().zip(&mut seconds) {
                let start = Instant::now();
                device.replay(bundle).and_then(|()| device.finish())?;
                seconds.push(start.elapsed().as_secs_f64());
            }
        }
        let mut times: Vec<_> = seconds.into_iter().map(median).enumerate().collect();
        times.sort_by(|a, b| b.1.total_cmp(&a.1));
        let total: f64 = times.iter().map(|(_, seconds)| seconds).sum();
        println!("\n{name}: {} steps in {}", steps.len(), time(total));
        header(&["Step", "Name", "Result", "Time", "Share", "Multiply-adds a ns"]);
        for (n, seconds) in times {
            let (step, share) = (&steps[n], 100.0 * seconds / total);
            let rate =
                if step.macs() == 0 { String::new() } else { digits(step.macs() as f64 / seconds / 1e9) };
            println!(
                "| {n} | {} | {:?} | {} | {share:.1}% | {rate} |",
                step.name(),
                step.shape(),
                time(seconds)
            );
        }
    }
    Ok(())
}
