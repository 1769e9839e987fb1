//! The bodies of matrix products and convolutions. They pack their weights block by block, in scratch memory.

use kernlet_core::f16;
use kernlet_cpu::Window;
use kernlet_cpu::float::{Convolution, Floats, Results, Stage, Strided, Weights};
use kernlet_soft::native::{Stop, Work};

use super::{Outcome, choice, require, run, words};
use crate::lines::WIDTH;
use crate::matmul::TILE;

pub(crate) fn matmul_thin(work: &mut Work<'_>) -> Outcome {
    multiply(work, false, false)
}

pub(crate) fn matmul_thin_f16(work: &mut Work<'_>) -> Outcome {
    multiply(work, false, true)
}

pub(crate) fn matmul_tiled(work: &mut Work<'_>) -> Outcome {
    multiply(work, true, false)
}

pub(crate) fn matmul_tiled_f16(work: &mut Work<'_>) -> Outcome {
    multiply(work, true, true)
}

fn multiply(work: &mut Work<'_>, is_tiled: bool, is_half: bool) -> Outcome {
    let [matrices, m, n, k, strides @ .., activation, has_bias, lanes] = words::<13>(work, 4)?;
    let window = Window { batch: matrices as u32, ..Window::matrix(m as u32, k as u32, n as u32) };
    let [.., len] = window.lens().ok_or(Stop::Decline)?;
    require(is_tiled || lanes.is_power_of_two() && lanes <= WIDTH)?;
    let groups =
        if is_tiled { matrices * m.div_ceil(TILE) * n.div_ceil(TILE) } else { len.div_ceil(WIDTH / lanes) };
    let floats =
        |slot| if is_half { work.input(slot).map(Floats::F16) } else { work.input(slot).map(Floats::F32) };
    let operand = |slot: usize| {
        let [matrix, side, depth] = strides.as_chunks().0[slot];
        floats(slot).map(|elements| Strided { elements, matrix, side, depth })
    };
    let weights =
        Weights::Plain { filters: operand(1)?, bias: (has_bias != 0).then(|| floats(2)).transpose()? };
    let (x, product) = (operand(0)?, activated(window, activation)?);
    if is_half {
        run::<f16>(work, 3, groups, |y, worker| product.multiply(x, weights, &[], Results::F16(y), worker))
    } else {
        run(work, 3, groups, |y, worker| product.multiply(x, weights, &[], Results::F32(y), worker))
    }
}

pub(crate) fn conv2d(work: &mut Work<'_>) -> Outcome {
    let [pairs @ .., pixels, channels, results, activation, has_bias] = work.params::<[u32; 17]>(4)?;
    // The kernel's pairs are across, and then down.
    let [input, taps, result, stride, dilation, padding] =
        core::array::from_fn(|n| [pairs[2 * n + 1], pairs[2 * n]]);
    let batch = result[0].checked_mul(result[1]).and_then(|picture| pixels.checked_div(picture)).unwrap_or(0);
    let window =
        Window { batch, input, result, channels, results, groups: 1, taps, stride, dilation, padding };
    let [_, weights, _] = window.lens().ok_or(Stop::Decline)?;
    require(batch * result[0] * result[1] == pixels)?;
    let filters = Strided {
        elements: Floats::F32(work.input(1)?),
        matrix: 0,
        side: weights / results as usize,
        depth: 1,
    };
    let bias = (has_bias != 0).then(|| work.input(2).map(Floats::F32)).transpose()?;
    let (x, convolution) = (work.input(0)?, activated(window, activation as usize)?);
    run(work, 3, crate::conv::workgroups(pixels as usize, results as usize), |y, worker| {
        convolution.run(x, Weights::Plain { filters, bias }, &[], y, worker)
    })
}

/// With the [`Activation`](crate::Activation) of this number.
fn activated(window: Window, activation: usize) -> Result<Convolution, Stop> {
    let stages = [None, Some(Stage::max(0.0)), Some(Stage::GELU), Some(Stage::SIGMOID), Some(Stage::TANH)];
    choice(activation, &stages)?
        .into_iter()
        .try_fold(Convolution::new(window), Convolution::then)
        .ok_or(Stop::Decline)
}
