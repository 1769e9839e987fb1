//! TFLite Micro's integer front end.

use kernlet_signal::micro::{Options, SMOOTHING_BITS, WEIGHT_BITS};

use super::bank::Bank;
use super::fft::Fft;
use super::levels::{self, NoiseReduction, wrap_to_i16};
use super::zeroed_state;
use crate::{Element, Expr, Graph, Reduction, Result, Value, Wide};

/// The features of one frame of `I16` samples, as `I32`, with TFLite Micro's bits on every backend.
///
/// The frame has [`Options::frame_len`] samples. The estimate of the noise goes on from run to run.
pub fn micro_frontend(graph: &mut Graph, frame: Value, options: &Options, channels: usize) -> Result<Value> {
    options.check(channels).map_err(|rule| graph.error(rule))?;
    if frame.element() != Element::I16 || frame.shape() != [options.frame_len()] {
        return Err(graph.error(format!("a frame is {} samples of I16", options.frame_len())));
    }
    let amplitudes = amplitudes(graph, frame, options, channels)?;
    let [even, odd, floor] = options.noise_factors();
    let reduction = NoiseReduction {
        taken: [even, odd],
        kept: [even, odd].map(|taken| (1 << SMOOTHING_BITS) - taken),
        floor,
        noise_bits: options.smoothing_bits as usize,
        factor_bits: SMOOTHING_BITS as usize,
        is_clamped: false,
    };
    let before = zeroed_state(graph, Element::U32, &[channels])?;
    let noise = graph
        .map(Element::U32, &[channels], |at| reduction.noise(&at[0], &amplitudes.at(at), &before.at(at)))?;
    graph.update(before, noise)?;
    let gains =
        options.enable_pcan.then(|| graph.constant_from(&[levels::GAINS], &options.gains())).transpose()?;
    let (excess, correction) = (levels::log_table(graph)?, options.correction_bits());
    graph.map(Element::I32, &[channels], |at| {
        let mut level = reduction.rest(&amplitudes.at(at), &noise.at(at));
        if let Some(gains) = gains {
            level = levels::with_gain(&level, &noise.at(at), gains, options.ratio_shift() as usize);
        }
        if let Some(bits) = options.log_scale_shift {
            level =
                levels::logarithm(&(level << correction.max(0) >> (-correction).max(0)), excess, 1 << bits)
                    .to_u32();
        }
        level.min(u32::from(u16::MAX)).to_i32()
    })
}

fn amplitudes(graph: &mut Graph, frame: Value, options: &Options, channels: usize) -> Result<Value> {
    let (len, padded) = (frame.len(), options.fft_len());
    let window =
        graph.constant_from(&[len], &(0..len).map(|n| options.window_weight(n)).collect::<Vec<_>>())?;
    let windowed =
        graph.map(Element::I16, &[len], |at| (frame.at(at) * window.at(at)) >> WEIGHT_BITS as usize)?;
    // The loudest sample is made to fill 15 bits. One of -32,768 does not count, since its negative wraps.
    let shift = graph.map(Element::I32, &[], |_| {
        let peak = Expr::reduce(Reduction::Max, &[len], |n| wrap_to_i16(windowed.at(n).abs()));
        peak.max(0).leading_zeros() - 17
    })?;
    let scaled = graph.map(Element::I16, &[1, padded], |at| {
        at[1].lt(len).select(windowed.at(at) << shift.at_index(0), 0)
    })?;
    let spectrum = Fft { element: Element::I16, is_inverse: false }.of_real(graph, scaled)?;
    let energies = graph.map(Element::U32, &[padded / 2], |at| {
        let [real, imaginary] = [0, 1].map(|part| spectrum.at_index(&at[0] * 2 + part));
        (&real * &real + &imaginary * &imaginary).to_u32()
    })?;
    let place = |bin| options.place(bin, channels).map(|(band, weights)| (band, weights.map(|w| w as i16)));
    let bank = Bank::new(graph, [padded / 2, channels], place)?;
    let sums = graph.map(Element::U32, &[channels, 2], |at| {
        let sum = Wide::sum(&[bank.width], |step| {
            let (bin, weight) = bank.at(&at[0], &step[0]);
            Wide { high: 0.into(), low: energies.at_index(bin) } * weight
        });
        at[1].eq(0).select(sum.low, sum.high.to_u32())
    })?;
    graph.map(Element::U32, &[channels], |at| {
        let [low, high] = [0, 1].map(|word| sums.at(&[&at[0], &word.into()]));
        levels::nearest_root(&Wide { high: high.to_i32(), low }) >> shift.at_index(0)
    })
}
