//! Stale and foreign handles, and full tables.

use kernlet::DeviceError::{self, ForeignHandle, StaleHandle};
use kernlet::{Grid, Resource, Setting};

use crate::common::{Target, on_every_backend};
use crate::kernels::{AFFINE, SUCCESSOR, precompiled, zeros};

on_every_backend!(
    freed_handles_are_stale,
    another_devices_handles_are_foreign,
    only_the_owner_frees_a_tensor,
    full_tables_name_their_setting,
    a_full_queue_waits_or_names_its_setting,
    freed_kernels_make_room_once_their_work_ends,
    a_kernel_compiled_twice_is_shared,
);

fn freed_handles_are_stale(target: &Target) {
    let device = target.open();
    let kernel = device.compile(SUCCESSOR).unwrap();
    let old = zeros(&device, 4);
    let view = old.slice(..2).unwrap();
    device.free(old).unwrap();
    let (x, y) = (zeros(&device, 4), zeros(&device, 4));
    let calls = [
        device.free(old),
        device.write(old, &[1; 4]),
        device.read(view, &mut [0; 2]),
        device.read(view.slice(..0).unwrap(), &mut []),
        device.fill(view, 1),
        device.copy(old, y),
        device.run(kernel, (old, y), Grid::cover(4)),
        device.run(kernel, (x, y), Grid::indirect(old)),
    ];
    assert_eq!(calls, [Err(StaleHandle(Resource::Tensor)); 8]);
    assert_eq!(device.to_vec(x).unwrap(), [0; 4]);

    let bundle = device.record(|encoder| encoder.fill(x, 1)).unwrap();
    device.free(bundle).and(device.free(kernel)).unwrap();
    device.compile(AFFINE).unwrap();
    assert_eq!([device.replay(bundle), device.free(bundle)], [Err(StaleHandle(Resource::Bundle)); 2]);
    assert_eq!(
        [device.run(kernel, (x, y), Grid::cover(4)), device.free(kernel)],
        [Err(StaleHandle(Resource::Kernel)); 2]
    );
}

fn another_devices_handles_are_foreign(target: &Target) {
    let [(ours, kernel, x, _), (_theirs, foreign_kernel, foreign, foreign_bundle)] = [0, 1].map(|_| {
        let device = target.open();
        let (kernel, x) = (device.compile(SUCCESSOR).unwrap(), zeros(&device, 4));
        let bundle = device.record(|encoder| encoder.fill(x, 1)).unwrap();
        (device, kernel, x, bundle)
    });
    let calls = [
        ours.free(foreign),
        ours.write(foreign, &[0; 4]),
        ours.copy(x, foreign),
        ours.run(kernel, (x, foreign), Grid::cover(4)),
    ];
    assert_eq!(calls, [Err(ForeignHandle(Resource::Tensor)); 4]);
    assert_eq!(ours.run(foreign_kernel, (x, x), Grid::cover(4)), Err(ForeignHandle(Resource::Kernel)));
    assert_eq!(ours.replay(foreign_bundle), Err(ForeignHandle(Resource::Bundle)));
}

fn only_the_owner_frees_a_tensor(target: &Target) {
    let device = target.open();
    let x = zeros(&device, 4);
    assert_eq!(
        [x.slice(..).unwrap(), x.reshape([2, 2]).unwrap()].map(|view| device.free(view)),
        [Err(DeviceError::NotOwner); 2]
    );
    assert_eq!(device.free(x), Ok(()));
}

fn full_tables_name_their_setting(target: &Target) {
    let device =
        target.open_with(|options| (options.capacities.tensors, options.capacities.objects) = (2, 1));
    let (x, _) = (zeros(&device, 1), zeros(&device, 1));
    let error = device.tensor::<u32>([1]).unwrap_err();
    assert_eq!(error.to_string(), "the `tensors` setting of 2 is used up");
    device.compile(SUCCESSOR).unwrap();
    assert_eq!(
        device.record(|encoder| encoder.fill(x, 1)),
        Err(DeviceError::Full { setting: Setting::Objects, capacity: 1 })
    );
    device.free(x).unwrap();
    zeros(&device, 1);
}

fn a_full_queue_waits_or_names_its_setting(target: &Target) {
    let device = target.open_with(|options| (options.capacities.commands, options.in_flight) = (7, Some(1)));
    let (kernel, x) = (device.compile(SUCCESSOR).unwrap(), zeros(&device, 4));
    for _ in 0..100 {
        device.run(kernel, (x.in_place(), x), Grid::cover(4)).unwrap();
    }
    assert_eq!(device.to_vec(x).unwrap(), [100; 4]);
    let full = DeviceError::Full { setting: Setting::Commands, capacity: 7 };
    let hasty = device.encoder().non_blocking();
    assert_eq!([1, 2, 3, 4].map(|value| hasty.fill(x, value)), [Ok(()), Ok(()), Ok(()), Err(full)]);
    assert_eq!(device.record(|encoder| (0..4).try_for_each(|value| encoder.fill(x, value))), Err(full));
    device.record(|encoder| (0..2).try_for_each(|value| encoder.fill(x, value))).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [3; 4]);
}

fn freed_kernels_make_room_once_their_work_ends(target: &Target) {
    let device = target.open_with(|options| options.capacities.objects = 1);
    let (compiled, x) = (precompiled(SUCCESSOR), zeros(&device, 4));
    for _ in 0..5 {
        let kernel = device.load(&compiled.package()).unwrap();
        device.run(kernel, (x.in_place(), x), Grid::cover(4)).unwrap();
        device.free(kernel).unwrap();
    }
    assert_eq!(device.to_vec(x).unwrap(), [5; 4]);
}

fn a_kernel_compiled_twice_is_shared(target: &Target) {
    let device = target.open();
    let [first, second, other] = [SUCCESSOR, SUCCESSOR, AFFINE].map(|wgsl| device.compile(wgsl).unwrap());
    assert!(first == second && first != other);
    device.free(first).unwrap();
    assert!(device.is_loaded(second));
    device.free(second).unwrap();
    assert!(!device.is_loaded(second));
    assert_ne!(device.compile(SUCCESSOR).unwrap(), first);
}
