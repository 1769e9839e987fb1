//! The bodies that make each element from one element of each operand.

use kernlet_core::MAX_RANK;
use kernlet_cpu::elementwise::{self, Activation, Axis, Encoding, Operator};
use kernlet_soft::native::{Stop, Work};

use super::{Outcome, choice, operand, require, run, words};
use crate::transpose::SIDE;
use crate::{Activate, Arithmetic, Cast};

pub(crate) fn activate(work: &mut Work<'_>) -> Outcome {
    use Activation::{Gelu, Identity, Relu, Sigmoid, Tanh};
    let ([len, kind], x) = (words(work, 2)?, operand(work, 0, 1)?);
    let activation = choice(kind, &[Identity, Relu, Gelu, Sigmoid, Tanh])?;
    run(work, 1, len.div_ceil(Activate::GROUP_LEN), |y, worker| {
        elementwise::activate(activation, len, x, y, worker)
    })
}

pub(crate) fn arithmetic(work: &mut Work<'_>) -> Outcome {
    use Operator::{Add, Divide, Max, Min, Multiply, Subtract};
    // The binding ends with the last axis's last stride.
    let params = words::<{ 4 * MAX_RANK + 3 }>(work, 3)?;
    let [len, kind, outermost, ..] = params;
    let operator = choice(kind, &[Add, Subtract, Multiply, Divide, Min, Max])?;
    // A single element has no axis, and so an extent of 0.
    let axes: [Axis; MAX_RANK] = core::array::from_fn(|n| Axis {
        extent: if len == 1 { 1 } else { params[4 * n + 4] },
        strides: [params[4 * n + 5], params[4 * n + 6]],
    });
    let axes = axes.get(..=outermost).ok_or(Stop::Decline)?;
    require(axes.iter().try_fold(1, |len, axis| axis.extent.checked_mul(len)) == Some(len))?;
    let operands = [operand(work, 0, 2)?, operand(work, 1, 2)?];
    run(work, 2, len.div_ceil(Arithmetic::GROUP_LEN), |y, worker| {
        elementwise::arithmetic(operator, axes, operands, y, worker)
    })
}

pub(crate) fn cast(work: &mut Work<'_>) -> Outcome {
    let ([len, a, b, c, d, e, f, g, h], x) = (words(work, 2)?, work.input(0)?);
    let (from, to) = (encoding([a, b, c, d])?, encoding([e, f, g, h])?);
    let groups = len.div_ceil(Cast::GROUP_BYTES / to.size());
    run(work, 1, groups, |y, worker| elementwise::cast([from, to], len, x, y, worker))
}

/// From the widths of the whole, the sign, the exponent and the fraction.
fn encoding(widths: [usize; 4]) -> Result<Encoding, Stop> {
    Ok(match widths {
        [32, 1, 8, 23] => Encoding::F32,
        [16, 1, 5, 10] => Encoding::F16,
        [32, 1, 0, fraction @ ..32] => Encoding::Fixed(fraction as u8),
        [32, 0, 0, 0] => Encoding::U32,
        [16, 1, 0, 0] => Encoding::I16,
        [16, 0, 0, 0] => Encoding::U16,
        [8, 1, 0, 0] => Encoding::I8,
        [8, 0, 0, 0] => Encoding::U8,
        _ => return Err(Stop::Decline),
    })
}

pub(crate) fn transpose(work: &mut Work<'_>) -> Outcome {
    let (shape @ [matrices, rows, columns], x) = (words(work, 2)?, work.input(0)?);
    let groups = matrices.saturating_mul(rows.div_ceil(SIDE)).saturating_mul(columns.div_ceil(SIDE));
    run(work, 1, groups, |y, worker| kernlet_cpu::transpose(shape, x, y, worker))
}
