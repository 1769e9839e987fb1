//! Submits, allocates and reopens for a long time, and fails unless what the process holds stays flat.
//!
//! `KERNLET_SOAK` is the number of submits, and `KERNLET_BACKEND` picks one backend. The gauges see every
//! thread, so this program has one test.
#![cfg(target_os = "linux")]

mod gauges;
mod loads;
#[path = "../common/proxy.rs"]
mod proxy;

use std::time::Instant;

use gauges::{GAUGES, Reading};
use kernlet::backend::GpuOptions;
use kernlet::compiler::{Source, compile};
use kernlet::{BackendKind, Device};

const QUICK_SUBMITS: usize = 4000;
/// A load runs in this many parts, with a reading after each, and after one more part that warms it up.
const PARTS: usize = 10;
const POOL: usize = 2 << 20;

/// Does its work this many times.
type Load<'a> = &'a dyn Fn(usize);

/// Runs a load `count` times, prints how the gauges moved, and gives those that rose.
fn watch(device: &Device, name: &str, count: usize, mut load: impl FnMut(usize)) -> Vec<&'static str> {
    let mut part = || {
        load(count.div_ceil(PARTS));
        device.finish().unwrap();
        gauges::read(device)
    };
    part();
    let start = Instant::now();
    let readings: [Reading; PARTS] = std::array::from_fn(|_| part());
    println!("  {count} {name} in {:.1?}", start.elapsed());
    for (gauge, (name, _)) in GAUGES.iter().enumerate() {
        println!("    {name:12} {:?}", readings.map(|reading| reading[gauge]));
    }
    gauges::risen(&readings[..3], &readings[PARTS - 3..])
}

/// A device whose backend's tickets outgrow 32 bits after this many commands.
fn open(kind: BackendKind, commands: usize) -> Device {
    let mut gpu = GpuOptions::default();
    (gpu.pool, gpu.staging) = (POOL, 256 << 10);
    let device = proxy::aged(kind, gpu, (1u64 << 32).saturating_sub(commands as u64)).unwrap();
    // A page is not resident until it is first touched.
    device.free(device.tensor_from(&vec![1u8; POOL]).unwrap()).unwrap();
    device
}

/// The loads under which something rose.
fn soak(kind: BackendKind, submits: usize, rounds: usize) -> Vec<String> {
    let compiled = compile(Source::wgsl(loads::STEP), &Default::default()).unwrap();
    let device = open(kind, submits / 2);
    let kernel = device.load(&compiled.package()).unwrap();
    println!("{kind}, on {}", device.name());
    let reopen = |count| {
        for device in (0..count).map(|_| open(kind, 5)) {
            loads::submits(&device, device.load(&compiled.package()).unwrap(), 5).unwrap();
        }
    };
    // The C library's caches take several reopenings to fill.
    reopen(16);
    let loads: [(&str, usize, Load<'_>); 3] = [
        ("submits", submits, &|count| loads::submits(&device, kernel, count).unwrap()),
        ("rounds of churn", rounds, &|count| loads::churn(&device, kernel, &compiled, count).unwrap()),
        ("reopenings", (submits / 50_000).max(PARTS), &reopen),
    ];
    let outcomes = loads.map(|(name, count, load)| (name, watch(&device, name, count, load)));
    let failed = outcomes.iter().filter(|(_, risen)| !risen.is_empty());
    failed.map(|(name, risen)| format!("on {kind}, {risen:?} rose over the {name}")).collect()
}

/// Shows that each gauge can fail.
fn planted_leaks_are_seen() {
    let device = open(BackendKind::Soft, 0);
    let before = gauges::read(&device);
    let held = (vec![1u8; 40 << 20], std::fs::File::open("/proc/self/status"), device.tensor::<u8>([1]));
    let devices: Vec<_> = (0..20).map(|_| open(BackendKind::Soft, 0)).collect();
    assert_eq!(gauges::risen(&[before], &[gauges::read(&device)]), GAUGES.map(|(name, _)| name));
    drop((held, devices));
}

#[test]
fn memory_handles_and_the_pool_stay_flat() {
    gauges::trim_every_arena();
    planted_leaks_are_seen();
    let submits = std::env::var("KERNLET_SOAK").map_or(QUICK_SUBMITS, |count| count.parse().unwrap());
    let kinds = match BackendKind::from_env().unwrap() {
        BackendKind::Auto => {
            BackendKind::ALL.iter().copied().filter(|&kind| kernlet::testing::is_present(kind)).collect()
        }
        kind => vec![kind],
    };
    // Rounds are cheap enough in software for the quick soak to do as many as the long one.
    let rounds = |kind| (submits / 50).max(if kind == BackendKind::Soft { 100_000 } else { 1000 });
    let failures: Vec<_> = kinds.into_iter().flat_map(|kind| soak(kind, submits, rounds(kind))).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}
