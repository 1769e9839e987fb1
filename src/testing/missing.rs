//! Says that a check is skipped. The tests of the `no_std` crates include this file too.

use std::borrow::ToOwned;
use std::io::Write;
use std::string::String;
use std::sync::{Mutex, PoisonError};
use std::vec::Vec;

/// Says once, on standard error, that whatever needs `what` is skipped.
///
/// # Panics
///
/// If `what` is one of the words of `KERNLET_REQUIRE`, such as `vulkan,gles`. CI sets that, so that a missing
/// driver cannot pass for success.
#[track_caller]
pub fn skip(what: &str, why: &str) {
    static TOLD: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let required = std::env::var("KERNLET_REQUIRE").unwrap_or_default();
    let mut words = required.split(|c: char| c.is_whitespace() || ",;:".contains(c));
    assert!(!words.any(|word| word.eq_ignore_ascii_case(what)), "{what} is required, but {why}");
    let mut told = TOLD.lock().unwrap_or_else(PoisonError::into_inner);
    if !told.iter().any(|told| told == what) {
        told.push(what.to_owned());
        // Unlike `eprintln`, this is not captured.
        _ = writeln!(std::io::stderr(), "\nSKIPPED: every check that needs {what}, since {why}");
    }
}
