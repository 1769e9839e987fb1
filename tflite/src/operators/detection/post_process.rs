//! The end of an SSD detector: it decodes boxes from anchors, and keeps the best that do not overlap.

use kernlet_graph::detect::{self, AnchorCoding, real, top_k};

use super::suppression::{DROPPED, Kept, count_kept};
use super::*;

/// The places of the outputs that nothing fills are 0.
pub(super) fn convert(op: &mut Op<'_, '_>) -> Result<()> {
    let mut input = |n| op.input_of(n, &[Element::F32, Element::I8, Element::U8, Element::I16]);
    let (offsets, scores, anchors) = (input(0)?, input(1)?, input(2)?);
    let (count, columns) = match (offsets.shape(), scores.shape(), anchors.shape()) {
        (&[1, count, (4..)], &[1, rows, columns], &[anchors, 4]) if rows == count && anchors == count => {
            (count, columns)
        }
        shapes => return malformed(format!("its boxes, scores and anchors have the shapes {shapes:?}")),
    };
    let option = |key| positive(op.custom_integer(key)?, key);
    let (classes, most, places) =
        (option("num_classes")?, option("max_detections")?, option("max_classes_per_detection")?);
    ensure!(
        columns == classes || columns == classes + 1,
        "it has {classes} classes, but {columns} scores for each box"
    );
    let (min_score, max_overlap) = (float(op, "nms_score_threshold")?, float(op, "nms_iou_threshold")?);
    ensure!(max_overlap > 0.0 && max_overlap <= 1.0, "its nms_iou_threshold cannot be {max_overlap}");
    let length = size(i64::try_from(most.saturating_mul(places)).unwrap_or(i64::MAX), "count of detections")?;
    let is_regular = op.custom_number("use_regular_nms")?.is_some_and(|flag| flag != 0.0);
    let per_class = op.custom_number("detections_per_class")?.map_or(100, |count| count as i64);

    let corners = decode(op, offsets, anchors)?;
    let graph = op.graph();
    // A column before those of the classes is the background's.
    let score = |n: &Expr, class: &Expr| real(scores, &[n, &(class + (columns - classes))]);
    let mut suppress = |rows: usize, capacity: usize, score: &dyn Fn(&[Expr]) -> Expr| {
        let scores = graph.map(Element::F32, &[rows, count], score)?;
        let rule = detect::Suppression::new(min_score, max_overlap, capacity.min(count));
        let boxes = detect::suppress(graph, corners, scores, None, &rule)?.boxes;
        let kept = |at: &[Expr]| boxes.at(at).lt(0).select(DROPPED, scores.at(&[&at[0], &boxes.at(at)]));
        graph.map(Element::F32, boxes.shape(), kept).map(|scores| Kept { boxes, scores })
    };
    let found = if is_regular {
        let rounds = most.min(positive(per_class, "detections_per_class")?);
        let kept = suppress(classes, rounds, &|at| score(&at[1], &at[0]))?;
        best_of_all_classes(graph, &kept, most)?
    } else {
        let best = |n: &Expr| Expr::reduce(Reduction::Max, &[classes], |class| score(n, &class[0]));
        let kept = suppress(1, most, &|at| best(&at[1]))?;
        let shape = [kept.boxes.len(), classes];
        let scores = graph.map(Element::F32, &shape, |at| score(&kept.boxes.at_index(&at[0]), &at[1]))?;
        let [_, classes] = top_k(graph, scores, places.min(classes))?;
        Found { kept, classes, places }
    };

    // Each is of a place in the outputs.
    let (rows, filled) = (found.classes.shape()[0], found.classes.shape()[1]);
    let anchor = |n: &Expr| found.kept.boxes.at_index(n / found.places);
    let class = |n: &Expr| found.classes.at(&[n / found.places, n % found.places]);
    let or_zero = |n: &Expr, x: Expr| {
        let (row, column) = (n / found.places, n % found.places);
        (row.lt(rows) & column.lt(filled) & found.kept.scores.at_index(&row).gt(DROPPED)).select(x, 0)
    };
    op.give_map(&[1, length, 4], |at| or_zero(&at[1], corners.at(&[&anchor(&at[1]), &at[2]])))?;
    op.give_map(&[1, length], |at| or_zero(&at[1], class(&at[1]).to_f32()))?;
    op.give_map(&[1, length], |at| or_zero(&at[1], score(&anchor(&at[1]), &class(&at[1]))))?;
    op.give_map(&[1], |_| count_kept(rows, |n| found.kept.scores.at_index(n)).to_f32())
}

/// The detections, from the best down.
struct Found {
    kept: Kept,
    /// A row of the best classes for each.
    classes: Value,
    /// How many places of the outputs each takes.
    places: usize,
}

fn best_of_all_classes(graph: &mut Graph, kept: &Kept, most: usize) -> Result<Found> {
    let (rounds, total) = (kept.scores.shape()[1], kept.scores.len());
    let [_, order] = top_k(graph, kept.scores.reshape(&[1, total])?, most.min(total))?;
    let mut sorted = |list: Value| graph.map(list.element(), order.shape(), |at| list.at_index(order.at(at)));
    let kept = Kept { boxes: sorted(kept.boxes)?, scores: sorted(kept.scores)? };
    let classes = graph.map(Element::I32, &[order.len(), 1], |at| order.at_index(&at[0]) / rounds)?;
    Ok(Found { kept, classes, places: 1 })
}

/// Each box's top, left, bottom and right.
fn decode(op: &mut Op<'_, '_>, offsets: Value, anchors: Value) -> Result<Value> {
    let scales = [float(op, "y_scale")?, float(op, "x_scale")?, float(op, "h_scale")?, float(op, "w_scale")?];
    Ok(detect::decode_anchors(op.graph(), offsets, anchors, &AnchorCoding::new(scales, true))?)
}

fn float(op: &Op<'_, '_>, key: &str) -> Result<f32> {
    op.custom_number(key)?
        .map_or_else(|| malformed(format!("it lacks the option `{key}`")), |number| Ok(number as f32))
}
