//! Filters and Fourier transforms of signals.

mod bluestein;
mod butterflies;
mod complex;
mod fft;
mod fir;
#[cfg(test)]
mod tests;

pub use fft::Pass;
pub use fir::Fir;
