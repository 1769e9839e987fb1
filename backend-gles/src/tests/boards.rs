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
