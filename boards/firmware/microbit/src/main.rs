//! Kernlet on the BBC micro:bit v1: runs a kernel of its own, then the self-test.
#![no_std]
#![no_main]

use cortex_m as _;
#[cfg(feature = "hardware")]
use defmt_rtt as _;
#[cfg(not(feature = "hardware"))]
use defmt_semihosting as _;
use kernlet_core::{Config, Device, Fixed, Grid, Params, Result, Tables};
use kernlet_soft::{FixedPoint, Options, Software};
use static_cell::ConstStaticCell;

mod kernels {
    kernlet_core::include_kernels!();
}

type Backend = Software<FixedPoint>;

static POOL: ConstStaticCell<[u32; 2048]> = ConstStaticCell::new([0; _]);
static SCRATCH: ConstStaticCell<[u32; 512]> = ConstStaticCell::new([0; _]);
/// Room for 4 tensors, 2 kernels or bundles, and 8 slots of commands.
static TABLES: ConstStaticCell<Tables<Backend, 4, 2, 8>> = ConstStaticCell::new(Tables::new());

fn run() -> Result<bool> {
    let backend = Software::borrowing(FixedPoint::default(), POOL.take(), SCRATCH.take(), Options::new());
    let device = Device::new(backend, TABLES.take(), &Config::DEFAULT)?;

    let gain = device.load(&kernels::gain()?)?;
    let mut samples = [-0x1_0000, 0, 0x4000, 0x3_0000].map(Fixed::<16>::from_bits);
    let signal = device.tensor_from(&samples)?;
    device.run(gain, (signal, Params(2.0f32)), Grid::cover(samples.len()))?;
    device.read(signal, &mut samples)?;
    defmt::info!("gain: {}", samples.map(Fixed::to_bits));
    device.free(signal)?;
    device.free(gain)?;

    selftest::fixed_point(&device)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let passed = run().inspect_err(|error| defmt::error!("{}", error)).unwrap_or(false);
    semihosting::process::exit(i32::from(!passed))
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    semihosting::process::exit(101)
}
