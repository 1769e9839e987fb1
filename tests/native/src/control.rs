//! Barriers that may diverge, step budgets, slices and cancellation.

use kernlet::soft::Options;
use kernlet::{BackendKind, Device, DeviceError, Grid, Kernel, Params};

use crate::built;
use crate::compare::{Outcome, compare, ways};

fn barriers(rounds: [u32; 20]) -> impl Fn(&Device, Kernel) -> Outcome<Vec<u32>> {
    move |device, kernel| {
        let out = device.tensor::<u32>([20])?;
        device.run(kernel, (device.tensor_from(&rounds)?, out), Grid::groups(1))?;
        device.finish()?;
        device.to_vec(out)
    }
}

#[test]
fn barriers_that_turn_out_uniform_are_honoured() {
    for rounds in [0, 1, 4, 5, 12, 99] {
        compare(built("scattered_barriers"), BackendKind::Soft, barriers([rounds; 20]));
    }
}

#[test]
fn a_barrier_that_only_some_reach_is_an_error_with_its_line() {
    let [_, native @ ..] = ways(built("scattered_barriers"), BackendKind::Soft, Options::new());
    for (way, device, kernel) in native {
        for (stray, count, expected) in [(0, 0, 17), (19, 99, 17), (16, 5, 20)] {
            let mut rounds = [4; 20];
            rounds[stray] = count;
            let outcome = barriers(rounds)(&device, kernel);
            assert!(
                matches!(outcome, Err(DeviceError::DivergentBarrier { line, .. }) if line == expected),
                "{way}: {outcome:?}"
            );
        }
    }
}

#[test]
fn a_budget_stops_an_endless_loop_and_does_not_grow_with_the_grid() {
    let mut options = Options::new();
    options.max_steps = 2000;
    let [_, native @ ..] = ways(built("budgeted"), BackendKind::Soft, options);
    for (way, device, kernel) in native {
        let out = device.tensor::<u32>([32 * 50]).unwrap();
        let run = |ends: [u32; 2]| {
            device.run(kernel, (out, Params(ends)), Grid::groups(50))?;
            device.finish()
        };
        assert_eq!(run([100, 100]), Ok(()), "{way}");
        assert!(matches!(run([1, 0]), Err(DeviceError::StepBudget { steps: 2000, line: 8, .. })), "{way}");
        device.fill(out, 0).unwrap();
        assert!(matches!(run([0, 1]), Err(DeviceError::StepBudget { line: 9, .. })), "{way}");
    }
}

#[test]
fn a_short_slice_runs_one_workgroup_and_a_cancelled_dispatch_runs_no_more() {
    use kernlet::soft::{Float, NativeOnly, Software};
    let mut options = Options::new();
    options.slice = 1;
    let memory = |words: usize| vec![0; words].leak();
    let backend = Software::borrowing(NativeOnly(Float), memory(1 << 12), memory(1 << 10), options);
    let device =
        kernlet_core::Device::with_capacities(backend, &Default::default(), &kernlet_core::Config::DEFAULT)
            .unwrap();
    let kernel = device.load(&crate::native::budgeted().unwrap()).unwrap();
    let out = device.tensor::<u32>([32 * 10]).unwrap();
    let start = || {
        device.run(kernel, (out, Params([6u32, 0])), Grid::groups(10)).unwrap();
        device.submit()
    };

    let fence = start();
    let polls = (1..100).find(|_| fence.poll().unwrap()).unwrap();
    assert!((9..=11).contains(&polls), "{polls}");
    assert_eq!(device.to_vec(out).unwrap(), [6; 320]);

    let fence = start();
    assert_eq!(fence.poll(), Ok(false));
    device.cancel();
    assert!(fence.wait().is_err() && device.to_vec(out).is_err());
    device.fill(out, 0).unwrap();
    start().wait().unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [6; 320]);
}
