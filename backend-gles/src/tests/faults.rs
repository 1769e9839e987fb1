//! A driver that fails.

use std::time::Duration;

use kernlet_core::Tensor;

use super::*;

/// A device with one dispatch queued, which makes its tensor 3.
fn queued(options: &Options) -> (Device, Kernel, Tensor<u32>) {
    let device = open(options);
    let (add, data) = (adder(&device), device.tensor_from(&[1u32]).unwrap());
    device.finish().unwrap();
    device.run(add, (data, Params(2u32)), Grid::groups(1)).unwrap();
    (device, add, data)
}

#[test]
fn a_failed_make_current_is_an_error_that_loses_no_work() {
    need_driver!();
    let (device, _, data) = queued(&options());
    // The last is a driver that fails and sets no error.
    for (code, name) in [(khronos_egl::BAD_ALLOC, "EGL_BAD_ALLOC"), (khronos_egl::SUCCESS, "no error code")] {
        spy::script(|script| script.refusals.push(("eglMakeCurrent", code)));
        assert_driver_error(device.backend().context().lock(), "eglMakeCurrent", name);
        spy::script(|script| script.refusals.push(("eglMakeCurrent", code)));
        assert_driver_error(device.to_vec(data), "eglMakeCurrent", name);
    }
    assert_eq!(device.to_vec(data).unwrap(), [3]);
}

#[test]
fn a_lost_context_stays_lost_and_gives_no_output() {
    need_driver!();
    let losses: [fn(&mut spy::Script); 3] = [
        |script| script.reset = true,
        |script| script.error = Some(glow::CONTEXT_LOST),
        |script| script.refusals.push(("eglMakeCurrent", khronos_egl::CONTEXT_LOST)),
    ];
    for lose in losses {
        let (device, _, data) = queued(&options());
        spy::script(lose);
        assert_eq!(device.to_vec(data), Err(Error::DeviceLost));
        assert_eq!(device.to_vec(data), Err(Error::DeviceLost));
        assert_eq!(try_kernel(&device, "").unwrap_err(), Error::DeviceLost);
        drop(device);
        let reopened = open(&options());
        frame(&reopened, adder(&reopened), 1);
    }
}

#[test]
fn a_failed_submission_poisons_its_output_and_the_device_goes_on() {
    need_driver!();
    type Case = (fn(&mut spy::Script), &'static str, &'static str);
    let cases: [Case; 3] = [
        (|script| script.error = Some(glow::OUT_OF_MEMORY), "compute commands", "GL_OUT_OF_MEMORY"),
        (|script| script.no_fences = true, "glFenceSync", "no result"),
        (|script| script.fence_status = Some(glow::WAIT_FAILED), "glClientWaitSync", "no result"),
    ];
    for (fail, call, code) in cases {
        let (device, add, data) = queued(&options());
        spy::script(fail);
        assert_driver_error(device.finish(), call, code);
        spy::script(|script| *script = spy::Script::default());
        assert_eq!(device.to_vec(data), Err(Error::Poisoned));
        frame(&device, add, 1);
    }
}

#[test]
fn a_wait_for_slow_work_times_out_and_a_later_one_succeeds() {
    need_driver!();
    let (device, _, data) = queued(&options());
    spy::script(|script| script.fence_status = Some(glow::TIMEOUT_EXPIRED));
    assert_eq!(device.submit().wait_timeout(Duration::from_millis(10)), Err(Error::Timeout));
    assert_eq!(device.try_read(data, &mut [0]), Err(Error::WouldBlock));
    spy::script(|script| script.fence_status = None);
    assert_eq!(device.to_vec(data).unwrap(), [3]);
}

#[test]
fn dropping_a_device_whose_work_never_ends_returns_and_deletes_nothing() {
    need_driver!();
    let (device, _, _) = queued(&options());
    spy::script(|script| script.fence_status = Some(glow::TIMEOUT_EXPIRED));
    device.submit();
    drop(device);
    assert_eq!(["glDeleteBuffers", "glDeleteProgram"].map(spy::count), [0, 0]);
}

#[test]
fn a_disjoint_event_voids_the_timestamps_round_it() {
    need_driver!();
    let (device, add, _) = queued(&options());
    let Ok(set) = device.query_set(2) else { return skip("the driver has no timer queries") };
    for disjoint in [true, false] {
        device.timestamp(set, 0).unwrap();
        frame(&device, add, 1);
        spy::script(|script| script.disjoint = disjoint);
        device.timestamp(set, 1).unwrap();
        let mut nanos = [0; 2];
        let outcome = device.read_timestamps(set, 0, &mut nanos);
        if disjoint {
            assert_driver_error(outcome, "timer", "disjoint");
        } else {
            assert_eq!((outcome, nanos[0] < nanos[1]), (Ok(()), true));
        }
    }
}
