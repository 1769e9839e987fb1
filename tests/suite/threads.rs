//! One device, shared.

use kernlet::{Grid, Params};

use crate::common::{Target, on_every_target};
use crate::kernels::{AFFINE, SUCCESSOR, zeros};

on_every_target!(eight_threads_share_one_device, threads_may_use_one_tensor);

fn eight_threads_share_one_device(target: &Target) {
    let device =
        target.open_with(|options| (options.staging, options.capacities.commands) = (Some(4096), 64));
    let work = |thread: u32| {
        let affine = device.compile(AFFINE).unwrap();
        for round in 0..25 {
            let x = device.tensor_from(&[round; 300]).unwrap();
            let bundle = device
                .record(|encoder| encoder.run(affine, (x, Params([2, thread])), Grid::cover(300)))
                .unwrap();
            device
                .run(affine, (x, Params([1u32, 100])), Grid::cover(300))
                .and(device.replay(bundle))
                .unwrap();
            match round % 3 {
                0 => pollster::block_on(device.submit()).unwrap(),
                1 => device.submit().wait().unwrap(),
                _ => {}
            }
            device.free(bundle).unwrap();
            assert_eq!(device.to_vec(x).unwrap(), [(round + 100) * 2 + thread; 300]);
            device.free(x).unwrap();
        }
        device.free(affine).unwrap();
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| _ = scope.spawn(move || work(thread))));
    assert_eq!(device.pool_stats().used, 0);
}

fn threads_may_use_one_tensor(target: &Target) {
    let device = target.open();
    let (successor, x) = (device.compile(SUCCESSOR).unwrap(), zeros(&device, 5000));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..25 {
                    device.run(successor, (x.in_place(), x), Grid::cover(5000)).unwrap();
                    let seen = device.to_vec(x).unwrap();
                    assert!(
                        seen[0] > 0 && seen.iter().all(|&value| value == seen[0]),
                        "a read saw half a dispatch"
                    );
                }
            });
        }
    });
    assert_eq!(device.to_vec(x).unwrap(), [100; 5000]);
}
