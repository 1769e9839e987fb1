//! The import of ONNX models.

#[allow(dead_code, reason = "shared with the other fuzzers, which use the rest")]
#[path = "../fuzz/driver.rs"]
mod driver;
mod files;
mod models;
mod nodes;
mod write;

use kernlet::graph::{Graph, Target};
use kernlet::ops::program::Session;
use kernlet::{BackendKind, Device};

fn open(backend: BackendKind) -> Device {
    let mut options = kernlet::Options::default();
    (options.backend, options.threads, options.capacities.objects) = (Some(backend), Some(1), 1024);
    kernlet::open_with(&options).unwrap()
}

/// The bytes of each output, and the names of the program's steps.
fn run(device: &Device, graph: &Graph, inputs: &[&[u8]]) -> anyhow::Result<(Vec<Vec<u8>>, Vec<String>)> {
    let compiled = graph.compile(&Target::device(device))?;
    let program = compiled.program();
    let session = Session::load(device, &program)?;
    for (n, bytes) in inputs.iter().enumerate() {
        device.write(session.input_bytes(n)?, bytes)?;
    }
    session.run(&device.encoder())?;
    let outputs = (0..graph.outputs().len())
        .map(|n| device.to_vec(session.output_bytes(n)?))
        .collect::<Result<_, _>>()?;
    session.free(device)?;
    Ok((outputs, program.steps().map(|step| step.name().into()).collect()))
}
