//! Grids that are read from a tensor.

use kernlet::{BindingProblem, Board, DeviceError, Grid, Params, TensorOptions, Usage};

use crate::common::{Target, on_every_backend, on_every_target};
use crate::kernels::{AFFINE, CENSUS, SUCCESSOR, problem, zeros};

on_every_target!(
    a_kernel_can_set_the_next_grid,
    oversize_counts_fail_the_work_and_run_nothing,
    oversize_counts_are_noticed_behind_counts_that_fit
);
on_every_backend!(bad_counts_are_refused);

fn a_kernel_can_set_the_next_grid(target: &Target) {
    let device = target.open();
    let (successor, census) = (device.compile(SUCCESSOR).unwrap(), device.compile(CENSUS).unwrap());
    let (counts, out) = (device.tensor_from(&[9u32, 0, 1, 2]).unwrap(), zeros(&device, 4));
    let grid = Grid::indirect(counts.slice(1..).unwrap());
    device.run(census, out, grid).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [0; 4]);
    let step = |encoder: &kernlet::Encoder<'_>| {
        encoder.run(successor, (counts.in_place(), counts), Grid::cover(4))?;
        encoder.run(census, out, grid)
    };
    step(&device.encoder()).unwrap();
    let bundle = device.record(step).unwrap();
    device.replay(bundle).and(device.replay(bundle)).unwrap();
    assert_eq!(device.to_vec(out).unwrap(), [6 + 24 + 60, 3, 4, 5]);
}

fn oversize_counts_fail_the_work_and_run_nothing(target: &Target) {
    let device = target.open_with(|options| options.board = Some(Board::PORTABLE));
    let census = device.compile(CENSUS).unwrap();
    for replayed in [false, true] {
        let (counts, out, later) =
            (device.tensor_from(&[1, 65_536, u32::MAX]).unwrap(), zeros(&device, 4), zeros(&device, 4));
        let commands = |encoder: &kernlet::Encoder<'_>| {
            encoder.run(census, out, Grid::indirect(counts)).and(encoder.copy(out, later))
        };
        if replayed { device.replay(device.record(commands).unwrap()) } else { commands(&device.encoder()) }
            .unwrap();
        assert_eq!(
            device.finish(),
            Err(DeviceError::GridTooLarge { axis: 'y', groups: 65_536, max: 65_535 })
        );
        assert_eq!(
            [out, later].map(|tensor| device.to_vec(tensor)),
            [Err(DeviceError::Poisoned), Err(DeviceError::Poisoned)]
        );
        assert_eq!(device.run(census, out, Grid::groups(1)), Err(DeviceError::Poisoned));
        assert_eq!(device.to_vec(counts).unwrap(), [1, 65_536, u32::MAX]);

        device.write(counts, &[2, 1, 1]).and(device.fill(out, 0)).and(commands(&device.encoder())).unwrap();
        assert_eq!(device.to_vec(later).unwrap(), [2, 2, 1, 1]);
    }
}

fn oversize_counts_are_noticed_behind_counts_that_fit(target: &Target) {
    let device = target.open();
    let (affine, x) = (device.compile(AFFINE).unwrap(), zeros(&device, 4));
    let grids = [1, u32::MAX].map(|y| Grid::indirect(device.tensor_from(&[1, y, 1]).unwrap()));
    for _ in 0..4 {
        device.fill(x, 0).unwrap();
        grids.iter().for_each(|&grid| device.run(affine, (x, Params([1u32, 1])), grid).unwrap());
        assert!(matches!(device.finish(), Err(DeviceError::GridTooLarge { axis: 'y', .. })));
    }
}

fn bad_counts_are_refused(target: &Target) {
    let device = target.open();
    let (census, out) = (device.compile(CENSUS).unwrap(), zeros(&device, 4));
    let run = |counts| device.run(census, out, Grid::indirect(counts));
    assert_eq!(run(zeros(&device, 2)), Err(DeviceError::LengthMismatch { given: 2, expected: 3 }));
    let plain = device.tensor_with([3], &TensorOptions::default().usage(Usage::STORAGE_READ)).unwrap();
    assert_eq!(run(plain), Err(DeviceError::MissingUsage(Usage::INDIRECT)));
    assert_eq!(problem(run(out.slice(1..).unwrap())), (0, BindingProblem::ConflictsWithGrid));
}
