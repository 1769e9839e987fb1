//! Loading kernels that were compiled beforehand.
#![allow(unsafe_code, reason = "trusts packages that the test has just compiled")]

use kernlet::compiler::{FormKind, Options, Source, compile};
use kernlet::package::PackageError;
use kernlet::{BackendKind, DeviceError, Grid, Package};

use crate::common::{Target, on_every_backend};
use crate::kernels::{SUCCESSOR, precompiled, zeros};

on_every_backend!(
    packages_load_at_any_byte_offset,
    a_gpu_takes_only_trusted_packages,
    a_bad_update_leaves_the_old_kernel_running
);

fn packages_load_at_any_byte_offset(target: &Target) {
    let (device, compiled) = (target.open(), precompiled(SUCCESSOR));
    let x = zeros(&device, 1);
    for offset in 0..8 {
        let flash: &'static [u8] = [&[0xff; 7][..offset], compiled.bytes(), &[0xff; 9]].concat().leak();
        // SAFETY: these are the compiler's bytes.
        let kernel = device
            .load(&unsafe { Package::from_static(&flash[offset..]).unwrap().assume_trusted() })
            .unwrap();
        device.run(kernel, (x.in_place(), x), Grid::cover(1)).unwrap();
    }
    assert_eq!(device.to_vec(x).unwrap(), [8]);
}

fn a_gpu_takes_only_trusted_packages(target: &Target) {
    let compiled = precompiled(SUCCESSOR);
    let loaded = target.open().load(&Package::parse(compiled.bytes()).unwrap());
    assert_eq!(loaded.err(), target.is_gpu().then_some(DeviceError::Package(PackageError::Untrusted)));
}

fn a_bad_update_leaves_the_old_kernel_running(target: &Target) {
    let device = target.open();
    let (old, x) = (device.load(&precompiled(SUCCESSOR).package()).unwrap(), zeros(&device, 1));
    let other = if target.kind == BackendKind::Vulkan { FormKind::Glsl } else { FormKind::Spirv };
    let update = compile(Source::wgsl(SUCCESSOR), &Options::new().forms(&[other])).unwrap();
    for result in [device.check(&update.package()), device.load(&update.package()).map(drop)] {
        assert!(matches!(result, Err(DeviceError::Package(PackageError::MissingForm(_)))), "{result:?}");
    }
    if let Some(bits) = device.fraction_bits() {
        let update = compile(Source::wgsl(SUCCESSOR), &Options::new().fraction_bits(12)).unwrap();
        assert_eq!(
            device.load(&update.package()),
            Err(PackageError::FractionBits { package: 12, device: bits }.into())
        );
    }
    device.run(old, (x.in_place(), x), Grid::cover(1)).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [1]);
}

#[test]
fn every_truncation_and_flipped_byte_is_refused() {
    let compiled = precompiled(SUCCESSOR);
    let good = compiled.bytes();
    for at in 0..good.len() {
        assert!(Package::parse(&good[..at]).is_err(), "cut at {at}");
        let mut flipped = good.to_vec();
        flipped[at] ^= 1 << (at % 8);
        assert!(Package::parse(&flipped).is_err(), "flipped at {at}");
    }
    assert_eq!(
        Package::parse(&good[..40]).err(),
        Some(PackageError::Truncated { len: 40, expected: good.len() })
    );
    assert_eq!(Package::parse(SUCCESSOR.as_bytes()).err(), Some(PackageError::NotAPackage));
}
