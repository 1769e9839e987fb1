//! The safe methods of a device's backend, which any code can call with anything at any moment, and a backend that panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use kernlet::backend::Backend;
use kernlet::soft::{Float, Software};
use kernlet::{Board, Device, DeviceError, Grid, Options, Params};

use crate::common::{Target, on_every_target, on_targets};
use crate::kernels::{AFFINE, CENSUS, zeros};

on_every_target!(
    a_flush_of_any_ticket_finishes_no_later_work,
    calls_from_another_thread_change_no_result,
    a_fault_reaches_the_device_whoever_polls_first,
);
on_targets!(a_device_is_right_inside_the_entry_of_another: vulkan, gles, gles_plain);

fn a_flush_of_any_ticket_finishes_no_later_work(target: &Target) {
    let device = target.open();
    let (affine, x) = (device.compile(AFFINE).unwrap(), zeros(&device, 1 << 16));
    for (through, round) in [u64::MAX, 0, 1 << 40, u64::MAX - 1].into_iter().zip(1..) {
        device.finish().unwrap();
        device.backend().flush(through).unwrap();
        device.run(affine, (x, Params([1u32, 1])), Grid::cover(x.len())).unwrap();
        assert!(device.to_vec(x).unwrap().iter().all(|&value| value == round), "after flush({through})");
    }
}

fn calls_from_another_thread_change_no_result(target: &Target) {
    let device = target.open_with(|options| options.in_flight = Some(2));
    let (x, done) = (zeros(&device, 3000), AtomicBool::new(false));
    let frame = || -> kernlet::Result<Vec<u32>> {
        let affine = device.compile(AFFINE)?;
        let step =
            |encoder: &kernlet::Encoder<'_>| encoder.run(affine, (x, Params([1u32, 1])), Grid::cover(3000));
        let bundle = device.record(|encoder| (0..4).try_for_each(|_| step(encoder)))?;
        step(&device.encoder()).and(device.replay(bundle))?;
        device.submit();
        device.free(affine).and(device.free(bundle))?;
        Ok(device.to_vec(x)?)
    };
    let frames: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let (backend, mut rng) = (device.backend(), fastrand::Rng::with_seed(1));
            while !done.load(Relaxed) {
                let ticket = [0, rng.u64(..200), u64::MAX][rng.usize(..3)];
                match rng.u8(..5) {
                    0 => _ = backend.flush(ticket),
                    1 => _ = backend.poll(),
                    2 => backend.wait(ticket, [0, u64::MAX][rng.usize(..2)]),
                    3 => backend.abandon(),
                    _ => _ = backend.enter(ticket, rng.u64(..1000), || backend.flush(ticket)),
                }
                std::thread::yield_now();
            }
        });
        let frames = (0..30).map(|_| frame()).collect();
        done.store(true, Relaxed);
        frames
    });
    for (frame, round) in frames.into_iter().zip(1..) {
        assert!(frame.unwrap().iter().all(|&value| value == 5 * round), "in round {round}");
    }
}

fn a_fault_reaches_the_device_whoever_polls_first(target: &Target) {
    let device = target.open_with(|options| options.board = Some(Board::PORTABLE));
    let (affine, census) = (device.compile(AFFINE).unwrap(), device.compile(CENSUS).unwrap());
    let (counts, out) = (device.tensor_from(&[65_536u32, 1, 1]).unwrap(), zeros(&device, 4));
    // This keeps a GPU busy until `submit` has returned.
    let busy = zeros(&device, 1 << 20);
    device.run(affine, (busy, Params([1u32, 1])), Grid::cover(busy.len())).unwrap();
    device.run(census, out, Grid::indirect(counts)).unwrap();
    let (fence, start) = (device.submit(), Instant::now());
    while device.backend().poll().is_ok() && start.elapsed() < Duration::from_millis(300) {
        device.backend().wait(u64::MAX, 1_000_000);
    }
    assert_eq!(fence.wait(), Err(DeviceError::GridTooLarge { axis: 'x', groups: 65_536, max: 65_535 }));
    assert_eq!(device.to_vec(out), Err(DeviceError::Poisoned));
}

fn a_device_is_right_inside_the_entry_of_another(target: &Target) {
    let devices = [target.open(), target.open()];
    let loaded = devices.each_ref().map(|device| (device.compile(AFFINE).unwrap(), zeros(device, 4)));
    let step = |nth: usize, plus: u32| {
        let (device, (affine, x)) = (&devices[nth], loaded[nth]);
        device.run(affine, (x, Params([1, plus])), Grid::cover(4)).and_then(|()| device.to_vec(x))
    };
    let [outer, inner] = devices.each_ref().map(|device| device.backend());
    let nested =
        outer.enter(u64::MAX, u64::MAX, || inner.enter(u64::MAX, u64::MAX, || [step(0, 1), step(1, 20)]));
    assert_eq!(nested, Ok(Ok([Ok(vec![1; 4]), Ok(vec![20; 4])])));
}

#[test]
fn abandon_does_not_restart_a_dispatch_that_the_device_resumes() {
    let mut options = kernlet::soft::Options::new();
    (options.slice, options.threads) = (1000, 1);
    let backend = Software::new(Float, 1 << 16, options).unwrap();
    let device = Device::new(backend, &Options::default()).unwrap();
    let (affine, x) = (device.compile(AFFINE).unwrap(), zeros(&device, 4096));
    device.run(affine, (x, Params([1u32, 1])), Grid::cover(4096)).unwrap();
    let mut values = [0; 4096];
    let mut slices = 0;
    while device.try_read(x, &mut values) == Err(DeviceError::WouldBlock) {
        slices += 1;
        if slices < 100 {
            device.backend().abandon();
        }
    }
    assert!(slices > 0 && values == [1; 4096]);
}

#[test]
fn a_panic_in_the_backend_fails_the_work_and_leaves_the_device_usable() {
    let mut options = kernlet::soft::Options::new();
    options.clock = Some(|| panic!("as the test wants"));
    let device = Device::new(Software::new(Float, 4096, options).unwrap(), &Options::default()).unwrap();
    let (set, x) = (device.query_set(1).unwrap(), zeros(&device, 1));
    for on_the_waiter in [false, true, true] {
        device.timestamp(set, 0).and(device.fill(x, 1)).unwrap();
        let outcome = if on_the_waiter {
            pollster::block_on(device.submit())
        } else {
            assert!(catch_unwind(AssertUnwindSafe(|| device.to_vec(x))).is_err());
            device.finish()
        };
        assert!(outcome.unwrap_err().to_string().contains("panicked"));
        assert_eq!(device.to_vec(x), Err(DeviceError::Poisoned));
        assert_eq!(device.fill(x, 2).and_then(|()| device.to_vec(x)), Ok(vec![2]));
    }
}
