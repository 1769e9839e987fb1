//! Greedy non-maximum suppression: keep the best box, drop those that overlap it, and go round again.

use kernlet_cpu::recipe::Loop;
use kernlet_cpu::suppression::{self, DROPPED};

use super::{check_numbers, key, meaning, real};
use crate::host::NativeStep;
use crate::passes::MAX_ITERATIONS;
use crate::{Element, Expr, Graph, Reduction, Result, UserKernel, Value};

/// The kernel's workgroup.
const INVOCATIONS: usize = 64;
/// The most workgroups along one axis.
const MAX_ROWS: usize = 65_535;
const MAX_CAPACITY: usize = 10_000;

/// Which boxes to keep.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Suppression {
    /// A box with a lower score is dropped.
    pub min_score: f32,
    /// So is one whose intersection over union with a better one is above this.
    pub max_overlap: f32,
    /// The most that are kept: 1 to 10,000.
    pub capacity: usize,
}

impl Suppression {
    /// With these fields.
    pub const fn new(min_score: f32, max_overlap: f32, capacity: usize) -> Self {
        Self { min_score, max_overlap, capacity }
    }
}

/// What [`suppress`] has kept, for each row of scores.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Kept {
    /// `[rows, capacity]` of `I32`: the numbers of the boxes from the best down, and then -1.
    pub boxes: Value,
    /// `[rows]` of `I32`: how many there are.
    pub count: Value,
    /// `[rows]` of `Bool`: whether more would have been kept, but for the capacity.
    pub has_overflowed: Value,
}

/// Adds non-maximum suppression. Among equal scores the first box wins.
///
/// `corners` is `[boxes, 4]`, with two opposite corners in either order. `scores` has one or more rows with a score for
/// each box, and each row is on its own. With `classes`, one for each box, only boxes of one class suppress each other.
pub fn suppress(
    graph: &mut Graph,
    corners: Value,
    scores: Value,
    classes: Option<Value>,
    rule: &Suppression,
) -> Result<Kept> {
    let operands =
        [("corners", corners), ("scores", scores)].into_iter().chain(classes.map(|x| ("classes", x)));
    operands.into_iter().try_for_each(|(what, x)| check_numbers(graph, what, x))?;
    let (count, Suppression { min_score, max_overlap, capacity }) = (corners.len() / 4, *rule);
    if corners.shape().last() != Some(&4)
        || scores.shape().last() != Some(&count)
        || classes.is_some_and(|x| x.len() != count)
    {
        let (corners, scores, classes) =
            (corners.shape(), scores.shape(), classes.map_or(count, |x| x.len()));
        return Err(graph.error(format!(
            "corners of shape {corners:?} do not suit scores of shape {scores:?} and {classes} classes"
        )));
    }
    let rows = scores.len() / count;
    if !(1..=MAX_CAPACITY).contains(&capacity)
        || rows > MAX_ROWS
        || min_score.is_nan()
        || max_overlap.is_nan()
    {
        return Err(graph.error(format!(
            "suppression takes limits that are numbers, a capacity of 1 to {MAX_CAPACITY} and at most {MAX_ROWS} rows, \
             not {rule:?} and {rows}"
        )));
    }
    let (corners, scores) = (corners.reshape(&[count, 4])?, scores.reshape(&[rows, count])?);
    let boxes = graph.map(Element::F32, &[count, 5], |at| {
        let [a, b] = [0, 2].map(|first| real(corners, &[&at[0], &(&at[1] % 2 + first)]));
        let class = classes.map_or(0.0.into(), |classes| classes.at_index(&at[0]).to_f32());
        at[1].lt(2).select(a.min(&b), at[1].lt(4).select(a.max(b), class))
    })?;
    let table = graph.map(Element::F32, &[1 + 5 * count], |at| {
        at[0].eq(0).select(max_overlap, boxes.at_index(&at[0] - 1))
    })?;

    // One more is sought than there is room for, to tell whether it overflows.
    let places = capacity + 1;
    let mut state = graph.map(Element::I32, &[rows, count + places], |at| {
        let own = meaning(scores, scores.at(at)).ge(min_score).select(key(scores, scores.at(at)), DROPPED);
        at[1].lt(count).select(own, -1)
    })?;
    let per_step = (MAX_ITERATIONS as usize / (count.div_ceil(INVOCATIONS) + 12)).saturating_sub(2).max(1);
    for first in (0..places.min(count)).step_by(per_step) {
        let [rows, boxes, places, first, end] =
            [rows, count, places, first, places.min(first + per_step)].map(|n| n as u32);
        let rounds = suppression::Suppression { rows, boxes, places, rounds: [first, end] };
        let arguments: Vec<u32> = bytemuck::cast_slice(&[rounds]).into();
        let kernel = UserKernel::new(include_str!("suppress.wgsl"), [rows, 1, 1]).params(&arguments);
        let (operands, scratch_bytes) = (vec![table.node, state.node], rounds.scratch_bytes());
        state = graph.kernel(&kernel, &[table, state], &[(Element::I32, state.shape())])?[0];
        let cost = if rows == 1 { 0 } else { state.len() as u64 };
        graph.offer_to_hosts(
            state,
            NativeStep { call: Loop::Suppression, arguments, operands, scratch_bytes, cost },
        );
    }
    let kept = |row: &Expr, place: &Expr| state.at(&[row, &(place + count)]);
    Ok(Kept {
        boxes: graph.map(Element::I32, &[rows, capacity], |at| kept(&at[0], &at[1]))?,
        count: graph.map(Element::I32, &[rows], |at| {
            Expr::reduce(Reduction::Sum, &[capacity], |n| kept(&at[0], &n[0]).ge(0).to_i32())
        })?,
        has_overflowed: graph.map(Element::Bool, &[rows], |at| kept(&at[0], &capacity.into()).ge(0))?,
    })
}
