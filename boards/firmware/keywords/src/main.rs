//! Keyword spotting on a Cortex-M4, with the weights in flash and memory that is sized by the model.
#![no_std]
#![no_main]

use cortex_m as _;
use defmt_semihosting as _;
use kernlet_core::{Config, Device, Result, Tables};
use kernlet_ops::int8::{Model, Network};
use kernlet_soft::{FixedPoint, NativeOnly, Options, Software};
use static_cell::ConstStaticCell;

type Backend = Software<NativeOnly<FixedPoint>>;

static MODEL: Model = kernlet_ops::include_model!("keywords");
static POOL: ConstStaticCell<[u32; MODEL.activation_bytes() / 4]> = ConstStaticCell::new([0; _]);
static SCRATCH: ConstStaticCell<[u32; MODEL.scratch_bytes() / 4]> = ConstStaticCell::new([0; _]);
/// Room for the activations and the weights, the model's kernels, and the slots of any one layer.
static TABLES: ConstStaticCell<Tables<Backend, 2, { MODEL.kernel_count() }, { MODEL.command_slots() }>> =
    ConstStaticCell::new(Tables::new());

fn run() -> Result<()> {
    let backend = Software::borrowing(NativeOnly::default(), POOL.take(), SCRATCH.take(), Options::new());
    let device = Device::new(backend, TABLES.take(), &Config::DEFAULT)?;
    let network = Network::load(&device, &MODEL)?;

    // A product has its microphone's features here, as `wake-word` has. These are a ramp.
    let features: [i8; 490] = core::array::from_fn(|n| 70 + (n % 23) as i8);
    network.feed_and_run(&device.encoder(), || device.write(network.input(0)?, &features))?;
    defmt::info!("scores: {}", *device.lease(network.output::<i8>(0)?)?);
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let outcome = run().inspect_err(|error| defmt::error!("{}", error));
    semihosting::process::exit(i32::from(outcome.is_err()))
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    semihosting::process::exit(101)
}
