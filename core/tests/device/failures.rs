//! A failure is reported, spoils only the work from it on, and never lets stale output through.

use kernlet_core::Error;

use crate::gpu::Gpu;

const NO_MEMORY: Error = Error::Driver { call: "submit", result: "no memory" };

#[test]
fn a_failed_submit_poisons_its_outputs_and_leaves_the_device_usable() {
    let (device, gpu) = Gpu::open(|_, _| {});
    let (kept, spoilt) = (device.tensor::<u32>([1]).unwrap(), device.tensor_from(&[1u32]).unwrap());
    let earlier = device.submit();
    gpu.model().flush_error = Some(NO_MEMORY);
    device.fill(spoilt, 2).unwrap();
    // The first to ask learns the cause.
    assert_eq!([device.to_vec(spoilt), device.to_vec(spoilt)], [Err(NO_MEMORY), Err(Error::Poisoned)]);
    assert_eq!((earlier.poll(), device.finish(), device.to_vec(kept)), (Ok(true), Ok(()), Ok(vec![0])));
    device.fill(spoilt, 3).unwrap();
    assert_eq!(device.to_vec(spoilt), Ok(vec![3]));
}

#[test]
fn a_failure_that_nobody_saw_reaches_the_next_fence() {
    let (device, gpu) = Gpu::open(|_, _| {});
    gpu.model().flush_error = Some(NO_MEMORY);
    device.tensor::<u32>([1]).unwrap();
    let failed = device.submit();
    let later = device.tensor::<u32>([1]).unwrap();
    assert_eq!([device.finish(), device.finish(), failed.wait()], [Err(NO_MEMORY), Ok(()), Err(NO_MEMORY)]);
    assert_eq!(device.to_vec(later), Ok(vec![0]));
}

#[test]
fn a_forgotten_failure_is_never_taken_for_success() {
    let (device, gpu) = Gpu::open(|_, _| {});
    let x = device.tensor::<u32>([1]).unwrap();
    let fail = |_| {
        gpu.model().flush_error = Some(NO_MEMORY);
        device.fill(x, 1).unwrap();
        let fence = device.submit();
        assert_eq!(fence.wait(), Err(NO_MEMORY));
        fence
    };
    let fences: Vec<_> = (0..17).map(fail).collect();
    assert_eq!([fences[0].wait(), fences[1].wait()], [Err(Error::FenceExpired), Err(NO_MEMORY)]);
}

#[test]
fn cancelling_fails_only_what_has_not_reached_the_gpu() {
    let (device, gpu) = Gpu::open(|_, _| {});
    gpu.model().stalled = true;
    let rounds = [0; 3].map(|_| (device.tensor::<u32>([1]).unwrap(), device.submit()));
    device.cancel();
    gpu.resume();
    assert_eq!(rounds.map(|(_, fence)| fence.wait()), [Ok(()), Ok(()), Err(Error::Cancelled)]);
    assert_eq!(
        rounds.map(|(tensor, _)| device.to_vec(tensor)),
        [Ok(vec![0]), Ok(vec![0]), Err(Error::Poisoned)]
    );
}

#[test]
fn a_lost_device_stays_lost() {
    let (device, gpu) = Gpu::open(|_, _| {});
    let (old, new) = (device.tensor_from(&[1u32]).unwrap(), device.tensor::<u32>([1]).unwrap());
    gpu.model().poll_error = Some(Error::DeviceLost);
    let calls = [
        device.read(new, &mut [0]),
        device.read(old, &mut [0]),
        device.write(old, &[0]),
        device.fill(old, 0),
        device.tensor::<u32>([1]).map(drop),
        device.record(|_| Ok(())).map(drop),
        device.finish(),
    ];
    assert_eq!(calls, [Err(Error::DeviceLost); 7]);
    assert_eq!(device.free(old), Ok(()));
}

#[test]
fn two_failures_of_the_same_work_do_not_fail_every_later_fence() {
    let (device, gpu) = Gpu::open(|_, _| {});
    gpu.model().stalled = true;
    let x = device.tensor::<u32>([1]).unwrap();
    device.submit();
    gpu.model().flush_error = Some(NO_MEMORY);
    device.fill(x, 1).unwrap();
    device.submit();
    gpu.model().poll_error = Some(Error::Driver { call: "poll", result: "a fault" });
    gpu.resume();
    // It is the write that meets the second failure.
    device.write(x, &[2]).unwrap();
    assert_eq!([device.finish(), device.finish()], [Err(NO_MEMORY), Ok(())]);
}
