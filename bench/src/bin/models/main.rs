//! Int8 models beside LiteRT with XNNPACK, on one thread each by default: `models [soft|vulkan|gles] [THREADS] [alone] [layers]`.
//!
//! `KERNLET_MODELS` names the folder of the models. `alone` leaves the peer out, and `layers` times each layer too.

mod litert;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kernlet::ops::int8::Network;
use kernlet::{BackendKind, Device, Options, tflite};
use kernlet_bench::Result;
use kernlet_bench::report::{digits, header, summary};
use kernlet_bench::timing::median;

use self::litert::LiteRt;

const MODELS: [&str; 5] = [
    "person_detect",
    "kws_ref_model",
    "pretrainedResnet_quant",
    "micro_speech_quantized",
    "hello_world_int8",
];
/// Each side has this many turns at a model.
const TURNS: usize = 40;
const TURN: Duration = Duration::from_millis(20);

fn main() -> Result {
    let folder = PathBuf::from(std::env::var_os("KERNLET_MODELS").ok_or("KERNLET_MODELS names no folder")?);
    let (mut backend, mut threads, mut alone, mut layers) = (BackendKind::Soft, 1, false, false);
    for arg in std::env::args().skip(1) {
        match (&*arg, arg.parse()) {
            ("alone", _) => alone = true,
            ("layers", _) => layers = true,
            (_, Ok(count)) => threads = count,
            _ => backend = arg.parse()?,
        }
    }
    let mut options = Options::default();
    (options.backend, options.threads, options.pool) = (Some(backend), Some(threads), 16 << 20);
    let device = kernlet::open_with(&options)?;
    println!("{}: the median time of one inference", device.name());
    header(&["Model", "Kernlet", "LiteRT", "Time against LiteRT"][..if alone { 2 } else { 4 }]);
    let mut ratios = Vec::new();
    for name in MODELS {
        let stem = folder.join(name);
        let model = tflite::read(stem.with_extension("tflite"), &tflite::Options::new())?;
        let network = Network::load(&device, &model)?;
        let peer = if alone { None } else { Some(LiteRt::start(&stem, threads)?) };
        let [ours, theirs] = compare(&device, &network, &stem, peer)?;
        let ours = micros(ours);
        print!("| `{name}` | {} µs |", digits(ours));
        if !alone {
            let theirs = micros(theirs);
            print!(" {} µs | {}× |", digits(theirs), digits(ours / theirs));
            ratios.push(ours / theirs);
        }
        println!();
        if layers {
            time_layers(&device, &network)?;
        }
        network.free(&device)?;
    }
    if !alone {
        println!("| Geometric mean | | | {} |", summary(&ratios));
    }
    Ok(())
}

/// The seconds of each of our inferences, and of the peer's. Ours include the write and the read, and are checked.
fn compare(
    device: &Device,
    network: &Network,
    stem: &Path,
    mut peer: Option<LiteRt>,
) -> Result<[Vec<f64>; 2]> {
    let (x, y) = (network.input::<i8>(0)?, network.output::<i8>(0)?);
    let (inputs, outputs) = (array(&stem.with_extension("in.npy"))?, array(&stem.with_extension("out.npy"))?);
    if inputs.is_empty() || inputs.len() * y.len() != outputs.len() * x.len() {
        return Err(format!("{} lacks an output for each input", stem.display()).into());
    }
    let mut cases = inputs.chunks(x.len()).zip(outputs.chunks(y.len())).cycle();
    let (bundle, mut got) = (device.record(|encoder| network.run(encoder))?, vec![0; y.len()]);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        let (turn, before) = (Instant::now(), ours.len());
        for (input, expected) in cases.by_ref().take_while(|_| turn.elapsed() < TURN) {
            let start = Instant::now();
            device.write(x, input)?;
            device.replay(bundle)?;
            device.read(y, &mut got)?;
            ours.push(start.elapsed().as_secs_f64());
            if got != expected {
                return Err(format!("{} gave {got:?}, not {expected:?}", stem.display()).into());
            }
        }
        if let Some(peer) = &mut peer {
            theirs.extend(peer.time(ours.len() - before)?);
        }
    }
    device.free(bundle)?;
    Ok([ours, theirs])
}

/// Prints the median time of each layer, in a submission of its own.
fn time_layers(device: &Device, network: &Network) -> Result {
    let layers = network.model().layers();
    let bundles = (0..layers.len()).map(|n| device.record(|encoder| network.run_layer(encoder, n)));
    let bundles = bundles.collect::<std::result::Result<Vec<_>, _>>()?;
    let mut seconds = vec![Vec::new(); layers.len()];
    for _ in 0..500 {
        for (&bundle, seconds) in bundles.iter().zip(&mut seconds) {
            let start = Instant::now();
            device.replay(bundle).and_then(|()| device.finish())?;
            seconds.push(start.elapsed().as_secs_f64());
        }
    }
    for (layer, seconds) in layers.iter().zip(seconds) {
        let shape = format!("{:?}", layer.result().shape());
        println!("  {:16} {shape:18} {:8} MACs {:7.2}", layer.name(), layer.macs(), micros(seconds));
    }
    bundles.into_iter().try_for_each(|bundle| Ok(device.free(bundle)?))
}

/// The median, in microseconds.
fn micros(seconds: Vec<f64>) -> f64 {
    median(seconds) * 1e6
}

fn array(path: &Path) -> Result<Vec<i8>> {
    let read = || npyz::NpyFile::new(&std::fs::read(path)?[..])?.into_vec();
    read().map_err(|error| format!("{}: {error}", path.display()).into())
}
