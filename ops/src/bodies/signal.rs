//! The bodies of the ops on signals and pictures.

use kernlet_cpu::picture::{self, Pixel, Resize, Sampling};
use kernlet_cpu::signal::{Fir, Pass};
use kernlet_soft::native::{Stop, Work};

use super::{Outcome, choice, require, run, words};
use crate::camera::GROUP_BYTES;
use crate::signal::{WIDTH, step};

pub(crate) fn fir(work: &mut Work<'_>) -> Outcome {
    let ([outputs, len, history, count], x, taps) = (words(work, 3)?, work.input(0)?, work.input(1)?);
    let fir = Fir { rows: quotient(outputs, len)?, len, history };
    run(work, 2, outputs.div_ceil(WIDTH), |y, worker| fir.run(x, taps.get(..count)?, y, worker))
}

pub(crate) fn fft(work: &mut Work<'_>) -> Outcome {
    let ([numbers, len, done, radix, high, low, inverse], x) = (words(work, 2)?, work.input(0)?);
    let span = done.saturating_mul(radix);
    require(span > 1 && step(span) == [high, low])?;
    let pass = Pass { signals: quotient(numbers, len)?, len, done, radix, inverse: inverse != 0 };
    run(work, 1, numbers.div_ceil(WIDTH), |y, worker| pass.run(x, y, worker))
}

pub(crate) fn grey(work: &mut Work<'_>) -> Outcome {
    let ([words, size], frame) = (words(work, 2)?, work.input::<u8>(0)?);
    let pixel = choice(size.wrapping_sub(1), &[Pixel::Luma, Pixel::LumaChroma, Pixel::Rgb])?;
    // The frame may lack the pixels that pad the last word.
    let pixels = words.saturating_mul(4).min(frame.len() / size);
    require(pixels.div_ceil(4) == words)?;
    run(work, 1, pixels.div_ceil(GROUP_BYTES), |y, worker| {
        picture::grey(pixel, &frame[..pixels * size], y, worker)
    })
}

pub(crate) fn resize(work: &mut Work<'_>) -> Outcome {
    let ([old_width, old_height, width, height, channels, area], x) = (words(work, 2)?, work.input(0)?);
    let sampling = choice(area, &[Sampling::Bilinear, Sampling::Area])?;
    let resize = Resize { from: [old_width, old_height], to: [width, height], channels, sampling };
    let groups = width.saturating_mul(height).saturating_mul(channels).div_ceil(GROUP_BYTES);
    run(work, 1, groups, |y, worker| resize.run(x, y, worker))
}

/// Declines a division that leaves a remainder.
fn quotient(whole: usize, part: usize) -> Result<usize, Stop> {
    whole.checked_div(part).filter(|count| count * part == whole).ok_or(Stop::Decline)
}
