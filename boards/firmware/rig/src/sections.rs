//! The critical section of a Cortex-M with one core, which the feature `sections` times.
#![allow(unsafe_code, reason = "masks interrupts")]

use cortex_m::interrupt;
use cortex_m::register::primask;

struct SingleCore;

critical_section::set_impl!(SingleCore);

// SAFETY: there is one core, and its interrupts are masked from the outermost `acquire` to its `release`.
unsafe impl critical_section::Impl for SingleCore {
    unsafe fn acquire() -> bool {
        let is_outermost = primask::read().is_active();
        interrupt::disable();
        #[cfg(feature = "sections")]
        if is_outermost {
            timing::start();
        }
        is_outermost
    }

    unsafe fn release(is_outermost: bool) {
        if is_outermost {
            #[cfg(feature = "sections")]
            timing::stop();
            // SAFETY: interrupts were on before the section.
            unsafe { interrupt::enable() };
        }
    }
}

#[cfg(feature = "sections")]
pub use timing::longest_section;

#[cfg(feature = "sections")]
mod timing {
    use core::sync::atomic::AtomicU32;
    use core::sync::atomic::Ordering::Relaxed;

    use crate::measure::timer;

    static STARTED: AtomicU32 = AtomicU32::new(0);
    static LONGEST: AtomicU32 = AtomicU32::new(0);

    pub(super) fn start() {
        STARTED.store(timer::ticks(), Relaxed);
    }

    pub(super) fn stop() {
        // One more tick makes it a bound, which no section is too short for.
        let ticks = (timer::ticks().wrapping_sub(STARTED.load(Relaxed)) & timer::TOP) + 1;
        LONGEST.store(ticks.max(LONGEST.load(Relaxed)), Relaxed);
    }

    /// Runs `work`, and gives a bound on the instructions of its longest critical section, or 0 if it has none.
    ///
    /// QEMU must take 64 ns for each instruction, so that the timer tells them apart.
    pub fn longest_section<R>(work: impl FnOnce() -> R) -> (R, u64) {
        timer::start();
        LONGEST.store(0, Relaxed);
        (work(), timer::instructions(LONGEST.load(Relaxed)).div_ceil(64))
    }
}
