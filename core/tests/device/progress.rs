//! Nothing waits for the GPU unless it says so, and no wait lasts for ever.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use kernlet_core::{Config, Device, Error, Hosted, Setting, Tables};

use crate::gpu::Gpu;

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        _ = self.0.send(());
    }
}

fn bell() -> (Waker, mpsc::Receiver<()>) {
    let (sender, rings) = mpsc::channel();
    (Arc::new(Bell(sender)).into(), rings)
}

#[test]
fn a_stalled_gpu_gives_timeouts_and_loses_nothing() {
    let (device, gpu) = Gpu::open(|_, config| config.timeout = Some(Duration::from_millis(5)));
    gpu.model().stalled = true;
    let x = device.tensor::<u32>([1]).unwrap();
    // More submits than it can have in flight.
    let fences = [1, 2, 3, 4].map(|value| device.fill(x, value).map(|()| device.submit()).unwrap());
    assert_eq!((fences[0].poll(), gpu.model().submissions), (Ok(false), 2));
    assert_eq!([device.try_read(x, &mut [0]), device.try_write(x, &[9])], [Err(Error::WouldBlock); 2]);
    let waits = [
        fences[0].wait_timeout(Duration::from_millis(1)),
        fences[3].wait(),
        device.read(x, &mut [0]),
        device.write(x, &[9]),
    ];
    assert_eq!(waits, [Err(Error::Timeout); 4]);
    gpu.resume();
    assert_eq!(device.to_vec(x), Ok(vec![4]));
    assert_eq!(fences.map(|fence| fence.poll()), [Ok(true); 4]);
}

#[test]
fn an_idle_tensor_does_not_wait_for_other_work() {
    let (device, gpu) = Gpu::open(|_, _| {});
    let (busy, idle) = (device.tensor::<u32>([1]).unwrap(), device.tensor_from(&[5u32]).unwrap());
    gpu.model().stalled = true;
    device.submit();
    let mut out = [0];
    assert_eq!(device.try_write(idle, &[6]).and(device.try_read(idle, &mut out)).map(|()| out), Ok([6]));
    assert_eq!(device.free(busy), Ok(()));
}

#[test]
fn queued_commands_share_one_submission() {
    let (device, gpu) = Gpu::open(|_, _| {});
    let x = device.tensor::<u32>([1]).unwrap();
    (0..100).for_each(|value| device.fill(x, value).unwrap());
    assert_eq!((device.to_vec(x), gpu.model().submissions), (Ok(vec![99]), 1));
}

#[test]
fn a_future_sleeps_until_the_waiter_wakes_it() {
    let (device, gpu) = Gpu::open(|capacities, _| capacities.wakers = 1);
    let device = Hosted::new(device).unwrap();
    gpu.model().stalled = true;
    device.tensor::<u32>([1]).unwrap();
    let ((waker, rings), fence) = (bell(), device.submit());
    let context = &mut Context::from_waker(&waker);
    assert_eq!(pin!(fence.into_future()).poll(context), Poll::Pending);
    // That future is gone, and has given its slot back.
    let mut future = pin!(fence.into_future());
    assert_eq!(future.as_mut().poll(context), Poll::Pending);
    let full = Error::Full { setting: Setting::Wakers, capacity: 1 };
    assert_eq!(pin!(fence.into_future()).poll(context), Poll::Ready(Err(full)));
    assert!(rings.recv_timeout(Duration::from_millis(50)).is_err(), "it was woken early");
    gpu.resume();
    rings.recv().unwrap();
    assert_eq!(future.poll(context), Poll::Ready(Ok(())));
}

#[test]
fn a_future_is_woken_by_a_lost_device() {
    let (device, gpu) = Gpu::open(|_, _| {});
    let device = Hosted::new(device).unwrap();
    gpu.model().stalled = true;
    device.tensor::<u32>([1]).unwrap();
    let ((waker, rings), mut future) = (bell(), pin!(device.submit().into_future()));
    assert_eq!(future.as_mut().poll(&mut Context::from_waker(&waker)), Poll::Pending);
    gpu.model().poll_error = Some(Error::DeviceLost);
    gpu.resume();
    rings.recv().unwrap();
    assert_eq!(future.poll(&mut Context::from_waker(&waker)), Poll::Ready(Err(Error::DeviceLost)));
}

#[test]
fn without_a_waiter_a_future_yields_and_lent_tables_serve() {
    let gpu = Gpu::default();
    let device =
        Device::new(gpu.clone(), Box::leak(Box::new(Tables::<Gpu, 1, 0, 2>::new())), &Config::DEFAULT)
            .unwrap();
    gpu.model().stalled = true;
    let x = device.tensor::<u32>([2]).unwrap();
    assert_eq!(device.tensor::<u32>([1]).err(), Some(Error::Full { setting: Setting::Tensors, capacity: 1 }));
    let ((waker, rings), mut future) = (bell(), pin!(device.submit().into_future()));
    assert_eq!(future.as_mut().poll(&mut Context::from_waker(&waker)), Poll::Pending);
    assert_eq!(rings.try_recv(), Ok(()));
    gpu.resume();
    assert_eq!(future.poll(&mut Context::from_waker(&waker)), Poll::Ready(Ok(())));
    assert_eq!(device.to_vec(x), Ok(vec![0, 0]));
}

#[test]
fn the_waiter_submits_what_did_not_fit_in_flight() {
    let (device, gpu) = Gpu::open(|_, _| {});
    let device = Hosted::new(device).unwrap();
    gpu.model().stalled = true;
    for _ in 0..3 {
        device.tensor::<u32>([1]).unwrap();
        device.submit();
    }
    gpu.resume();
    while gpu.model().submissions < 3 {
        std::thread::yield_now();
    }
    gpu.model().stalled = true;
    device.tensor::<u32>([1]).unwrap();
    device.submit();
    drop(device);
    assert!(gpu.model().shut_down, "a drop must end even while the GPU is stalled");
}
