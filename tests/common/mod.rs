//! Runs a test once on each backend, and on each way of driving it.
//!
//! A backend without a driver is skipped, with a line on standard error, unless `KERNLET_REQUIRE` names it.
#![allow(dead_code, unused_macros, unused_imports, reason = "each test program uses a part of this")]

pub(crate) mod serial;

use kernlet::backend::GpuOptions;
pub(crate) use kernlet::testing::skip;
use kernlet::{BackendKind, Board, Device, DeviceError, Error, Options};

/// Makes a module for each function, with one test for each target. A function takes a `&Target`.
macro_rules! on_every_target {
    ($($test:ident),* $(,)?) => {$(
        crate::common::on_targets!($test: vulkan, vulkan_staged, vulkan_1_0, vulkan_watched, gles, gles_staged, gles_plain, gles_watched, soft, fixed);
    )*};
}

/// Like `on_every_target`, with few targets for each backend: for tests of kernels and not of transfers.
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {$(
        crate::common::on_targets!($test: vulkan, gles, gles_plain, soft, fixed);
    )*};
}

macro_rules! on_targets {
    ($test:ident: $($target:ident),*) => {
        mod $test {$(
            #[test]
            fn $target() {
                crate::common::Target::named(stringify!($target)).check(super::$test);
            }
        )*}
    };
}

pub(crate) use {on_every_backend, on_every_target, on_targets};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) name: &'static str,
    pub(crate) kind: BackendKind,
}

impl Target {
    /// The name starts with the backend's.
    pub(crate) fn named(name: &'static str) -> Self {
        Self { name, kind: name.split('_').next().unwrap().parse().unwrap() }
    }

    /// Whether its driver is there. If not, this says so, or fails if it is required.
    pub(crate) fn is_present(&self) -> bool {
        _ = env_logger::builder().is_test(true).try_init();
        kernlet::testing::is_present(self.kind)
    }

    pub(crate) fn check(&self, test: fn(&Self)) {
        if self.is_present() {
            test(self);
            assert_eq!(
                kernlet::vulkan::validation_messages(),
                0,
                "the validation layer objected, in this test or another"
            );
        }
    }

    pub(crate) fn is_gpu(&self) -> bool {
        matches!(self.kind, BackendKind::Vulkan | BackendKind::Gles)
    }

    /// A device with a pool of 16 MiB.
    pub(crate) fn open(&self) -> Device {
        self.open_with(|_| {})
    }

    pub(crate) fn open_with(&self, change: impl FnOnce(&mut Options)) -> Device {
        self.try_open_with(change).unwrap()
    }

    pub(crate) fn try_open_with(&self, change: impl FnOnce(&mut Options)) -> Result<Device, Error> {
        let mut options = Options::default();
        (options.backend, options.pool) = (Some(self.kind), 16 << 20);
        change(&mut options);
        match self.kind {
            BackendKind::Vulkan => Ok(Device::new(self.vulkan(&options)?, &options)?),
            BackendKind::Gles => Ok(Device::new(self.gles(&options)?, &options)?),
            _ => kernlet::open_with(&options),
        }
    }

    pub(crate) fn gpu(&self, options: &Options) -> GpuOptions {
        let mut gpu = GpuOptions::default();
        gpu.pool = options.pool;
        gpu.staging = options.staging.unwrap_or(256 << 10);
        gpu.in_flight = options.in_flight.unwrap_or(gpu.in_flight);
        gpu.cache.clone_from(&options.cache);
        gpu.force_staging = self.name.ends_with("_staged");
        let board =
            if self.name.ends_with("_watched") { Board::named("raspberry-pi-4") } else { options.board };
        gpu.watchdog = options.watchdog.or(board.and_then(|board| board.watchdog));
        gpu
    }

    /// GLES; the plain one has every optional extension off.
    pub(crate) fn gles(&self, options: &Options) -> Result<kernlet::gles::Gles, DeviceError> {
        let mut gles = kernlet::gles::Options::default();
        gles.gpu = self.gpu(options);
        if self.name == "gles_plain" {
            gles.extensions = kernlet::gles::Extensions::empty();
        }
        kernlet::gles::Gles::open(&gles)
    }

    /// Vulkan. A test's own thread, which has a name, gets the validation layer if that is installed.
    pub(crate) fn vulkan(&self, options: &Options) -> Result<kernlet::vulkan::Vulkan, DeviceError> {
        let mut vulkan = kernlet::vulkan::Options::default();
        vulkan.gpu = self.gpu(options);
        vulkan.force_vulkan_1_0 = self.name == "vulkan_1_0";
        vulkan.force_non_coherent = self.name != "vulkan";
        vulkan.validation = std::thread::current().name().is_some();
        if vulkan.validation {
            serial::take();
        }
        kernlet::vulkan::Vulkan::open(&vulkan).or_else(|error| {
            if !error.to_string().contains("validation layer") {
                return Err(error);
            }
            skip("validation", &error.to_string());
            vulkan.validation = false;
            kernlet::vulkan::Vulkan::open(&vulkan)
        })
    }
}

/// The number in an environment variable, or `default` if it is not set.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|error| panic!("{name}: {error}")))
}
