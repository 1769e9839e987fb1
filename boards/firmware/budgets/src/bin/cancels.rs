//! A handler cancels the queue, or frees a tensor, between any two steps of the main program's calls.
//!
//! Each read must then give the right values or an error.
#![no_std]
#![no_main]

use core::cell::Cell;

use cortex_m::peripheral::syst::SystClkSource;
use critical_section::Mutex;
use kernlet_core::{Device, Error, Fixed, Grid, Params, Result, Tensor};
use kernlet_soft::{FixedPoint, NativeOnly, Software};

type Engine = NativeOnly<FixedPoint>;

rig::device!(Engine, pool: 256, scratch: 0, tables: [4, 1, 16]);
rig::main!(run);

/// The handler comes this many ticks into a round at most, which is later than a round ends.
const TICKS: u32 = 600;

/// The device, and a tensor to free in place of cancelling.
type Order = (&'static Device<Software<Engine>>, Option<Tensor<Fixed>>);

static ORDER: Mutex<Cell<Option<Order>>> = Mutex::new(Cell::new(None));

#[cortex_m_rt::exception]
fn SysTick() {
    match critical_section::with(|section| ORDER.borrow(section).take()) {
        Some((device, Some(tensor))) => _ = device.free(tensor),
        Some((device, None)) => device.cancel(),
        None => {}
    }
}

fn run() -> Result<bool> {
    let (device, mut counts) = (open()?, [0; 3]);
    let Some(mut timer) = cortex_m::Peripherals::take().map(|core| core.SYST) else { return Ok(false) };
    timer.set_clock_source(SystClkSource::Core);
    timer.enable_interrupt();
    let scale = device.load(&budgets::kernels::native_scale()?)?;
    for round in 2..2 * TICKS {
        let value = Fixed::from_bits(round as i32);
        let (input, output, mut values) = (device.tensor_from(&[value; 4])?, device.tensor([4])?, [value; 4]);
        device.finish()?;
        let order = (device, (round % 2 == 0).then_some(input));
        critical_section::with(|section| ORDER.borrow(section).set(Some(order)));
        timer.set_reload(round / 2 + 2);
        timer.clear_current();
        timer.enable_counter();
        let outcome = device.run(scale, (input, output, Params(3.0f32)), Grid::cover(4));
        let outcome = outcome.and_then(|()| device.read(output, &mut values));
        timer.disable_counter();
        match outcome {
            Ok(()) if values == [Fixed::from_bits(3 * round as i32); 4] => counts[0] += 1,
            Ok(()) => return Ok(false),
            Err(Error::Cancelled | Error::Poisoned) => counts[1] += 1,
            Err(Error::StaleHandle(_)) => counts[2] += 1,
            Err(error) => return Err(error),
        }
        _ = device.free(input);
        device.free(output)?;
    }
    for (name, count) in ["right", "cancelled", "stale"].into_iter().zip(counts) {
        rig::figure(name, count);
    }
    Ok(!counts.contains(&0))
}
