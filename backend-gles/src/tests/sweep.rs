//! Each call to the driver, failed in turn.

use std::collections::BTreeSet;
use std::time::Duration;

use super::driver::{EVERY_FAULT, Fault};
use super::layer::{self, Saboteur};
use super::quirks::{self, Quirks};
use super::*;

fn sweep(
    faults: &'static [Fault],
    quirks: Quirks,
    mut options: Options,
    cached: bool,
) -> BTreeSet<&'static str> {
    let gpu = &mut options.gpu;
    (gpu.pool, gpu.staging, gpu.in_flight, gpu.spin) = (4096, 256, 2, Some(Duration::ZERO));
    harness::sweep(faults, move |folder| {
        // One that is current lives on, though it has been destroyed.
        assert!(!layer::has_current_context(), "the last device's context is still current");
        quirks::set(quirks);
        let mut options = options.clone();
        options.gpu.cache = cached.then(|| folder.into());
        Gles::open_through(&Saboteur, &options)
    })
}

#[test]
fn any_call_may_fail_with_transfers_in_place_and_a_cache() {
    need_driver!();
    assert!(sweep(EVERY_FAULT, Quirks::default(), options(), true).contains("glDispatchComputeIndirect"));
}

#[test]
fn any_call_may_fail_with_staged_transfers_and_no_cache() {
    need_driver!();
    // A discrete card has the ring, and takes small uploads inline.
    let discrete = Quirks { renderer: Some(c"NVIDIA"), ..Quirks::default() };
    let calls = sweep(EVERY_FAULT, discrete, options(), false);
    assert!(calls.is_superset(&["glBufferSubData", "glCopyBufferSubData"].into()), "{calls:?}");
}

#[test]
fn any_call_may_fail_with_no_extension() {
    need_driver!();
    // Nothing tells a context without robustness of a reset that raises no error.
    let faults = &[Fault::OutOfMemory, Fault::Exhausted, Fault::Lost];
    let calls =
        sweep(faults, Quirks::default(), Options { extensions: Extensions::empty(), ..options() }, false);
    assert!(calls.is_superset(&["eglCreatePbufferSurface", "glUnmapBuffer"].into()), "{calls:?}");
}

#[test]
fn the_layer_wraps_every_function_that_the_backend_needs() {
    need_driver!();
    let loader = crate::loader::Loader::new(&crate::loader::Direct).unwrap();
    for name in crate::functions::REQUIRED.split(' ') {
        let real = loader.address(&std::ffi::CString::new(name).unwrap());
        assert!(layer::wrap(name, real).is_some(), "{name}");
    }
}
