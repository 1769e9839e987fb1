//! Kernlet on a Cortex-M4: runs a kernel of its own, then updates of it from flash, then the self-test.
#![no_std]
#![no_main]

mod update;

use cortex_m as _;
use defmt_semihosting as _;
use kernlet_core::{Config, Device, Grid, Kernel, Params, Result, Tables};
use kernlet_soft::{Options, Software};
use static_cell::ConstStaticCell;

mod kernels {
    kernlet_core::include_kernels!();
}

#[cfg(not(feature = "float"))]
type Arithmetic = kernlet_soft::FixedPoint;
#[cfg(feature = "float")]
type Arithmetic = kernlet_soft::Float;
type Backend = Software<Arithmetic>;

static POOL: ConstStaticCell<[u32; 16_384]> = ConstStaticCell::new([0; _]);
static SCRATCH: ConstStaticCell<[u32; 4096]> = ConstStaticCell::new([0; _]);
/// Room for 4 tensors, 2 kernels or bundles, and 8 slots of commands.
static TABLES: ConstStaticCell<Tables<Backend, 4, 2, 8>> = ConstStaticCell::new(Tables::new());

fn amplify(device: &Device<Backend>, gain: Kernel) -> Result<[f32; 4]> {
    let mut samples = [-1.0, 0.0, 0.25, 3.0];
    let signal = device.tensor_from(&samples)?;
    device.run(gain, (signal, Params(2.0f32)), Grid::cover(samples.len()))?;
    device.read(signal, &mut samples)?;
    device.free(signal)?;
    Ok(samples)
}

fn run() -> Result<bool> {
    let backend = Software::borrowing(Default::default(), POOL.take(), SCRATCH.take(), Options::new());
    let device = Device::new(backend, TABLES.take(), &Config::DEFAULT)?;

    let mut gain = device.load(&kernels::gain()?)?;
    defmt::info!("gain: {}", amplify(&device, gain)?);
    for slot in update::SLOTS {
        let outcome = update::replace(&device, &mut gain, slot);
        let samples = amplify(&device, gain)?;
        defmt::info!("update at {:#x}: {}, gain: {}", slot, outcome, samples);
    }
    device.free(gain)?;

    if cfg!(feature = "float") { selftest::floats(&device) } else { selftest::fixed_point(&device) }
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
