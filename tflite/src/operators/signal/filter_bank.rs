//! Sums a spectrum's energies into channels of 64 bits, and takes those back to amplitudes.

use super::*;

/// Each channel is a triangle over two bands of bins: "unweights" weigh its own band, and weights the next.
pub(super) fn accumulate(op: &mut Op<'_, '_>) -> Result<()> {
    let (energies, channels) = (op.input_of(0, &[Element::U32])?, positive_option(op, "num_channels")?);
    let mut table = |n| op.input_of(n, &[Element::I16]);
    let [weights, unweights, first_bins, first_weights, widths] =
        [table(1)?, table(2)?, table(3)?, table(4)?, table(5)?];
    let bands = [op.sizes(3, "bands")?, op.sizes(4, "bands")?, op.sizes(5, "bands")?];
    ensure!(
        bands.iter().all(|table| table.len() > channels),
        "its {channels} channels need {} bands",
        channels + 1
    );
    let mut widest = 1;
    for band in 0..=channels {
        let [bin, weight, width] = bands.each_ref().map(|table| table[band]);
        let fits = bin + width <= energies.len() && weight + width <= weights.len().min(unweights.len());
        ensure!(fits || width == 0, "band {band} runs past its spectrum or its weights");
        widest = widest.max(width);
    }
    op.give_map(&[channels, 2], |at| {
        let sum = Wide::sum(&[2, widest], |place| {
            let (band, step) = (&at[0] + &place[0], &place[1]);
            let index = first_weights.at_index(&band) + step;
            let weight = place[0].eq(0).select(unweights.at_index(&index), weights.at_index(&index));
            let weight = step.lt(widths.at_index(&band)).select(weight, 0);
            Wide { high: 0.into(), low: energies.at_index(first_bins.at_index(band) + step) } * weight
        });
        at[1].eq(0).select(sum.low, sum.high.to_u32())
    })
}

/// The nearest root, shifted right by the second input.
pub(super) fn square_root(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, shift) = (pairs(op, 0, TensorType::UINT64)?, op.input_of(1, &[Element::I32])?);
    op.give_map(&ending(x.shape(), 1, &[]), |at| {
        let [low, high] = [0, 1].map(|word| x.at(&[at, &[word.into()]].concat()));
        arithmetic::nearest_root(&Wide { high: high.to_i32(), low }) >> shift.at_index(0)
    })
}
