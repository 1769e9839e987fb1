//! Where samples come from: the converter on pad 0 or, since QEMU has no converter, a generator.

use kernlet_core::Fixed;
use nrf51_hal::gpio::p0::P0_03;
use nrf51_hal::gpio::{Floating, Input};
use nrf51_hal::pac::ADC;

type Pad = P0_03<Input<Floating>>;

#[cfg(feature = "hardware")]
pub(crate) struct Signal(nrf51_hal::Adc, Pad);

#[cfg(feature = "hardware")]
impl Signal {
    pub(crate) fn new(converter: ADC, pad: Pad) -> Self {
        Self(nrf51_hal::Adc::new(converter, nrf51_hal::adc::AdcConfig::default()), pad)
    }

    /// From -1 to 1 over the converter's 10 bits.
    pub(crate) fn sample(&mut self) -> Fixed {
        Fixed::from_bits((i32::from(self.0.read_channel(&self.1)) - 512) << 7)
    }
}

/// The number of the next sample.
#[cfg(not(feature = "hardware"))]
pub(crate) struct Signal(u32);

#[cfg(not(feature = "hardware"))]
impl Signal {
    pub(crate) fn new(_: ADC, _: Pad) -> Self {
        Self(0)
    }

    /// A 50 Hz square wave of 0.5 throughout, and a 125 Hz tone of 0.3 from block 20 to block 40.
    pub(crate) fn sample(&mut self) -> Fixed {
        const HUM: i32 = Fixed::<16>::from_f64(0.5).to_bits();
        const TONE: i32 = Fixed::<16>::from_f64(0.3).to_bits();
        let n = self.0 as usize;
        self.0 += 1;
        let tone = if (20..40).contains(&(n / crate::BLOCK)) { [0, TONE, 0, -TONE][n % 4] } else { 0 };
        Fixed::from_bits(tone + if n % 10 < 5 { HUM } else { -HUM })
    }
}
