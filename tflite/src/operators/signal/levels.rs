//! The operators on the level of each channel of a filter bank: its noise, its gain and its logarithm.

use kernlet_graph::signal::levels::{GAINS, NoiseReduction};

use super::*;

/// Follows each channel's noise with a low-pass filter. It gives the signal less the noise, and the noise.
pub(super) fn subtract_noise(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, channels) = (op.input_of(0, &[Element::U32])?, positive_option(op, "num_channels")?);
    ensure!(
        x.shape() == [channels],
        "its input has the shape {:?}, but it has {channels} channels",
        x.shape()
    );
    let factor = |key: &str| op.custom_integer(key).map(|factor| factor as u32);
    let factors = |key: &str| Ok::<_, Fault>([factor(key)?, factor(&format!("alternate_{key}"))?]);
    let reduction = NoiseReduction {
        taken: factors("smoothing")?,
        kept: factors("one_minus_smoothing")?,
        floor: factor("min_signal_remaining")?,
        noise_bits: shift_option(op, "smoothing_bits", 32)?,
        factor_bits: shift_option(op, "spectral_subtraction_bits", 64)?,
        is_clamped: op.custom_integer("clamping")? != 0,
    };
    let before = op.zeroed_state(Element::U32, &[channels])?;
    let noise =
        op.graph().map(Element::U32, &[channels], |at| reduction.noise(&at[0], &x.at(at), &before.at(at)))?;
    op.update(before, noise)?;
    op.give_map(&[channels], |at| reduction.rest(&x.at(at), &noise.at(at)))?;
    op.give(noise)
}

/// Per-channel amplitude normalisation: a gain that depends on the noise, and then a curve that shrinks weak signals.
pub(super) fn control_gain(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, noise) = (op.input_of(0, &[Element::U32])?, op.input_of(1, &[Element::U32])?);
    let (gains, shift) = (op.input_of(2, &[Element::I16])?, shift_option(op, "snr_shift", 64)?);
    ensure!(
        x.shape() == noise.shape(),
        "its signal has the shape {:?}, but its noise {:?}",
        x.shape(),
        noise.shape()
    );
    ensure!(gains.len() >= GAINS, "its table has {} gains, but needs {GAINS}", gains.len());
    op.give_map(x.shape(), |at| arithmetic::with_gain(&x.at(at), &noise.at(at), gains, shift))
}

/// The natural logarithm times a scale, worked out with 16 fraction bits.
pub(super) fn logarithm(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input_of(0, &[Element::U32])?;
    let (shift, scale) =
        (shift_option(op, "input_correction_bits", 32)?, op.custom_integer("output_scale")? as u32);
    let excess = arithmetic::log_table(op.graph())?;
    op.give_map(x.shape(), |at| saturate_to_i16(arithmetic::logarithm(&(x.at(at) << shift), excess, scale)))
}
