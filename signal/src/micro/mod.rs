//! TensorFlow Lite Micro's integer audio front end, bit for bit. Most small wake-word models are trained on its features.
//!
//! A frame goes through a window, a 16-bit FFT, a mel bank, noise reduction, gain control and a logarithm.
//!
//! ```
//! use kernlet_signal::checked;
//! use kernlet_signal::micro::{Frontend, Options, Tables};
//!
//! static TABLES: Tables<512, 40> = checked(Tables::new(&Options::DEFAULT));
//!
//! let (mut frontend, mut samples, mut frames) = (Frontend::new(&TABLES), &[0; 1600][..], 0);
//! while let Some(features) = frontend.next_frame(&mut samples) {
//!     assert_eq!(features, [0; 40]);
//!     frames += 1;
//! }
//! assert_eq!(frames, 8);
//! ```

mod fft;
mod levels;
mod options;

use kernlet_core::{Error, Result};

use self::fft::Twiddles;
use self::levels::Levels;
#[doc(hidden)]
pub use self::levels::{GAINS, LOG_EXCESS};
pub use self::options::Options;
#[doc(hidden)]
pub use self::options::{SMOOTHING_BITS, WEIGHT_BITS};
use crate::triangles::Triangles;

/// What never changes in a front end with an FFT of `N` and so many channels.
#[derive(Clone, Copy, Debug)]
pub struct Tables<const N: usize, const CHANNELS: usize> {
    frame: usize,
    step: usize,
    window: [i16; N],
    twiddles: Twiddles<N>,
    bank: Triangles<u16, N, CHANNELS>,
    levels: Levels,
}

impl<const N: usize, const CHANNELS: usize> Tables<N, CHANNELS> {
    /// `N` is the least power of two that holds a frame: 512 for 30 ms at 16 kHz.
    pub const fn new(options: &Options) -> Result<Self> {
        if let Err(error) = options.check(CHANNELS) {
            return Err(error);
        }
        if options.fft_len() != N {
            return Err(Error::Operand("the FFT's length must be the least power of two that holds a frame"));
        }
        let (mut window, mut bank, mut n) = ([0; N], Triangles::empty(0), 0);
        while n < options.frame_len() {
            window[n] = options.window_weight(n);
            if let Some((rising, weights)) = options.place(n, CHANNELS) {
                bank.push(n, rising, weights);
            }
            n += 1;
        }
        let (frame, step) = (options.frame_len(), options.step_len());
        Ok(Self { frame, step, window, twiddles: Twiddles::new(), bank, levels: Levels::new(options) })
    }
}

/// Turns a stream of samples into frames of features. It takes `2 × N` bytes of the stack for each frame.
#[derive(Clone, Debug)]
pub struct Frontend<'a, const N: usize, const CHANNELS: usize> {
    tables: &'a Tables<N, CHANNELS>,
    samples: [i16; N],
    len: usize,
    noise: [u32; CHANNELS],
}

impl<'a, const N: usize, const CHANNELS: usize> Frontend<'a, N, CHANNELS> {
    /// At the start of a stream.
    pub const fn new(tables: &'a Tables<N, CHANNELS>) -> Self {
        Self { tables, samples: [0; N], len: 0, noise: [0; CHANNELS] }
    }

    /// Takes samples from the front of `samples` until a frame is whole, and gives its features.
    ///
    /// `None` says that it has taken them all, and needs more.
    pub fn next_frame(&mut self, samples: &mut &[i16]) -> Option<[u16; CHANNELS]> {
        let frame = self.samples.get_mut(..self.tables.frame)?;
        for place in frame.get_mut(self.len..)? {
            *place = *samples.split_off_first()?;
            self.len += 1;
        }
        let features = self.features();
        let (step, end) = (self.tables.step.min(N), self.tables.frame.min(N));
        if step <= end {
            self.samples.copy_within(step..end, 0);
        }
        self.len -= self.tables.step;
        Some(features)
    }

    fn features(&mut self) -> [u16; CHANNELS] {
        let Tables { window, twiddles, bank, levels, .. } = self.tables;
        let windowed =
            |n: usize| ((i32::from(self.samples[n % N]) * i32::from(window[n % N])) >> WEIGHT_BITS) as i16;
        // The loudest sample is made to fill 15 bits. One of -32,768 does not count, since its negative wraps.
        let peak = (0..N).fold(0, |peak, n| windowed(n).wrapping_abs().max(peak));
        let shift = peak.leading_zeros() - 1;
        let (mut spectrum, mut features) = ([0; N], [0; CHANNELS]);
        let bins = spectrum.as_chunks_mut().0;
        twiddles.transform(|n| windowed(n) << shift, bins);
        let energy = |&[re, im]: &[i16; 2]| i32::from(re).pow(2) as u32 + i32::from(im).pow(2) as u32;
        let add = |sum: u64, energy: u32, weight: u16| {
            let weight = u32::from(weight);
            sum + (u64::from((energy >> 16) * weight) << 16) + u64::from((energy & 0xffff) * weight)
        };
        bank.sums(bins, energy, add, |channel, sum| {
            let amplitude = levels::nearest_root(sum) >> shift;
            features[channel % CHANNELS] =
                levels.feature(channel, amplitude, &mut self.noise[channel % CHANNELS]);
        });
        features
    }
}
