//! The pool, views, planned arenas and borrowed bytes.

use kernlet::{BindingProblem, DeviceError, Grid, Planned, Setting, TensorOptions, Usage, plan};

use crate::common::{Target, on_every_backend, on_every_target};
use crate::kernels::{SUCCESSOR, counting, problem, zeros};

on_every_target!(
    new_tensors_are_zeros_on_a_dirty_pool,
    freeing_a_busy_tensor_spoils_no_work,
    a_plan_fits_its_exact_size_and_no_less,
    static_bytes_are_read_only_inputs,
);
on_every_backend!(
    statistics_follow_the_pool,
    shapes_and_views_are_checked,
    empty_tensors_take_no_room,
    bad_settings_are_named
);

fn new_tensors_are_zeros_on_a_dirty_pool(target: &Target) {
    let device = target.open_with(|options| options.pool = 4096);
    let successor = device.compile(SUCCESSOR).unwrap();
    for padded in [false, true] {
        let all = zeros(&device, 1024);
        device.fill(all, u32::MAX).unwrap();
        device.free(all).unwrap();
        let bytes = if padded { device.tensor_from(&[0u8; 5]) } else { device.tensor::<u8>([5]) }.unwrap();
        let words = zeros(&device, 2);
        device.run(successor, (bytes, words), Grid::cover(2)).unwrap();
        assert_eq!(device.to_vec(words).unwrap(), [1, 1]);
        device.free(bytes).and(device.free(words)).unwrap();
    }
}

fn freeing_a_busy_tensor_spoils_no_work(target: &Target) {
    let device = target.open_with(|options| options.pool = 8192);
    let successor = device.compile(SUCCESSOR).unwrap();
    let (x, y) = (device.tensor_from(&counting(1024)).unwrap(), zeros(&device, 1024));
    device.run(successor, (x, y), Grid::cover(1024)).unwrap();
    device.free(x).and(device.free(successor)).unwrap();
    // The pool is full, so this takes the very bytes that the dispatch has yet to read.
    let heir = device.tensor_from(&[7u32; 1024]).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), counting(1025)[1..]);
    assert_eq!(device.to_vec(heir).unwrap(), [7; 1024]);
}

fn a_plan_fits_its_exact_size_and_no_less(target: &Target) {
    let alignment = target.open().alignment();
    let mut layers = [0, 1, 2, 3].map(|step| Planned::new(1001, step..=step + 1));
    let size = plan(&mut layers, alignment).unwrap();
    assert_eq!(size, 2 * 1001usize.next_multiple_of(alignment));

    let small = target.open_with(|options| options.pool = size - 1);
    let free = size - small.alignment();
    assert_eq!(
        small.tensor::<u8>([size]).err(),
        Some(DeviceError::OutOfMemory { asked: size, free, largest_gap: free })
    );

    let device = target.open_with(|options| options.pool = size);
    let successor = device.compile(SUCCESSOR).unwrap();
    let arena = device.tensor::<u8>([size]).unwrap();
    let tensors = layers.map(|layer| arena.place::<u8>(layer.offset(), [1001]).unwrap());
    for pair in tensors.windows(2) {
        device.run(successor, (pair[0], pair[1]), Grid::cover(251)).unwrap();
    }
    assert_eq!(device.to_vec(tensors[3]).unwrap(), [3, 0, 0, 0].repeat(251)[..1001]);
    assert!(matches!(arena.place::<u8>(size - 2, [2]), Err(DeviceError::OutOfBounds { .. })));
}

fn static_bytes_are_read_only_inputs(target: &Target) {
    static WEIGHTS: [u32; 3] = [10, 20, 30];
    let device = target.open();
    let successor = device.compile(SUCCESSOR).unwrap();
    let weights = device.tensor_static(&WEIGHTS).unwrap();
    assert_eq!(device.pool_stats().used == 0, !target.is_gpu());
    let y = zeros(&device, 3);
    device.run(successor, (weights, y), Grid::cover(3)).unwrap();
    assert_eq!(device.to_vec(y).unwrap(), [11, 21, 31]);
    device.copy(weights, y).unwrap();
    assert_eq!([y, weights].map(|tensor| device.to_vec(tensor).unwrap()), [WEIGHTS; 2]);
    assert_eq!(device.write(weights, &[0; 3]), Err(DeviceError::MissingUsage(Usage::COPY_DST)));
    let refused = device.run(successor, (y, weights), Grid::cover(3));
    assert_eq!(problem(refused), (1, BindingProblem::MissingUsage(Usage::STORAGE_WRITE)));
    let bytes: &'static [u8] = bytemuck::cast_slice(&WEIGHTS);
    assert!(matches!(device.tensor_static(&bytes[1..5]), Err(DeviceError::Unaligned { alignment: 4, .. })));
    assert_eq!(
        device.tensor_static(&bytes[..5]).err(),
        Some(DeviceError::Unaligned { value: 5, alignment: 4 })
    );
}

fn statistics_follow_the_pool(target: &Target) {
    let device = target.open_with(|options| options.pool = 4096);
    let make = |label| device.tensor_with::<u8>([1024], &TensorOptions::labelled(label)).unwrap();
    let [_, gone, _] = ["first", "second", "third"].map(make);
    device.free(gone).unwrap();
    let stats = device.pool_stats();
    assert_eq!((stats.size, stats.used, stats.peak, stats.largest_gap), (4096, 2048, 3072, 1024));
    let live: Vec<_> =
        device.live_tensors().map(|tensor| format!("{} {}", tensor.label, tensor.bytes)).collect();
    assert_eq!(live, ["first 1024", "third 1024"]);
    let error = device.tensor::<u8>([2048]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the `pool` cannot hold 2048 more bytes: 2048 are free, and the largest gap is 1024"
    );
    assert_eq!(device.live_tensors().count(), 2);
}

fn shapes_and_views_are_checked(target: &Target) {
    let device = target.open();
    assert_eq!(device.tensor::<u8>([1; 9]).err(), Some(DeviceError::RankTooHigh { rank: 9 }));
    assert_eq!(device.tensor::<f32>([usize::MAX / 4, 2]).err(), Some(DeviceError::SizeOverflow));
    assert_eq!(device.tensor::<u8>([0, usize::MAX, 2]).err(), Some(DeviceError::SizeOverflow));
    assert_eq!(device.tensor::<u8>([2; 8]).unwrap().len(), 256);
    assert_eq!(device.tensor::<u8>([0; 0]).unwrap().len(), 1);

    let x = device.tensor_from(&counting(24)).unwrap().reshape([4, 2, 3]).unwrap();
    let rows = x.slice(1..=2).unwrap();
    assert_eq!((rows.shape(), device.to_vec(rows).unwrap()), (&[2, 2, 3][..], counting(18)[6..].to_vec()));
    assert_eq!(device.to_vec(rows.view(5, [1, 2]).unwrap()).unwrap(), [11, 12]);
    assert_eq!(device.to_vec(rows.view(0, [1]).unwrap().cast::<u16>().unwrap()).unwrap(), [6, 0]);
    assert_eq!(x.slice(3..5).err(), Some(DeviceError::OutOfBounds { start: 3, end: 5, len: 4 }));
    assert_eq!(rows.view(10, [3]).err(), Some(DeviceError::OutOfBounds { start: 10, end: 13, len: 12 }));
    assert!(matches!(rows.view(usize::MAX, [3]), Err(DeviceError::OutOfBounds { .. })));
    assert_eq!(x.reshape([5, 5]).err(), Some(DeviceError::LengthMismatch { given: 25, expected: 24 }));
    assert_eq!(
        x.view(0, [3]).unwrap().cast::<u64>().err(),
        Some(DeviceError::Unaligned { value: 12, alignment: 8 })
    );
}

fn empty_tensors_take_no_room(target: &Target) {
    let device = target.open();
    let empty = device.tensor::<u32>([0, 5]).unwrap();
    assert_eq!(device.pool_stats().used, 0);
    device
        .write(empty, &[])
        .and(device.fill(empty, 1))
        .and(device.copy(empty, empty))
        .and(device.finish())
        .unwrap();
    assert_eq!(device.to_vec(empty).unwrap(), [0u32; 0]);
    let refused = device.run(device.compile(SUCCESSOR).unwrap(), (empty, zeros(&device, 1)), Grid::cover(1));
    assert_eq!(problem(refused), (0, BindingProblem::TooSmall { size: 0, min: 4 }));
    device.free(empty).unwrap();
}

fn bad_settings_are_named(target: &Target) {
    let setting = |change: fn(&mut kernlet::Options)| match target.try_open_with(change) {
        Err(kernlet::Error::Device(DeviceError::BadSetting { setting, .. })) => setting,
        other => panic!("{other:?}"),
    };
    let message = target.try_open_with(|options| options.pool = usize::MAX).unwrap_err().to_string();
    assert!(message.contains("`pool`"), "{message}");
    assert_eq!(setting(|options| options.capacities.tensors = 1 << 20), Setting::Tensors);
    assert_eq!(setting(|options| options.capacities.commands = 0), Setting::Commands);
    if target.is_gpu() {
        assert_eq!(setting(|options| options.in_flight = Some(0)), Setting::InFlight);
    }
}
