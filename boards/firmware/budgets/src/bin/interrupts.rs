//! A handler uses the device at ever different moments of the main program's calls, on a core with no
//! compare-and-swap. If it could meet the lock held, the program would never end.
#![no_std]
#![no_main]

use core::cell::Cell;

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;
use critical_section::Mutex;
use kernlet_core::{Device, Error, Grid, Kernel, Params, Result, Tensor};
use kernlet_soft::{FixedPoint, Software};

rig::device!(FixedPoint, pool: 256, scratch: 512, tables: [4, 1, 16]);
rig::main!(run);

const ROUNDS: u32 = 500;

/// What the handler works on, and how many of its steps were done and put off.
#[derive(Clone, Copy)]
struct Chore {
    device: &'static Device<Software<FixedPoint>>,
    scale: Kernel,
    tensors: (Tensor<f32>, Tensor<f32>),
    done: u32,
    put_off: u32,
}

static CHORE: Mutex<Cell<Option<Chore>>> = Mutex::new(Cell::new(None));

impl Chore {
    /// Writes, dispatches or reads, in turn, with the calls that never wait.
    fn step(&self) -> Result<()> {
        let Self { device, scale, tensors: (input, output), done, .. } = *self;
        match done % 3 {
            0 => device.try_write(input, &[whole(done / 3); 4]),
            1 => device.encoder().non_blocking().run(scale, (input, output, Params(2.0f32)), Grid::cover(4)),
            _ => {
                let mut values = [0.0; 4];
                device.try_read(output, &mut values)?;
                assert!(values.map(f32::to_bits) == [whole(done / 3 * 2).to_bits(); 4]);
                Ok(())
            }
        }
    }
}

/// A whole number as a float, without a float routine.
fn whole(number: u32) -> f32 {
    let format = kernlet_soft::fixed::Format::Q16_16;
    f32::from_bits(format.to_f32_bits(format.from_u32(number)))
}

#[cortex_m_rt::exception]
fn SysTick() {
    let Some(mut chore) = critical_section::with(|section| CHORE.borrow(section).get()) else { return };
    match chore.step() {
        Ok(()) => chore.done += 1,
        Err(Error::WouldBlock | Error::Full { .. }) => chore.put_off += 1,
        Err(error) => rig::exit(Err(error)),
    }
    critical_section::with(|section| CHORE.borrow(section).set(Some(chore)));
}

fn start(mut timer: SYST) -> SYST {
    timer.set_clock_source(SystClkSource::Core);
    // About 13,000 instructions: a prime number of ticks, so that it drifts through the main loop.
    timer.set_reload(211 - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
    timer
}

fn run() -> Result<bool> {
    let device = open()?;
    let scale = device.load(&budgets::kernels::scale()?)?;
    let pair = || Ok::<_, Error>((device.tensor::<f32>([4])?, device.tensor::<f32>([4])?));
    let (chore, (input, output)) = (Chore { device, scale, tensors: pair()?, done: 0, put_off: 0 }, pair()?);
    critical_section::with(|section| CHORE.borrow(section).set(Some(chore)));
    let Some(mut timer) = cortex_m::Peripherals::take().map(|core| start(core.SYST)) else {
        return Ok(false);
    };
    let (mut values, mut right) = ([0.0; 4], true);
    for round in 0..ROUNDS {
        device.write(input, &[whole(round); 4])?;
        device.run(scale, (input, output, Params(3.0f32)), Grid::cover(4))?;
        device.read(output, &mut values)?;
        right &= values.map(f32::to_bits) == [whole(3 * round).to_bits(); 4];
    }
    timer.disable_counter();
    let Chore { done, put_off, .. } =
        critical_section::with(|section| CHORE.borrow(section).get()).unwrap_or(chore);
    rig::figure("done", done.into());
    rig::figure("put off", put_off.into());
    Ok(right && done > ROUNDS / 5 && put_off > 0)
}
