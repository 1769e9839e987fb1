//! Whole programs: `.tflite` models, with and without a watchdog, and a chain of graph nodes beside wgpu.

use std::path::Path;
use std::time::Duration;

use kernlet::graph::{Element, Graph, Target};
use kernlet::ops::int8::{Model, Network};
use kernlet::ops::program::Session;
use kernlet::{BackendKind, Bundle, Device, Options, Tensor};
use kernlet_bench::Result;
use kernlet_bench::frames;
use kernlet_bench::peer::{Loops, Wgpu};
use kernlet_bench::report::{header, time};
use kernlet_bench::timing::{Turn, Wait, race};
use kernlet_bench::workloads::{INCREMENT, noise};

use crate::open;

const TURN: Turn = Turn { warm: 0.3, length: 0.01, sample: 1e-3 };
/// No wait lasts this long, so none sleeps.
pub const POLLING: Duration = Duration::from_secs(1);

/// A graph on a device, with its inputs written and one run recorded.
pub struct Loaded<'a> {
    device: &'a Device,
    session: Session<'static>,
    bundle: Bundle,
    ports: [Vec<Tensor<u8>>; 2],
    pub steps: usize,
}

impl<'a> Loaded<'a> {
    pub fn new(device: &'a Device, graph: &Graph, inputs: &[Vec<u8>]) -> Result<Self> {
        let compiled = Box::leak(Box::new(graph.compile(&Target::device(device))?));
        let (session, steps) =
            (Session::load(device, &compiled.program())?, compiled.program().steps().len());
        let inputs_there =
            (0..inputs.len()).map(|n| session.input_bytes(n)).collect::<std::result::Result<_, _>>()?;
        let outputs = (0..graph.outputs().len())
            .map(|n| session.output_bytes(n))
            .collect::<std::result::Result<_, _>>()?;
        let bundle = device.record(|encoder| session.run(encoder))?;
        let loaded = Self { device, session, bundle, ports: [inputs_there, outputs], steps };
        loaded.write(inputs).map(|()| loaded)
    }

    fn write(&self, inputs: &[Vec<u8>]) -> Result {
        Ok(self.ports[0].iter().zip(inputs).try_for_each(|(&port, bytes)| self.device.write(port, bytes))?)
    }

    pub fn run(&self) -> Result {
        Ok(self.device.replay(self.bundle).and_then(|()| self.device.finish())?)
    }

    pub fn outputs(&self) -> Result<Vec<Vec<u8>>> {
        self.ports[1].iter().map(|&port| Ok(self.device.to_vec(port)?)).collect()
    }

    /// Writes, runs and reads, in one submission.
    fn frame(&self, inputs: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        self.write(inputs)?;
        self.device.replay(self.bundle)?;
        self.outputs()
    }
}

/// Each model's first run must give what the software backend gives.
pub fn compare(paths: &[String]) -> Result {
    header(&[
        "Model",
        "Dispatches",
        "On the device",
        "With write and read",
        "Under a watchdog",
        "Cost of that",
        "As a `Network`",
    ]);
    for path in paths {
        let file = std::fs::read(path)?;
        let graph = kernlet::tflite::import_graph(&file, &Default::default())?.graph;
        let input = |(_, value): &(String, kernlet::graph::Value)| match value.element() {
            Element::F32 => bytemuck::pod_collect_to_vec(&noise(value.len())),
            other => (0..value.len() * other.size()).map(|_| fastrand::u8(..)).collect(),
        };
        let inputs: Vec<Vec<u8>> = graph.inputs().iter().map(input).collect();
        let with =
            |watchdog| open(|options| (options.spin, options.watchdog) = (Some(POLLING), Some(watchdog)));
        let mut software = Options::default();
        software.backend = Some(BackendKind::Soft);
        let devices =
            [with(Duration::ZERO)?, with(Duration::from_millis(500))?, kernlet::open_with(&software)?];
        let [plain, watched, software] = [0, 1, 2].map(|n| Loaded::new(&devices[n], &graph, &inputs));
        let (plain, watched, expected) = (plain?, watched?, software?.frame(&inputs)?);
        for model in [&plain, &watched] {
            check(&graph, &model.frame(&inputs)?, &expected).map_err(|why| format!("{path}: {why}"))?;
        }
        // A GPU's clocks fall while the host compiles.
        TURN.take(&mut || plain.run())?;
        let [alone, whole, paced] = race(
            5,
            20,
            [&mut || plain.run(), &mut || plain.frame(&inputs).map(drop), &mut || watched.run()],
        )?;
        let is_int8 = graph.inputs().iter().all(|(_, value)| value.element() == Element::I8);
        let model = is_int8.then(|| kernlet::tflite::import(&file, &Default::default())).transpose()?;
        let network = model
            .map(|model| as_network(&devices[0], &model, &inputs, &expected))
            .transpose()?
            .map(time)
            .unwrap_or_default();
        let name = Path::new(path).file_stem().unwrap_or_default().display();
        let times = [alone, whole, paced].map(time).join(" | ");
        println!("| `{name}` | {} | {times} | {:.2}× | {network} |", plain.steps, paced / alone);
    }
    Ok(())
}

/// The time on the device of an int8 model's prebuilt kernels, which must give the same bytes.
fn as_network(device: &Device, model: &Model, inputs: &[Vec<u8>], expected: &[Vec<u8>]) -> Result<f64> {
    let network = Network::load(device, model)?;
    for (n, bytes) in inputs.iter().enumerate() {
        device.write(network.input_bytes(n)?, bytes)?;
    }
    let bundle = device.record(|encoder| network.run(encoder))?;
    let [seconds] = race(5, 20, [&mut || Ok(device.replay(bundle).and_then(|()| device.finish())?)])?;
    for (n, bytes) in expected.iter().enumerate() {
        if device.to_vec(network.output_bytes(n)?)? != *bytes {
            return Err("a network's output is wrong".into());
        }
    }
    Ok(seconds)
}

/// Integers must be equal, and floats within 10⁻³ by relative norm.
fn check(graph: &Graph, outputs: &[Vec<u8>], expected: &[Vec<u8>]) -> Result {
    for ((name, value), (got, wanted)) in graph.outputs().iter().zip(outputs.iter().zip(expected)) {
        let is_close = || {
            let [got, wanted] = [got, wanted].map(|bytes| bytemuck::pod_collect_to_vec::<u8, f32>(bytes));
            let error: f32 = got.iter().zip(&wanted).map(|(a, b)| (a - b).powi(2)).sum();
            error <= 1e-6 * wanted.iter().map(|x| x * x).sum::<f32>()
        };
        if got != wanted && !(value.element() == Element::F32 && is_close()) {
            return Err(format!("the output `{name}` is wrong").into());
        }
    }
    Ok(())
}

/// A hundred nodes that each add 1, as wgpu's hundred dispatches do. Both write and read 4 KiB.
pub fn chain(wgpu: &Wgpu) -> Result {
    const NODES: usize = 100;
    let device = open(|options| (options.adapter, options.spin) = (Some(wgpu.name.clone()), Some(POLLING)))?;
    let mut graph = Graph::new();
    let x = graph.input("x", Element::F32, &[1024])?;
    let y = (0..NODES).try_fold(x, |x, _| graph.map(Element::F32, &[1024], |at| x.at(at) + 1))?;
    graph.output("y", y)?;
    let (chain, job) = (
        Loaded::new(&device, &graph, &[vec![0; 4096]])?,
        wgpu.job(INCREMENT, Loops::Bounded, &[], 1024, 1024),
    );
    let mut ours = frames::checked(NODES, |input, output| {
        device.write(chain.ports[0][0], bytemuck::cast_slice(input))?;
        chain.session.run(&device.encoder())?;
        Ok(device.read(chain.ports[1][0], bytemuck::cast_slice_mut(output))?)
    });
    let mut theirs = frames::checked(NODES, |input, output| {
        wgpu.write(&job, 0, input);
        wgpu.run(&job, NODES, [1, 1], Wait::Polling, output)
    });
    let [ours, theirs] = race(5, 100, [&mut ours, &mut theirs])?;
    header(&["Frame", "Dispatches", "Kernlet", "wgpu", "Speed against wgpu"]);
    println!(
        "| {NODES} elementwise nodes | {} | {} | {} | {:.1}× |",
        chain.steps,
        time(ours),
        time(theirs),
        theirs / ours
    );
    Ok(())
}
