//! Long and endless loops in software, where no driver would end them.

use std::time::Duration;

use kernlet::{DeviceError, Grid};

use crate::common::{Target, on_targets};

on_targets!(loops_run_to_their_end_or_to_the_step_budget: soft, fixed);
on_targets!(a_wait_for_endless_work_times_out_and_gives_no_output: soft, fixed);

/// Counts `x[0]` rounds of `x[1]` steps, or for ever if `x[1]` is odd.
const COUNT: &str = "
@group(0) @binding(0) var<storage, read_write> x: array<u32, 2>;
@compute @workgroup_size(1) fn main() {
    var steps = 0u;
    for (var round = 0u; round < x[0]; round++) { for (var n = 0u; n != x[1]; n += 2u) { steps += 2u; } }
    x[0] = steps;
}";

fn loops_run_to_their_end_or_to_the_step_budget(target: &Target) {
    let device = target.open_with(|options| options.max_steps = Some(4_000_000));
    let count = device.compile(COUNT).unwrap();
    let run = |bounds: [u32; 2]| {
        let x = device.tensor_from(&bounds)?;
        device.run(count, x, Grid::groups(1)).and_then(|()| Ok(device.to_vec(x)?[0]))
    };
    assert!(matches!(run([1, 1]), Err(DeviceError::StepBudget { steps: 4_000_000, .. })));
    assert_eq!([[1, 200_000], [100_000, 2], [500, 400]].map(run), [Ok(200_000); 3]);
}

fn a_wait_for_endless_work_times_out_and_gives_no_output(target: &Target) {
    let device = target.open_with(|options| options.max_steps = Some(u64::MAX));
    let x = device.tensor_from(&[1u32, 1]).unwrap();
    device.run(device.compile(COUNT).unwrap(), x, Grid::groups(1)).unwrap();
    let fence = device.submit();
    assert_eq!(fence.wait_timeout(Duration::from_millis(5)), Err(DeviceError::Timeout));
    assert_eq!(device.try_read(x, &mut [0; 2]), Err(DeviceError::WouldBlock));
    device.cancel();
    assert_eq!((fence.wait(), device.to_vec(x)), (Err(DeviceError::Cancelled), Err(DeviceError::Poisoned)));
}
