//! The weakest drivers that boards have.

use kernlet_core::Limits;

use super::layer::Saboteur;
use super::quirks::{self, Quirks};
use super::*;

fn open(quirks: Quirks, options: &Options) -> Device {
    quirks::set(quirks);
    harness::device(Gles::open_through(&Saboteur, options).unwrap())
}

#[test]
fn a_driver_with_only_the_floor_limits_opens_and_works() {
    need_driver!();
    let options = Options { extensions: Extensions::empty(), ..Options::default() };
    let device = open(Quirks { floor: true, ..Quirks::default() }, &options);
    let mut floor = Limits::PORTABLE;
    floor.immediate_size = kernlet_core::MAX_PARAMS_BYTES as u32;
    assert_eq!((*device.limits(), device.features()), (floor, kernlet_core::Board::PORTABLE.features));
    assert_eq!(harness::scenario::whole(&device), []);
}

#[test]
fn the_clock_may_wrap_between_two_timestamps() {
    need_driver!();
    let device = open(Quirks { short_clock: true, ..Quirks::default() }, &options());
    let Ok(set) = device.query_set(2) else { return skip("the driver has no timer queries") };
    let mut nanos = [0; 2];
    device.timestamp(set, 0).and(device.timestamp(set, 1)).unwrap();
    device.read_timestamps(set, 0, &mut nanos).unwrap();
    assert_eq!(nanos, [0, quirks::TICKS]);
}

#[test]
fn on_the_drivers_of_a_pi_and_a_mali_a_killed_dispatch_is_an_error() {
    need_driver!();
    for (renderer, extensions) in
        [(c"V3D 4.2", Extensions::all()), (c"Mali-G610 (Panfrost)", Extensions::empty())]
    {
        quirks::set(Quirks { renderer: Some(renderer), ..Quirks::default() });
        let options = Options { extensions, ..options() };
        harness::watchdog::each_killed_dispatch_is_an_error(|| Gles::open_through(&Saboteur, &options));
    }
}

#[test]
fn under_a_watchdog_a_kernel_that_leaves_no_binding_for_a_witness_runs_all_the_same() {
    need_driver!();
    let options = options_with(|gpu| gpu.watchdog = Some(std::time::Duration::from_millis(500)));
    let device = open(Quirks { floor: true, ..Quirks::default() }, &options);
    let declare = |n| format!("@group(0) @binding({n}) var<storage, read_write> x{n}: u32;\n");
    let source = (0..4).map(declare).collect::<String>()
        + "@compute @workgroup_size(1) fn main() { x0 += x1 + x2 + x3; }";
    let compiled = kernlet_compiler::compile(source.as_str(), &Default::default()).unwrap();
    let [a, b, c, d] = [1u32, 2, 3, 4].map(|n| device.tensor_from(&[n]).unwrap());
    device.run(device.load(&compiled.package()).unwrap(), (a, b, c, d), Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(a).unwrap(), [10]);
}
