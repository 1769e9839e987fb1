//! Counts instructions and stack under QEMU, and hands the figures to the runner.
#![allow(unsafe_code, reason = "takes the timer, and reads the unused stack")]

use cortex_m::peripheral::syst::SystClkSource;

/// Tells the runner a figure, by the name that its table of budgets uses.
pub fn figure(name: &str, value: u64) {
    defmt::println!("{=str} = {=u64}", name, value);
}

/// Runs `work`, and counts the instructions that it executes, to within one tick of SysTick.
///
/// The runner's QEMU takes 1 ns for each instruction, so a tick is 62.5 of them at the micro:bit's 16 MHz and
/// 40 at the MPS2's 25 MHz. It panics if the 24-bit timer runs out, after 671 million on the MPS2.
pub fn instructions<R>(work: impl FnOnce() -> R) -> (R, u64) {
    const TOP: u32 = (1 << 24) - 1;
    const MEGAHERTZ: u64 = if cfg!(target_has_atomic = "32") { 25 } else { 16 };
    // SAFETY: measured images use SysTick nowhere else.
    let mut timer = unsafe { cortex_m::Peripherals::steal() }.SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(TOP);
    timer.clear_current();
    timer.enable_counter();
    let result = core::hint::black_box(work());
    let ticks = TOP.wrapping_sub(timer.cvr.read()).wrapping_add(1) & TOP;
    assert!(!timer.has_wrapped(), "too many instructions to count at once");
    timer.disable_counter();
    (result, u64::from(ticks) * 1000 / MEGAHERTZ)
}

/// The most bytes of stack that have been in use since reset, which painted all of it.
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
