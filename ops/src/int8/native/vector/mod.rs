//! The int8 bodies of hosts. Each hands its layer to a loop of `kernlet-cpu`, which reads the weights as they lie.

#[cfg(test)]
mod tests;

use bytemuck::cast_slice;
use kernlet_cpu::integer::{Add, Convolution, Element, Factor, Levels, Operand, Pad, Pool, Pooling};
use kernlet_cpu::{Output, Window, Worker};
use kernlet_soft::native::{Body, Stop, Work};

use super::dispatch::{Added, Windowed, require};
use crate::int8::params::{GROUP_BYTES, Scaling, WindowParams};

pub(super) const ADD: Body = Body::any(add);
pub(super) const AVERAGE_POOL: Body = Body::any(|work| pool(work, Pooling::AVERAGE));
pub(super) const CONV: Body = Body::any(|work| convolve(Windowed::conv(work)?, work, false));
pub(super) const DEPTHWISE: Body = Body::any(|work| convolve(Windowed::depthwise(work)?, work, true));
pub(super) const MAX_POOL: Body = Body::any(|work| pool(work, Pooling::MAX));
pub(super) const MEAN: Body = Body::any(mean);
pub(super) const PAD: Body = Body::any(pad);

fn convolve(
    Windowed { p, x, weights, .. }: Windowed<'_>,
    work: &mut Work<'_>,
    depthwise: bool,
) -> Result<(), Stop> {
    let convolution = Convolution {
        window: window(p, if depthwise { p.channels } else { 1 }),
        input: bytes(p.in_zero),
        filters: bytes(0),
        result: levels(p.out_zero, p.low, p.high),
    };
    run(work, 2, p.pixels * p.out_channels, |y, worker| {
        convolution.run_quads(cast_slice(x), (weights, depthwise), y, worker)
    })
}

fn pool(work: &mut Work<'_>, kind: Pooling) -> Result<(), Stop> {
    let Windowed { p, x, .. } = Windowed::pool(work)?;
    let (window, result) = (window(p, p.channels), levels(0, p.low, p.high));
    let pool = Pool {
        window,
        kind,
        input: Element::I8,
        bias: 0,
        factor: Factor { multiplier: 0, shift: 0 },
        result,
    };
    run(work, 1, p.pixels * p.channels, |y, worker| pool.run(cast_slice(x), y, worker))
}

/// Takes a mean over one run of axes that is not the last, as a pooling of one column.
fn mean(work: &mut Work<'_>) -> Result<(), Stop> {
    let ([kept, strides, summed, steps, [len, bias, multiplier, shift], [zero, ..]], x) =
        (work.params::<[[u32; 4]; 6]>(2)?, work.input(0)?);
    let ([channels, batch, 1, 1], [count, 1, 1, 1]) = (kept, summed) else { return Err(Stop::Decline) };
    let is_column = [strides[0], steps[0]] == [1, channels]
        && (batch == 1 || Some(strides[1]) == channels.checked_mul(count));
    require(is_column && Some(len) == channels.checked_mul(batch))?;
    let window = Window {
        batch,
        result: [1; 2],
        groups: channels,
        taps: [count, 1],
        ..Window::matrix(count, channels, channels)
    };
    let (factor, result) =
        (Factor { multiplier: multiplier as i32, shift: shift as i32 }, levels(zero as i32, -128, 127));
    let pool = Pool { window, kind: Pooling::SUM, input: Element::I8, bias: bias as i32, factor, result };
    run(work, 1, len, |y, worker| pool.run(x, y, worker))
}

fn pad(work: &mut Work<'_>) -> Result<(), Stop> {
    let ([result, before, input, [len, border, ..]], x) = (work.params::<[[u32; 4]; 4]>(2)?, work.input(0)?);
    require(result.into_iter().try_fold(1, u32::checked_mul) == Some(len))?;
    run(work, 1, len, |y, worker| Pad { result, before, input, border: border as u8 }.run(x, y, worker))
}

fn add(work: &mut Work<'_>) -> Result<(), Stop> {
    let Added { p, operands: [a, b], .. } = Added::new(work)?;
    let factor = |Scaling { multiplier, shift, .. }: Scaling| Factor { multiplier, shift };
    let add = Add {
        len: p.len,
        operands: p.operands.map(|operand| bytes(operand.zero)),
        factors: [p.operands[0], p.operands[1], p.result].map(factor),
        result: levels(p.result.zero, p.low, p.high),
    };
    run(work, 2, p.len, |y, worker| add.run(cast_slice(a), cast_slice(b), y, worker))
}

/// Runs a loop that makes `len` bytes of the binding in `slot`.
fn run(
    work: &mut Work<'_>,
    slot: usize,
    len: u32,
    make: impl FnOnce(Output<'_, u8>, &mut Worker<'_>) -> Option<()>,
) -> Result<(), Stop> {
    crate::bodies::run(work, slot, (len as usize).div_ceil(GROUP_BYTES), make)
}

fn window(p: &WindowParams, groups: u32) -> Window {
    Window {
        batch: p.pixels / (p.out_height * p.out_width),
        input: [p.height, p.width],
        result: [p.out_height, p.out_width],
        channels: p.channels,
        results: p.out_channels,
        groups,
        taps: [p.rows, p.columns],
        stride: [p.stride_y, p.stride_x],
        dilation: [p.dilation_y, p.dilation_x],
        padding: [p.top, p.left],
    }
}

fn bytes(zero: i32) -> Operand {
    Operand { element: Element::I8, zero }
}

fn levels(zero: i32, low: i32, high: i32) -> Levels {
    Levels { element: Element::I8, zero, low, high }
}
