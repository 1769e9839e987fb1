//! Runs kernels on a chip, and compares their output with what the build machine computed.
//!
//! It needs 1 KiB of pool, 1 KiB of scratch memory, 2 tensors, 2 objects and 6 slots of commands.
#![no_std]

mod dispatch;

use kernlet_core::backend::Backend;
use kernlet_core::package::PackageError;
use kernlet_core::{Device, Package, Result, Tensor};

mod kernels {
    kernlet_core::include_kernels!();
}

/// A kernel, and the words that it wrote on the build machine in each arithmetic.
struct Case {
    name: &'static str,
    package: fn() -> Result<Package<'static>, PackageError>,
    writes_floats: bool,
    fixed_point: &'static [u32],
    floats: &'static [u32],
}

impl Case {
    #[inline(never)]
    fn dispatch<B: Backend>(&self, device: &Device<B>) -> Result<Tensor<u32>> {
        dispatch::dispatch(device, &(self.package)()?, self.fixed_point.len())
    }
}

static CASES: &[Case] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

/// Whether a Q16.16 device gives the very bits that the build machine's did. It logs each kernel's result.
pub fn fixed_point<B: Backend>(device: &Device<B>) -> Result<bool> {
    check(device, |case| case.fixed_point, |chip, host| chip == host)
}

/// Whether a float device agrees with the build machine's. Only that may fuse products and sums, so floats
/// are compared to 1 part in 100,000; integers are compared exactly.
pub fn floats<B: Backend>(device: &Device<B>) -> Result<bool> {
    check(
        device,
        |case| case.floats,
        |chip, host| {
            let (chip, host) = (f32::from_bits(chip), f32::from_bits(host));
            (chip - host).abs() <= 1e-5 * host.abs().max(1.0)
        },
    )
}

fn check<B: Backend>(
    device: &Device<B>,
    expected: fn(&Case) -> &[u32],
    floats_agree: fn(u32, u32) -> bool,
) -> Result<bool> {
    let mut failures = 0;
    for case in CASES {
        let host = expected(case);
        let agree = if case.writes_floats { floats_agree } else { |chip, host| chip == host };
        let queued = case.dispatch(device);
        let output = queued.as_ref().map_err(|error| *error)?;
        failures += u32::from(!compare(case.name, &device.lease(*output)?, host, agree));
        device.free(*output)?;
    }
    defmt::info!("self-test: {} of {} kernels failed", failures, CASES.len());
    Ok(failures == 0)
}

#[inline(never)]
fn compare(name: &str, chip: &[u32], host: &[u32], agree: fn(u32, u32) -> bool) -> bool {
    let wrong = chip.iter().zip(host).enumerate().find(|(_, (chip, host))| !agree(**chip, **host));
    match wrong {
        None => defmt::info!("{=str}: {} words as on the host", name, host.len()),
        Some((at, (chip, host))) => {
            defmt::error!("{=str}: word {} is {:#010x}, but {:#010x} on the host", name, at, chip, host);
        }
    }
    wrong.is_none()
}
