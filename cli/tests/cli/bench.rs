//! `kernlet bench`.

use crate::harness::{BACKENDS, Folder};

#[test]
fn every_backend_present_gets_a_rate_for_each_workload() {
    let output = Folder::new().succeeds("bench --json --millis 1");
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let devices = report["devices"].as_array().unwrap();
    assert_eq!(devices.len(), BACKENDS.len() + 1, "{}", String::from_utf8_lossy(&output.stderr));
    for results in devices.iter().map(|device| device["results"].as_array().unwrap()) {
        assert_eq!(results.len(), 6);
        assert!(results.iter().all(|result| result["rate"].as_f64().unwrap() > 0.0), "{report}");
    }
}

#[test]
fn a_backend_that_was_named_and_fails_is_an_error() {
    Folder::new().fails("bench --backend soft --pool 4K", 1, &["on soft", "`pool`"]);
}
