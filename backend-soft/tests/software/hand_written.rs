//! Native bodies that are written by hand. Each adds a mark of its own, so that a test sees which one ran.
#![allow(unsafe_code, reason = "a body takes its part of the output")]

use kernlet_core::package::PackageError;
use kernlet_core::{Error, Grid, Params};
use kernlet_soft::native::{Body, Native, Stop, Work};
use kernlet_soft::{FixedPoint, Float, NativeOnly, Options};

use super::{borrowing, compile, sliced, threaded};

const ADD: &str = "
    @group(0) @binding(0) var<storage> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    @group(0) @binding(2) var<uniform> amount: u32;
    @compute @workgroup_size(1) fn add(@builtin(workgroup_id) id: vec3u) { y[id.x] = x[id.x] + amount; }";

fn add<const MARK: u32>(work: &mut Work<'_>) -> Result<(), Stop> {
    let (x, y, amount) = (work.input::<u32>(0)?, work.output::<u32>(1)?, work.params::<u32>(2)?);
    if work.grid()[1..] != [1, 1] {
        return Err(Stop::Decline);
    }
    while let Some(groups) = work.next_groups(7) {
        let range = groups.x.start as usize..groups.x.end as usize;
        // SAFETY: the grid lies along x alone, so no other workgroup has these elements.
        let y = unsafe { y.range(range.clone()) };
        y.iter_mut().zip(&x[range]).for_each(|(y, x)| *y = x + amount + MARK);
        work.spend(1000);
    }
    Ok(())
}

static MARKED: Native = Native::new(&[
    Body::any(add::<300>).with_scratch(1 << 30),
    Body::fixed(kernlet_soft::fixed::Format::Q16_16, add::<200>),
    Body::float(add::<100>),
]);

/// What is added to each of 1000 zeros, besides the parameter.
fn mark<E: kernlet_soft::Engine>(
    device: &kernlet_core::Device<kernlet_soft::Software<E>>,
    native: &'static Native,
    in_place: bool,
) -> Result<u32, Error> {
    let kernel = device.load(&compile(ADD).package().with_native(native))?;
    let x = device.tensor::<u32>([1000])?;
    let y = if in_place { x.in_place() } else { device.tensor([1000])? };
    device.run(kernel, (x, y, Params(5u32)), Grid::groups(1000))?;
    device.finish()?;
    let y = device.to_vec(y)?;
    assert!(y.iter().all(|&element| element == y[0]), "{y:?}");
    Ok(y[0] - 5)
}

#[test]
fn the_first_body_that_fits_the_device_runs_every_workgroup() {
    assert_eq!(mark(&threaded(3, sliced(5000)), &MARKED, false), Ok(100));
    assert_eq!(mark(&borrowing(FixedPoint::default(), 1024, sliced(1)), &MARKED, false), Ok(200));
    assert_eq!(mark(&borrowing(NativeOnly(Float), 0, Options::new()), &MARKED, false), Ok(100));
}

#[test]
fn work_in_place_is_declined_and_left_to_the_interpreter() {
    assert_eq!(mark(&threaded(2, sliced(50)), &MARKED, true), Ok(0));
    let error = mark(&borrowing(NativeOnly(Float), 0, Options::new()), &MARKED, true).unwrap_err();
    assert!(error.to_string().contains("declined"), "{error}");
}

#[test]
fn a_device_without_an_interpreter_refuses_a_kernel_without_a_body() {
    static FLOATS: Native = Native::new(&[Body::float(add::<1>)]);
    let device = borrowing(NativeOnly(FixedPoint::default()), 0, Options::new());
    assert_eq!(mark(&device, &FLOATS, false), Err(PackageError::MissingNative.into()));
}

#[test]
fn a_body_cannot_write_an_input_or_drop_workgroups_unnoticed() {
    static WRITES: Native = Native::new(&[Body::any(|work| work.output::<u32>(0).map(drop))]);
    static DROPS: Native =
        Native::new(&[Body::any(|work| work.next_group().map_or(Ok(()), |_| Err(Stop::Decline)))]);
    assert_eq!(mark(&threaded(1, Options::new()), &WRITES, false), Ok(0));
    assert!(mark(&threaded(1, Options::new()), &DROPS, false).is_err());
}

#[test]
fn a_body_that_asks_for_no_workgroup_has_declined() {
    static IDLE: Native = Native::new(&[Body::any(|_| Ok(())), Body::any(add::<100>)]);
    assert_eq!(mark(&threaded(2, Options::new()), &IDLE, false), Ok(100));
}

mod documented {
    include!("../../src/native/example.rs");

    #[test]
    fn the_example_equals_its_kernel_on_a_grid_of_three_axes() {
        let input: Vec<f32> = (0..64 * 37 * 9 * 11 - 5).map(|n| n as f32).collect();
        let doubled: Vec<f32> = input.iter().map(|x| 2.0 * x).collect();
        let (device, compiled) = (crate::threaded(3, crate::Options::new()), crate::compile(WGSL));
        let x = device.tensor_from(&input).unwrap();
        for package in [compiled.package(), compiled.package().with_native(&DOUBLE)] {
            let (kernel, y) = (device.load(&package).unwrap(), device.tensor::<f32>([x.len()]).unwrap());
            device.run(kernel, (x, y), crate::Grid::groups([37, 9, 11])).unwrap();
            assert!(device.to_vec(y).unwrap() == doubled);
        }
    }
}
