//! After set-up, a frame makes no heap allocation of ours, and the pool and the heap stay flat.
//!
//! The counter sees every thread, so this program has one test, and tries the targets in turn.

mod common;
#[path = "common/counting.rs"]
mod counting;
#[cfg(all(feature = "ops", feature = "compiler"))]
#[path = "common/tally.rs"]
mod tally;

use std::pin::Pin;
use std::task::{Context, Waker};

use common::Target;
use kernlet::{Change, DeviceError, Features, Grid, Params};

const ADD: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> plus: u32;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += plus; }";

const DOUBLE: &str = "
@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(1) fn main() { y[0] = 2u * x[0]; }";

fn frames_allocate_nothing(target: &Target) {
    const LEN: usize = 16_384;
    let device = target.open();
    let (add, double) = (device.compile(ADD).unwrap(), device.compile(DOUBLE).unwrap());
    let (x, counts) =
        (device.tensor::<u32>([LEN]).unwrap(), device.tensor_from(&[LEN as u32 / 64, 1, 1]).unwrap());
    let bundle = device.record(|encoder| encoder.run(add, (x, Params(1u32)), Grid::cover(LEN))).unwrap();
    let times = device.features().contains(Features::TIMESTAMPS).then(|| device.query_set(1).unwrap());
    let mut data = vec![0; LEN];
    let mut frame = |round: u32| -> Result<(), DeviceError> {
        let y = device.tensor::<u32>([LEN])?;
        data.fill(round);
        device.write(x, &data)?;
        device.replay(bundle)?;
        device.copy(x, y)?;
        device.replay_with(bundle, &[Change::tensor(x, y), Change::params(0, &Params(10u32))])?;
        device.submit().wait()?;
        device.run(add, (y, Params(100u32)), Grid::indirect(counts))?;
        // The first of these makes a second pipeline.
        device.run(double, (x.in_place(), x), Grid::groups(1))?;
        // An executor would allocate its waker.
        let mut future = device.submit().into_future();
        while Pin::new(&mut future).poll(&mut Context::from_waker(Waker::noop()))?.is_pending() {
            std::thread::yield_now();
        }
        if let Some(times) = times {
            device.timestamp(times, 0).and(device.read_timestamps(times, 0, &mut [0]))?;
        }
        device.read(y, &mut data)?;
        assert_eq!(data[LEN - 1], round + 111);
        device.free(y)
    };
    let (before, used) = (counting::allocations(), device.pool_stats().used);
    assert!(before > 0);
    (0..50).try_for_each(&mut frame).unwrap();
    assert_eq!((counting::allocations() - before, device.pool_stats().used), (0, used), "on {}", target.name);
}

/// Reading and running a stored program, in exactly the pool that it states.
#[cfg(all(feature = "ops", feature = "compiler"))]
fn a_program_allocates_nothing(target: &Target) {
    let bytes = tally::bytes();
    let before = counting::allocations();
    let program = tally::trusted(&bytes);
    assert_eq!(counting::allocations(), before, "when it is read");

    let pool = program.pool_bytes(&target.open()).unwrap();
    let device = target.open_with(|options| options.pool = pool);
    let session = kernlet::ops::program::Session::load(&device, &program).unwrap();
    let bundle = device.record(|encoder| session.run(encoder)).unwrap();
    let frame = |round: i32| -> Result<(), DeviceError> {
        let mut totals = [0; 4];
        session.reset(&device.encoder())?;
        device.write(session.input(0)?, &[round; 4])?;
        session.run(&device.encoder())?;
        device.replay(bundle)?;
        device.read(session.output(0)?, &mut totals)?;
        assert_eq!(totals, tally::WEIGHTS.map(|weight| 100 + 2 * round * weight));
        Ok(())
    };
    let before = counting::allocations();
    (0..20).try_for_each(frame).unwrap();
    assert_eq!((counting::allocations() - before, device.pool_stats().peak), (0, pool), "on {}", target.name);
}

#[test]
fn frames_allocate_nothing_on_any_target() {
    for name in [
        "vulkan",
        "vulkan_staged",
        "vulkan_watched",
        "gles",
        "gles_watched",
        "gles_staged",
        "gles_plain",
        "soft",
        "fixed",
    ] {
        Target::named(name).check(frames_allocate_nothing);
        #[cfg(all(feature = "ops", feature = "compiler"))]
        Target::named(name).check(a_program_allocates_nothing);
    }
}
