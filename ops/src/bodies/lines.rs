//! The bodies of the ops along an axis.

use kernlet_cpu::lines::{self, Lines, Reduction};
use kernlet_soft::native::{Stop, Work};

use super::{Outcome, choice, operand, require, run, words};
use crate::lines::WIDTH;

/// The parameters that `crate::lines::Lines` gives a kernel.
struct Params {
    lines: Lines,
    /// Their number and length, if they are whole rows.
    rows: Option<[usize; 2]>,
    groups: usize,
    /// The kernel's own word.
    own: usize,
}

impl Params {
    fn of(work: &Work<'_>, slot: usize) -> Result<Self, Stop> {
        let [count, len, inner, lanes, parts, part_len] = words(work, slot)?;
        // Softmax has none.
        let own = words::<7>(work, slot).map_or(0, |words| words[6]);
        let lines = Lines::new(count, len, inner, part_len).ok_or(Stop::Decline)?;
        require(lines.segments() == parts && lanes.is_power_of_two() && lanes <= WIDTH)?;
        let rows = (inner == 1 && parts == 1).then_some([count, len]);
        Ok(Self { lines, rows, groups: (count * parts).div_ceil(WIDTH / lanes), own })
    }
}

pub(crate) fn reduce(work: &mut Work<'_>) -> Outcome {
    let (Params { lines, groups, own, .. }, x) = (Params::of(work, 2)?, work.input(0)?);
    let reduction = choice(own, &[Reduction::Sum, Reduction::Min, Reduction::Max])?;
    run(work, 1, groups, |y, worker| lines.reduce(reduction, x, y, worker))
}

pub(crate) fn argmax(work: &mut Work<'_>) -> Outcome {
    let (Params { lines, groups, own: candidates, .. }, x) = (Params::of(work, 3)?, work.input(0)?);
    if candidates == 0 {
        return run(work, 2, groups, |y, worker| lines.argmax(x, y, worker));
    }
    require(lines.segments() == 1)?;
    let candidates = work.input(1)?.get(..candidates.saturating_mul(lines.count())).ok_or(Stop::Decline)?;
    run(work, 2, groups, |y, worker| lines.best_of(x, candidates, y, worker))
}

pub(crate) fn prefix_sum(work: &mut Work<'_>) -> Outcome {
    scan(work, false)
}

pub(crate) fn prefix_sum_u32(work: &mut Work<'_>) -> Outcome {
    scan(work, true)
}

fn scan(work: &mut Work<'_>, wraps: bool) -> Outcome {
    let (Params { lines, groups, own: totals_only, .. }, x) = (Params::of(work, 3)?, operand(work, 0, 2)?);
    if totals_only == 0 {
        // SAFETY: this pass writes only `y`, and no other binding has these bytes.
        let totals = unsafe { &*work.output(1)?.as_ptr() };
        return run(work, 2, groups, |y, worker| lines.scan(wraps, x, totals, y, worker));
    }
    let y = work.output_in_place(2)?;
    // SAFETY: this pass writes only the totals, which do not overlap `y`.
    let x = x.unwrap_or_else(|| unsafe { &*y.as_ptr() });
    let sum = if wraps { Reduction::WrappingSum } else { Reduction::Sum };
    run(work, 1, groups, |totals, worker| lines.reduce(sum, x, totals, worker))
}

pub(crate) fn softmax(work: &mut Work<'_>) -> Outcome {
    let (Params { rows, groups, .. }, x) = (Params::of(work, 2)?, operand(work, 0, 1)?);
    run(work, 1, groups, |y, worker| lines::softmax(rows?, x, y, worker))
}

pub(crate) fn layer_norm(work: &mut Work<'_>) -> Outcome {
    let (Params { rows, groups, own: epsilon, .. }, x) = (Params::of(work, 4)?, operand(work, 0, 3)?);
    let ([rows, len], scale, shift) = (rows.ok_or(Stop::Decline)?, work.input(1)?, work.input(2)?);
    run(work, 3, groups, |y, worker| {
        lines::layer_norm(
            rows,
            f32::from_bits(epsilon as u32),
            x,
            [scale.get(..len)?, shift.get(..len)?],
            y,
            worker,
        )
    })
}
