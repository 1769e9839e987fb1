//! The timer's interrupt, which puts one sample at a time in a ring. Under QEMU a file stands in for the converter.

use core::cell::RefCell;

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;
use critical_section::Mutex;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::signal::Signal;
use heapless::Deque;
use semihosting::fs::File;
use semihosting::io::Read;

/// The samples that the task takes at once: 10 ms.
pub(crate) const BLOCK: usize = 160;
const CLOCK: u32 = 16_000_000;

struct Microphone {
    /// `None` once it has ended.
    source: Option<File>,
    /// It covers the time of an inference.
    ring: Deque<i16, { 3 * BLOCK }>,
    lost: u32,
}

static MICROPHONE: Mutex<RefCell<Microphone>> =
    Mutex::new(RefCell::new(Microphone { source: None, ring: Deque::new(), lost: 0 }));
static READY: Signal<CriticalSectionRawMutex, ()> = Signal::new();

fn with<R>(action: impl FnOnce(&mut Microphone) -> R) -> R {
    critical_section::with(|section| action(&mut MICROPHONE.borrow_ref_mut(section)))
}

pub(crate) fn start(mut timer: SYST) {
    let source = File::open(c"target/wake-word/speech.raw").expect("`prepare` has made the speech");
    with(|microphone| microphone.source = Some(source));
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CLOCK / wake_word::RATE - 1);
    timer.enable_interrupt();
    timer.enable_counter();
}

/// Waits for a block of samples. The last may be short, and after it there is none.
pub(crate) async fn next_block(block: &mut [i16; BLOCK]) -> Option<&[i16]> {
    while with(|microphone| microphone.ring.len() < BLOCK && microphone.source.is_some()) {
        READY.wait().await;
    }
    // Interrupts are masked for one sample at a time.
    let samples = core::iter::from_fn(|| with(|microphone| microphone.ring.pop_front()));
    let len = block.iter_mut().zip(samples).map(|(place, sample)| *place = sample).count();
    (len > 0).then_some(&block[..len])
}

/// Samples that had nowhere to go, because the task fell behind.
pub(crate) fn lost() -> u32 {
    with(|microphone| microphone.lost)
}

#[cortex_m_rt::exception]
fn SysTick() {
    with(|microphone| {
        let mut bytes = [0; 2];
        if microphone.source.as_mut().is_none_or(|source| source.read_exact(&mut bytes).is_err()) {
            microphone.source = None;
        } else if microphone.ring.push_back(i16::from_le_bytes(bytes)).is_err() {
            microphone.lost = microphone.lost.saturating_add(1);
        }
        if microphone.ring.len() == BLOCK || microphone.source.is_none() {
            READY.signal(());
        }
    });
}
