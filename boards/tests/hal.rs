//! The embedded-hal glue against mock buses, on a device that is set up as firmware's is.

use std::time::Duration;

use embedded_hal::i2c::ErrorKind;
use embedded_hal_mock::eh1::delay::{CheckedDelay, NoopDelay, Transaction as Pause};
use embedded_hal_mock::eh1::{i2c, spi};
use embedded_storage::nor_flash::{ErrorType, NorFlashErrorKind, ReadNorFlash, check_read};
use kernlet_boards::{
    ByteOrder, Error, SpiFlash, SpiFlashError, fill_from_i2c, fill_from_spi, read_package, wait_in_slices,
    wait_with_delay,
};
use kernlet_compiler::FormKind;
use kernlet_core::package::PackageError;
use kernlet_core::{Config, Error as DeviceError, Grid, Package, Tables, Tensor};
use kernlet_soft::{FixedPoint, Options, Software};

type Device = kernlet_core::Device<Software<FixedPoint>>;

/// Adds the numbers below the first word to the second.
const SUM: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32, 2>;
@compute @workgroup_size(1) fn main() { for (var i = 0u; i < data[0]; i++) { data[1] += i; } }";

fn device() -> Device {
    let mut options = Options::new();
    (options.slice, options.max_steps) = (500, 100_000);
    let backend =
        Software::borrowing(FixedPoint::default(), vec![!0; 512].leak(), vec![!0; 256].leak(), options);
    Device::new(backend, Box::leak(Box::new(Tables::<_, 4, 2, 8>::new())), &Config::DEFAULT).unwrap()
}

fn package() -> Vec<u8> {
    let options = kernlet_compiler::Options::new().forms(&[FormKind::FixedBytecode]);
    kernlet_compiler::compile(SUM, &options).unwrap().bytes().to_vec()
}

/// A device with the sum of `0..count` queued.
fn summing(count: u32) -> (Device, Tensor<u32>) {
    let device = device();
    let kernel = device.load(&Package::parse(&package()).unwrap()).unwrap();
    let data = device.tensor_from(&[count, 0]).unwrap();
    device.run(kernel, data, Grid::groups(1)).unwrap();
    (device, data)
}

fn exchange(command: &[u8], answer: &[u8]) -> [spi::Transaction<u8>; 4] {
    use spi::Transaction as T;
    [T::transaction_start(), T::write_vec(command.into()), T::read_vec(answer.into()), T::transaction_end()]
}

#[test]
fn an_spi_sensor_fills_a_view_in_either_byte_order_and_nothing_else() {
    let device = device();
    for (order, expected) in [(ByteOrder::BigEndian, [0x0102, -2]), (ByteOrder::LittleEndian, [0x0201, -257])]
    {
        let samples = device.tensor_from(&[7i16; 5]).unwrap();
        let mut bus = spi::Mock::new(&exchange(&[0xa8], &[1, 2, 0xff, 0xfe]));
        fill_from_spi(&device, samples.slice(1..3).unwrap(), &mut bus, &[0xa8], order).unwrap();
        assert_eq!(device.to_vec(samples).unwrap(), [7, expected[0], expected[1], 7, 7]);
        bus.done();
    }
}

#[test]
fn an_i2c_sensor_is_read_with_or_without_a_register_and_its_failure_is_passed_on() {
    let device = device();
    let samples = device.tensor::<u8>([3]).unwrap();
    let mut bus = i2c::Mock::new(&[
        i2c::Transaction::write_read(0x1d, vec![0x28], vec![0; 3]).with_error(ErrorKind::ArbitrationLoss),
        i2c::Transaction::write_read(0x1d, vec![0x28], vec![1, 2, 3]),
        i2c::Transaction::read(0x1d, vec![4, 5, 6]),
    ]);
    let mut fill = |tensor, register: &[u8]| {
        fill_from_i2c(&device, tensor, &mut bus, 0x1du8, register, ByteOrder::BigEndian)
    };
    assert_eq!(fill(samples, &[0x28]), Err(Error::Peripheral(ErrorKind::ArbitrationLoss)));
    fill(samples, &[0x28]).unwrap();
    assert_eq!(device.to_vec(samples).unwrap(), [1, 2, 3]);
    fill(samples, &[]).unwrap();
    assert_eq!(device.to_vec(samples).unwrap(), [4, 5, 6]);
    // Neither of these reaches the bus.
    fill(samples.slice(0..0).unwrap(), &[0x28]).unwrap();
    device.free(samples).unwrap();
    assert!(matches!(fill(samples, &[0x28]), Err(Error::Device(DeviceError::StaleHandle(_)))));
    bus.done();
}

#[test]
fn a_sensor_writes_after_queued_work_and_over_cancelled_work() {
    for cancel in [false, true] {
        let (device, data) = summing(1000);
        if cancel {
            device.cancel();
        }
        let mut bus = spi::Mock::new(&exchange(&[1], &[0, 0, 0, 3, 0, 0, 0, 4]));
        fill_from_spi(&device, data, &mut bus, &[1], ByteOrder::BigEndian).unwrap();
        assert_eq!(device.to_vec(data).unwrap(), [3, 4]);
        bus.done();
    }
}

#[test]
fn a_package_from_spi_flash_runs_after_its_buffer_is_reused() {
    let stored = package();
    let command = [0x03, 0x01, 0x23, 0x45];
    let expected = [exchange(&command, &stored[..Package::HEADER_LEN]), exchange(&command, &stored)].concat();
    let mut flash = SpiFlash::new(spi::Mock::new(&expected), 1 << 20);
    let (device, mut buffer) = (device(), vec![0; stored.len()]);
    let kernel = device.load(&read_package(&mut flash, 0x01_2345, &mut buffer).unwrap()).unwrap();
    buffer.fill(0);
    let data = device.tensor_from(&[5u32, 0]).unwrap();
    device.run(kernel, data, Grid::groups(1)).unwrap();
    assert_eq!(device.to_vec(data).unwrap(), [5, 10]);
    assert_eq!(flash.read((1 << 20) - 1, &mut [0; 2]), Err(SpiFlashError::OutOfBounds));
    flash.release().done();
}

/// Flash that is read in units of 16 bytes.
struct Paged(Vec<u8>);

impl ErrorType for Paged {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Paged {
    const READ_SIZE: usize = 16;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.0.len()
    }
}

#[test]
fn each_way_that_a_stored_package_can_be_wrong_is_named() {
    let stored = package();
    let (expected, needed) = (stored.len(), stored.len().next_multiple_of(16));
    let read = |change: fn(&mut Vec<u8>), offset, room| {
        let mut flash = Paged([&stored[..], &[0xff; 1024]].concat());
        change(&mut flash.0);
        read_package(&mut flash, offset, &mut vec![0; room]).map(|package| package.bytes().len())
    };
    assert_eq!(read(|_| {}, 0, needed), Ok(expected));
    assert_eq!(read(|_| {}, 0, needed - 1), Err(Error::BufferTooSmall { needed, len: needed - 1 }));
    assert_eq!(read(|_| {}, 0, 0), Err(Error::BufferTooSmall { needed: 32, len: 0 }));
    assert_eq!(read(|_| {}, 1, 1024), Err(Error::Peripheral(NorFlashErrorKind::NotAligned)));
    assert_eq!(read(|flash| flash.fill(0xff), 0, 1024), Err(PackageError::NotAPackage.into()));
    assert_eq!(read(|flash| flash[100] ^= 4, 0, 1024), Err(PackageError::Checksum.into()));
    assert_eq!(
        read(|flash| flash.truncate(64), 0, 1024),
        Err(PackageError::Truncated { len: 64, expected }.into())
    );
    assert_eq!(read(|_| {}, u32::MAX, 1024), Err(PackageError::Truncated { len: 0, expected: 20 }.into()));
}

#[test]
fn the_watchdog_is_fed_in_proportion_to_the_work() {
    let feeds = |count: u32| {
        let ((device, data), mut feeds) = (summing(count), 0);
        wait_in_slices(device.submit(), || feeds += 1).unwrap();
        assert_eq!(device.to_vec(data).unwrap()[1], (0..count).sum::<u32>());
        feeds
    };
    let (short, long) = (feeds(200), feeds(2000));
    assert!(short > 2 && long > 8 * short, "{short} and {long}");
}

#[test]
fn a_runaway_kernel_ends_by_its_budget_or_by_a_cancel() {
    let (device, _) = summing(u32::MAX);
    assert!(matches!(wait_in_slices(device.submit(), || {}), Err(DeviceError::StepBudget { .. })));
    let (device, _) = summing(u32::MAX);
    assert_eq!(wait_in_slices(device.submit(), || device.cancel()), Err(DeviceError::Cancelled));
}

#[test]
fn delays_add_up_to_the_timeout_and_the_work_can_go_on() {
    let (device, data) = summing(2000);
    let (fence, micros) = (device.submit(), Duration::from_micros);
    let mut delay = CheckedDelay::new(&[40_000, 40_000, 20_000].map(Pause::blocking_delay_ns));
    assert_eq!(wait_with_delay(fence, &mut delay, micros(40), micros(100)), Err(DeviceError::Timeout));
    assert_eq!(
        wait_with_delay(fence, &mut NoopDelay, Duration::ZERO, Duration::from_nanos(3)),
        Err(DeviceError::Timeout)
    );
    wait_with_delay(fence, &mut NoopDelay, Duration::MAX, Duration::MAX).unwrap();
    // Work that is done takes no pause.
    wait_with_delay(fence, &mut delay, micros(40), Duration::ZERO).unwrap();
    assert_eq!(device.to_vec(data).unwrap()[1], (0..2000).sum::<u32>());
    delay.done();
}
