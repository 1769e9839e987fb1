//! Holds the manual to the tables of operators.

use super::{BUILTIN, CUSTOM};

/// The names in the first column of the table under a heading of the manual, in order of the alphabet.
fn listed(heading: &str) -> Vec<&'static str> {
    let section = include_str!("../../../src/reference/models.md")
        .split_once(heading)
        .unwrap()
        .1
        .split("\n#")
        .next()
        .unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    let mut names: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    names.sort_unstable();
    names
}

fn imported() -> Vec<&'static str> {
    let builtin = BUILTIN.iter().copied().flatten().map(|entry| entry.0.name().unwrap());
    let mut names: Vec<_> = builtin.chain(CUSTOM.iter().copied().flatten().map(|entry| entry.0)).collect();
    names.sort_unstable();
    names
}

#[test]
fn the_manual_lists_each_operator_once() {
    let (listed, imported) = (listed("## Operators\n"), imported());
    let odd: Vec<_> = listed
        .iter()
        .chain(&imported)
        .filter(|name| listed.contains(name) != imported.contains(name))
        .collect();
    assert!(odd.is_empty(), "only one of src/reference/models.md and the tables has {odd:?}");
    assert!(listed == imported && listed.is_sorted_by(|a, b| a < b), "an operator is there twice");
}

#[test]
fn the_manual_calls_no_operator_missing_that_is_there() {
    let (missing, imported) = (listed("## What is missing\n"), imported());
    assert!(!missing.is_empty() && missing.iter().all(|name| !imported.contains(name)), "{missing:?}");
}
