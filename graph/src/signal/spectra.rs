//! From frames of samples to their spectra, and on to cepstral coefficients.

use kernlet_signal::{LOG_OFFSET, Mel, Taper, dct_weight};

use super::bank::Bank;
use super::fft::Fft;
use super::{in_place_of_rows, levels, rows, table};
use crate::{Element, Expr, Graph, Reduction, Result, Value};

const FORWARD: Fft = Fft { element: Element::F32, is_inverse: false };

/// Multiplies each frame by a window.
pub fn window(graph: &mut Graph, x: Value, taper: Taper) -> Result<Value> {
    let (_, [_, len]) = rows(graph, x)?;
    let weights = table(graph, &[len], |n| taper.weight(n, len))?;
    graph.map(Element::F32, x.shape(), |at| x.at(at) * weights.at(at))
}

/// The unscaled spectra of `[.., length, 2]`. The length has no prime factor above 5.
pub fn fft(graph: &mut Graph, x: Value) -> Result<Value> {
    let signals = complex_rows(graph, x)?;
    FORWARD.of_complex(graph, signals)?.reshape(x.shape())
}

/// The signals that have these spectra.
pub fn inverse_fft(graph: &mut Graph, x: Value) -> Result<Value> {
    let spectra = complex_rows(graph, x)?;
    let signals = Fft { is_inverse: true, ..FORWARD }.of_complex(graph, spectra)?.reshape(x.shape())?;
    graph.map(Element::F32, x.shape(), |at| signals.at(at) / spectra.shape()[1] as f32)
}

/// From `[.., length]` to `[.., length / 2 + 1, 2]`. The length is even, and has no prime factor above 5.
pub fn real_fft(graph: &mut Graph, x: Value) -> Result<Value> {
    let (frames, [_, len]) = rows(graph, x)?;
    if len % 2 == 1 {
        return Err(graph.error(format!("a real FFT's length must be even, but is {len}")));
    }
    in_place_of_rows(FORWARD.of_real(graph, frames)?, x, &[len / 2 + 1, 2])
}

/// The length of each complex number.
pub fn magnitude(graph: &mut Graph, x: Value) -> Result<Value> {
    let numbers = complex_rows(graph, x)?.reshape(&[x.len() / 2, 2])?;
    let part = |at: &[Expr], part: i32| numbers.at(&[&at[0], &part.into()]);
    in_place_of_rows(
        graph.map(Element::F32, &[x.len() / 2], |at| levels::magnitude(part(at, 0), part(at, 1)))?,
        x,
        &[],
    )
}

/// Sums the magnitudes or the powers of a [`real_fft`]'s bins into bands.
pub fn mel_bank(graph: &mut Graph, x: Value, mel: Mel, bands: usize) -> Result<Value> {
    let (spectra, [count, bins]) = rows(graph, x)?;
    mel.check().map_err(|rule| graph.error(rule))?;
    let place =
        |bin| mel.place(bin, 2 * (bins - 1), bands).map(|(band, weights)| (band, weights.map(|w| w as f32)));
    let bank = Bank::new(graph, [bins, bands], place)?;
    let sums = graph.map(Element::F32, &[count, bands], |at| {
        Expr::reduce(Reduction::Sum, &[bank.width], |step| {
            let (bin, weight) = bank.at(&at[1], &step[0]);
            spectra.at(&[&at[0], &bin]) * weight
        })
    })?;
    in_place_of_rows(sums, x, &[bands])
}

/// The natural logarithm of each value's sum with `offset`.
pub fn log(graph: &mut Graph, x: Value, offset: f32) -> Result<Value> {
    graph.map(Element::F32, x.shape(), |at| (x.at(at) + offset).ln())
}

/// The first `count` coefficients of the orthonormal DCT-II.
pub fn dct(graph: &mut Graph, x: Value, count: usize) -> Result<Value> {
    let (numbers, [frames, len]) = rows(graph, x)?;
    if count > len {
        return Err(graph.error(format!("a DCT of {len} numbers has no {count} coefficients")));
    }
    let weights = table(graph, &[count, len], |n| dct_weight(n / len, n % len, len))?;
    let sums = graph.map(Element::F32, &[frames, count], |at| {
        Expr::reduce(Reduction::Sum, &[len], |n| numbers.at(&[&at[0], &n[0]]) * weights.at(&[&at[1], &n[0]]))
    })?;
    in_place_of_rows(sums, x, &[count])
}

/// The `count` coefficients of each frame of `I16` samples or of floats. The FFT is the least power of two that holds one.
pub fn mfcc(graph: &mut Graph, frames: Value, mel: Mel, bands: usize, count: usize) -> Result<Value> {
    let samples = match frames.element() {
        Element::I16 => graph.map(Element::F32, frames.shape(), |at| frames.at(at).to_f32() / 32_768.0)?,
        _ => frames,
    };
    let windowed = window(graph, samples, Taper::Hann)?;
    let (windowed, [rows, len]) = rows(graph, windowed)?;
    let padded = graph
        .map(Element::F32, &[rows, len.next_power_of_two()], |at| at[1].lt(len).select(windowed.at(at), 0))?;
    let spectra = real_fft(graph, padded)?;
    let magnitudes = magnitude(graph, spectra)?;
    let sums = mel_bank(graph, magnitudes, mel, bands)?;
    let logs = log(graph, sums, LOG_OFFSET as f32)?;
    in_place_of_rows(dct(graph, logs, count)?, frames, &[count])
}

/// As `[rows, length, 2]`.
fn complex_rows(graph: &Graph, x: Value) -> Result<Value> {
    match *x.shape() {
        [.., len, 2] if x.element().is_float() => x.reshape(&[x.len() / (2 * len), len, 2]),
        _ => Err(graph.error("a complex signal holds floats, in the shape [.., length, 2]")),
    }
}
