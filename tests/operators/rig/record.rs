//! Hands cases to `record.py`, and reads what it recorded.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::json;

use super::Cases;

/// What the reference gave for one of a model's outputs.
pub(super) struct Output {
    pub(super) shape: Vec<usize>,
    /// Those of every run, one after another.
    pub(super) bytes: Vec<u8>,
}

pub(crate) fn write_cases(cases: &Cases) {
    let folder = PathBuf::from(std::env::var_os("KERNLET_CASES").expect("KERNLET_CASES names a folder"));
    let recorded = cases.all.iter().filter(|case| case.1.refusal.is_none()).map(|(name, case)| {
        let reference = format!("{:?}", case.reference.unwrap());
        json!({ "name": name, "reference": reference, "model": case.writer.bytes(), "inputs": case.inputs })
    });
    let text = serde_json::to_string(&recorded.collect::<Vec<_>>()).unwrap();
    std::fs::write(folder.join(format!("{}.json", cases.family)), text).unwrap();
}

/// A line has a case's name and its reference, then `SHAPE:HEX` for each output.
pub(super) fn recorded(family: &str) -> HashMap<String, Vec<Output>> {
    let path = format!("{}/tests/operators/recorded/{family}.txt", env!("CARGO_MANIFEST_DIR"));
    let output = |word: &str| {
        let (shape, hex) = word.split_once(':').unwrap();
        Output {
            shape: shape.split_terminator('x').map(|extent| extent.parse().unwrap()).collect(),
            bytes: (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
                .collect(),
        }
    };
    let case = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        (words[0].to_owned(), words[2..].iter().copied().map(output).collect())
    };
    std::fs::read_to_string(path).unwrap().lines().filter(|line| !line.starts_with('#')).map(case).collect()
}
