//! Commands that are recorded once and replayed.

use kernlet::{BindingProblem, Change, DeviceError, Grid, Named, Params, Resource};

use crate::common::{Target, on_every_backend, on_every_target};
use crate::kernels::{AFFINE, SUCCESSOR, affine_immediate, counting, problem, zeros};

on_every_target!(
    replays_are_ordered_with_other_work,
    replays_in_flight_keep_their_own_parameters,
    a_replay_can_take_other_tensors,
    a_freed_bundle_still_finishes,
);
on_every_backend!(
    a_bundle_is_checked_against_freed_resources,
    bad_changes_are_refused,
    several_parameters_are_told_apart_by_name
);

fn replays_are_ordered_with_other_work(target: &Target) {
    let device = target.open();
    let (affine, x, y) = (device.compile(AFFINE).unwrap(), zeros(&device, 100), zeros(&device, 100));
    let bundle = device.record(|encoder| {
        encoder.run(affine, (x, Params([10u32, 1])), Grid::cover(100))?;
        encoder.run(affine, (x, Params([10u32, 9])), Grid::cover(0))?;
        encoder.copy(x, y)?;
        encoder.run(affine, (y, Params([10u32, 2])), Grid::cover(100))
    });
    let (bundle, empty) = (bundle.unwrap(), device.record(|_| Ok(())).unwrap());
    assert_eq!(device.to_vec(x).unwrap(), [0; 100]);
    device.replay(bundle).and(device.replay(empty)).unwrap();
    device.run(affine, (x, Params([10u32, 7])), Grid::cover(100)).unwrap();
    device.replay(bundle).unwrap();
    device.submit();
    device.replay(bundle).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), [17112; 100]);
}

fn replays_in_flight_keep_their_own_parameters(target: &Target) {
    let device = target.open();
    let kernels = [device.compile(AFFINE).unwrap(), device.compile(&affine_immediate()).unwrap()];
    let x = zeros(&device, 1);
    let bundle = device.record(|encoder| {
        kernels.iter().try_for_each(|&kernel| encoder.run(kernel, (x, Params([10u32, 0])), Grid::groups(1)))
    });
    let bundle = bundle.unwrap();
    for digit in 1..=3u32 {
        device.replay_with(bundle, &[Change::params(digit as usize % 2, &Params([10, digit]))]).unwrap();
        device.submit();
    }
    device.replay(bundle).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [1_20_03_00]);
}

fn a_replay_can_take_other_tensors(target: &Target) {
    let device = target.open();
    let successor = device.compile(SUCCESSOR).unwrap();
    let (x, y) = (device.tensor_from(&counting(128)).unwrap(), zeros(&device, 128));
    let bundle = device.record(|encoder| {
        encoder.run(successor, (x.slice(64..)?, y.slice(..64)?), Grid::cover(64))?;
        encoder.copy(x.slice(..64)?, y.slice(64..)?)
    });
    let bundle = bundle.unwrap();
    device.replay(bundle).unwrap();
    device.replay_with(bundle, &[Change::tensor(x, y), Change::tensor(y, x)]).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), (1..65).chain(65..129).collect::<Vec<u32>>());

    let other = device.tensor_from(&[5u32; 128]).unwrap();
    device.free(x).unwrap();
    device.replay_with(bundle, &[Change::tensor(x, other)]).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), [[6; 64], [5; 64]].as_flattened());
}

fn a_freed_bundle_still_finishes(target: &Target) {
    let device = target.open();
    let (successor, x) = (device.compile(SUCCESSOR).unwrap(), zeros(&device, 4));
    for _ in 0..5 {
        let bundle =
            device.record(|encoder| encoder.run(successor, (x.in_place(), x), Grid::cover(4))).unwrap();
        device.replay(bundle).and(device.replay(bundle)).and(device.free(bundle)).unwrap();
    }
    device.free(successor).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), [10; 4]);
}

fn a_bundle_is_checked_against_freed_resources(target: &Target) {
    let device = target.open();
    let (successor, x, y, z) =
        (device.compile(SUCCESSOR).unwrap(), zeros(&device, 4), zeros(&device, 4), zeros(&device, 4));
    let fills = device.record(|encoder| encoder.fill(x, 1).and(encoder.fill(z, 1))).unwrap();
    let runs = device.record(|encoder| encoder.run(successor, (x, y), Grid::cover(4))).unwrap();
    device.free(z).and(device.free(successor)).unwrap();
    let heir = zeros(&device, 4);
    assert_eq!(device.replay(fills), Err(DeviceError::StaleHandle(Resource::Tensor)));
    assert_eq!(device.replay(runs), Err(DeviceError::StaleHandle(Resource::Kernel)));
    assert_eq!(device.record(|encoder| encoder.fill(z, 1)), Err(DeviceError::StaleHandle(Resource::Tensor)));
    assert_eq!([x, y, heir].map(|tensor| device.to_vec(tensor).unwrap()), [[0; 4]; 3]);
}

fn bad_changes_are_refused(target: &Target) {
    let device = target.open();
    let (successor, affine) = (device.compile(SUCCESSOR).unwrap(), device.compile(AFFINE).unwrap());
    let [x, y, unused] = [0; 3].map(|_| zeros(&device, 4));
    let bundle = device.record(|encoder| {
        encoder.run(successor, (x, y), Grid::cover(4))?;
        encoder.run(affine, (y, Params([1u32, 1])), Grid::cover(4))
    });
    let replay = |change| device.replay_with(bundle.unwrap(), &[change]);
    assert_eq!(replay(Change::tensor(x, unused.reshape([2, 2]).unwrap())), Err(DeviceError::ShapeMismatch));
    assert_eq!(problem(replay(Change::tensor(x, y))), (1, BindingProblem::Conflict { other: 0 }));
    assert_eq!(
        problem(replay(Change::params(1, &Params(1u32)))),
        (1, BindingProblem::TooSmall { size: 4, min: 8 })
    );
    let half = Change::tensor(x.slice(..2).unwrap(), unused.slice(..2).unwrap());
    let step = Params([1u32, 1]);
    for change in [
        Change::tensor(unused, x),
        half,
        Change::params(0, &step),
        Change::params(usize::MAX, &step),
        Change::params(1, &x),
    ] {
        assert!(matches!(replay(change), Err(DeviceError::BadChange { change: 0, .. })), "{change:?}");
    }
    assert_eq!(device.to_vec(y).unwrap(), [0; 4]);
}

fn several_parameters_are_told_apart_by_name(target: &Target) {
    let device = target.open();
    let kernel = "
        @group(0) @binding(0) var<uniform> long: array<vec4u, 3>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        var<immediate> short: u32;
        @compute @workgroup_size(1) fn main() { out[0] = out[0] * 100u + long[2].w * 10u + short; }";
    let (kernel, out, one) =
        (device.compile(kernel).unwrap(), zeros(&device, 1), device.tensor_from(&[1u32; 3]).unwrap());
    let bundle = device
        .record(|encoder| encoder.run(kernel, (Params([1u32; 12]), out, Params(2u32)), Grid::indirect(one)))
        .unwrap();
    device.replay_with(bundle, &[Change::params(0, &Named("short", Params(3u32)))]).unwrap();
    device.replay_with(bundle, &[Change::params(0, &Named("long", Params([4u32; 12])))]).unwrap();
    assert!(matches!(
        device.replay_with(bundle, &[Change::params(0, &Params(5u32))]),
        Err(DeviceError::BadChange { .. })
    ));
    assert_eq!(device.to_vec(out).unwrap(), [1342]);
}
