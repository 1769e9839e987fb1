//! Who may have the context, and when.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::task::{Poll, Wake};
use std::thread::{Thread, scope};
use std::time::{Duration, Instant};

use kernlet_core::Hosted;

use super::*;

/// Runs `work` while another thread holds the guard.
fn while_locked_elsewhere(device: &Device, work: impl FnOnce()) {
    let (context, locked) = (device.backend().context(), Barrier::new(2));
    scope(|scope| {
        let (_release, released) = std::sync::mpsc::channel::<()>();
        let (context, locked) = (&context, &locked);
        scope.spawn(move || {
            let _guard = context.lock();
            locked.wait();
            _ = released.recv();
        });
        locked.wait();
        work();
    });
}

fn block_on<T>(future: impl IntoFuture<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, mut future) =
        (Arc::new(Unpark(std::thread::current())).into(), Box::pin(future.into_future()));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut std::task::Context::from_waker(&waker)) {
            return output;
        }
        let start = Instant::now();
        std::thread::park_timeout(Duration::from_secs(20));
        assert!(start.elapsed().as_secs() < 20, "the future was never woken");
    }
}

#[test]
fn eight_threads_share_one_device_with_and_without_the_guard() {
    need_driver!();
    for options in variants() {
        let device = Hosted::new(open(&options)).unwrap();
        let context = device.backend().context();
        scope(|scope| {
            for thread in 0..8 {
                let (device, context) = (&device, &context);
                scope.spawn(move || {
                    let add = adder(device);
                    for round in 0..40 {
                        let _guard = (round % 8 == thread).then(|| context.lock().unwrap());
                        frame(device, add, thread * 100 + round);
                        block_on(device.submit()).unwrap();
                    }
                    device.free(add).unwrap();
                });
            }
        });
    }
}

#[test]
fn two_devices_drop_in_either_order_on_any_thread() {
    need_driver!();
    for first in [0, 1] {
        let mut devices = vec![open(&options()), open(&options())];
        let mut kernels: Vec<_> = devices.iter().map(adder).collect();
        let (dropped, kept) = (devices.remove(first), devices.remove(0));
        frame(&dropped, kernels.remove(first), 1);
        std::thread::spawn(move || drop(dropped)).join().unwrap();
        std::thread::spawn(move || frame(&kept, kernels[0], 2)).join().unwrap();
    }
}

#[test]
fn a_second_guard_is_an_error_and_the_first_still_works() {
    need_driver!();
    let (device, other) = (open(&options()), open(&options()));
    let (context, other_context) = (device.backend().context(), other.backend().context());
    let guard = context.lock().unwrap();
    assert_eq!(context.lock().unwrap_err(), Error::AlreadyLocked);
    assert_eq!(other_context.lock().unwrap_err(), Error::AlreadyLocked);
    frame(&other, adder(&other), 1);
    frame(&device, adder(&device), 2);
    drop(device);
    drop(guard);
    drop(other_context.lock().unwrap());
}

#[test]
fn inside_an_entry_a_guard_can_be_dropped_but_not_taken() {
    use kernlet_core::backend::Backend;

    need_driver!();
    let devices = [open(&options()), open(&options())];
    let adders = devices.each_ref().map(adder);
    for guarded in &devices {
        let context = guarded.backend().context();
        let guard = context.lock().unwrap();
        let inside = || {
            drop(guard);
            assert_eq!(context.lock().unwrap_err(), Error::AlreadyLocked);
            frame(&devices[0], adders[0], 1);
        };
        devices[0].backend().enter(u64::MAX, u64::MAX, inside).unwrap();
        // Neither context is left current here, so another thread can have both.
        let elsewhere = || devices.iter().zip(adders).for_each(|(device, add)| frame(device, add, 2));
        std::thread::scope(|scope| _ = scope.spawn(elsewhere));
    }
}

#[test]
fn under_the_guard_a_frame_switches_no_context() {
    need_driver!();
    let device = open(&options());
    let (add, context) = (adder(&device), device.backend().context());
    let _guard = context.lock().unwrap();
    spy::script(|script| script.refusals.push(("eglMakeCurrent", khronos_egl::BAD_ACCESS)));
    frame(&device, add, 1);
    assert!(spy::script(|script| script.refusals.pop()).is_some());
}

#[test]
fn a_lock_timeout_is_an_error_that_loses_no_work() {
    need_driver!();
    for options in variants() {
        let device = open(&Options { lock_timeout: Duration::from_millis(30), ..options });
        let (add, data) = (adder(&device), device.tensor_from(&[1u32]).unwrap());
        device.run(add, (data, Params(2u32)), Grid::groups(1)).unwrap();
        let timeout = Error::LockTimeout { millis: 30 };
        while_locked_elsewhere(&device, || {
            assert_eq!(device.backend().context().lock().unwrap_err(), timeout);
            assert_eq!(device.to_vec(data), Err(timeout));
            assert_eq!(try_kernel(&device, "").unwrap_err(), timeout);
            let fence = device.submit();
            assert_eq!(fence.poll(), Ok(false));
            assert_eq!(fence.wait_timeout(Duration::from_millis(1)), Err(Error::Timeout));
            assert_eq!(fence.wait(), Err(timeout));
        });
        assert_eq!(device.to_vec(data).unwrap(), [3]);
    }
}

#[test]
fn the_guards_holder_goes_on_while_another_thread_waits_to_feed() {
    need_driver!();
    for options in variants() {
        let device =
            Hosted::new(open(&Options { lock_timeout: Duration::from_secs(30), ..options })).unwrap();
        let (add, data) = (adder(&device), device.tensor_from(&[1u32]).unwrap());
        let context = device.backend().context();
        scope(|scope| {
            let guard = context.lock().unwrap();
            device.run(add, (data, Params(2u32)), Grid::groups(1)).unwrap();
            let reader = scope.spawn(|| device.to_vec(data));
            std::thread::sleep(Duration::from_millis(20));
            // Enough to go round the small ring, in which the reader holds a part.
            for round in 0..400 {
                frame(&device, add, round);
            }
            drop(guard);
            assert_eq!(reader.join().unwrap().unwrap(), [3]);
        });
    }
}

#[test]
fn the_guards_holder_can_await_a_fence() {
    need_driver!();
    let device = Hosted::new(open(&options())).unwrap();
    let (data, context) = (device.tensor::<u32>([4]).unwrap(), device.backend().context());
    let _guard = context.lock().unwrap();
    spy::script(|script| script.fence_status = Some(glow::TIMEOUT_EXPIRED));
    device.fill(data, 5).unwrap();
    let mut future = Box::pin(device.submit().into_future());
    let mut polls = 0;
    let outcome = block_on(std::future::poll_fn(|context| {
        polls += 1;
        spy::script(|script| script.fence_status.take_if(|_| polls == 3));
        future.as_mut().poll(context)
    }));
    assert_eq!((outcome, device.to_vec(data).unwrap()), (Ok(()), vec![5; 4]));
}

#[test]
fn a_wait_keeps_no_other_thread_out() {
    need_driver!();
    // Even one that would spin for as long as it lasts.
    for spin in [Duration::ZERO, Duration::from_secs(60)] {
        let device = open(&options_with(|gpu| gpu.spin = Some(spin)));
        let (data, context) = (device.tensor::<u32>([4]).unwrap(), device.backend().context());
        let (submitted, done) = (Barrier::new(2), AtomicBool::new(false));
        scope(|scope| {
            scope.spawn(|| {
                spy::script(|script| script.fence_status = Some(glow::TIMEOUT_EXPIRED));
                device.fill(data, 5).unwrap();
                let fence = device.submit();
                submitted.wait();
                // It ends when the other thread, whose fences do signal, sees the work finish.
                fence.wait_timeout(Duration::from_secs(30)).unwrap();
                done.store(true, Relaxed);
            });
            submitted.wait();
            for _ in 0..10 {
                std::thread::sleep(Duration::from_millis(2));
                drop(context.lock().unwrap());
            }
            assert!(!done.load(Relaxed));
            assert_eq!(device.to_vec(data).unwrap(), [5; 4]);
        });
    }
}

#[test]
fn a_kernel_freed_while_the_context_is_taken_is_deleted_later() {
    need_driver!();
    let device = open(&options());
    let (add, unused) = (adder(&device), adder(&device));
    while_locked_elsewhere(&device, || device.free(unused).unwrap());
    assert_eq!(spy::count("glDeleteProgram"), 0);
    frame(&device, add, 1);
    assert_eq!(spy::count("glDeleteProgram"), 1);
}
