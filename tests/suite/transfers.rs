//! Writes, reads, copies and fills.

use kernlet::{DeviceError, Element, Features, Fixed, Grid, Setting, TensorOptions, Usage, f16};

use crate::common::{Target, on_every_target};
use crate::kernels::{SUCCESSOR, counting, zeros};

on_every_target!(
    every_element_type_round_trips,
    random_transfers_match_a_model,
    a_tensor_larger_than_the_staging_ring_round_trips,
    pitched_rows_are_packed,
    writes_and_reads_are_ordered_with_dispatches,
    non_blocking_forms_give_the_same_values,
    a_lease_shows_results_and_takes_input,
    a_leaked_lease_keeps_its_tensor,
    bad_transfers_are_refused_and_change_nothing,
    transfers_respect_usage,
);

fn every_element_type_round_trips(target: &Target) {
    fn check<T: Element + PartialEq + std::fmt::Debug>(device: &kernlet::Device, values: [T; 3]) {
        let tensor = device.tensor_from(&values).unwrap();
        assert_eq!(device.to_vec(tensor).unwrap(), values);
        let filled = device.tensor::<T>([7]).unwrap();
        device.fill(filled, values[0]).unwrap();
        device.copy(tensor.slice(1..).unwrap(), filled.slice(3..5).unwrap()).unwrap();
        assert_eq!(device.to_vec(filled).unwrap(), [0, 0, 0, 1, 2, 0, 0].map(|i| values[i]));
    }
    let device = target.open();
    check(&device, [1.5f32, -0.25, 3e38]);
    check(&device, [1.5, -0.25, 65504.0].map(f16::from_f32));
    check(&device, [0.0f64, 1e300, -2.0]);
    check(&device, [-1i64, i64::MIN, 7]);
    check(&device, [-3i32, i32::MIN, 7]);
    check(&device, [0xdead_beefu32, 0, 7]);
    check(&device, [-3i16, i16::MAX, 7]);
    check(&device, [0xbeefu16, 1, 7]);
    check(&device, [-3i8, i8::MIN, 7]);
    check(&device, [200u8, 1, 7]);
    check(&device, [1.5, -0.25, 100.0].map(Fixed::<16>::from_f64));
}

fn random_transfers_match_a_model(target: &Target) {
    let device = target.open_with(|options| options.staging = Some(512));
    let mut rng = fastrand::Rng::with_seed(11);
    let mut model = [vec![0u8; 701], vec![0u8; 701]];
    let tensors = [0, 1].map(|_| device.tensor::<u8>([701]).unwrap());
    for _ in 0..600 {
        let (which, len) = (rng.usize(..2), rng.usize(..300));
        let [at, from] = [0, 1].map(|_| rng.usize(..=701 - len));
        let view = tensors[which].view(at, [len]).unwrap();
        match rng.u8(..4) {
            0 => {
                rng.fill(&mut model[which][at..at + len]);
                device.write(view, &model[which][at..at + len]).unwrap();
            }
            1 => {
                device.copy(tensors[1 - which].view(from, [len]).unwrap(), view).unwrap();
                let source = model[1 - which][from..from + len].to_vec();
                model[which][at..at + len].copy_from_slice(&source);
            }
            2 => {
                let (range, value) = (at & !3..(at + len) & !3, rng.u8(..));
                device.fill(tensors[which].slice(range.clone()).unwrap(), value).unwrap();
                model[which][range].fill(value);
            }
            _ => assert_eq!(device.to_vec(view).unwrap(), model[which][at..at + len]),
        }
    }
    assert_eq!(tensors.map(|tensor| device.to_vec(tensor).unwrap()), model);
}

fn a_tensor_larger_than_the_staging_ring_round_trips(target: &Target) {
    let device = target.open_with(|options| options.staging = Some(4096));
    let data = counting(50_001);
    let (x, y) = (device.tensor_from(&data).unwrap(), zeros(&device, data.len()));
    device.run(device.compile(SUCCESSOR).unwrap(), (x, y), Grid::cover(data.len())).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), counting(50_002)[1..]);
    if target.name == "vulkan_staged" {
        assert_eq!(
            device.try_write(x, &data),
            Err(DeviceError::Full { setting: Setting::Staging, capacity: 4096 })
        );
    }
}

fn pitched_rows_are_packed(target: &Target) {
    let device = target.open_with(|options| options.staging = Some(256));
    let frame: Vec<u8> = (0..39 * 37 + 31).map(|i| (i % 251) as u8).collect();
    let image = device.tensor::<u8>([40, 31]).unwrap();
    device.write_pitched(image, &frame, 37).unwrap();
    assert_eq!(
        device.to_vec(image).unwrap(),
        frame.chunks(37).flat_map(|row| &row[..31]).copied().collect::<Vec<_>>()
    );
    assert_eq!(
        device.write_pitched(image, &frame, 30),
        Err(DeviceError::PitchTooSmall { pitch: 30, row: 31 })
    );
    let short = DeviceError::LengthMismatch { given: frame.len(), expected: 39 * 38 + 31 };
    assert_eq!(device.write_pitched(image, &frame, 38), Err(short));
}

fn writes_and_reads_are_ordered_with_dispatches(target: &Target) {
    let device = target.open();
    let successor = device.compile(SUCCESSOR).unwrap();
    let x = zeros(&device, 1000);
    let outputs: Vec<_> = (0..12).map(|_| zeros(&device, 1000)).collect();
    for (round, &y) in (0..).zip(&outputs) {
        device.write(x, &[round * 10; 1000]).unwrap();
        device.run(successor, (x, y), Grid::cover(1000)).unwrap();
        if round % 3 == 0 {
            device.submit();
        }
    }
    for (round, &y) in (0..).zip(&outputs) {
        assert_eq!(device.to_vec(y).unwrap(), [round * 10 + 1; 1000]);
    }
}

fn non_blocking_forms_give_the_same_values(target: &Target) {
    fn retry(mut call: impl FnMut() -> Result<(), DeviceError>) {
        while let Err(error) = call() {
            assert_eq!(error, DeviceError::WouldBlock);
            std::thread::yield_now();
        }
    }
    let device = target.open();
    let successor = device.compile(SUCCESSOR).unwrap();
    let (x, y) = (zeros(&device, 500), zeros(&device, 500));
    let mut out = [0; 500];
    for round in 0..20 {
        retry(|| device.try_write(x, &[round; 500]));
        device.run(successor, (x, y), Grid::cover(500)).unwrap();
        // A fetch that is begun and then overtaken must not be handed out.
        _ = device.try_read(y, &mut out);
        device.run(successor, (y.in_place(), y), Grid::cover(500)).unwrap();
        retry(|| device.try_read(y, &mut out));
        assert_eq!(out, [round + 2; 500]);
    }
}

fn a_lease_shows_results_and_takes_input(target: &Target) {
    let device = target.open();
    let (x, y, other) = (zeros(&device, 100), zeros(&device, 100), zeros(&device, 100));
    if !device.features().contains(Features::LEASES) {
        return assert_eq!(device.lease(x).err(), Some(DeviceError::MissingFeature(Features::LEASES)));
    }
    let successor = device.compile(SUCCESSOR).unwrap();
    let mut input = device.lease(x).unwrap();
    device.run(successor, (other, y), Grid::cover(100)).unwrap();
    device.submit();
    input.copy_from_slice(&counting(100));
    assert_eq!(device.run(successor, (x, y), Grid::cover(100)), Err(DeviceError::Leased));
    assert_eq!(device.to_vec(y).unwrap(), [1; 100]);
    drop(input);
    device.run(successor, (x, y), Grid::cover(100)).unwrap();
    assert_eq!(*device.lease(y.slice(97..).unwrap()).unwrap(), [98, 99, 100]);
}

fn a_leaked_lease_keeps_its_tensor(target: &Target) {
    let device = target.open();
    let x = zeros(&device, 4);
    if device.features().contains(Features::LEASES) {
        std::mem::forget(device.lease(x).unwrap());
        let calls = [
            device.free(x),
            device.write(x, &[0; 4]),
            device.fill(x, 1),
            device.read(x, &mut [0; 4]),
            device.lease(x).map(drop),
        ];
        assert_eq!(calls, [Err(DeviceError::Leased); 5]);
    }
    assert_eq!(device.live_tensors().count(), 1);
}

fn bad_transfers_are_refused_and_change_nothing(target: &Target) {
    let device = target.open();
    let data: Vec<u8> = (0..16).collect();
    let x = device.tensor_from(&data).unwrap();
    let part = |range: std::ops::Range<usize>| x.slice(range).unwrap();
    assert_eq!(device.write(x, &[0; 15]), Err(DeviceError::LengthMismatch { given: 15, expected: 16 }));
    assert_eq!(device.read(x, &mut [0; 17]), Err(DeviceError::LengthMismatch { given: 17, expected: 16 }));
    assert_eq!(
        device.copy(part(0..4), part(8..13)),
        Err(DeviceError::LengthMismatch { given: 4, expected: 5 })
    );
    assert_eq!(device.copy(part(0..8), part(7..15)), Err(DeviceError::CopyOverlap));
    assert_eq!(device.fill(part(2..6), 9), Err(DeviceError::Unaligned { value: 2, alignment: 4 }));
    assert_eq!(device.fill(part(4..7), 9), Err(DeviceError::Unaligned { value: 3, alignment: 4 }));
    assert_eq!(device.fill(x.cast::<u64>().unwrap(), 1), Err(DeviceError::WideFill));
    assert_eq!(device.to_vec(x).unwrap(), data);
    device.copy(part(0..8), part(8..16)).unwrap();
    assert_eq!(device.to_vec(x).unwrap(), data[..8].repeat(2));
}

fn transfers_respect_usage(target: &Target) {
    let device = target.open();
    let with = |usage| device.tensor_with::<u32>([4], &TensorOptions::default().usage(usage));
    let (source, sink) = (with(Usage::COPY_SRC).unwrap(), with(Usage::COPY_DST).unwrap());
    let writes =
        [device.write(source, &[0; 4]), device.fill(source, 1), device.copy(zeros(&device, 4), source)];
    assert_eq!(writes, [Err(DeviceError::MissingUsage(Usage::COPY_DST)); 3]);
    let reads = [device.read(sink, &mut [0; 4]), device.copy(sink, zeros(&device, 4))];
    assert_eq!(reads, [Err(DeviceError::MissingUsage(Usage::COPY_SRC)); 2]);
    assert_eq!(device.copy(source, sink), Ok(()));
    assert_eq!(with(Usage::empty()).err(), Some(DeviceError::BadUsage));
    assert_eq!(with(Usage::from_bits_retain(0x80)).err(), Some(DeviceError::BadUsage));
}
