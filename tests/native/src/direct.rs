//! Native kernels on borrowed slices, with no device.

use kernlet::package::PackageError;
use kernlet::soft::native::{Buffer, Dispatch};
use kernlet::soft::{FixedPoint, Float};
use kernlet::{BackendKind, BindingProblem, DeviceError, Fixed, Grid, Usage};

use crate::compare::compare;
use crate::{built, native};

#[test]
fn a_dispatch_gives_the_devices_bytes_in_slices_of_any_size() {
    let x: Vec<f32> = (0..1000).map(|n| n as f32 / 200.0 - 2.5).collect();
    let on_device = compare(built("gelu"), BackendKind::Fixed, |device, kernel| {
        let (x, y) = (device.tensor_from(&x)?, device.tensor::<f32>([x.len()])?);
        device.run(kernel, (x, y), Grid::cover(x.len()))?;
        device.to_vec(y.cast()?)
    });
    for instructions in [0, 5000, u32::MAX] {
        let (package, mut y, mut steps) = (native::gelu().unwrap(), vec![0f32; x.len()], 1);
        let buffers = &mut [Buffer::read(&x), Buffer::write(&mut y)];
        let mut dispatch =
            Dispatch::new(FixedPoint::default(), &package, buffers, Grid::cover(1000), &mut []).unwrap();
        while !dispatch.step(instructions).unwrap() {
            steps += 1;
        }
        assert_eq!(bytemuck::cast_slice::<f32, u32>(&y), on_device);
        assert_eq!(steps == 1, instructions == u32::MAX, "{steps} steps of {instructions}");
    }
}

#[test]
fn a_kernel_with_barriers_needs_its_scratch_memory() {
    let (package, mut out, mut scratch) = (native::budgeted().unwrap(), [0u32; 64], vec![0; 4096]);
    let buffers = &mut [Buffer::write(&mut out), Buffer::params(&[6u32, 2])];
    let error = Dispatch::new(Float, &package, buffers, Grid::groups(2), &mut []).unwrap_err();
    assert!(matches!(error, DeviceError::KernelOverLimit { limit: kernlet::Limit::Scratch, .. }), "{error}");

    let buffers = &mut [Buffer::write(&mut out), Buffer::params(&[6u32, 2])];
    let mut dispatch = Dispatch::new(Float, &package, buffers, Grid::groups(2), &mut scratch).unwrap();
    pollster::block_on(dispatch.run_async(1)).unwrap();
    assert_eq!(out, [6; 64]);
}

#[test]
fn wrong_arguments_are_refused_before_anything_runs() {
    let (gelu, x, mut y) = (native::gelu().unwrap(), [1f32; 4], [7f32; 4]);
    let mut problem = |first: Buffer<'_>| match Dispatch::new(
        Float,
        &gelu,
        &mut [first, Buffer::write(&mut y)],
        Grid::groups(1),
        &mut [],
    ) {
        Err(DeviceError::Binding { slot: 0, problem, .. }) => problem,
        other => panic!("{other:?}"),
    };
    assert_eq!(problem(Buffer::read::<f32>(&[])), BindingProblem::TooSmall { size: 0, min: 4 });
    assert!(matches!(problem(Buffer::read(&[1u32])), BindingProblem::WrongElement { .. }));
    assert!(matches!(problem(Buffer::read(&[Fixed::<16>::default()])), BindingProblem::FixedPoint(_)));
    let unaligned = &bytemuck::cast_slice::<f32, u8>(&x)[1..5];
    assert_eq!(problem(Buffer::read(unaligned)), BindingProblem::Unaligned { offset: 1, alignment: 4 });

    let error =
        Dispatch::new(Float, &gelu, &mut [Buffer::read(&x), Buffer::read(&y)], Grid::groups(1), &mut [])
            .unwrap_err();
    let problem = BindingProblem::MissingUsage(Usage::STORAGE_WRITE);
    assert!(matches!(error, DeviceError::Binding { slot: 1, problem: found, .. } if found == problem));
    let error = Dispatch::new(Float, &gelu, &mut [Buffer::read(&x)], Grid::groups(1), &mut []).unwrap_err();
    assert!(matches!(error, DeviceError::ArgumentCount { given: 1, expected: 2, .. }));
    let swapped = native::add().unwrap().with_native(&native::gelu::NATIVE);
    let error = Dispatch::new(Float, &swapped, &mut [], Grid::groups(1), &mut []).unwrap_err();
    assert_eq!(error, PackageError::ForeignNative.into());

    let buffers = &mut [Buffer::read(&x), Buffer::write(&mut y)];
    Dispatch::new(Float, &gelu, buffers, Grid::groups([4, 0]), &mut []).unwrap().run().unwrap();
    assert_eq!(y, [7.0; 4]);
}
