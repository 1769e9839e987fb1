//! Each operator gives the bytes that TFLite Micro gave for the same file.
//!
//! `record.py` says how to record them again, and how to compare many more cases than are kept.

use std::path::PathBuf;

use kernlet::Device;
use kernlet::ops::int8::Network;
use kernlet::tflite::{Options, import};

use crate::cases::{Case, FAMILIES, case};
use crate::rig::{infer, on_every_device};

/// The cases of each family that `expected.txt` has.
const KEPT: u64 = 12;

pub(crate) fn recorded(family: &str) -> Vec<(Case, Vec<u8>)> {
    let text = match std::env::var_os("KERNLET_EXPECTED") {
        Some(path) => std::fs::read_to_string(path).unwrap(),
        None => include_str!("expected.txt").into(),
    };
    let lines = text.lines().filter_map(|line| line.strip_prefix(family)?.strip_prefix('-')?.split_once(' '));
    let byte = |hex: &str, at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let cases: Vec<_> = lines
        .map(|(seed, hex)| {
            (case(family, seed.parse().unwrap()), (0..hex.len()).step_by(2).map(|at| byte(hex, at)).collect())
        })
        .collect();
    assert!(cases.len() as u64 >= KEPT, "{family} has {} recorded cases", cases.len());
    cases
}

on_every_device!(every_operator_gives_tflite_micros_bytes);

fn every_operator_gives_tflite_micros_bytes(device: &Device) {
    let mut wrong = Vec::new();
    for (family, _) in FAMILIES {
        for (n, (case, expected)) in recorded(family).into_iter().enumerate() {
            let model = import(&case.model, &Options::new().reuse_input(n % 2 == 0)).expect(&case.name);
            let network = Network::load(device, &model).unwrap();
            let got = infer(device, &network, &case.input);
            assert_eq!(got.len(), expected.len(), "{}", case.name);
            if let Some(at) = (0..got.len()).find(|&at| got[at] != expected[at]) {
                wrong.push(format!(
                    "{}: byte {at} is {}, not {}",
                    case.name, got[at] as i8, expected[at] as i8
                ));
            }
            network.free(device).unwrap();
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(device.pool_stats().used, 0);
}

#[test]
#[cfg(feature = "check")]
fn the_checker_finds_nothing_in_the_kernels() {
    let mut options = kernlet::Options::default();
    options.backend = Some(kernlet::BackendKind::Soft);
    let checker = kernlet::check::Checker::open_with(&options).unwrap();
    every_operator_gives_tflite_micros_bytes(&checker);
    let report = checker.report().unwrap();
    assert!(report.passed(), "{report}");
}

#[test]
#[ignore = "writes the cases for record.py"]
fn write_cases() {
    let folder = PathBuf::from(std::env::var_os("KERNLET_CASES").expect("KERNLET_CASES names a folder"));
    let count = std::env::var("KERNLET_COUNT").map_or(KEPT, |count| count.parse().unwrap());
    for (family, _) in FAMILIES {
        for Case { name, model, input } in (0..count).map(|seed| case(family, seed)) {
            std::fs::write(folder.join(format!("{name}.tflite")), model).unwrap();
            std::fs::write(folder.join(format!("{name}.in")), input).unwrap();
        }
    }
}
