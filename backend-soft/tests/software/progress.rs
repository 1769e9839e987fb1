//! Budgets, slices, cancellation, indirect grids and clocks.

use std::sync::atomic::{AtomicU64, Ordering};

use kernlet_core::{Error, Features};

use super::*;

fn counter() -> Compiled {
    compile(&format!(
        "{DATA} @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{
            var n = 0u;
            while n != data[id.x] {{ n += 2; }}
            data[id.x] = n / 2;
        }}"
    ))
}

#[test]
fn an_endless_loop_meets_the_budget_and_a_long_one_or_a_large_grid_does_not() {
    let mut options = Options::new();
    options.max_steps = 2_000_000;
    for device in [threaded(2, options), borrowing(Float, 256, options)] {
        let error = run(&device, &counter(), &[2, 1], [2, 1, 1]).unwrap_err();
        assert!(matches!(error, Error::StepBudget { steps: 2_000_000, line: 3, .. }), "{error}");
        assert_eq!(run(&device, &counter(), &[400_000], [1; 3]).unwrap(), [200_000]);
    }
    options.max_steps = 100;
    assert_eq!(run(&threaded(2, options), &counter(), &[4; 50_000], [50_000, 1, 1]).unwrap(), [2; 50_000]);
}

#[test]
fn a_poll_does_one_slice_of_work() {
    let polls = |slice| {
        let device = borrowing(Float, 256, sliced(slice));
        let (kernel, data) =
            (device.load(&counter().package()).unwrap(), device.tensor_from(&[2000u32]).unwrap());
        device.run(kernel, (data,), Grid::groups(1)).unwrap();
        let fence = device.submit();
        let polls = (1..).find(|_| fence.poll().unwrap()).unwrap();
        assert_eq!(device.to_vec(data).unwrap(), [1000]);
        polls
    };
    let (short, long) = (polls(100), polls(1000));
    assert!(long > 20 && (8 * long..12 * long).contains(&short), "{short} and {long}");
}

#[test]
fn cancelled_work_leaves_nothing_behind_in_any_thread() {
    let device = threaded(3, sliced(1 << 19));
    let (kernel, data) =
        (device.load(&counter().package()).unwrap(), device.tensor_from(&[1u32; 9000]).unwrap());
    device.run(kernel, (data,), Grid::groups(9000)).unwrap();
    let fence = device.submit();
    assert!((0..5).all(|_| !fence.poll().unwrap()));
    device.cancel();
    assert_eq!(fence.wait(), Err(Error::Cancelled));
    assert_eq!(run(&device, &counter(), &[200; 9000], [9000, 1, 1]).unwrap(), [100; 9000]);
}

#[test]
fn helpers_resume_the_workgroups_that_a_slice_cut_short() {
    let data: Vec<u32> = (0..3000).map(|n| n % 700 * 2).collect();
    let expected: Vec<u32> = data.iter().map(|n| n / 2).collect();
    for slice in [1 << 14, 1 << 18] {
        assert_eq!(run(&threaded(4, sliced(slice)), &counter(), &data, [3000, 1, 1]).unwrap(), expected);
    }
}

#[test]
fn an_indirect_grid_runs_or_is_refused_whole() {
    let device = borrowing(Float, 256, Options::new());
    let (kernel, data) =
        (device.load(&counter().package()).unwrap(), device.tensor_from(&[8u32; 3]).unwrap());
    let mut outcomes = [[2, 1, 1], [3, 0, 1], [3, 1, 65_536]].into_iter().map(|counts: [u32; 3]| {
        device.run(kernel, (data,), Grid::indirect(device.tensor_from(&counts)?))?;
        device.finish().and_then(|()| device.to_vec(data))
    });
    assert_eq!(outcomes.next(), Some(Ok(vec![4, 4, 8])));
    assert_eq!(outcomes.next(), Some(Ok(vec![4, 4, 8])));
    assert_eq!(outcomes.next(), Some(Err(Error::GridTooLarge { axis: 'z', groups: 65_536, max: 65_535 })));
}

#[test]
fn timestamps_come_from_the_callers_clock() {
    static NOW: AtomicU64 = AtomicU64::new(5000);
    assert!(!borrowing(Float, 0, Options::new()).features().contains(Features::TIMESTAMPS));
    let mut options = Options::new();
    options.clock = Some(|| NOW.load(Ordering::Relaxed));
    for device in [borrowing(Float, 0, options), threaded(1, options)] {
        let set = device.query_set(3).unwrap();
        for index in 0..2 {
            device.timestamp(set, index).unwrap();
            device.finish().unwrap();
            NOW.fetch_add(1234, Ordering::Relaxed);
        }
        let mut nanos = [0; 3];
        assert_eq!(device.read_timestamps(set, 0, &mut nanos), Err(Error::TimestampUnwritten(2)));
        device.read_timestamps(set, 0, &mut nanos[..2]).unwrap();
        assert_eq!(nanos[..2], [0, 1234]);
    }
}
