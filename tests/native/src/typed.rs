//! The generated `Bindings`, and native code that belongs to another kernel.

use kernlet::package::PackageError;
use kernlet::soft::Options;
use kernlet::{BackendKind, Grid};

use crate::compare::{BOTH, compare, ways};
use crate::native::padded::{Bindings, Light, Scene};
use crate::{NAMED, built, native};

#[test]
fn each_field_reaches_the_member_of_its_name() {
    let dark = Light { colour: [0.0; 3], gain: 0.0, on: 0 };
    let scene = Scene {
        count: 1,
        origin: [0.0, 0.0, 2.0],
        bias: 3,
        turn: [[0.0; 3], [4.0, 0.0, 0.0], [0.0, 0.0, 5.0]],
        lights: [dark, Light { colour: [0.0, 6.0, 0.0], gain: 7.0, on: 8 }],
        flat: [[0.0; 2], [9.0, 0.0]],
    };
    for kind in BOTH {
        let found = compare(built("padded"), kind, |device, kernel| {
            let (out, r#box) = (device.tensor([11])?, device.tensor_from(&[0u8, 10])?);
            device.run(kernel, Bindings::<u8> { out, scene, r#box, r#dyn: [0.0, 11.0] }, Grid::groups(1))?;
            device.to_vec(out.cast()?)
        });
        assert_eq!(found, (1..=11).map(|n| (n as f32).to_bits()).collect::<Vec<_>>());
    }
}

#[test]
fn code_with_hostile_names_compiles_and_gives_the_plain_result() {
    let mut options = kernlet::Options::default();
    options.backend = Some(BackendKind::Soft);
    let device = kernlet::open_with(&options).unwrap();
    for package in NAMED {
        let (kernel, data) = (device.load(&package().unwrap()).unwrap(), device.tensor::<u32>([4]).unwrap());
        device.run(kernel, (data, kernlet::Params([0u32; 20])), Grid::groups(1)).unwrap();
        assert_eq!(device.to_vec(data).unwrap(), [1, 2, 3, 4]);
    }
}

#[test]
fn code_is_refused_on_the_package_of_another_kernel() {
    let swapped = native::add().unwrap().with_native(&native::gelu::NATIVE);
    for (_, device, _) in ways(built("add"), BackendKind::Soft, Options::new()) {
        assert_eq!(device.load(&swapped), Err(PackageError::ForeignNative.into()));
    }
}
