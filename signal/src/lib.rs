//! Spectra, filters and speech features as plain Rust, with no device, interpreter or heap.
//!
//! Each type takes `f32` or [`Fixed`](kernlet_core::Fixed) as its [`Sample`]. Its constructor is `const`, so a `static`
//! keeps its tables in flash, and a fixed-point image links no float routine.
//!
//! ```
//! use kernlet_core::Fixed;
//! use kernlet_signal::{Mel, Mfcc, checked};
//!
//! // Frames of 480 samples in an FFT of 512, with 40 bands and 10 coefficients.
//! static MFCC: Mfcc<Fixed, 512, 40, 10> = checked(Mfcc::new(480, Mel::new(16_000, 20.0, 4000.0)));
//!
//! let coefficients = MFCC.run(&[0; 480], &mut [Fixed::default(); 512])?;
//! assert!((coefficients[0].to_f64() - 1e-6f64.ln() * 40f64.sqrt()).abs() < 0.01);
//! # Ok::<(), kernlet_core::Error>(())
//! ```
#![no_std]

#[cfg(test)]
extern crate std;

/// Repeats `body` for each value, so that a loop is unrolled at any `opt-level`.
macro_rules! unrolled {
    ($name:ident in [$($value:literal),*] $body:block) => {
        $({
            let $name: usize = $value;
            $body
        })*
    };
}

mod biquad;
mod butterflies;
mod dct;
mod fft;
mod fir;
#[doc(hidden)]
pub mod math;
mod mel;
mod mfcc;
pub mod micro;
mod sample;
mod triangles;
mod window;

pub use biquad::Biquads;
pub use dct::Dct;
pub use fft::{Fft, RealFft};
pub use fir::Fir;
use kernlet_core::{Error, Result};
pub use mel::{Mel, MelBank};
#[doc(hidden)]
pub use mfcc::LOG_OFFSET;
pub use mfcc::Mfcc;
pub use sample::Sample;
pub use window::{Taper, Window};
#[doc(hidden)]
pub use {biquad::normalised_section, dct::dct_weight};

/// What a constructor made. In a `static` or a `const`, its error stops the build and says why.
///
/// # Panics
///
/// If it is given an error at run time.
pub const fn checked<T: Copy>(made: Result<T>) -> T {
    match made {
        Ok(table) => table,
        Err(Error::Operand(rule)) => panic!("{}", rule),
        Err(_) => panic!("a table could not be made"),
    }
}

/// The length of each complex number. In fixed point it is good to 13 bits.
pub fn magnitude<T: Sample>(spectrum: &[[T; 2]], lengths: &mut [T]) -> Result<()> {
    same_length(lengths.len(), spectrum.len())?;
    lengths.iter_mut().zip(spectrum).for_each(|(length, &[re, im])| *length = re.hypot(im));
    Ok(())
}

/// Replaces each value with the natural logarithm of its sum with `offset`.
///
/// In fixed point, a sum that is not positive gives the least number.
pub fn log<T: Sample>(values: &mut [T], offset: T) {
    values.iter_mut().for_each(|value| *value = value.log_of_sum(offset));
}

const fn same_length(given: usize, expected: usize) -> Result<()> {
    if given == expected { Ok(()) } else { Err(Error::LengthMismatch { given, expected }) }
}
