//! From a channel's energy to its feature: the root, noise reduction, gain control and the logarithm.

use core::f64::consts::LN_2;

use super::{Options, SMOOTHING_BITS};
use crate::math::{ln, nearest};

/// The entries of a table of gains.
pub const GAINS: usize = 125;

/// How far `log2(1 + f)` lies above `f`, with 16 fraction bits, at each 128th from 0 to 1.
pub static LOG_EXCESS: [i16; 129] = {
    let (mut table, mut n) = ([0; _], 0);
    while n < table.len() {
        let fraction = n as f64 / 128.0;
        table[n] = nearest((ln(1.0 + fraction) / LN_2 - fraction) * 65_536.0) as i16;
        n += 1;
    }
    table
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Levels {
    noise_bits: u32,
    smoothing: [u32; 2],
    least_share: u32,
    gains: Option<[i16; GAINS]>,
    ratio_shift: u32,
    correction_bits: i32,
    log_bits: Option<u32>,
}

impl Levels {
    pub(super) const fn new(options: &Options) -> Self {
        let [even, odd, least_share] = options.noise_factors();
        Self {
            noise_bits: options.smoothing_bits,
            smoothing: [even, odd],
            least_share,
            gains: if options.enable_pcan { Some(options.gains()) } else { None },
            ratio_shift: options.ratio_shift() as u32,
            correction_bits: options.correction_bits(),
            log_bits: options.log_scale_shift,
        }
    }

    /// It also updates the channel's estimate of its noise.
    pub(super) fn feature(&self, channel: usize, amplitude: u32, noise: &mut u32) -> u16 {
        let product = |a: u32, b: u32| u64::from(a) * u64::from(b);
        let (signal, smoothing) = (amplitude << self.noise_bits, self.smoothing[channel % 2]);
        let mixed = product(signal, smoothing) + product(*noise, (1 << SMOOTHING_BITS) - smoothing);
        *noise = (mixed >> SMOOTHING_BITS) as u32;
        let least = (product(amplitude, self.least_share) >> SMOOTHING_BITS) as u32;
        let mut level = (signal.saturating_sub(*noise) >> self.noise_bits).max(least);
        if let Some(gains) = &self.gains {
            level = shrunk((product(level, gain(gains, *noise) as u32) >> self.ratio_shift) as u32);
        }
        if let Some(bits) = self.log_bits {
            level = logarithm(level << self.correction_bits.max(0) >> (-self.correction_bits).max(0), bits);
        }
        level.min(u16::MAX.into()) as u16
    }
}

/// Rounding never takes a root past half as many words as its square has.
pub(super) fn nearest_root(square: u64) -> u32 {
    let root = square.isqrt();
    let rounds_up = square - root * root > root && root != 0xffff;
    (root as u32).saturating_add(rounds_up.into())
}

/// The place of a positive number's top bit, and the `bits` bits after it.
fn octave(x: u32, bits: u32) -> (usize, i32) {
    let zeros = (x | 1).leading_zeros();
    (31 - zeros as usize, (x << zeros << 1 >> (32 - bits)) as i32)
}

fn gain(gains: &[i16; GAINS], noise: u32) -> i16 {
    let (octave, fraction) = octave(noise, 10);
    match gains.get((4 * octave).wrapping_sub(2)..) {
        Some(&[constant, linear, square, ..]) => {
            let slope = ((i32::from(square) * fraction) >> 5) + (i32::from(linear) << 5);
            constant.wrapping_add(((slope * fraction + (1 << 14)) >> 15) as i16)
        }
        _ => gains[noise as usize % 2],
    }
}

/// `x² / 4` below 2 and `x - 1` from there, from 12 fraction bits to 6.
fn shrunk(ratio: u32) -> u32 {
    if ratio < 2 << 12 { (ratio * ratio) >> 20 } else { (ratio >> 6) - (1 << 6) }
}

fn logarithm(x: u32, fraction_bits: u32) -> u32 {
    let (octave, fraction) = octave(x, 16);
    let Some(&[below, above, ..]) = LOG_EXCESS.get(fraction as usize >> 9..).filter(|_| x > 1) else {
        return 0;
    };
    // TFLite Micro divides this by one, and not by the width of a segment.
    let between = (i32::from(above - below) * (fraction % 512)) >> 16;
    let binary = ((octave as i32) << 16) + fraction + i32::from(below) + between;
    let natural = ((i64::from(binary) * const { nearest(LN_2 * 65_536.0) } + (1 << 15)) >> 16) as u32;
    (natural << fraction_bits).wrapping_add(1 << 15) >> 16
}
