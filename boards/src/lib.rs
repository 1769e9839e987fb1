//! Connects Kernlet to embedded-hal: sensors, SPI flash, delays and watchdogs.
//!
//! | To | Call |
//! |---|---|
//! | Fill a tensor from a sensor | [`fill_from_spi`], [`fill_from_i2c`] |
//! | Load a kernel that the firmware was not built with | [`read_package`], from a [`SpiFlash`] or any NOR flash |
//! | Wait without a clock | [`wait_with_delay`] |
//! | Keep a watchdog fed | [`wait_in_slices`] |
//!
//! Nothing here allocates or panics. The `defmt` feature makes errors printable with defmt.
//!
//! ```
//! use embedded_hal::i2c::I2c;
//! use kernlet_boards::{ByteOrder, Error, fill_from_i2c, wait_in_slices};
//! use kernlet_core::{Bundle, Device, Tensor, backend::Backend};
//!
//! /// Empties an accelerometer's FIFO into `samples`, and runs the recorded `analysis` on it.
//! fn step<B: Backend, I: I2c>(
//!     device: &Device<B>,
//!     bus: &mut I,
//!     samples: Tensor<i16>,
//!     analysis: Bundle,
//!     feed_watchdog: impl FnMut(),
//! ) -> Result<(), Error<I::Error>> {
//!     fill_from_i2c(device, samples, bus, 0x68, &[0x74], ByteOrder::BigEndian)?;
//!     device.replay(analysis)?;
//!     Ok(wait_in_slices(device.submit(), feed_watchdog)?)
//! }
//! ```
#![no_std]

mod error;
mod flash;
mod sensor;
mod wait;

pub use error::Error;
pub use flash::{SpiFlash, SpiFlashError, read_package};
pub use sensor::{ByteOrder, fill_from_i2c, fill_from_spi};
pub use wait::{wait_in_slices, wait_with_delay};
