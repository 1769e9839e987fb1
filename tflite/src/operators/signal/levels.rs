//! The operators on the level of each channel of a filter bank: its noise, its gain and its logarithm.

use super::*;

/// Follows each channel's noise with a low-pass filter. It gives the signal less the noise, and the noise.
pub(super) fn subtract_noise(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, channels) = (op.input_of(0, &[Element::U32])?, positive_option(op, "num_channels")?);
    ensure!(
        x.shape() == [channels],
        "its input has the shape {:?}, but it has {channels} channels",
        x.shape()
    );
    let factor = |key: &str| op.custom_integer(key).map(|factor| Expr::from(factor as u32));
    let factors = |key: &str| Ok::<_, Fault>([factor(key)?, factor(&format!("alternate_{key}"))?]);
    let (taken, kept, floor) =
        (factors("smoothing")?, factors("one_minus_smoothing")?, factor("min_signal_remaining")?);
    let noise_bits = shift_option(op, "smoothing_bits", 32)?;
    let factor_bits = shift_option(op, "spectral_subtraction_bits", 64)?;
    let is_clamped = op.custom_integer("clamping")? != 0;

    let before = op.zeroed_state(Element::U32, &[channels])?;
    let noise = op.graph().map(Element::U32, &[channels], |at| {
        let [taken, kept] = [taken, kept].map(|[even, odd]| (&at[0] % 2).eq(0).select(even, odd));
        let signal = x.at(at) << noise_bits;
        let noise =
            (Wide::product(&signal, &taken) + Wide::product(&before.at(at), &kept)).shifted(factor_bits);
        if is_clamped { noise.min(signal) } else { noise }
    })?;
    op.update(before, noise)?;
    op.give_map(&[channels], |at| {
        let signal = x.at(at) << noise_bits;
        let rest = (&signal - noise.at(at).min(&signal)) >> noise_bits;
        rest.max(Wide::product(&x.at(at), &floor).shifted(factor_bits))
    })?;
    op.give(noise)
}

/// Per-channel amplitude normalisation: a gain that depends on the noise, and then a curve that shrinks weak signals.
pub(super) fn control_gain(op: &mut Op<'_, '_>) -> Result<()> {
    /// The fraction bits of the ratio of signal to noise, and of the result.
    const RATIO_BITS: i32 = 12;
    const RESULT_BITS: i32 = 6;
    const GAINS: usize = 125;
    let (x, noise) = (op.input_of(0, &[Element::U32])?, op.input_of(1, &[Element::U32])?);
    let (gains, shift) = (op.input_of(2, &[Element::I16])?, shift_option(op, "snr_shift", 64)?);
    ensure!(
        x.shape() == noise.shape(),
        "its signal has the shape {:?}, but its noise {:?}",
        x.shape(),
        noise.shape()
    );
    ensure!(gains.len() >= GAINS, "its table has {} gains, but needs {GAINS}", gains.len());
    op.give_map(x.shape(), |at| {
        // The table has the gains of 0 and 1, and then four entries for each octave, of which three are a parabola.
        let noise = noise.at(at);
        let (octave, fraction) = octave(&noise, 10);
        let [constant, linear, square] = [-2, -1, 0].map(|entry| gains.at_index(&octave * 4 + entry));
        let slope = ((square * &fraction) >> 5) + (linear << 5);
        let between = wrap_to_i16(constant + ((slope * fraction + (1 << 14)) >> 15));
        let gain = noise.lt(2).select(gains.at_index(noise.to_i32()), between);
        // The curve is x² / 4 below 2, and x - 1 from there.
        let ratio = Wide::product(&x.at(at), &gain.to_u32()).shifted(shift);
        let weak = (&ratio * &ratio) >> (2 + 2 * RATIO_BITS - RESULT_BITS);
        ratio.lt(2 << RATIO_BITS).select(weak, (&ratio >> (RATIO_BITS - RESULT_BITS)) - (1 << RESULT_BITS))
    })
}

/// The natural logarithm times a scale, worked out with 16 fraction bits.
pub(super) fn logarithm(op: &mut Op<'_, '_>) -> Result<()> {
    const ONE: f64 = 65_536.0;
    const SEGMENTS: i32 = 128;
    const SEGMENT: i32 = ONE as i32 / SEGMENTS;
    let x = op.input_of(0, &[Element::U32])?;
    let (shift, scale) =
        (shift_option(op, "input_correction_bits", 32)?, op.custom_integer("output_scale")? as u32);
    // How far log2(1 + f) lies above f.
    let fractions = (0..=SEGMENTS).map(|segment| f64::from(segment) / f64::from(SEGMENTS));
    let excess: Vec<_> = fractions.map(|f| (((1.0 + f).log2() - f) * ONE).round() as i16).collect();
    let excess = op.graph().constant_from(&[excess.len()], &excess)?;
    op.give_map(x.shape(), |at| {
        let x = x.at(at) << shift;
        let (octave, fraction) = octave(&x, 16);
        let [below, above] = [0, 1].map(|end| excess.at_index(&fraction / SEGMENT + end));
        // TFLite Micro divides this by one, and not by the width of a segment.
        let between = ((above - &below) * (&fraction % SEGMENT)) >> 16;
        let binary = ((octave << 16) + fraction + below + between).to_u32();
        let ln_2 = Expr::from((std::f64::consts::LN_2 * ONE).round() as u32);
        let natural = (Wide::product(&binary, &ln_2).shifted(15) + 1) >> 1;
        let scaled = ((natural * scale + (1 << 15)) >> 16).to_i32();
        x.gt(1).select(saturate_to_i16(scaled), 0)
    })
}

/// The place of a `u32`'s top bit, and the `bits` bits after it. Both are `i32`.
fn octave(x: &Expr, bits: i32) -> (Expr, Expr) {
    let zeros = x.leading_zeros();
    (Expr::from(31) - zeros.to_i32(), (((x << zeros) << 1) >> (32 - bits)).to_i32())
}
