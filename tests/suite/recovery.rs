//! A dispatch clears a tensor's poison only if it writes all of it, or all that was spoilt.

use kernlet::{Change, Device, DeviceError, Features, Grid, Params, Tensor};

use crate::common::{Target, on_every_target};
use crate::kernels::{SUCCESSOR, counting, zeros};

on_every_target!(
    a_dispatch_that_leaves_any_element_alone_leaves_the_poison,
    dispatches_that_write_every_element_between_them_clear_it,
    a_frame_recovers_by_running_again,
    a_replay_stops_at_a_command_that_reads_what_is_half_rewritten,
    a_second_failure_undoes_a_rewrite,
    only_the_same_dispatch_again_may_leave_a_part_alone,
);

/// `y[i] = i`, for `i` from `range.x` up to `range.y`.
const RANGE: &str = "
@group(0) @binding(0) var<storage, read_write> y: array<u32>;
@group(0) @binding(1) var<uniform> range: vec2u;
@compute @workgroup_size(64) fn range_of(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= range.x && id.x < range.y { y[id.x] = id.x; }
}";

/// Several pieces of the staging ring, and not a whole number of them.
const LEN: u32 = 3001;
const POISONED: Result<(), DeviceError> = Err(DeviceError::Poisoned);

fn open(target: &Target) -> Device {
    target.open_with(|options| options.staging = Some(10_000))
}

fn all() -> Grid {
    Grid::cover(LEN as usize)
}

fn poisoned<const N: usize>(device: &Device) -> [Tensor<u32>; N] {
    device.finish().unwrap();
    let tensors = [(); N].map(|()| zeros(device, LEN as usize));
    device.cancel();
    tensors
}

fn a_dispatch_that_leaves_any_element_alone_leaves_the_poison(target: &Target) {
    let device = open(target);
    let (range, successor) = (device.compile(RANGE).unwrap(), device.compile(SUCCESSOR).unwrap());
    let (no_groups, other) = (device.tensor_from(&[0u32, 1, 1]).unwrap(), zeros(&device, LEN as usize));
    let cases = [
        ([0, LEN], Grid::indirect(no_groups)),
        ([0, LEN], Grid::groups(0)),
        ([0, LEN], Grid::groups(1)),
        ([0, 1], all()),
        ([1, LEN], all()),
        ([0, LEN - 1], all()),
    ];
    for (written, grid) in cases {
        let [direct, replayed, changed] = poisoned(&device);
        let bundle = device.record(|encoder| encoder.run(range, (replayed, Params(written)), grid)).unwrap();
        device.run(range, (direct, Params(written)), grid).and(device.replay(bundle)).unwrap();
        device.replay_with(bundle, &[Change::tensor(replayed, changed)]).and(device.finish()).unwrap();
        for y in [direct, replayed, changed] {
            let uses = [
                device.to_vec(y).map(drop),
                device.try_read(y.slice(1..2).unwrap(), &mut [0]),
                device.copy(y, other),
                device.run(successor, (y, other), all()),
            ];
            assert_eq!(uses, [POISONED; 4], "{written:?} of {grid:?}");
            if device.features().contains(Features::LEASES) {
                assert_eq!(device.lease(y).map(drop), POISONED);
            }
        }
    }
    assert_eq!(device.to_vec(other), Ok(vec![0; LEN as usize]));
}

fn dispatches_that_write_every_element_between_them_clear_it(target: &Target) {
    let device = open(target);
    let (range, groups) =
        (device.compile(RANGE).unwrap(), device.tensor_from(&[LEN.div_ceil(64), 1, 1]).unwrap());
    let [halves, indirect, polled, leased] = poisoned(&device);
    device.run(range, (halves, Params([0, 2000u32])), all()).unwrap();
    assert_eq!(device.to_vec(halves).map(drop), POISONED);
    device.run(range, (halves, Params([2000, LEN])), all()).unwrap();
    device.run(range, (indirect, Params([0, LEN])), Grid::indirect(groups)).unwrap();
    assert_eq!([halves, indirect].map(|y| device.to_vec(y).unwrap()), [counting(LEN), counting(LEN)]);

    device.encoder().non_blocking().run(range, (polled, Params([0, LEN])), all()).unwrap();
    let mut last = [0];
    while let Err(error) = device.try_read(polled.slice(LEN as usize - 1..).unwrap(), &mut last) {
        assert_eq!(error, DeviceError::WouldBlock);
    }
    assert_eq!(last, [LEN - 1]);
    if device.features().contains(Features::LEASES) {
        device.run(range, (leased, Params([0, LEN])), all()).unwrap();
        assert_eq!(*device.lease(leased).unwrap(), counting(LEN));
    }
}

fn a_frame_recovers_by_running_again(target: &Target) {
    let device = open(target);
    let (range, successor) = (device.compile(RANGE).unwrap(), device.compile(SUCCESSOR).unwrap());
    let [x, y, z, spare] = [(); 4].map(|()| zeros(&device, LEN as usize));
    let frame = |encoder: &kernlet::Encoder<'_>| {
        encoder.run(range, (x, Params([0, LEN])), all())?;
        encoder.run(successor, (x.in_place(), x), all())?;
        encoder.copy(x, y)?;
        encoder.run(successor, (y, z), all())
    };
    let bundle = device.record(frame).unwrap();
    let ways: [&dyn Fn() -> Result<(), DeviceError>; 3] =
        [&|| frame(&device.encoder()), &|| device.replay(bundle), &|| {
            device.replay_with(bundle, &[Change::tensor(y, spare)])
        }];
    for run in ways {
        device.finish().and_then(|()| run()).unwrap();
        device.cancel();
        assert_eq!(device.to_vec(z).map(drop), POISONED);
        run().unwrap();
        assert_eq!(device.to_vec(z), Ok((2..LEN + 2).collect()));
    }
}

fn a_replay_stops_at_a_command_that_reads_what_is_half_rewritten(target: &Target) {
    let device = open(target);
    let (range, successor) = (device.compile(RANGE).unwrap(), device.compile(SUCCESSOR).unwrap());
    let [x, y] = poisoned(&device);
    let frame = |encoder: &kernlet::Encoder<'_>| {
        encoder.run(range, (x, Params([0, 1u32])), all()).and(encoder.run(successor, (x, y), all()))
    };
    let bundle = device.record(frame).unwrap();
    assert_eq!([device.replay(bundle), device.to_vec(y).map(drop)], [POISONED; 2]);
    device.fill(x, 7).and(device.replay(bundle)).unwrap();
    assert_eq!(device.to_vec(y.slice(..2).unwrap()), Ok(vec![1, 8]));
}

fn a_second_failure_undoes_a_rewrite(target: &Target) {
    let device = open(target);
    let range = device.compile(RANGE).unwrap();
    let [y] = poisoned(&device);
    let rewrite = |end: u32| device.run(range, (y, Params([0, end])), all());
    rewrite(LEN).and(device.finish()).and(rewrite(LEN)).unwrap();
    device.cancel();
    assert_eq!(device.to_vec(y).map(drop), POISONED);
    assert_eq!(rewrite(1).and_then(|()| device.to_vec(y).map(drop)), POISONED);
    assert_eq!(rewrite(LEN).and_then(|()| device.to_vec(y)), Ok(counting(LEN)));
}

fn only_the_same_dispatch_again_may_leave_a_part_alone(target: &Target) {
    let device = open(target);
    let [range, twin] =
        [RANGE.to_owned(), RANGE.replace("= id.x;", "= 1;")].map(|source| device.compile(&source).unwrap());
    let (y, z) = (zeros(&device, LEN as usize), zeros(&device, LEN as usize));
    let inner = Params([1, LEN - 1]);
    let frame =
        |encoder: &kernlet::Encoder<'_>| encoder.run(range, (y, inner), all()).and(encoder.copy(y, z));
    let bundle = device.record(frame).unwrap();
    let spoil = |more: &dyn Fn() -> Result<(), DeviceError>| {
        device.fill(y, 7).and(device.finish()).and_then(|()| more()).unwrap();
        device.replay(bundle).and(frame(&device.encoder())).unwrap();
        device.cancel();
    };
    let mut bordered = counting(LEN);
    (bordered[0], bordered[LEN as usize - 1]) = (7, 7);
    for replayed in [false, true] {
        spoil(&|| Ok(()));
        if replayed { device.replay(bundle) } else { frame(&device.encoder()) }.unwrap();
        assert_eq!(device.to_vec(z).as_ref(), Ok(&bordered));
    }
    for (kernel, written, grid) in
        [(twin, inner, all()), (range, Params([1, 2]), all()), (range, inner, Grid::groups(1))]
    {
        spoil(&|| Ok(()));
        device.run(kernel, (y, written), grid).unwrap();
        // Nor is the right dispatch enough any more, since sentinels have replaced the border.
        assert_eq!([device.to_vec(y).map(drop), device.replay(bundle)], [POISONED; 2]);
    }
    spoil(&|| device.fill(y.slice(..1).unwrap(), 9));
    assert_eq!(device.replay(bundle), POISONED);
}
