//! Saves each model with its inputs and the bytes that the chip must give for them.

#[path = "../../../../tests/models/cases.rs"]
mod cases;
mod draw;
mod own;
#[path = "../../../../tests/models/writer.rs"]
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernlet_core::{Capacities, Config, Device, ElementType};
use kernlet_ops::int8::{Model, Network};
use kernlet_soft::{Float, Options, Software};

const PUBLIC: [&str; 5] = [
    "hello_world_int8",
    "micro_speech_quantized",
    "kws_ref_model",
    "person_detect",
    "pretrainedResnet_quant",
];

fn main() -> Result<()> {
    println!("cargo::rustc-link-arg=-Trig.x");
    println!("cargo::rerun-if-env-changed=KERNLET_MODELS");
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let mut cases = save_own(&out)?;
    // The other boards' flash has no room for both sets.
    let target = std::env::var("TARGET")?;
    if target.starts_with("thumbv7em") || target.starts_with("riscv") {
        cases += &save_recorded(&out)?;
    }
    fs::write(out.join("own.rs"), format!("&[\n{cases}]"))?;
    match std::env::var_os("KERNLET_MODELS") {
        Some(folder) if !folder.is_empty() => save_public(&out, Path::new(&folder)),
        _ => Ok(()),
    }
}

/// The models that aim at the hand-written bodies, with what the interpreter makes of their WGSL.
fn save_own(out: &Path) -> Result<String> {
    let mut options = Options::new();
    (options.interpret, options.threads) = (true, 1);
    let backend = Software::new(Float, 1 << 20, options)?;
    let device = Device::with_capacities(backend, &Capacities::default(), &Config::DEFAULT)?;
    let (mut cases, mut seen) = (String::new(), [0; 256]);
    for own::Sample { name, model, input } in own::all()? {
        let output = interpret(&device, &model, &input).with_context(|| name.clone())?;
        output.iter().for_each(|&byte| seen[usize::from(byte)] += 1);
        model.save(&name)?;
        cases += &save_case(out, &name, (&input, &output), 1)?;
    }
    // Results that saturate would hide a wrong sum.
    let spread = seen[0x7f] + seen[0x80] < seen.iter().sum::<u32>() / 10;
    ensure!(spread, "too few results lie between a byte's limits: {seen:?}");
    Ok(cases)
}

/// The host's cases for each operator, with the outputs that were recorded from TFLite Micro.
fn save_recorded(out: &Path) -> Result<String> {
    let mut cases = String::new();
    let lines = include_str!("../../../../tests/models/expected.txt").lines();
    for (n, line) in lines.filter(|line| !line.starts_with('#')).enumerate() {
        let (name, output) = line.split_once(' ').context("a line has a name and bytes")?;
        let (family, seed) = name.split_once('-').context("a name has a family and a seed")?;
        let cases::Case { name, model, input } = cases::case(family, seed.parse()?);
        let (name, options) = (format!("recorded-{name}"), kernlet_tflite::Options::new());
        kernlet_tflite::import(&model, &options.reuse_input(n % 2 == 0))?.save(&name)?;
        cases += &save_case(out, &name, (&input, &hex::decode(output)?), 1)?;
    }
    Ok(cases)
}

fn interpret(device: &Device<Software>, model: &Model, input: &[u8]) -> Result<Vec<u8>> {
    let network = Network::load(device, model)?;
    let (x, y) = match model.inputs()[0].element() {
        ElementType::F32 => (network.input::<f32>(0)?.cast()?, network.output::<f32>(0)?.cast()?),
        _ => (network.input::<i8>(0)?.cast()?, network.output::<i8>(0)?.cast()?),
    };
    network.feed_and_run(&device.encoder(), || device.write(x, input))?;
    let output = device.to_vec(y)?;
    network.free(device)?;
    Ok(output)
}

/// The public models, with TFLite Micro's outputs.
fn save_public(out: &Path, folder: &Path) -> Result<()> {
    let mut cases = String::new();
    let options = kernlet_tflite::Options::new().reuse_input(true);
    let in_bands = ("person_detect_in_bands", "person_detect", options.clone().activation_limit(28 << 10));
    for (name, file, options) in
        PUBLIC.map(|name| (name, name, options.clone())).into_iter().chain([in_bands])
    {
        let path = folder.join(format!("{file}.tflite"));
        println!("cargo::rerun-if-changed={}", path.display());
        let model = kernlet_tflite::read(path, &options)?;
        model.save(name)?;
        let inputs = array(&folder.join(format!("{file}.in.npy")))?;
        let outputs = array(&folder.join(format!("{file}.out.npy")))?;
        let count = inputs.len() / model.inputs()[0].elements();
        ensure!(count > 0, "{name} has no inputs");
        let case = save_case(out, name, (&inputs, &outputs), count)?;
        fs::write(out.join(format!("{name}.rs")), case.trim_end_matches([',', '\n']))?;
        cases += &case;
    }
    Ok(fs::write(out.join("public.rs"), format!("&[\n{cases}]"))?)
}

/// The data of a `.npy` file.
///
/// A crate for this would change the features of the compiler's dependencies, and so build it a second time.
fn array(path: &Path) -> Result<Vec<u8>> {
    println!("cargo::rerun-if-changed={}", path.display());
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let data = match bytes.strip_prefix(b"\x93NUMPY\x01\x00") {
        Some([low, high, rest @ ..]) => rest.get(u16::from_le_bytes([*low, *high]).into()..),
        _ => None,
    };
    Ok(data.with_context(|| format!("{} is not a .npy file of version 1", path.display()))?.to_vec())
}

/// Gives the `Case` of a model that has been saved, as a line of a Rust array.
fn save_case(out: &Path, name: &str, (inputs, outputs): (&[u8], &[u8]), count: usize) -> Result<String> {
    fs::write(out.join(format!("{name}.in")), inputs)?;
    fs::write(out.join(format!("{name}.out")), outputs)?;
    Ok(format!(
        "models::Case {{ name: {name:?}, model: kernlet_ops::include_model!({name:?}), count: {count}, \
         inputs: include_bytes!(\"{name}.in\"), outputs: include_bytes!(\"{name}.out\") }},\n"
    ))
}
