//! What the applications share: the device, the kernels, the log and the way out.
#![no_std]

#[cfg(feature = "hardware")]
use defmt_rtt as _;
#[cfg(not(feature = "hardware"))]
use defmt_semihosting as _;
use kernlet_core::{Config, Result, Tables};
use kernlet_soft::{FixedPoint, Options, Software};
use nrf51_hal as _;
use static_cell::{ConstStaticCell, StaticCell};

/// The kernels of `build.rs`.
pub mod kernels {
    kernlet_core::include_kernels!();
}

/// The software backend, in Q16.16.
pub type Backend = Software<FixedPoint>;
/// A device on it.
pub type Device = kernlet_core::Device<Backend>;

/// Opens the device, once. It lives in a static, so that tasks and interrupt handlers can share it.
pub fn open() -> Result<&'static Device> {
    static POOL: ConstStaticCell<[u32; 256]> = ConstStaticCell::new([0; _]);
    static SCRATCH: ConstStaticCell<[u32; 256]> = ConstStaticCell::new([0; _]);
    static TABLES: ConstStaticCell<Tables<Backend, 4, 2, 12>> = ConstStaticCell::new(Tables::new());
    static DEVICE: StaticCell<Device> = StaticCell::new();

    let mut options = Options::new();
    // Short slices keep the rest of the firmware responsive.
    options.slice = 1000;
    let backend = Software::borrowing(FixedPoint::default(), POOL.take(), SCRATCH.take(), options);
    Ok(DEVICE.init(Device::new(backend, TABLES.take(), &Config::DEFAULT)?))
}

/// Ends the program, and tells the emulator or the probe how it went.
pub fn exit(outcome: Result<()>) -> ! {
    semihosting::process::exit(outcome.inspect_err(|error| defmt::error!("{}", error)).map_or(1, |()| 0))
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    semihosting::process::exit(101)
}
