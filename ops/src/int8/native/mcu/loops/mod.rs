//! The inner loops of each kind of processor, and the choice among them.
//!
//! Every loop makes all the channels of its pixels, requantises them and saturates them to a byte.

#[cfg(arm_baseline)]
mod baseline;
#[cfg(arm_dsp)]
#[macro_use]
mod dsp;
#[cfg(arm_v8)]
mod helium;
#[cfg(riscv_mul)]
mod riscv;
#[cfg(any(arm_v8, not(arm_dsp)))]
mod scalar;

#[cfg(arm_dsp)]
pub(super) use self::dsp::conv::copy_rows;
#[cfg(not(arm_dsp))]
pub(super) use self::scalar::copy_rows;
use super::layer::{Layer, Stretch, requantise};

/// The instructions that a processor multiplies with. A value is only made of those that it has.
#[derive(Clone, Copy)]
pub(super) struct Loops(Kind);

#[derive(Clone, Copy)]
enum Kind {
    #[cfg(any(arm_v8, not(arm_dsp)))]
    Scalar,
    #[cfg(arm_dsp)]
    Dsp,
    #[cfg(arm_v8)]
    Helium,
}

/// Evaluates the expression for the kind of `loops`.
macro_rules! choose {
    ($loops:expr, scalar: $scalar:expr, dsp: $dsp:expr, helium: $helium:expr $(,)?) => {
        match $loops.0 {
            #[cfg(any(arm_v8, not(arm_dsp)))]
            Kind::Scalar => $scalar,
            #[cfg(arm_dsp)]
            Kind::Dsp => $dsp,
            #[cfg(arm_v8)]
            Kind::Helium => $helium,
        }
    };
}

impl Loops {
    #[inline(always)]
    pub(super) fn of_this_processor() -> Self {
        Self(core::cfg_select! {
            arm_v8 => { ask_processor() }
            arm_dsp => { Kind::Dsp }
            _ => { Kind::Scalar }
        })
    }

    #[cfg(arm_dsp)]
    #[inline(always)]
    pub(super) fn has_dsp(self) -> bool {
        choose!(self, scalar: false, dsp: true, helium: true)
    }

    /// Whether [`three_pixels`](Self::three_pixels) beats one at a time. Of the scalar cores only RISC-V has the registers.
    #[inline(always)]
    pub(super) fn takes_threes(self) -> bool {
        choose!(self, scalar: cfg!(riscv_mul), dsp: true, helium: false)
    }

    /// About how many instructions it takes for what the DSP extension does in so many.
    #[inline(always)]
    pub(super) fn cost(self, instructions: usize) -> usize {
        choose!(self, scalar: instructions.saturating_mul(if cfg!(riscv_mul) { 2 } else { 3 }), dsp: instructions, helium: instructions / 3)
    }

    /// Convolves one pixel.
    ///
    /// # Safety
    ///
    /// `x` has four bytes for each of the layer's steps, at any alignment. `y` has the channels of one pixel.
    #[inline(always)]
    pub(super) unsafe fn one_pixel(self, layer: &Layer<'_>, x: *const i8, y: *mut i8) {
        // SAFETY: the caller's promise, and the processor has these instructions.
        unsafe {
            choose!(
                self,
                scalar: scalar::one_pixel(layer, x, y),
                dsp: dsp::conv::one_pixel(layer, x, y),
                helium: helium::one_pixel(layer, x, y),
            );
        }
    }

    /// Lays out words of a window for [`three_pixels`](Self::three_pixels), in the first two of each six words of `to`.
    ///
    /// # Safety
    ///
    /// `words` is not 0. `from` has that many, at any alignment, and `to` has as many as are written.
    #[inline(always)]
    pub(super) unsafe fn widen(self, to: *mut u32, from: *const i8, words: usize) {
        // SAFETY: as in `one_pixel`.
        unsafe {
            choose!(
                self,
                scalar: scalar::spread(to, from, words),
                dsp: dsp::conv::widen(to, from, words),
                helium: dsp::conv::widen(to, from, words),
            );
        }
    }

    /// Convolves three pixels.
    ///
    /// # Safety
    ///
    /// `x` has six words for each of the layer's steps. `y` has the channels of three pixels.
    #[inline(always)]
    pub(super) unsafe fn three_pixels(self, layer: &Layer<'_>, x: *const u32, y: *mut i8) {
        // SAFETY: as in `one_pixel`.
        unsafe {
            choose!(
                self,
                scalar: scalar::three_pixels(layer, x, y),
                dsp: dsp::conv::three_pixels(layer, x, y),
                helium: dsp::conv::three_pixels(layer, x, y),
            );
        }
    }

    /// Filters each channel of some pixels by itself.
    ///
    /// # Safety
    ///
    /// Every tap of every pixel has four bytes for each quad, at any alignment. `y` has the channels of the pixels.
    #[inline(always)]
    pub(super) unsafe fn filter(self, layer: &Layer<'_>, x: *const i8, y: *mut i8, stretch: &Stretch) {
        // SAFETY: as in `one_pixel`.
        unsafe {
            choose!(
                self,
                scalar: scalar::filter(layer, x, y, stretch),
                dsp: dsp::depthwise::filter(layer, x, y, stretch),
                helium: helium::filter(layer, x, y, stretch),
            );
        }
    }

    /// Applies an activation. The loops only saturate, which is all that most models ask.
    #[cfg_attr(not(arm_dsp), allow(unused_mut, reason = "only the DSP extension takes whole words first"))]
    pub(super) fn clamp(self, mut y: &mut [i8], low: i32, high: i32) {
        if (low, high) == (-128, 127) {
            return;
        }
        #[cfg(arm_dsp)]
        if self.has_dsp() && y.len() >= 4 {
            let words;
            (words, y) = y.as_chunks_mut::<4>();
            let [lows, highs] = [low as u8, high as u8].map(|limit| u32::from(limit) * 0x0101_0101);
            // SAFETY: there is a word, and the processor has the instructions.
            unsafe { dsp::clamp(words.as_mut_ptr().cast(), words.len(), lows, highs) };
        }
        y.iter_mut().for_each(|byte| *byte = (*byte).max(low as i8).min(high as i8));
    }
}

/// Armv8-M leaves the DSP extension and Helium to the chip's maker. Only privileged code may ask for them.
#[cfg(arm_v8)]
fn ask_processor() -> Kind {
    const ID_ISAR3: usize = 0xe000_ed6c;
    const CPACR: usize = 0xe000_ed88;
    const MVFR1: usize = 0xe000_ef44;
    let (control, exception): (u32, u32);
    // SAFETY: any code may read these two registers.
    unsafe {
        core::arch::asm!("mrs {}, CONTROL", "mrs {}, IPSR", out(reg) control, out(reg) exception, options(nomem, nostack));
    }
    if control & 1 != 0 && exception == 0 {
        return Kind::Scalar;
    }
    // SAFETY: every such processor has these registers, the code is privileged, and a read changes nothing.
    let read = |address: usize| unsafe { core::ptr::with_exposed_provenance::<u32>(address).read_volatile() };
    // Helium needs the coprocessor to be turned on, as the start-up code of an `eabihf` target does.
    match (read(ID_ISAR3) >> 4 & 15, read(MVFR1) >> 8 & 15, read(CPACR) >> 20 & 1) {
        (3.., 1.., 1) => Kind::Helium,
        (3.., ..) => Kind::Dsp,
        _ => Kind::Scalar,
    }
}
