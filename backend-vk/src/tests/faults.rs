//! A driver that fails.

use super::*;

#[test]
fn a_hung_gpu_gives_timeouts_and_no_output_and_a_drop_destroys_nothing() {
    need_driver!();
    let mut config = kernlet_core::Config::DEFAULT;
    config.timeout = Some(Duration::from_millis(10));
    let backend = open(Quirks { hung: true, ..Quirks::default() }, &options()).unwrap();
    let device = kernlet_core::Device::with_capacities(backend, &Default::default(), &config).unwrap();
    let x = device.tensor::<u32>([1]).unwrap();
    let waits =
        [device.submit().wait_timeout(Duration::from_millis(1)), device.finish(), device.read(x, &mut [9])];
    assert_eq!(waits, [Err(Error::Timeout); 3]);
    quirks::set(Quirks::default());
    assert_eq!(device.to_vec(x), Ok(vec![0]));

    quirks::set(Quirks { hung: true, ..Quirks::default() });
    device.fill(x, 1).unwrap();
    device.submit();
    let held = driver::live();
    drop(device);
    assert_eq!(driver::live(), held);
}

#[test]
fn a_device_of_nvidias_serves_the_next_open_unless_it_was_lost() {
    need_driver!();
    let open = || harness::device(open(Quirks { nvidia: true, ..Quirks::default() }, &options()).unwrap());
    for _ in 0..3 {
        assert_eq!(scenario::brief(&open()), []);
        assert_eq!(driver::live(), [("Device", 1)]);
    }
    let device = open();
    driver::start(Some((0, driver::Fault::Reset)));
    assert_eq!(device.tensor::<u32>([1]).and_then(|x| device.to_vec(x)), Err(Error::DeviceLost));
    drop(device);
    assert!(driver::live().contains(&("Device", -1)));
    assert_eq!(validation_messages(), 0);
}

#[test]
fn under_a_watchdog_a_killed_dispatch_is_an_error_though_its_submission_is_signed() {
    need_driver!();
    let mut options = options();
    (options.gpu.pool, options.gpu.watchdog) = (64 << 10, Some(Duration::from_millis(500)));
    harness::watchdog::each_killed_dispatch_is_an_error(|| open(Quirks::default(), &options));
    assert_eq!(validation_messages(), 0);
}
