//! Polling, waiting, awaiting and cancelling.

use std::time::Duration;

use kernlet::{DeviceError, Grid};

use crate::common::{Target, on_every_target};
use crate::kernels::{SUCCESSOR, zeros};

on_every_target!(
    a_fence_can_be_polled_waited_on_or_awaited,
    submits_beyond_the_in_flight_limit_all_finish,
    cancelled_outputs_refuse_reads_until_rewritten,
    a_device_can_be_dropped_with_work_in_flight,
);

fn a_fence_can_be_polled_waited_on_or_awaited(target: &Target) {
    let device = target.open();
    let (successor, x) = (device.compile(SUCCESSOR).unwrap(), zeros(&device, 10_000));
    let step =
        || device.run(successor, (x.in_place(), x), Grid::cover(10_000)).map(|()| device.submit()).unwrap();
    let polled = step();
    while !polled.poll().unwrap() {
        std::thread::yield_now();
    }
    let (waited, awaited) = (step(), step());
    waited.wait_timeout(Duration::MAX).unwrap();
    pollster::block_on(awaited).unwrap();
    assert_eq!([polled.poll(), waited.poll(), awaited.poll()], [Ok(true); 3]);
    assert_eq!(awaited.wait_timeout(Duration::ZERO), Ok(()));
    assert_eq!(device.submit().poll(), Ok(true));
    assert_eq!(device.to_vec(x).unwrap(), [3; 10_000]);
}

fn submits_beyond_the_in_flight_limit_all_finish(target: &Target) {
    let device = target.open_with(|options| options.in_flight = Some(1));
    let (successor, x) = (device.compile(SUCCESSOR).unwrap(), zeros(&device, 64));
    let step =
        |_| device.run(successor, (x.in_place(), x), Grid::cover(64)).map(|()| device.submit()).unwrap();
    let fences: Vec<_> = (0..200).map(step).collect();
    pollster::block_on(fences[199]).unwrap();
    assert!(fences.iter().all(|fence| fence.poll() == Ok(true)));
    assert_eq!(device.to_vec(x).unwrap(), [200; 64]);
}

fn cancelled_outputs_refuse_reads_until_rewritten(target: &Target) {
    let device = target.open();
    let successor = device.compile(SUCCESSOR).unwrap();
    let (x, y, z) = (device.tensor_from(&[1u32; 4]).unwrap(), zeros(&device, 4), zeros(&device, 4));
    device.finish().unwrap();
    device.run(successor, (x, y), Grid::cover(4)).and(device.copy(y, z)).unwrap();
    device.cancel();
    assert_eq!(device.finish(), Ok(()));
    assert_eq!(device.to_vec(x).unwrap(), [1; 4]);
    // Neither half of a tensor nor a dispatch that runs nothing is a rewrite.
    device.write(y.slice(..2).unwrap(), &[0; 2]).and(device.run(successor, (x, y), Grid::cover(0))).unwrap();
    let uses = [
        device.read(y, &mut [0; 4]),
        device.read(z, &mut [0; 4]),
        device.copy(y, x),
        device.run(successor, (y, x), Grid::cover(4)),
    ];
    assert_eq!(uses, [Err(DeviceError::Poisoned); 4]);

    let again = device
        .record(|encoder| encoder.run(successor, (x, y), Grid::cover(4)).and(encoder.copy(y, x)))
        .unwrap();
    device.replay(again).and(device.write(z, &[9; 4])).unwrap();
    assert_eq!([x, z].map(|tensor| device.to_vec(tensor).unwrap()), [[2; 4], [9; 4]]);
}

/// The validation layer checks that nothing is destroyed in use, and that nothing is left.
fn a_device_can_be_dropped_with_work_in_flight(target: &Target) {
    let device = target.open();
    let (successor, x) = (device.compile(SUCCESSOR).unwrap(), zeros(&device, 1 << 18));
    let bundle =
        device.record(|encoder| encoder.run(successor, (x.in_place(), x), Grid::cover(x.len()))).unwrap();
    for _ in 0..10 {
        assert_eq!(device.replay(bundle), Ok(()));
        device.submit();
    }
    device.replay(bundle).unwrap();
}
