//! The operators on signals: spectra, and TFLite Micro's audio front end.

mod filter_bank;
mod levels;
mod spectra;
mod streams;

use kernlet_graph::signal::levels::{self as arithmetic, saturate_to_i16};
use kernlet_graph::{Graph, Reduction};

use super::quantised::Wide;
use super::*;
use crate::schema::TensorType;

pub(super) const OPERATORS: &[Entry] = &[
    (Code::COMPLEX_ABS, |op| spectra::of_complex(op, arithmetic::magnitude)),
    (Code::IMAG, |op| spectra::of_complex(op, |_, imaginary| imaginary)),
    (Code::REAL, |op| spectra::of_complex(op, |real, _| real)),
    (Code::RFFT2D, spectra::rfft_2d),
];

pub(super) const CUSTOM: &[CustomEntry] = &[
    ("SignalDelay", streams::delay),
    ("SignalEnergy", spectra::energy),
    ("SignalFftAutoScale", spectra::auto_scale),
    ("SignalFilterBank", filter_bank::accumulate),
    ("SignalFilterBankLog", levels::logarithm),
    ("SignalFilterBankSpectralSubtraction", levels::subtract_noise),
    ("SignalFilterBankSquareRoot", filter_bank::square_root),
    ("SignalFramer", streams::framer),
    ("SignalIrfft", spectra::irfft),
    ("SignalOverlapAdd", streams::overlap_add),
    ("SignalPCAN", levels::control_gain),
    ("SignalRfft", spectra::rfft),
    ("SignalStacker", streams::stacker),
    ("SignalWindow", spectra::window),
];

/// Input `n`, which must be of a type that the graph holds in pairs.
fn pairs(op: &mut Op<'_, '_>, n: usize, needed: TensorType) -> Result<Value> {
    let declared = op.input_type(n)?;
    if declared == needed { op.stored_input(n) } else { unsupported(format!("on {declared}")) }
}

/// The tensor as rows along its last axis, and their length.
fn rows(x: Value) -> Result<(Value, usize)> {
    let Some(&length) = x.shape().last() else { return malformed("its input has no axes") };
    Ok((x.reshape(&[x.len() / length, length])?, length))
}

/// A shape with its last `count` axes replaced.
fn ending(shape: &[usize], count: usize, axes: &[usize]) -> Vec<usize> {
    [&shape[..shape.len() - count], axes].concat()
}

/// An option that is a size from 0.
fn size_option(op: &Op<'_, '_>, key: &str) -> Result<usize> {
    size(op.custom_integer(key)?, key)
}

/// An option that is a size from 1.
fn positive_option(op: &Op<'_, '_>, key: &str) -> Result<usize> {
    positive(op.custom_integer(key)?, key)
}

/// An option that shifts an integer of `bits` bits.
fn shift_option(op: &Op<'_, '_>, key: &str, bits: usize) -> Result<usize> {
    let count = size_option(op, key)?;
    ensure!(count < bits, "its {key} is {count}, but must be below {bits}");
    Ok(count)
}
