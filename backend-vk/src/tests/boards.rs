//! The weakest drivers that boards have.

use kernlet_core::{Features, Limits};

use super::*;

#[test]
fn a_driver_with_only_the_floor_limits_opens_and_works() {
    need_driver!();
    let backend =
        open(Quirks { floor: true, ..Quirks::default() }, &Options { gpu: Default::default(), ..options() });
    let device = harness::device(backend.unwrap());
    let mut floor = Limits::PORTABLE;
    floor.uniform_bindings = 12;
    assert_eq!(*device.limits(), floor);
    assert_eq!(device.features() - Features::LEASES, kernlet_core::Board::PORTABLE.features);
    assert_eq!((scenario::whole(&device), validation_messages()), (vec![], 0));
}

#[test]
fn on_incoherent_memory_a_part_of_an_atom_round_trips_and_spares_its_neighbours() {
    need_driver!();
    for force_staging in [false, true] {
        let mut options = options();
        options.gpu.force_staging = force_staging;
        let device =
            harness::device(open(Quirks { incoherent: true, ..Quirks::default() }, &options).unwrap());
        assert!(device.alignment() >= quirks::ATOM as usize);
        for words in [1, 15, 16, 17, 33] {
            let [before, middle, after] =
                [1u32, 2, 3].map(|value| device.tensor_from(&vec![value; words]).unwrap());
            // The host's cache now holds old values of all three, which no flush may write back.
            device.fill(before, 4).and(device.fill(middle, 5)).and(device.copy(middle, after)).unwrap();
            device.finish().and(device.write(middle.slice(words - 1..).unwrap(), &[6])).unwrap();
            device.copy(middle, before).unwrap();
            let changed = [vec![5; words - 1], vec![6]].concat();
            let seen = [before, middle, after].map(|tensor| device.to_vec(tensor).unwrap());
            assert_eq!(seen, [changed.clone(), changed, vec![5; words]]);
            [before, middle, after].into_iter().for_each(|tensor| device.free(tensor).unwrap());
        }
    }
    assert_eq!(validation_messages(), 0);
}

#[test]
fn the_clock_may_wrap_between_two_timestamps() {
    need_driver!();
    let device =
        harness::device(open(Quirks { short_clock: true, ..Quirks::default() }, &options()).unwrap());
    let (set, mut nanos) = (device.query_set(2).unwrap(), [0; 2]);
    device.timestamp(set, 0).and(device.timestamp(set, 1)).unwrap();
    device.read_timestamps(set, 0, &mut nanos).unwrap();
    assert_eq!(nanos, [0, quirks::TICKS]);
}

#[test]
fn it_opens_with_display_variables_unset_or_stale() {
    need_driver!();
    harness::passes_with_no_display(
        "tests::boards::a_driver_with_only_the_floor_limits_opens_and_works",
        "vulkan",
    );
}

#[test]
fn a_bundle_waits_for_earlier_work_with_a_barrier_of_its_own() {
    use ash::vk::PipelineStageFlags as Stage;

    need_driver!();
    let device = harness::device(open(Quirks::default(), &options()).unwrap());
    let x = device.tensor::<u32>([1]).unwrap();
    quirks::RECORDED.take();
    device.record(|encoder| encoder.fill(x, 1)).unwrap();
    let all = Stage::COMPUTE_SHADER | Stage::DRAW_INDIRECT | Stage::TRANSFER;
    assert_eq!(quirks::RECORDED.take(), [Some([all, all]), None]);
}

#[test]
fn a_pool_larger_than_the_largest_buffer_is_refused_by_name() {
    need_driver!();
    let (quirks, mut options) = (Quirks { max_buffer: Some(4096), ..Quirks::default() }, options());
    let driver = open(quirks, &options).unwrap().info().driver.clone();
    if ["1.0", "1.1", "1.2"].iter().any(|old| driver.ends_with(old)) {
        return harness::skip("the driver is older than Vulkan 1.3");
    }
    options.gpu.pool = 4100;
    let refusal = Error::BadSetting { setting: kernlet_core::Setting::Pool, value: 4100, min: 4, max: 4096 };
    assert_eq!(open(quirks, &options).unwrap_err(), refusal);
}
