//! A free on one thread, while the backend works on the object for another.

use std::sync::{Mutex, mpsc};

use kernlet::soft::{Float, Software};
use kernlet::{Device, DeviceError, Grid, Options, Params, Resource};

use crate::common::{Target, on_targets};
use crate::kernels::{AFFINE, zeros};
use crate::proxy::pausing;

on_targets!(what_a_bundle_uses_may_be_freed_while_it_is_recorded: vulkan);

/// Holds a call at its backend's `nth` pause, while another thread does something else.
struct Overlap {
    paused: mpsc::Receiver<()>,
    resume: mpsc::Sender<()>,
}

impl Overlap {
    fn open(backend: impl kernlet::backend::Backend, nth: usize) -> (Device, Self) {
        let ((announce, paused), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
        let pauses = Mutex::new((0, resumed));
        let pause = move || {
            let (count, resumed) = &mut *pauses.lock().unwrap();
            *count += 1;
            if *count == nth {
                announce.send(()).unwrap();
                _ = resumed.recv();
            }
        };
        (pausing(backend, pause).unwrap(), Self { paused, resume })
    }

    fn run<A: Send, B>(self, call: impl FnOnce() -> A + Send, meanwhile: impl FnOnce() -> B) -> (A, B) {
        std::thread::scope(|scope| {
            let called = scope.spawn(call);
            self.paused.recv().unwrap();
            let outcome = meanwhile();
            drop(self.resume);
            (called.join().unwrap(), outcome)
        })
    }
}

/// The validation layer objects if a destroyed pipeline or query pool is recorded.
fn what_a_bundle_uses_may_be_freed_while_it_is_recorded(target: &Target) {
    let mut options = Options::default();
    options.pool = 4096;
    // The backend walks the commands once to measure them, and once to take their handles.
    for walk in [1, 2] {
        let (device, overlap) = Overlap::open(target.vulkan(&options).unwrap(), walk);
        let (affine, set, x) =
            (device.compile(AFFINE).unwrap(), device.query_set(1).unwrap(), zeros(&device, 4));
        device.finish().unwrap();
        let commands = |encoder: &kernlet::Encoder<'_>| {
            encoder.run(affine, (x, Params([1u32, 1])), Grid::cover(4)).and(encoder.timestamp(set, 0))
        };
        let (bundle, freed) =
            overlap.run(|| device.record(commands), || device.free(affine).and(device.free(set)));
        assert_eq!(freed, Ok(()));
        assert_eq!(device.replay(bundle.unwrap()), Err(DeviceError::StaleHandle(Resource::Kernel)));
        assert_eq!(device.to_vec(x), Ok(vec![0; 4]));
    }
}

#[test]
fn a_query_set_keeps_its_part_of_the_pool_while_it_is_read_however_often_it_is_freed() {
    let backend = {
        let mut options = kernlet::soft::Options::new();
        options.clock = Some(|| 1);
        Software::borrowing(Float, vec![0; 64].leak(), &mut [], options)
    };
    let (device, overlap) = Overlap::open(backend, 1);
    let set = device.query_set(1).unwrap();
    device.timestamp(set, 0).unwrap();
    let (read, meanwhile) = overlap.run(
        || device.read_timestamps(set, 0, &mut [0]),
        || (device.free(set), device.free(set), device.pool_stats().used),
    );
    assert_eq!(meanwhile, (Ok(()), Err(DeviceError::StaleHandle(Resource::QuerySet)), 8));
    assert_eq!((read, device.pool_stats().used), (Ok(()), 0));
}
