//! The settings of the integer front end, and the numbers that follow from them.
//!
//! Those are computed in `f32`, a step at a time as TFLite Micro computes them, since its roundings show in the features.

use core::f32::consts::TAU;

use kernlet_core::{Error, Result};

use crate::Mel;
use crate::math::{cos_turns, ln_1p, nearest, pow};

/// The fraction bits of the window's weights and of the bank's.
pub const WEIGHT_BITS: u32 = 12;
/// Those of the factors of noise reduction.
pub const SMOOTHING_BITS: u32 = 14;

/// The settings of TFLite Micro's `FrontendConfig`. Start from [`Options::DEFAULT`], and change its fields.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The sample rate, and the frequencies that the channels cover.
    pub mel: Mel,
    /// The length of a frame, in milliseconds.
    pub frame_ms: u32,
    /// The time from one frame to the next.
    pub step_ms: u32,
    /// The fraction bits of each channel's estimate of its noise.
    pub smoothing_bits: u32,
    /// How much of a frame goes into that estimate, in even channels and in odd ones.
    pub smoothing: [f32; 2],
    /// The share of a channel that is left at least, once its noise is taken away.
    pub min_signal_remaining: f32,
    /// Whether each channel gets a gain that falls as its noise rises.
    pub enable_pcan: bool,
    /// That gain is `(noise + offset) ^ -strength`.
    pub pcan_strength: f32,
    /// What is added to the noise.
    pub pcan_offset: f32,
    /// The fraction bits of the gain.
    pub gain_bits: u32,
    /// The fraction bits of a feature, which is a natural logarithm. `None` leaves the logarithm out.
    pub log_scale_shift: Option<u32>,
}

impl Options {
    /// What `micro_speech` and microWakeWord's models are trained with, at 16 kHz. The former takes every other frame.
    pub const DEFAULT: Self = Self {
        mel: Mel::new(16_000, 125.0, 7500.0),
        frame_ms: 30,
        step_ms: 10,
        smoothing_bits: 10,
        smoothing: [0.025, 0.06],
        min_signal_remaining: 0.05,
        enable_pcan: true,
        pcan_strength: 0.95,
        pcan_offset: 80.0,
        gain_bits: 21,
        log_scale_shift: Some(6),
    };

    /// The samples in a frame.
    pub const fn frame_len(&self) -> usize {
        self.samples(self.frame_ms)
    }

    /// The samples from one frame to the next.
    pub const fn step_len(&self) -> usize {
        self.samples(self.step_ms)
    }

    const fn samples(&self, milliseconds: u32) -> usize {
        let samples = milliseconds as u64 * self.mel.sample_rate as u64 / 1000;
        if samples < 1 << 30 { samples as usize } else { 1 << 30 }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// For the front end's two forms: the one here, and the nodes of a graph.
#[doc(hidden)]
impl Options {
    pub const fn check(&self, channels: usize) -> Result<()> {
        const fn is_share(x: f32) -> bool {
            x >= 0.0 && x <= 1.0
        }
        let [even, odd] = self.smoothing;
        let rule = if self.frame_len() <= 4 || self.frame_len() > 1 << 15 {
            "a frame has from 5 to 32,768 samples"
        } else if self.step_len() == 0 || self.step_len() > self.frame_len() {
            "a step has from one sample to a whole frame"
        } else if let Err(error) = self.mel.check() {
            return Err(error);
        } else if channels == 0 || self.side(self.fft_len() / 2, channels).is_some() {
            "the front end needs a channel, and its channels must end below half the sample rate"
        } else if !(is_share(even) && is_share(odd) && is_share(self.min_signal_remaining)) {
            "the factors of noise reduction must be from 0 to 1"
        } else if self.smoothing_bits > 24 || matches!(self.log_scale_shift, Some(12..)) {
            "`smoothing_bits` is at most 24, and `log_scale_shift` at most 11"
        } else if self.enable_pcan
            && !(is_share(self.pcan_strength) && self.pcan_offset.is_normal() && self.pcan_offset > 0.0)
        {
            "`pcan_strength` must be from 0 to 1, and `pcan_offset` positive"
        } else if self.enable_pcan && (self.gain_bits > 31 || self.ratio_shift() < 0 || self.noise_bits() < 0)
        {
            "`gain_bits` is at most 31, and neither it nor `smoothing_bits` may be too small for the frame"
        } else {
            return Ok(());
        };
        Err(Error::Operand(rule))
    }

    pub const fn fft_len(&self) -> usize {
        self.frame_len().next_power_of_two()
    }

    /// The bits by which an amplitude falls short, since the FFT divides by its length and the bank's weights are scaled.
    pub const fn correction_bits(&self) -> i32 {
        self.fft_len().ilog2() as i32 - WEIGHT_BITS as i32 / 2
    }

    /// From the product of an amplitude and its gain to a ratio with 12 fraction bits.
    pub const fn ratio_shift(&self) -> i32 {
        self.gain_bits as i32 - self.correction_bits() - 12
    }

    const fn noise_bits(&self) -> i32 {
        self.smoothing_bits as i32 - self.correction_bits()
    }

    /// The smoothing of even channels and of odd ones, and the share that remains.
    pub const fn noise_factors(&self) -> [u32; 3] {
        let ([even, odd], one) = (self.smoothing, (1 << SMOOTHING_BITS) as f32);
        [(even * one) as u32, (odd * one) as u32, (self.min_signal_remaining * one) as u32]
    }

    /// A Hann window that is sampled between the usual places.
    pub const fn window_weight(&self, index: usize) -> i16 {
        let angle = TAU / self.frame_len() as f32 * (index as f32 + 0.5);
        weight(0.5 - 0.5 * cos_turns(angle as f64 / core::f64::consts::TAU) as f32) as i16
    }

    /// The triangle that rises over a bin, and the rising and the falling weight.
    pub const fn place(&self, bin: usize, channels: usize) -> Option<(usize, [u16; 2])> {
        match self.side(bin, channels) {
            Some((rising, fall)) if bin < self.fft_len() / 2 => {
                Some((rising, [weight(1.0 - fall), weight(fall)]))
            }
            _ => None,
        }
    }

    const fn side(&self, bin: usize, channels: usize) -> Option<(usize, f32)> {
        let bin_hertz = 0.5 * self.mel.sample_rate as f32 / (self.fft_len() / 2) as f32;
        let (own, low) = (mel(bin as f32 * bin_hertz), mel(self.mel.low));
        let spacing = (mel(self.mel.high) - low) / (channels + 1) as f32;
        let (mut foot, mut rising) = (low, 0);
        while rising <= channels && bin >= (1.5 + self.mel.low / bin_hertz) as usize {
            let peak = low + spacing * (rising + 1) as f32;
            if own <= peak {
                return Some((rising, (peak - own) / (peak - foot)));
            }
            (foot, rising) = (peak, rising + 1);
        }
        None
    }

    /// The gains for a noise of 0 and of 1, and then for each octave the three terms of a parabola and a spare entry.
    pub const fn gains(&self) -> [i16; super::GAINS] {
        let (mut gains, mut octave) = ([0; _], 1);
        (gains[0], gains[1]) = (self.gain(0) as i16, self.gain(1) as i16);
        while octave < 32 {
            let noise = 1u32 << octave;
            let (start, middle, end) =
                (self.gain(noise), self.gain(noise + noise / 2), self.gain(noise.saturating_mul(2)));
            let linear = 4 * (middle - start) - (end - start);
            (gains[4 * octave - 2], gains[4 * octave - 1]) = (start as i16, linear as i16);
            gains[4 * octave] = (end - start - linear) as i16;
            octave += 1;
        }
        gains
    }

    const fn gain(&self, noise: u32) -> i32 {
        let base = noise as f32 / 1u32.wrapping_shl(self.noise_bits() as u32) as f32 + self.pcan_offset;
        let gain =
            1u32.wrapping_shl(self.gain_bits) as f32 * pow(base as f64, -self.pcan_strength as f64) as f32;
        (gain + 0.5) as i16 as i32
    }
}

const fn mel(hertz: f32) -> f32 {
    1127.0 * ln_1p(hertz / 700.0)
}

const fn weight(share: f32) -> u16 {
    nearest((share * (1 << WEIGHT_BITS) as f32 + 0.5) as f64 - 0.5) as u16
}
