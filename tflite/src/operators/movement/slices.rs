//! The operators that take a box out of a tensor, or put one in.

use super::*;
use crate::schema::StridedSliceOptions;

/// Where it begins may be computed at each run, if its sizes do not depend on that.
pub(super) fn slice(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, sizes) = (op.input(0)?, op.integers(2, "sizes")?);
    let rank = x.shape().len();
    ensure!(
        sizes.len() == rank && product(&op.input_shape(1)?) == rank,
        "it needs a start and a size for each of {rank} axes"
    );
    let is_fixed = op.is_constant(1)? || sizes.contains(&-1);
    let least = if is_fixed { op.sizes(1, "start")? } else { vec![0; rank] };
    let extent = |n: usize| {
        let (whole, start) = (x.shape()[n], least[n]);
        let extent = if sizes[n] == -1 { whole.saturating_sub(start) } else { size(sizes[n], "sizes")? };
        ensure!(start + extent <= whole, "{extent} elements from {start} pass the extent {whole}");
        Ok(extent)
    };
    let shape = (0..rank).map(extent).collect::<Result<Vec<_>>>()?;
    let starts = starts(op, 1, x.shape(), &shape)?;
    give_moved(op, x, &shape, |at, n| &at[n] + &starts[n])
}

pub(super) fn update(op: &mut Op<'_, '_>) -> Result<()> {
    let x = op.input(0)?;
    let Some(update) = op.optional_input(1)? else { return op.give(x) };
    let (whole, part) = (x.shape(), update.shape());
    ensure!(
        part.len() == whole.len() && part.iter().zip(whole).all(|(a, b)| a <= b),
        "the shape {part:?} does not fit in {whole:?}"
    );
    let starts = starts(op, 2, whole, part)?;
    op.give_map(whole, |at| {
        let inner: Vec<_> = at.iter().zip(starts).map(|(coordinate, start)| coordinate - start).collect();
        pads::is_inside(&inner, part).select(update.at(&inner), x.at(at))
    })
}

/// Where input `n` says that a box starts, moved as little as keeps it within the whole.
fn starts(op: &mut Op<'_, '_>, n: usize, whole: &[usize], part: &[usize]) -> Result<Vec<Expr>> {
    if whole.is_empty() {
        return Ok(Vec::new());
    }
    let starts = op.input_of(n, &[Element::I32, Element::I64])?;
    ensure!(starts.len() == whole.len(), "it needs a start for each of {} axes", whole.len());
    Ok((0..whole.len()).map(|n| starts.at_index(n).clamp(0, whole[n] - part[n])).collect())
}

/// How a strided slice reads one axis of its input.
struct Walk {
    start: i32,
    step: i32,
    /// The axis of the result that moves along it, unless it is dropped.
    driver: Option<usize>,
}

pub(super) fn strided(op: &mut Op<'_, '_>) -> Result<()> {
    let (x, options) = (op.input(0)?, op.options::<StridedSliceOptions>()?);
    let (begins, ends, steps) =
        (op.integers(1, "bounds")?, op.integers(2, "bounds")?, op.integers(3, "strides")?);
    let (count, rank) = (begins.len(), x.shape().len());
    ensure!(
        ends.len() == count && steps.len() == count && count < 32,
        "its begins, ends and strides differ in length"
    );
    let has = |mask: i32, n: usize| mask >> n & 1 == 1;
    let ellipses = (0..count).filter(|&n| has(options.ellipsis_mask, n)).count();
    let named = (0..count).filter(|&n| !has(options.ellipsis_mask | options.new_axis_mask, n)).count();
    ensure!(ellipses <= 1 && named <= rank, "it slices {named} of {rank} axes, with {ellipses} ellipses");

    let (mut shape, mut walks) = (Vec::new(), Vec::new());
    // One more entry stands for the axes that are left at the end.
    for n in 0..=count {
        if n == count || has(options.ellipsis_mask, n) {
            for _ in 0..if n == count { rank - walks.len() } else { rank - named } {
                shape.push(x.shape()[walks.len()]);
                walks.push(Walk { start: 0, step: 1, driver: Some(shape.len() - 1) });
            }
            continue;
        }
        if has(options.new_axis_mask, n) {
            shape.push(1);
            continue;
        }
        let (extent, step) =
            (x.shape()[walks.len()] as i64, steps[n].clamp(i32::MIN.into(), i32::MAX.into()));
        ensure!(step != 0, "a stride is 0");
        let (first, last) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
        let place = |index: i64| if index < 0 { index + extent } else { index };
        let bound = |index: i64| place(index).clamp(first.min(last), first.max(last));
        let start = if has(options.begin_mask, n) { first } else { bound(begins[n]) };
        if has(options.shrink_axis_mask, n) {
            ensure!((0..extent).contains(&start), "it takes element {} of {extent}", begins[n]);
            walks.push(Walk { start: start as i32, step: 0, driver: None });
            continue;
        }
        let end = if options.offset { ends[n].saturating_add(start) } else { ends[n] };
        let end = if has(options.end_mask, n) { last } else { bound(end) };
        shape.push((((end - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs()) as usize);
        walks.push(Walk { start: start as i32, step: step as i32, driver: Some(shape.len() - 1) });
    }
    give_moved(op, x, &shape, |at, n| {
        let Walk { start, step, driver } = walks[n];
        driver.map_or(start.into(), |driver| &at[driver] * step + start)
    })
}
