//! Runs a fuzzer's cases, each from a seed of its own, and reports one seed for each kind of failure.
#![allow(unsafe_code, reason = "asks the system for the processor time")]

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// The numbers at which sizes and indices change their behaviour.
const EDGES: [u32; 16] =
    [0, 1, 2, 3, 4, 31, 32, 64, 255, 0x7fff, 0x8000, 0xffff, 1 << 30, (1 << 31) - 1, 1 << 31, u32::MAX];

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|error| panic!("{name}: {error}")))
}

/// Seconds for which this process has had a processor. Unlike the clock, it stands still on a busy machine.
fn processor_time() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes `now` and nothing else.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}

/// Runs `quick` cases, or as many as `KERNLET_FUZZ_CASES` or `KERNLET_FUZZ_SECONDS` say, from `KERNLET_FUZZ_SEED` on.
///
/// A case fails by panicking. It gives whether its input was accepted, and both answers must be common: a fuzzer
/// whose inputs all fail the first check tests nothing behind it.
pub(crate) fn fuzz(name: &str, quick: u64, mut case: impl FnMut(&mut Rng) -> bool) {
    let (first, seconds) = (setting("KERNLET_FUZZ_SEED").unwrap_or(0), setting("KERNLET_FUZZ_SECONDS"));
    let count = setting("KERNLET_FUZZ_CASES").or(seconds.map(|_| u64::MAX)).unwrap_or(quick);
    // After a crash or a hang, this file names the culprit.
    let latest = std::fs::File::create(format!("{}/{name}.seed", env!("CARGO_TARGET_TMPDIR"))).unwrap();
    let (start, mut failures) = (processor_time(), BTreeMap::new());
    let (mut cases, mut accepted, mut slowest, mut now) = (0, 0, (0.0, first), start);
    while cases < count && seconds.is_none_or(|seconds| now - start < seconds as f64) {
        let seed = first + cases;
        std::os::unix::fs::FileExt::write_all_at(&latest, format!("{seed}\n").as_bytes(), 0).unwrap();
        match catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)))) {
            Ok(deep) => accepted += u64::from(deep),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(|text| &**text);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                let kind: String = text.chars().filter(char::is_ascii_alphabetic).take(40).collect();
                failures.entry(kind).or_insert_with(|| format!("KERNLET_FUZZ_SEED={seed}: {text:.400}"));
            }
        }
        let before = std::mem::replace(&mut now, processor_time());
        slowest = if now - before > slowest.0 { (now - before, seed) } else { slowest };
        cases += 1;
    }
    let (seconds, (longest, seed)) = (now - start, slowest);
    println!("{name}: {cases} cases in {seconds:.0} s, {accepted} accepted; seed {seed} took {longest:.2} s");
    assert!(failures.is_empty(), "{}", failures.into_values().collect::<Vec<_>>().join("\n"));
    assert!(cases > 0, "no case ran");
    let mixed = cases / 20..=cases - cases / 20;
    assert!(cases < quick || mixed.contains(&accepted), "{accepted} of {cases} inputs were accepted");
}

/// One of `choices`, which are not empty.
pub(crate) fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// A word near `old`, at an edge, or anywhere.
pub(crate) fn changed(rng: &mut Rng, old: u32) -> u32 {
    match rng.u8(..6) {
        0 => old ^ 1 << rng.u32(..32),
        1 => old.wrapping_add_signed(rng.i32(-4..=4)),
        2 => old.wrapping_add_signed(4 * rng.i32(-4..=4)),
        3 => pick(rng, &EDGES),
        4 => pick(rng, &EDGES).wrapping_add_signed(rng.i32(-4..=4)),
        _ => rng.u32(..) >> rng.u32(..32),
    }
}

/// Changes a little-endian field of `width` bytes, if it lies inside `bytes`.
pub(crate) fn change_field(rng: &mut Rng, bytes: &mut [u8], at: usize, width: usize) {
    let Some(field) = bytes.get_mut(at..at + width) else { return };
    let old = field.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    field.copy_from_slice(&changed(rng, old).to_le_bytes()[..width]);
}

/// Changes a field somewhere, or copies one stretch over another.
pub(crate) fn damage(rng: &mut Rng, bytes: &mut [u8]) {
    let [from, to] = [(); 2].map(|()| rng.usize(..=bytes.len()));
    match rng.u8(..8) {
        0 => bytes.copy_within(from..from + rng.usize(..=32).min(bytes.len() - from.max(to)), to),
        1..4 => change_field(rng, bytes, to, 1),
        4 => change_field(rng, bytes, to, 4),
        _ => change_field(rng, bytes, to & !3, 4),
    }
}
