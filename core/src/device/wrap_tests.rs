//! A device's counters, started just below the values at which a narrower or a signed one would wrap.

#[path = "../../tests/device/gpu.rs"]
#[allow(dead_code, reason = "the other tests of a device use the rest")]
mod gpu;

use self::gpu::Gpu;
use super::DEVICES;
use crate::backend::Ticket;
use crate::{Capacities, Config, Device, Error, Resource};

/// A device that has finished `tickets` commands.
fn aged(tickets: Ticket) -> (Device<Gpu>, Gpu) {
    let (device, gpu) = Gpu::open(|_, _| {});
    let mut state = device.state.lock();
    let queue = &mut state.queue;
    [queue.issued, queue.submitted, queue.handed, queue.completed] = [tickets; 4];
    drop(state);
    (device, gpu)
}

/// Work on either side of `edge` is waited for, ordered, failed and freed as any other.
fn cross(edge: Ticket) {
    const FAILURE: Error = Error::Driver { call: "submit", result: "no memory" };
    // Each command of the sequence in turn is the one that crosses.
    for before in 1..8 {
        let (device, gpu) = aged(edge - before);
        let (x, freed) = (device.tensor::<u32>([1]).unwrap(), device.tensor::<u32>([1]).unwrap());
        let early = device.submit();
        gpu.model().stalled = true;
        device.fill(freed, 1).and(device.fill(x, 2)).and(device.free(freed)).unwrap();
        let late = device.submit();
        assert_eq!((early.poll(), late.poll()), (Ok(true), Ok(false)));
        assert_eq!(device.try_read(x, &mut [0]), Err(Error::WouldBlock));
        gpu.resume();
        let heir = device.tensor_from(&[3u32]).unwrap();
        gpu.model().flush_error = Some(FAILURE);
        assert_eq!(device.fill(x, 4).and(device.finish()), Err(FAILURE));
        assert_eq!((late.poll(), device.to_vec(x)), (Ok(true), Err(Error::Poisoned)));
        device.fill(x, 5).unwrap();
        assert_eq!([x, heir].map(|tensor| device.to_vec(tensor).unwrap()), [[5], [3]]);
        assert!(device.state.lock().queue.completed >= edge);
    }
}

/// One test, since running out of ids would fail any device that another opened meanwhile.
#[test]
fn tickets_cross_every_word_size_and_device_ids_run_out_without_wrapping() {
    [1 << 16, 1 << 31, 1 << 32, 1 << 63, Ticket::MAX - 8].into_iter().for_each(cross);

    let (first, _) = Gpu::open(|_, _| {});
    let opened = core::mem::replace(&mut *DEVICES.lock(), usize::MAX - 1);
    let open = || Device::with_capacities(Gpu::default(), &Capacities::default(), &Config::DEFAULT);
    let (last, refused) = (open(), open());
    *DEVICES.lock() = opened;
    assert_eq!(refused.err(), Some(Error::Unavailable("too many devices have been opened")));
    let tensor = last.unwrap().tensor::<u32>([1]).unwrap();
    assert_eq!(first.to_vec(tensor), Err(Error::ForeignHandle(Resource::Tensor)));
}
