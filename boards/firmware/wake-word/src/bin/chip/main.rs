//! Lights an LED for a second when it hears the wake word. A timer takes the samples, and an embassy task listens.
#![no_std]
#![no_main]

mod microphone;

use cortex_m::Peripherals;
use defmt_semihosting as _;
use embassy_executor::InterruptExecutor;
use embedded_hal::digital::{OutputPin, PinState};
use kernlet_core::Result;
use nrf51_hal::gpio::{Level, Output, Pin, PushPull, p0};
use nrf51_hal::pac::{self, Interrupt, interrupt};
use wake_word::Detector;

/// Its tasks run below the timer's interrupt, and the processor sleeps when they do.
static EXECUTOR: InterruptExecutor = InterruptExecutor::new();

async fn listen(led: &mut impl OutputPin) -> Result<()> {
    let (mut arena, mut scratch, mut block) = ([0; _], [0; _], [0; microphone::BLOCK]);
    let (mut detector, mut reported) = (Detector::new(&mut arena, &mut scratch)?, 0);
    while let Some(samples) = microphone::next_block(&mut block).await {
        detector.listen(samples, |time| defmt::info!("heard at {} ms", time)).await?;
        defmt::unwrap!(led.set_state(PinState::from(detector.is_awake())).ok(), "the LED's pin failed");
        // The first loss is reported at once, and then each further second of them.
        let lost = microphone::lost();
        if lost > reported {
            defmt::warn!("overrun: {} samples have been lost", lost);
            reported = lost.saturating_add(wake_word::RATE);
        }
    }
    defmt::info!("checksum: {}", detector.checksum());
    defmt::info!("samples lost: {}", microphone::lost());
    Ok(())
}

#[embassy_executor::task]
async fn listener(mut led: Pin<Output<PushPull>>) {
    let outcome = listen(&mut led).await.inspect_err(|error| defmt::error!("{}", error));
    semihosting::process::exit(i32::from(outcome.is_err()))
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let (mut core, chip) = defmt::unwrap!(Peripherals::take().zip(pac::Peripherals::take()));
    let led = p0::Parts::new(chip.GPIO).p0_13.into_push_pull_output(Level::Low).degrade();
    // SAFETY: no critical section here relies on priorities.
    unsafe { core.NVIC.set_priority(Interrupt::SWI0, u8::MAX) };
    microphone::start(core.SYST);
    EXECUTOR.start(Interrupt::SWI0).spawn(listener(led).expect("the task's first start"));
    loop {
        cortex_m::asm::wfi();
    }
}

#[interrupt]
fn SWI0() {
    // SAFETY: this is the interrupt that the executor was started on.
    unsafe { EXECUTOR.on_interrupt() }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    semihosting::process::exit(101)
}
