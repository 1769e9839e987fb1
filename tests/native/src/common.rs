//! Stands in for the suite's harness, with devices whose `compile` loads the native code of that source.

use std::ops::Deref;

use kernlet::{BackendKind, Error, Kernel, Options};

macro_rules! on_every_target {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::common::Target;

            #[test]
            fn floats() {
                super::$test(&Target { name: "soft", kind: kernlet::BackendKind::Soft });
            }

            #[test]
            fn fixed_point() {
                super::$test(&Target { name: "fixed", kind: kernlet::BackendKind::Fixed });
            }
        }
    )*};
}

pub(crate) use {on_every_target, on_every_target as on_every_backend};

#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "it has the shape of the suite's own")]
pub(crate) struct Target {
    pub(crate) name: &'static str,
    pub(crate) kind: BackendKind,
}

#[allow(dead_code, reason = "it has the shape of the suite's own")]
impl Target {
    pub(crate) fn is_gpu(&self) -> bool {
        false
    }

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
        kernlet::open_with(&options).map(Device)
    }
}

#[derive(Debug)]
pub(crate) struct Device(kernlet::Device);

impl Device {
    /// A source that the suite puts together while it runs is unknown to `build.rs`, and is interpreted.
    pub(crate) fn compile(&self, source: &str) -> kernlet::Result<Kernel> {
        match crate::BUILT.iter().find(|built| built.source == source) {
            Some(built) => Ok(self.0.load(&(built.package)().unwrap())?),
            None => self.0.compile(source),
        }
    }
}

impl Deref for Device {
    type Target = kernlet::Device;

    fn deref(&self) -> &kernlet::Device {
        &self.0
    }
}

#[test]
fn the_kernels_that_the_suite_shares_are_native() {
    use crate::kernels::{AFFINE, CENSUS, SUCCESSOR, affine_immediate};
    for source in [SUCCESSOR, AFFINE, CENSUS, &affine_immediate()] {
        assert!(crate::BUILT.iter().any(|built| built.source == source), "{source}");
    }
}
