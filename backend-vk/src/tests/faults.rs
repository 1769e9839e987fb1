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
