//! The timer interrupt, which writes samples straight into leased tensors.

use core::cell::RefCell;

use cortex_m::peripheral::NVIC;
use critical_section::Mutex;
use examples::Backend;
use kernlet_core::{Fixed, Lease};
use nrf51_hal::pac::{Interrupt, TIMER0, interrupt};
use nrf51_hal::timer::{Periodic, Timer};

use crate::signal::Signal;

/// Samples a second. The kernel's `RATE` must agree.
const RATE: u32 = 500;

type Block = Lease<'static, Backend, Fixed>;

struct Sampler {
    timer: Timer<TIMER0, Periodic>,
    signal: Signal,
    /// The block that is being filled, and how many samples it has.
    filling: Block,
    len: usize,
    /// The other block is in one of these, or else it is being filtered.
    spare: Option<Block>,
    full: Option<Block>,
    lost: u32,
}

static SAMPLER: Mutex<RefCell<Option<Sampler>>> = Mutex::new(RefCell::new(None));

fn with<R>(action: impl FnOnce(&mut Sampler) -> R) -> Option<R> {
    critical_section::with(|section| SAMPLER.borrow_ref_mut(section).as_mut().map(action))
}

pub(crate) fn start(timer: TIMER0, signal: Signal, [filling, spare]: [Block; 2]) {
    let mut timer = Timer::periodic(timer);
    timer.enable_interrupt();
    timer.start(1_000_000 / RATE);
    let sampler = Sampler { timer, signal, filling, len: 0, spare: Some(spare), full: None, lost: 0 };
    critical_section::with(|section| SAMPLER.replace(section, Some(sampler)));
    // SAFETY: no critical section here relies on the interrupt's own mask.
    unsafe { NVIC::unmask(Interrupt::TIMER0) };
}

/// Sleeps until a block is full.
pub(crate) fn next_block() -> Block {
    loop {
        // A pending interrupt ends the sleep even while masked, so none is missed between the look and the sleep.
        let full = with(|sampler| {
            sampler.full.take().or_else(|| {
                cortex_m::asm::wfi();
                None
            })
        });
        if let Some(block) = full.flatten() {
            return block;
        }
    }
}

/// Hands over the block to be filled next.
pub(crate) fn lend(block: Block) {
    with(|sampler| sampler.spare = Some(block));
}

/// Samples that had nowhere to go, because filtering fell behind.
pub(crate) fn lost() -> u32 {
    with(|sampler| sampler.lost).unwrap_or(0)
}

#[interrupt]
fn TIMER0() {
    with(|sampler| {
        sampler.timer.reset_event();
        let sample = sampler.signal.sample();
        match sampler.filling.get_mut(sampler.len) {
            Some(place) => (*place, sampler.len) = (sample, sampler.len + 1),
            None => sampler.lost += 1,
        }
        if sampler.len == sampler.filling.len()
            && let Some(spare) = sampler.spare.take()
        {
            sampler.full = Some(core::mem::replace(&mut sampler.filling, spare));
            sampler.len = 0;
        }
    });
}
