//! Compiles to native code the kernels in `kernels/`, those of the common suite, and a batch of random programs.
//!
//! `KERNLET_NATIVE_COUNT` sets how many random programs there are, and `KERNLET_NATIVE_SEED` the seed of the first.
#![allow(unreachable_pub, dead_code, reason = "the generator is shared with other programs")]

#[path = "../random/generator.rs"]
mod generator;
mod hostile;

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use kernlet_compiler::build::Kernels;
use kernlet_compiler::{FormKind, Native, Options, compile};

/// The ways in which the suite changes a kernel's text while it runs: the entry point, the old text and the new.
const EDITS: [(&str, &[(&str, &str)]); 3] = [
    ("fn affine", &[("@group(0) @binding(1) var<uniform>", "var<immediate>")]),
    ("fn census", &[("workgroup_size(1)", "workgroup_size(4, 2, 2)")]),
    ("fn successor", &[("u32>", "f32>"), ("1u", "1.0")]),
];

fn setting(name: &str, default: u64) -> Result<u64, Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={name}");
    Ok(env::var(name).map_or(Ok(default), |text| text.parse())?)
}

/// The text of every file in a folder, by its name.
fn files(folder: &str) -> Result<BTreeSet<(String, String)>, Box<dyn Error>> {
    println!("cargo::rerun-if-changed={folder}");
    let read =
        |path: PathBuf| Some((path.file_stem()?.to_str()?.to_owned(), fs::read_to_string(&path).ok()?));
    Ok(fs::read_dir(folder)?.filter_map(|entry| read(entry.ok()?.path())).collect())
}

/// The string literals of the suite that are kernels.
fn suite() -> Result<BTreeSet<String>, Box<dyn Error>> {
    let mut kernels = BTreeSet::from([fs::read_to_string("../../examples/gelu.wgsl")?]);
    for (_, text) in files("../suite")? {
        kernels.extend(text.split('"').filter(|literal| literal.contains("@compute")).map(String::from));
    }
    for (entry, edits) in EDITS {
        let original = kernels.iter().find(|kernel| kernel.contains(entry)).ok_or(entry)?;
        kernels.insert(edits.iter().fold(original.clone(), |text, (old, new)| text.replace(old, new)));
    }
    kernels
        .retain(|kernel| compile(kernel.as_str(), &Options::new().forms(&[]).native(Native::Both)).is_ok());
    Ok(kernels)
}

/// Cargo watches the file, so it keeps its time unless it changes.
fn write_if_changed(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    fs::write(path, bytes)?;
    fs::File::options().write(true).open(path)?.set_modified(std::time::UNIX_EPOCH)
}

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let first = setting("KERNLET_NATIVE_SEED", 0)?;
    let seeds = first..first + setting("KERNLET_NATIVE_COUNT", 16)?;
    // With no bytecode in the packages, nothing but native code can run.
    let plain = Options::new().forms(&[]);
    let mut all = Vec::new();
    for (name, text) in files("kernels")?.into_iter().chain(files("../../bench/kernels")?) {
        let options = plain.clone().step_budget(name.starts_with("budget"));
        all.push((name, text, options));
    }
    all.extend(suite()?.into_iter().enumerate().map(|(n, text)| (format!("suite_{n}"), text, plain.clone())));
    for seed in seeds.clone() {
        let options = plain.clone().native([Native::Float, Native::Fixed][seed as usize % 2]);
        all.push((
            format!("random_{seed}"),
            generator::generate_with(seed, generator::extensions_for_native(seed)).source,
            options,
        ));
    }

    let (mut kernels, mut table) = (Kernels::new().native(Native::Both), String::new());
    for (name, text, options) in all {
        let path = out.join(format!("{name}.wgsl"));
        write_if_changed(&path, text.as_bytes())?;
        table += &format!(
            "Built {{ name: {name:?}, source: include_str!({path:?}), package: native::{name} }},\n"
        );
        kernels = kernels.variant(name, path, options);
    }
    let unnamed = compile(hostile::WGSL, &Options::new())?;
    let mut named = String::new();
    // Neighbouring things have neighbouring names, so a few turns put every name on a field and on a local.
    for turn in hostile::TURNS.step_by(4) {
        let path = out.join(format!("named_{turn}.spv"));
        write_if_changed(&path, &hostile::named(unnamed.form(FormKind::Spirv)?.bytes, turn))?;
        kernels = kernels.variant(format!("named_{turn}"), path, plain.clone());
        named += &format!("native::named_{turn}, ");
    }
    let table = format!(
        "const BUILT: &[Built] = &[\n{table}];\nconst SEEDS: std::ops::Range<u64> = {seeds:?};\nconst NAMED: &[Make] = &[{named}];\n"
    );
    fs::write(out.join("table.rs"), table)?;
    Ok(kernels.compile()?)
}
