//! What only a layer under the backend can show. The suite that all backends share is in the root package.
#![allow(unsafe_code, reason = "a layer between the backend and the driver")]

mod boards;
mod faults;
#[path = "../../../tests/common/faults/mod.rs"]
mod harness;
pub(crate) mod layer;
mod quirks;
#[path = "../../../tests/common/serial.rs"]
mod serial;
mod sweep;
mod work;

use std::sync::OnceLock;
use std::time::Duration;

use harness::{driver, need_driver, scenario};
use kernlet_core::{Error, Result};
use quirks::Quirks;

use crate::instance::Instance;
use crate::{Options, Vulkan, validation_messages};

fn has_driver() -> bool {
    static FOUND: OnceLock<Result<()>> = OnceLock::new();
    harness::is_present("vulkan", *FOUND.get_or_init(|| crate::adapters().map(drop))) && {
        // These tests also destroy NVIDIA's devices, which it allows only while no other thread calls it.
        serial::take();
        // The process's instance is made here, so that no test counts it among its own objects.
        Instance::shared(&options()).unwrap();
        driver::start(None);
        true
    }
}

/// All tests agree on `validation`, since the layer keeps one address for each function.
fn options() -> Options {
    static VALIDATION: OnceLock<bool> = OnceLock::new();
    let mut options = Options { validation: true, ..Options::default() };
    options.validation =
        *VALIDATION.get_or_init(|| harness::is_present("validation", Instance::shared(&options).map(drop)));
    let gpu = &mut options.gpu;
    (gpu.pool, gpu.staging, gpu.in_flight, gpu.spin) = (4096, 256, 2, Some(Duration::ZERO));
    options
}

/// Opens a backend on a driver that has these quirks from now on.
fn open(quirks: Quirks, options: &Options) -> Result<Vulkan> {
    quirks::set(quirks);
    Vulkan::open(options)
}
