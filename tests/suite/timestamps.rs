//! Timestamp query sets.

use std::time::Instant;

use kernlet::{DeviceError, Features, Grid, Resource};

use crate::common::{Target, on_every_target, skip};
use crate::kernels::{SUCCESSOR, zeros};

on_every_target!(
    timestamps_measure_work_in_nanoseconds,
    query_sets_are_checked,
    cancelled_work_leaves_no_old_timestamp
);

/// A device with timestamps, or else the proof that they are refused.
fn timed(target: &Target) -> Option<kernlet::Device> {
    let device = target.open();
    if device.features().contains(Features::TIMESTAMPS) {
        return Some(device);
    }
    assert_eq!(device.query_set(1), Err(DeviceError::MissingFeature(Features::TIMESTAMPS)));
    skip(&format!("timestamps on {}", target.name), "the device has none");
    None
}

fn timestamps_measure_work_in_nanoseconds(target: &Target) {
    let Some(device) = timed(target) else { return };
    let (successor, x, set) =
        (device.compile(SUCCESSOR).unwrap(), zeros(&device, 1 << 18), device.query_set(3).unwrap());
    let bundle = device.record(|encoder| {
        encoder.timestamp(set, 2)?;
        encoder.run(successor, (x.in_place(), x), Grid::cover(x.len()))?;
        encoder.timestamp(set, 1)
    });
    for _ in 0..2 {
        let start = Instant::now();
        device.replay(bundle.unwrap()).and(device.timestamp(set, 0)).unwrap();
        let mut nanos = [0; 3];
        device.read_timestamps(set, 0, &mut nanos).unwrap();
        // No processor passes over a megabyte in half a microsecond, or takes longer than the wall clock did.
        let [last, after, before] = nanos;
        assert!(
            before == 0 && 500 < after && after <= last && u128::from(last) <= start.elapsed().as_nanos(),
            "{nanos:?}"
        );
    }
}

fn query_sets_are_checked(target: &Target) {
    let Some(device) = timed(target) else { return };
    for count in [0, 4097] {
        assert_eq!(device.query_set(count), Err(DeviceError::QueryCount { count, max: 4096 }));
    }
    let set = device.query_set(2).unwrap();
    assert_eq!(device.timestamp(set, 2), Err(DeviceError::OutOfBounds { start: 2, end: 3, len: 2 }));
    assert_eq!(
        device.read_timestamps(set, 1, &mut [0; 2]),
        Err(DeviceError::OutOfBounds { start: 1, end: 3, len: 2 })
    );
    let unplayed = device.record(|encoder| encoder.timestamp(set, 1)).unwrap();
    device.timestamp(set, 0).unwrap();
    assert_eq!(device.read_timestamps(set, 0, &mut [0; 2]), Err(DeviceError::TimestampUnwritten(1)));
    assert_eq!(device.read_timestamps(set, 0, &mut [0]), Ok(()));
    device.timestamp(set, 1).and(device.free(set)).unwrap();
    let calls = [
        device.timestamp(set, 0),
        device.replay(unplayed),
        device.read_timestamps(set, 0, &mut [0]),
        device.free(set),
    ];
    assert_eq!(calls, [Err(DeviceError::StaleHandle(Resource::QuerySet)); 4]);
    assert_eq!(device.finish(), Ok(()));
}

fn cancelled_work_leaves_no_old_timestamp(target: &Target) {
    let Some(device) = timed(target) else { return };
    let set = device.query_set(2).unwrap();
    device.timestamp(set, 0).and(device.finish()).and(device.timestamp(set, 0)).unwrap();
    device.cancel();
    for refusal in [DeviceError::Poisoned, DeviceError::TimestampUnwritten(0)] {
        device.timestamp(set, 1).unwrap();
        assert_eq!(device.read_timestamps(set, 0, &mut [0; 2]), Err(refusal));
    }
    device.timestamp(set, 0).unwrap();
    assert_eq!(device.read_timestamps(set, 0, &mut [0; 2]), Ok(()));
}
