//! Which old pixels make a pixel of a resized picture.

use core::ops::Range;

use super::{Pixel, area, blend, grey, halve};
use crate::{Output, Worker};

/// The bits of a weight.
pub(super) const WEIGHT_BITS: i32 = 11;
/// The longest side, for which positions still fit 32 bits.
const MAX_SIDE: usize = 1 << 15;

/// How a pixel is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// Between the four pixels round its centre.
    Bilinear,
    /// The mean of all the pixels that it touches, of which there are at most 2^24.
    Area,
}

/// A change of size. Results are rounded to the nearest, and halves up.
#[derive(Clone, Copy, Debug)]
pub struct Resize {
    /// The old width and height.
    pub from: [usize; 2],
    /// The new width and height.
    pub to: [usize; 2],
    /// The bytes of a pixel.
    pub channels: usize,
    /// How a pixel is found.
    pub sampling: Sampling,
}

impl Resize {
    /// Makes `y` from `x`. It needs 64 KiB of scratch memory, or for a mean of many pixels 16 bytes for each in a row.
    pub fn run(&self, x: &[u8], y: Output<'_, u8>, worker: &mut Worker<'_>) -> Option<()> {
        let bytes = |[width, height]: [usize; 2]| {
            let fits = [width, height].iter().all(|side| (1..=MAX_SIDE).contains(side));
            fits.then(|| (width * height).checked_mul(self.channels))?
                .filter(|bytes| (1..=u32::MAX as usize).contains(bytes))
        };
        (bytes(self.from)? <= x.len() && bytes(self.to)? <= y.as_ptr().len()).then_some(())?;
        if self.from == self.to {
            return grey(Pixel::Luma, &x[..bytes(self.to)?], y, worker);
        }
        if self.from == self.to.map(|side| 2 * side) && self.channels <= halve::MAX_CHANNELS {
            return halve::run(self, x, y, worker);
        }
        if self.sampling == Sampling::Area {
            let [columns, rows] = self.axes().map(Axis::most_touched);
            if columns.max(rows) > 2 {
                return (columns * rows <= 1 << 24).then(|| area::run(self, x, y, worker))?;
            }
        }
        blend::run(self, x, y, worker)
    }

    /// Across, and down.
    pub(super) fn axes(&self) -> [Axis; 2] {
        [0, 1].map(|n| Axis { old: self.from[n] as u32, new: self.to[n] as u32, sampling: self.sampling })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Axis {
    old: u32,
    new: u32,
    sampling: Sampling,
}

/// Two old pixels, which are the same or neighbours, and the weight of the second.
#[derive(Clone, Copy)]
pub(super) struct Taps {
    pub(super) pixels: [usize; 2],
    pub(super) weight: i32,
}

impl Axis {
    pub(super) fn touched(self, pixel: usize) -> Range<usize> {
        let start = pixel as u32 * self.old;
        (start / self.new) as usize..(start + self.old).div_ceil(self.new) as usize
    }

    fn most_touched(self) -> usize {
        // A pixel starts at any multiple of the sides' common divisor, in units of 1 / `new` of an old one.
        let (mut divisor, mut rest) = (self.old, self.new);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (self.new - divisor + self.old).div_ceil(self.new) as usize
    }

    /// What makes a pixel. By area it must touch at most two, whose mean is a blend too.
    pub(super) fn taps(self, pixel: usize) -> Taps {
        let (near, weight) = match self.sampling {
            Sampling::Area => {
                let touched = self.touched(pixel);
                (touched.start, (touched.len() as u32 - 1) << (WEIGHT_BITS - 1))
            }
            Sampling::Bilinear => {
                let centre = ((2 * pixel as u32 + 1) * self.old).saturating_sub(self.new);
                let (near, past) = (centre / (2 * self.new), centre % (2 * self.new));
                (near as usize, ((past << WEIGHT_BITS) + self.new) / (2 * self.new))
            }
        };
        let far = (near + usize::from(weight > 0)).min(self.old as usize - 1);
        Taps { pixels: [near, far], weight: weight as i32 }
    }
}
