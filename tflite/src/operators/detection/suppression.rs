//! The operators of non-maximum suppression, in rounds of maps: their limits are tensors, and the soft one changes scores.

use super::*;

/// The score of a box that is out of the running.
pub(super) const DROPPED: f32 = f32::NEG_INFINITY;
/// Each round is three steps of the program.
const MAX_ROUNDS: usize = 2000;

/// What each class has kept, from the best down, as `[classes, rounds]`.
pub(super) struct Kept {
    pub(super) boxes: Value,
    /// [`DROPPED`] once a class has run out of boxes.
    pub(super) scores: Value,
}

/// `corners` is `[boxes, 4]` and `scores` is `[classes, boxes]`. Each class is on its own.
///
/// `rescore` takes a box's score and its intersection over union with the box just kept, and gives its next score.
fn suppress(
    graph: &mut Graph,
    corners: Value,
    mut scores: Value,
    rounds: usize,
    rescore: impl Fn(Expr, Expr) -> Expr,
) -> Result<Kept> {
    let (classes, count) = (scores.shape()[0], scores.shape()[1]);
    let rounds = rounds.min(count);
    if rounds > MAX_ROUNDS {
        return unsupported(format!("that keeps more than {MAX_ROUNDS} boxes"));
    }
    let shape = [classes, rounds];
    let mut kept = Kept {
        boxes: graph.map(Element::I32, &shape, |_| 0.into())?,
        scores: graph.map(Element::F32, &shape, |_| DROPPED.into())?,
    };
    for round in 0..rounds {
        let top = graph.map(Element::F32, &[classes, 1], |at| {
            Expr::reduce(Reduction::Max, &[count], |n| scores.at(&[&at[0], &n[0]]))
        })?;
        let best = graph.map(Element::I32, &[classes, 1], |at| {
            Expr::reduce(Reduction::Min, &[count], |n| {
                scores.at(&[&at[0], &n[0]]).eq(top.at(at)).select(&n[0], count)
            })
        })?;
        for (list, next) in [(&mut kept.boxes, best), (&mut kept.scores, top)] {
            *list =
                graph.map(next.element(), &shape, |at| at[1].eq(round).select(next.at(at), list.at(at)))?;
        }
        scores = graph.map(Element::F32, &[classes, count], |at| {
            let (score, best) = (scores.at(at), best.at(at));
            let is_running = score.gt(DROPPED) & at[1].ne(&best);
            is_running.select(rescore(score, intersection_over_union(corners, &at[1], &best)), DROPPED)
        })?;
    }
    Ok(kept)
}

/// A box is two opposite corners, in either order.
fn intersection_over_union(corners: Value, a: &Expr, b: &Expr) -> Expr {
    let [[a_height, b_height, height], [a_width, b_width, width]] = [0, 1].map(|axis| {
        let [(a_low, a_high), (b_low, b_high)] = [a, b].map(|n| {
            let [one, other] = [axis, axis + 2].map(|side| corners.at(&[n, &Expr::from(side)]));
            (one.min(&other), one.max(&other))
        });
        [&a_high - &a_low, &b_high - &b_low, (a_high.min(b_high) - a_low.max(b_low)).max(0)]
    });
    let shared = height * width;
    shared.gt(0).select(&shared / (a_height * a_width + b_height * b_width - &shared), 0)
}

/// How many of the first `length` scores are of real detections.
pub(super) fn count_kept(length: usize, score: impl Fn(&Expr) -> Expr) -> Expr {
    Expr::reduce(Reduction::Sum, &[length], |n| score(&n[0]).gt(DROPPED).to_i32())
}

/// The soft version also lowers the scores of the boxes that it does not drop, and gives the scores.
pub(super) fn convert(op: &mut Op<'_, '_>, is_soft: bool) -> Result<()> {
    let (corners, scores) = (op.input_of(0, &[Element::F32])?, op.input_of(1, &[Element::F32])?);
    let count = scores.len();
    ensure!(corners.shape() == [count, 4], "it has {count} scores, but boxes of shape {:?}", corners.shape());
    let most = size(op.integer(2, "output size")?, "output size")?;
    let mut number = |n| op.input_of(n, &[Element::F32]).map(|number| number.at_index(0));
    let (max_overlap, min_score, sigma) = (number(3)?, number(4)?, is_soft.then(|| number(5)).transpose()?);

    let passing = |score: Expr| score.gt(&min_score).select(&score, DROPPED);
    let scores = op.graph().map(Element::F32, &[1, count], |at| passing(scores.at_index(&at[1])))?;
    let kept = suppress(op.graph(), corners, scores, most.max(1), |score, overlap| {
        let weight = |sigma: &Expr| sigma.gt(0).select((&overlap * &overlap * -0.5 / sigma).exp(), 1);
        overlap
            .ge(&max_overlap)
            .select(DROPPED, passing(sigma.iter().fold(score, |score, sigma| score * weight(sigma))))
    })?;
    let score = |n: &Expr| n.lt(most.min(count)).select(kept.scores.at_index(n), DROPPED);
    for list in [kept.boxes].into_iter().chain(is_soft.then_some(kept.scores)) {
        op.give_map(&[most], |at| score(&at[0]).gt(DROPPED).select(list.at_index(&at[0]), 0))?;
    }
    op.give_map(&[], |_| count_kept(kept.scores.len(), score))
}
