//! Saves each model with its inputs and the outputs that the chip must give for them.

mod files;
#[path = "../../../../tests/models/writer.rs"]
mod writer;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use kernlet_core::{Capacities, Config, Device};
use kernlet_ops::int8::{Model, Network};
use kernlet_soft::{FixedPoint, Software};
use kernlet_tflite::{Options, import, import_graph};

/// More than the wake word remembers.
const RUNS: usize = 12;

fn main() -> Result<()> {
    println!("cargo::rustc-link-arg=-Trig.x");
    println!("cargo::rerun-if-changed=build");
    let (random, options) = (&mut fastrand::Rng::with_seed(1), Options::new().reuse_input(true));

    let file = files::wake_word(random);
    let inputs: Vec<Vec<u8>> = (0..RUNS).map(|_| (0..32).map(|_| random.u8(..)).collect()).collect();
    let outputs = evaluate(&file, &inputs)?;
    ensure!(
        outputs.iter().collect::<std::collections::HashSet<_>>().len() > RUNS,
        "the scores hardly differ"
    );
    save("wake-word", &import(&file, &options)?, &inputs, &outputs)?;

    let file = files::classifier(random);
    let inputs: Vec<_> = (0..RUNS).map(|_| files::floats(random, 64)).collect();
    let outputs = evaluate(&file, &inputs)?;
    save("float", &import(&file, &options)?, &inputs, &outputs)?;

    let model = import(&file, &options.fixed_point(16))?;
    let fixed = interpret_in_fixed_point(&model, &inputs)?;
    let pairs = fixed.as_chunks().0.iter().zip(outputs.as_chunks().0);
    let worst =
        pairs.map(|(&a, &b)| (f32::from_le_bytes(a) - f32::from_le_bytes(b)).abs()).fold(0.0, f32::max);
    ensure!(worst < 1e-3, "a share in fixed point is {worst} from that in floats");
    save("fixed", &model, &inputs, &fixed)
}

/// What the graph's evaluator gives, which uses no kernel.
fn evaluate(file: &[u8], inputs: &[Vec<u8>]) -> Result<Vec<u8>> {
    let graph = import_graph(file, &Options::new())?.graph;
    let mut evaluator = graph.evaluator();
    let outputs = inputs.iter().map(|input| Ok(evaluator.run(&[input])?.concat()));
    Ok(outputs.collect::<Result<Vec<_>>>()?.concat())
}

fn interpret_in_fixed_point(model: &Model, inputs: &[Vec<u8>]) -> Result<Vec<u8>> {
    let backend = Software::new(FixedPoint::default(), 1 << 16, kernlet_soft::Options::new())?;
    let device = Device::with_capacities(backend, &Capacities::default(), &Config::DEFAULT)?;
    let (network, mut outputs) = (Network::load(&device, model)?, Vec::new());
    for input in inputs {
        network.feed_and_run(&device.encoder(), || device.write(network.input_bytes(0)?, input))?;
        outputs.extend(device.to_vec(network.output_bytes(0)?)?);
    }
    Ok(outputs)
}

fn save(name: &str, model: &Model, inputs: &[Vec<u8>], outputs: &[u8]) -> Result<()> {
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    model.save(name)?;
    fs::write(out.join(format!("{name}.in")), inputs.concat())?;
    Ok(fs::write(out.join(format!("{name}.out")), outputs)?)
}
