//! Counts instructions and stack under QEMU, and hands the figures to the runner.
#![allow(unsafe_code, reason = "takes the timer, and reads the unused stack")]

/// Tells the runner a figure, by the name that its table of budgets uses.
pub fn figure(name: &str, value: u64) {
    defmt::println!("{=str} = {=u64}", name, value);
}

/// Runs `work`, and counts the instructions that it executes, to within one tick of the timer.
pub fn instructions<R>(work: impl FnOnce() -> R) -> (R, u64) {
    let before = timer::start();
    let result = core::hint::black_box(work());
    let ticks = timer::ticks().wrapping_sub(before);
    #[cfg(target_arch = "arm")]
    assert!(!timer::has_run_out(), "too many instructions to count at once");
    (result, timer::instructions(ticks))
}

/// SysTick. The runner's QEMU takes 1 ns for each instruction, so a tick is 31 to 63 of them.
#[cfg(target_arch = "arm")]
pub(crate) mod timer {
    use cortex_m::Peripherals;
    use cortex_m::peripheral::SYST;
    use cortex_m::peripheral::syst::SystClkSource;

    pub(crate) const TOP: u32 = (1 << 24) - 1;

    fn peripherals() -> Peripherals {
        // SAFETY: measured images use SysTick nowhere else.
        unsafe { Peripherals::steal() }
    }

    /// Gives what [`ticks`] now does.
    pub(crate) fn start() -> u32 {
        let mut timer = peripherals().SYST;
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(TOP);
        timer.clear_current();
        timer.enable_counter();
        0
    }

    pub(crate) fn ticks() -> u32 {
        SYST::get_current().wrapping_neg() & TOP
    }

    /// Whether the processor has the DSP extension. Armv6-M cannot be asked.
    #[cfg(target_abi = "eabihf")]
    pub fn has_dsp() -> bool {
        peripherals().CPUID.isar[3].read() >> 4 & 15 >= 3
    }

    pub(crate) fn has_run_out() -> bool {
        peripherals().SYST.has_wrapped()
    }

    pub(crate) fn instructions(ticks: u32) -> u64 {
        // The processors' boards run at 16, 20, 32 and 25 MHz.
        let quarters = match peripherals().CPUID.base.read() >> 4 & 0xfff {
            0xc20 => 250,
            0xd21 => 200,
            0xd22 => 125,
            _ => 160,
        };
        u64::from(ticks * quarters / 4)
    }
}

/// The counter of retired instructions.
#[cfg(target_arch = "riscv32")]
mod timer {
    pub(super) use ticks as start;

    pub(super) fn ticks() -> u32 {
        riscv::register::minstret::read() as u32
    }

    pub(super) fn instructions(ticks: u32) -> u64 {
        ticks.into()
    }
}

/// The most bytes of stack that have been in use since reset, which painted all of it.
#[cfg(target_arch = "arm")]
pub fn stack_depth() -> u64 {
    unsafe extern "C" {
        static _stack_start: u32;
        static _stack_end: u32;
    }
    let (top, bottom) = ((&raw const _stack_start).addr(), (&raw const _stack_end).addr());
    // SAFETY: the address is an aligned word of the stack, and the search stops below the frames in use.
    let read = |address| unsafe { core::ptr::with_exposed_provenance::<u32>(address).read_volatile() };
    let deepest = (bottom..top).step_by(4).find(|&address| read(address) != cortex_m_rt::STACK_PAINT_VALUE);
    (top - deepest.unwrap_or(top)) as u64
}
