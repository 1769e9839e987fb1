//! A tone detector: lights an LED while it hears 125 Hz, whatever the mains hum.
//!
//! A timer interrupt samples into one tensor while a kernel filters the other.
#![no_std]
#![no_main]

mod sampler;
mod signal;

use embedded_hal::digital::{OutputPin, PinState};
use examples::{Device, kernels};
use kernlet_boards::wait_in_slices;
use kernlet_core::{Change, Fixed, Grid, Result};
use nrf51_hal::gpio::{Level, p0};
use nrf51_hal::pac::{Peripherals, TIMER0};

use crate::signal::Signal;

/// Samples in a block: 32 ms.
const BLOCK: usize = 16;
/// The emulator's signal ends after so many blocks.
const BLOCKS: u32 = if cfg!(feature = "hardware") { u32::MAX } else { 60 };
/// The LED goes on above one level and off below the other, so that it does not flicker.
const ON: Fixed = Fixed::from_f64(0.2);
const OFF: Fixed = Fixed::from_f64(0.1);

fn detect(device: &'static Device, timer: TIMER0, signal: Signal, led: &mut impl OutputPin) -> Result<()> {
    let resonators = device.load(&kernels::resonators()?)?;
    let blocks = [device.tensor::<Fixed>([BLOCK])?, device.tensor([BLOCK])?];
    let (bands, levels) = (device.tensor::<Fixed>([3, 2])?, device.tensor::<Fixed>([3])?);
    let filter =
        device.record(|commands| commands.run(resonators, (blocks[0], bands, levels), Grid::groups(1)))?;

    sampler::start(timer, signal, [device.lease(blocks[0])?, device.lease(blocks[1])?]);
    let mut lit = false;
    for (number, &block) in (0..BLOCKS).zip(blocks.iter().cycle()) {
        // Dropping the lease gives the tensor back to the device.
        drop(sampler::next_block());
        device.replay_with(filter, &[Change::tensor(blocks[0], block)])?;
        wait_in_slices(device.submit(), || { /* A product feeds its watchdog here. */ })?;
        sampler::lend(device.lease(block)?);

        let mut level = [Fixed::default(); 3];
        device.read(levels, &mut level)?;
        if lit != (level[1] > if lit { OFF } else { ON }) {
            lit = !lit;
            defmt::unwrap!(led.set_state(PinState::from(lit)).ok(), "the LED's pin failed");
            let percent = level.map(|level| (level.to_bits() * 100) >> 16);
            defmt::info!(
                "LED {=str} at block {}: levels {}%",
                if lit { "on" } else { "off" },
                number,
                percent
            );
        }
    }
    defmt::info!("samples lost: {}", sampler::lost());
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let chip = Peripherals::take().expect("nothing else has taken the chip");
    let pins = p0::Parts::new(chip.GPIO);
    // The top left LED is between row 1 and column 1.
    let _column = pins.p0_04.into_push_pull_output(Level::Low);
    let mut row = pins.p0_13.into_push_pull_output(Level::Low);
    let signal = Signal::new(chip.ADC, pins.p0_03.into_floating_input());
    examples::exit(examples::open().and_then(|device| detect(device, chip.TIMER0, signal, &mut row)))
}
