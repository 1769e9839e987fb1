//! Runs random programs on every backend present, and compares each with Vulkan bit for bit.
//!
//! `KERNLET_RANDOM_COUNT` sets how many programs run, and `KERNLET_RANDOM_SEED` the seed of the first.
//! Without Vulkan, the other backends are compared with the software one.
//!
//! In long runs, Vulkan alone has differed:
//! - lavapipe 22, seeds 20030 and 20177: a vector written by index in a loop comes out wrong when some
//!   invocations leave the loop before others.
//! - lavapipe 26, seed 5106: `switch sign(x)` misses `case 1, -1` for a negative `x` that is uniform.
//! - lavapipe 26, seed 4406 and about one in 1,500: its generated code reads a null descriptor while no
//!   invocation is active, which ends the process.
#![allow(unreachable_pub, reason = "the generator is also a module of build scripts")]

#[path = "../common/mod.rs"]
mod common;
mod generator;
mod run;
#[path = "../common/starved.rs"]
mod starved;

use common::{Target, setting};
use generator::{Extensions, Program, generate, generate_with};
use kernlet::compiler::{Options, Source};
use kernlet::{BackendKind, Device, Features, Grid, Kernel};
use starved::starved;

fn run(device: &Device, kernel: Kernel, program: &Program) -> kernlet::Result<Vec<u32>> {
    let words = run::run(device, kernel, program)?;
    device.free(kernel)?;
    Ok(words)
}

/// How the other devices depart from the first. One of them is starved, in a way that the seed picks.
fn differences(devices: &[&Device], program: &Program, seed: u64) -> Vec<String> {
    let plain = |device: &Device| {
        (
            device.kind().to_string(),
            device.compile(&program.source).and_then(|kernel| run(device, kernel, program)),
        )
    };
    // These tests take turns, for the validation layer's sake, so each one uses every core.
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = devices.iter().map(|device| scope.spawn(|| plain(device))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    // A loop bound that is never reached must change nothing. The GPUs take turns at it.
    let gpus =
        devices.iter().filter(|device| matches!(device.kind(), BackendKind::Vulkan | BackendKind::Gles));
    if let Some(device) = gpus.cycle().nth((seed % 6) as usize) {
        let kernel = device.compile_with(&Source::wgsl(&program.source), &Options::new().loop_bound(1 << 20));
        results.push((
            format!("{} with a loop bound", device.kind()),
            kernel.and_then(|kernel| run(device, kernel, program)),
        ));
    }
    let (kind, share) =
        ([BackendKind::Soft, BackendKind::Fixed][(seed % 2) as usize], [1, 2, 5][(seed % 3) as usize]);
    if !program.source.contains("subgroup") || subgroup_size(devices[0]) == 32 {
        let loaded = starved(kind, &Source::wgsl(&program.source), &Options::new(), share);
        let words = loaded.and_then(|(device, kernel)| run(&device, kernel, program));
        results.push((format!("{kind} with {share} times the least scratch"), words));
    }

    let (reference, expected) = &results[0];
    let difference = |(name, words): &(String, kernlet::Result<Vec<u32>>)| match (words, expected) {
        (Ok(words), Ok(expected)) => {
            let at = words.iter().zip(expected).position(|(got, wanted)| got != wanted)?;
            Some(format!("word {at} is {:#x} on {name} and {:#x} on {reference}", words[at], expected[at]))
        }
        (Ok(_), Err(_)) => None,
        (Err(error), _) => Some(format!("{name}: {error}")),
    };
    results.iter().filter_map(difference).collect()
}

fn subgroup_size(device: &Device) -> u32 {
    let source = "@group(0) @binding(0) var<storage, read_write> found: u32;
        @compute @workgroup_size(64) fn main(@builtin(subgroup_size) size: u32) { found = size; }";
    let found = device.tensor::<u32>([1]).unwrap();
    device.run(device.compile(source).unwrap(), found, Grid::groups(1)).unwrap();
    let size = device.to_vec(found).unwrap()[0];
    device.free(found).unwrap();
    size
}

/// The software's subgroups get the size that Vulkan's have.
fn open_all() -> Vec<Device> {
    let (mut devices, mut size) = (Vec::new(), None);
    for target in ["vulkan", "soft", "fixed", "gles", "gles_plain"]
        .map(Target::named)
        .iter()
        .filter(|target| target.is_present())
    {
        let device = devices.push_mut(target.open_with(|options| options.subgroup_size = size));
        size =
            size.or_else(|| device.features().contains(Features::SUBGROUPS).then(|| subgroup_size(device)));
    }
    devices
}

fn compare(devices: &[&Device], extensions: Extensions, count: u64, known: &[u64]) {
    let (first, count) = (setting("KERNLET_RANDOM_SEED", 0), setting("KERNLET_RANDOM_COUNT", count));
    assert!(count > 0, "KERNLET_RANDOM_COUNT is 0");
    let mut failed = Vec::new();
    for seed in (first..first + count).chain(known.iter().copied().filter(|_| first == 0)) {
        let program = generate_with(seed, extensions);
        let differences = differences(devices, &program, seed);
        if !differences.is_empty() {
            if failed.is_empty() {
                println!("{}", program.source);
            }
            println!("KERNLET_RANDOM_SEED={seed}: {}", differences.join("; "));
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "the backends differ on seeds {failed:?}; the first program is above");
    assert_eq!(kernlet::vulkan::validation_messages(), 0, "the validation layer objected");
}

#[test]
fn every_backend_gives_the_same_bits() {
    // NVIDIA 580 gets these wrong if it is given their bit-field extractions as such.
    compare(&open_all().iter().collect::<Vec<_>>(), Extensions::default(), 24, &[8449, 8862, 9905]);
}

#[test]
fn and_with_wide_integers() {
    let devices = open_all();
    let able = devices
        .iter()
        .filter(|device| device.kind() != BackendKind::Vulkan || device.features().contains(Features::INT64));
    compare(&able.collect::<Vec<_>>(), Extensions { wide_integers: true, ..Extensions::default() }, 6, &[]);
}

#[test]
fn and_with_textures() {
    compare(
        &open_all().iter().collect::<Vec<_>>(),
        Extensions { textures: true, ..Extensions::default() },
        6,
        &[],
    );
}

#[test]
fn and_with_subgroups() {
    let devices = open_all();
    let able: Vec<_> =
        devices.iter().filter(|device| device.features().contains(Features::SUBGROUPS)).collect();
    let alike = able.iter().copied().filter(|device| subgroup_size(device) == subgroup_size(able[0]));
    compare(&alike.collect::<Vec<_>>(), Extensions { subgroups: true, ..Extensions::default() }, 12, &[]);
}

#[test]
fn the_generator_is_repeatable_and_uses_every_construct() {
    assert_eq!(generate(5).source, generate(5).source);
    let programs: Vec<_> = (0..100).map(|seed| generate(seed).source).collect();
    let constructs = [
        "else if",
        "for (",
        "while ",
        "break if",
        "break;",
        "continue;",
        "switch",
        "= f_",
        "= array(",
        "Record()",
        "workgroupBarrier",
        "storageBarrier",
        "workgroupUniformLoad",
        "(&totals",
        "(&counters",
        "CompareExchange",
    ];
    for construct in constructs {
        let users = programs.iter().filter(|source| source.contains(construct)).count();
        assert!(users >= 10, "only {users} of 100 programs contain `{construct}`");
    }
    let all = Extensions { wide_integers: true, textures: true, subgroups: true, subgroups_anywhere: false };
    for construct in ["half(wide(", "textureSampleLevel", "textureStore", "note(subgroup"] {
        assert!(
            (0..100).filter(|&seed| generate_with(seed, all).source.contains(construct)).count() >= 10,
            "{construct}"
        );
    }
}
