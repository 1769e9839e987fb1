//! Native bodies that panic.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use kernlet_core::{Device, Error, Grid};
use kernlet_soft::native::{Body, Native, Stop, Work};
use kernlet_soft::{Float, NativeOnly, Options, Software};

use super::{DATA, borrowing, compile, run, threaded};

fn ones() -> kernlet_compiler::Compiled {
    compile(&format!(
        "{DATA} @compute @workgroup_size(1) fn ones(@builtin(workgroup_id) id: vec3u) {{ data[id.x] = 1; }}"
    ))
}

fn panics(_: &mut Work<'_>) -> Result<(), Stop> {
    panic!("as the test wants")
}

static PANICS: Native = Native::new(&[Body::any(panics)]);

/// Checks that a dispatch of `native` fails by name, and poisons its output.
fn fails<E: kernlet_soft::Engine>(device: &Device<Software<E>>, native: &'static Native) {
    let (kernel, data) =
        (device.load(&ones().package().with_native(native)).unwrap(), device.tensor::<u32>([64]).unwrap());
    device.run(kernel, (data,), Grid::groups(64)).unwrap();
    let error = device.finish().unwrap_err();
    assert_eq!(error.to_string(), "the code of kernel `ones` panicked");
    assert_eq!((device.to_vec(data), device.finish()), (Err(Error::Poisoned), Ok(())));
}

#[test]
fn a_body_that_panics_on_the_calling_thread_is_a_fault() {
    fails(&borrowing(NativeOnly(Float), 0, Options::new()), &PANICS);
    for threads in [1, 3] {
        let device = threaded(threads, Options::new());
        fails(&device, &PANICS);
        assert_eq!(run(&device, &ones(), &[0; 64], [64, 1, 1]), Ok(vec![1; 64]));
    }
}

#[test]
fn a_body_that_panics_on_a_worker_is_a_fault_and_the_worker_lives_on() {
    static PANICKED: AtomicBool = AtomicBool::new(false);
    static ON_WORKERS: Native = Native::new(&[Body::any(|work| {
        while let Some([x, ..]) = work.next_group() {
            if std::thread::current().name() == Some("kernlet-soft") {
                PANICKED.store(true, Relaxed);
                return panics(work);
            }
            // The first workgroup is enough work to wake the worker, and the others wait for it.
            work.spend(1 << 18);
            for _ in (0..10_000).take_while(|_| x > 0 && !PANICKED.load(Relaxed)) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        Ok(())
    })]);
    let device = threaded(2, Options::new());
    for _ in 0..2 {
        PANICKED.store(false, Relaxed);
        fails(&device, &ON_WORKERS);
    }
    assert_eq!(run(&device, &ones(), &[0; 64], [64, 1, 1]), Ok(vec![1; 64]));
}
