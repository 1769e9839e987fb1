//! The families of detectors that Kernlet can decode.

use std::fmt;

use super::{AnchorCoding, Suppression, check_numbers, decode_anchors, meaning, real, suppress, top_k};
use crate::camera::Affine;
use crate::{Element, Expr, Graph, Reduction, Result, Value};

/// A family of detectors, which says what a model's outputs mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detector {
    /// Boxes, classes, scores and a count, as SSD and EfficientDet give after `TFLite_Detection_PostProcess`.
    Ssd,
    /// Offsets with key points, and one logit, for each anchor: MediaPipe's detectors of faces, palms and poses.
    MediaPipe,
    /// A centre, a size, an objectness and the classes' scores in each row: YOLOv5 and YOLOv7.
    YoloV5,
    /// The same with no objectness, in each row or each column: YOLOv8 to YOLO11.
    YoloV8,
    /// One class, and then an x, a y and a score for each key point.
    YoloV8Pose,
    /// As YOLOv5, with centres and sizes that are still relative to their cells.
    YoloX,
}

/// The columns of a table of detections before those of the key points.
const COLUMNS: usize = 6;

/// The strides of MediaPipe's detectors, each with the anchors in one of its cells.
const MEDIAPIPE: [&[[usize; 2]]; 4] =
    [&[[8, 2], [16, 6]], &[[8, 2], [16, 2], [32, 6]], &[[16, 2], [32, 6]], &[[4, 1]]];

/// What a family's outputs say of each box, in fractions of the picture.
struct Candidates {
    corners: Value,
    scores: Value,
    classes: Option<Value>,
    /// `[boxes, points, 2]`.
    points: Option<Value>,
}

impl Detector {
    /// Every family.
    pub const ALL: &[Self] =
        &[Self::Ssd, Self::MediaPipe, Self::YoloV5, Self::YoloV8, Self::YoloV8Pose, Self::YoloX];

    /// The family of a model that takes a picture of this width and height, going by the shapes of its outputs.
    ///
    /// `YoloV8Pose` and `YoloX` have the shapes of others, so they are never the answer.
    pub fn recognise(picture: [usize; 2], outputs: &[Value]) -> Option<Self> {
        let is_grid =
            |count: usize, each: usize| (3..=4).any(|levels| count == each * cells(picture, levels).len());
        match outputs.iter().map(Value::shape).collect::<Vec<_>>()[..] {
            [_, _, _, _] => ssd_outputs(outputs).map(|_| Self::Ssd),
            [_, _] => mediapipe_outputs(picture, outputs).map(|_| Self::MediaPipe),
            [&[1, count, (6..)]] if is_grid(count, 3) => Some(Self::YoloV5),
            [&[1, (5..), count]] if is_grid(count, 1) => Some(Self::YoloV8),
            _ => None,
        }
    }

    /// Adds the detections among a model's `outputs`. It gives their table, and then whether they overflowed it as one `Bool`.
    ///
    /// The table is `[capacity, columns]` of `F32`, which [`Detection::all`] reads. A row has a left, top, right and
    /// bottom in the pixels of the model's `picture`, a score, a class, and an x and a y for each key point. The best row
    /// is first, and those that are not used have the class -1.
    pub fn decode(
        self,
        graph: &mut Graph,
        picture: [usize; 2],
        outputs: &[Value],
        rule: &Suppression,
    ) -> Result<[Value; 2]> {
        outputs.iter().try_for_each(|&output| check_numbers(graph, "a detector's output", output))?;
        let candidates = match (self, outputs) {
            (Self::Ssd, _) => ssd_outputs(outputs).map(|outputs| ssd(graph, outputs)),
            (Self::MediaPipe, _) => {
                mediapipe_outputs(picture, outputs).map(|found| mediapipe(graph, picture, found))
            }
            (_, &[head]) => self.yolo_head(picture, head).map(|head| self.yolo(graph, picture, head)),
            _ => None,
        };
        let Some(Candidates { corners, scores, classes, points }) = candidates.transpose()? else {
            let (shapes, [width, height]) = (outputs.iter().map(Value::shape).collect::<Vec<_>>(), picture);
            return Err(graph.error(format!(
                "a {self} detector of {width}×{height} has no outputs of the shapes {shapes:?}"
            )));
        };
        // An SSD has suppressed its own.
        let max_overlap = if self == Self::Ssd { 1.0 } else { rule.max_overlap };
        let kept = suppress(graph, corners, scores, classes, &Suppression { max_overlap, ..*rule })?;
        let columns = COLUMNS + points.map_or(0, |points| 2 * points.shape()[1]);
        let table = graph.map(Element::F32, &[rule.capacity, columns], |at| {
            let (n, column) = (kept.boxes.at_index(&at[0]), &at[1]);
            let side = (column % 2).eq(0).select(picture[0] as f32, picture[1] as f32);
            let point = |points: Value| points.at_index(&n * (columns - COLUMNS) + column - COLUMNS) * &side;
            let class = classes.map_or(0.0.into(), |classes| classes.at_index(&n).to_f32());
            let rest = column
                .eq(4)
                .select(scores.at_index(&n), column.eq(5).select(class, points.map_or(0.0.into(), point)));
            let cell = column.lt(4).select(corners.at(&[&n, column]) * &side, rest);
            n.ge(0).select(cell, column.eq(5).select(-1.0, 0.0))
        })?;
        // An SSD's own list is as long as it is, so one that is full of good boxes may have had more.
        let is_full = kept.count.at_index(0).eq(scores.len()) & (self == Self::Ssd);
        Ok([table, graph.map(Element::Bool, &[1], |_| kept.has_overflowed.at_index(0) | is_full)?])
    }

    /// Its boxes, its columns, and whether each column is a row of the tensor.
    fn yolo_head(self, picture: [usize; 2], head: Value) -> Option<(Value, [usize; 2], bool)> {
        let &[1, rows, columns] = head.shape() else { return None };
        let is_turned = rows < columns && matches!(self, Self::YoloV8 | Self::YoloV8Pose);
        let [count, columns] = if is_turned { [columns, rows] } else { [rows, columns] };
        let fits = match self {
            Self::YoloV8 => columns >= 5,
            Self::YoloV8Pose => columns > 5 && (columns - 5) % 3 == 0,
            Self::YoloX => columns >= 6 && count == cells(picture, 3).len(),
            _ => columns >= 6,
        };
        fits.then_some((head, [count, columns], is_turned))
    }

    fn yolo(
        self,
        graph: &mut Graph,
        picture: [usize; 2],
        (head, [count, columns], is_turned): (Value, [usize; 2], bool),
    ) -> Result<Candidates> {
        let part = |graph: &mut Graph, first: usize, len: usize| {
            let cell = |at: &[Expr]| {
                if is_turned {
                    head.at(&[&(&at[1] + first), &at[0]])
                } else {
                    head.at(&[&at[0], &(&at[1] + first)])
                }
            };
            Ok(graph.map(head.element(), &[count, len], cell)?.with_quantisation(head.quantisation()))
        };
        let (offsets, has_objectness) = (part(graph, 0, 4)?, matches!(self, Self::YoloV5 | Self::YoloX));
        let first = 4 + usize::from(has_objectness);
        let all = part(graph, first, if self == Self::YoloV8Pose { 1 } else { columns - first })?;
        let ([best, classes], objectness) = (top_k(graph, all, 1)?, part(graph, 4, 1)?);
        let scores = graph.map(Element::F32, &[count], |at| {
            let score = |x: Value| meaning(x, x.at_index(&at[0]));
            if has_objectness { score(best) * score(objectness) } else { score(best) }
        })?;
        if self == Self::YoloX {
            let cell = |[x, y, stride]: [usize; 3]| {
                fractions([x * stride, y * stride, stride, stride].map(|n| n as f32), picture)
            };
            let anchors = graph.constant_from(
                &[count, 4],
                cells(picture, 3).into_iter().map(cell).collect::<Vec<_>>().as_flattened(),
            )?;
            let corners = decode_anchors(graph, offsets, anchors, &AnchorCoding::new([1.0; 4], true))?;
            return Ok(Candidates { corners, scores, classes: Some(classes), points: None });
        }
        // Exports give pixels or fractions. The boxes' centres cover the picture, so the greatest tells which.
        let units = graph.map(Element::F32, &[2], |at| {
            let rightmost = Expr::reduce(Reduction::Max, &[count], |n| real(offsets, &[&n[0], &0.into()]));
            rightmost.gt(2).select(at[0].eq(0).select(picture[0] as f32, picture[1] as f32), 1)
        })?;
        let corners = graph.map(Element::F32, &[count, 2, 2], |at| {
            let [centre, size] = [0, 2].map(|first| real(offsets, &[&at[0], &(&at[2] + first)]));
            (centre + size * at[1].eq(0).select(-0.5, 0.5)) / units.at(at)
        })?;
        let points = (self == Self::YoloV8Pose).then(|| {
            let triples = part(graph, 5, columns - 5)?;
            graph.map(Element::F32, &[count, (columns - 5) / 3, 2], |at| {
                real(triples, &[&at[0], &(&at[1] * 3 + &at[2])]) / units.at(at)
            })
        });
        Ok(Candidates {
            corners: corners.reshape(&[count, 4])?,
            scores,
            classes: Some(classes),
            points: points.transpose()?,
        })
    }
}

/// The column, row and stride of each cell of YOLO's grids, whose strides double from 8.
fn cells(picture: [usize; 2], levels: usize) -> Vec<[usize; 3]> {
    (0..levels).flat_map(|level| grid(picture, 8 << level).map(move |[x, y]| [x, y, 8 << level])).collect()
}

fn grid(picture: [usize; 2], stride: usize) -> impl Iterator<Item = [usize; 2]> {
    let [columns, rows] = picture.map(|side| side.div_ceil(stride));
    (0..rows).flat_map(move |y| (0..columns).map(move |x| [x, y]))
}

fn fractions(pixels: [f32; 4], picture: [usize; 2]) -> [f32; 4] {
    std::array::from_fn(|n| pixels[n] / picture[n % 2] as f32)
}

/// The boxes, classes, scores and count. TensorFlow 2 exports them in another order than TensorFlow 1.
fn ssd_outputs(outputs: &[Value]) -> Option<[Value; 4]> {
    let &[a, b, c, d] = outputs else { return None };
    [[a, b, c, d], [b, d, a, c]].into_iter().find(|[boxes, classes, scores, count]| {
        boxes.shape() == [1, scores.len(), 4] && classes.len() == scores.len() && count.len() == 1
    })
}

fn ssd(graph: &mut Graph, [boxes, classes, scores, count]: [Value; 4]) -> Result<Candidates> {
    let len = scores.len();
    // It has y before x.
    let corners = graph.map(Element::F32, &[len, 4], |at| real(boxes, &[&at[0], &(&at[1] ^ 1)]))?;
    let scores = graph.map(Element::F32, &[len], |at| {
        at[0]
            .to_f32()
            .lt(meaning(count, count.at_index(0)))
            .select(meaning(scores, scores.at_index(&at[0])), -1)
    })?;
    Ok(Candidates { corners, scores, classes: Some(classes), points: None })
}

/// The offsets, the logits, and the anchors in fractions of the picture.
fn mediapipe_outputs(picture: [usize; 2], outputs: &[Value]) -> Option<([Value; 2], Vec<[f32; 4]>)> {
    let &[a, b] = outputs else { return None };
    let [offsets, logits] = if a.len() > b.len() { [a, b] } else { [b, a] };
    let (&[1, count, columns @ (4..)], &[1, rows, 1]) = (offsets.shape(), logits.shape()) else {
        return None;
    };
    let layer = |&[stride, each]: &[usize; 2]| {
        let centre = move |cell: [usize; 2], axis: usize| {
            (cell[axis] as f32 + 0.5) / picture[axis].div_ceil(stride) as f32
        };
        grid(picture, stride).flat_map(move |cell| vec![[centre(cell, 0), centre(cell, 1), 1.0, 1.0]; each])
    };
    let mut layouts = MEDIAPIPE.iter().map(|layers| layers.iter().flat_map(layer).collect::<Vec<_>>());
    layouts
        .find(|anchors| anchors.len() == count && rows == count && columns % 2 == 0)
        .map(|anchors| ([offsets, logits], anchors))
}

fn mediapipe(
    graph: &mut Graph,
    picture: [usize; 2],
    ([offsets, logits], anchors): ([Value; 2], Vec<[f32; 4]>),
) -> Result<Candidates> {
    let ([width, height], count, points) =
        (picture.map(|side| side as f32), anchors.len(), offsets.shape()[2] / 2 - 2);
    let anchors = graph.constant_from(&[count, 4], anchors.as_flattened())?;
    let point = |at: &[Expr]| {
        let shift = real(offsets, &[&at[0], &(&at[1] * 2 + &at[2] + 4)]);
        shift / at[2].eq(0).select(width, height) + anchors.at(&[&at[0], &at[2]])
    };
    let points = if points > 0 { Some(graph.map(Element::F32, &[count, points, 2], point)?) } else { None };
    Ok(Candidates {
        corners: decode_anchors(
            graph,
            offsets,
            anchors,
            &AnchorCoding::new([width, height, width, height], false),
        )?,
        scores: graph.map(Element::F32, &[count], |at| meaning(logits, logits.at_index(&at[0])).sigmoid())?,
        classes: None,
        points,
    })
}

/// Its name on a command line.
impl fmt::Display for Detector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ssd => "ssd",
            Self::MediaPipe => "mediapipe",
            Self::YoloV5 => "yolov5",
            Self::YoloV8 => "yolov8",
            Self::YoloV8Pose => "yolov8-pose",
            Self::YoloX => "yolox",
        })
    }
}

/// One row of the table that [`Detector::decode`] makes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Detection<'a> {
    /// Its left, top, right and bottom.
    pub corners: [f32; 4],
    /// From 0 to 1.
    pub score: f32,
    /// 0 if the model has only one.
    pub class: usize,
    /// The x and y of each key point.
    pub points: &'a [[f32; 2]],
}

impl<'a> Detection<'a> {
    /// The rows that are used in a table with so many columns, from the best down.
    pub fn all(table: &'a [f32], columns: usize) -> impl Iterator<Item = Self> + Clone {
        table.chunks_exact(columns.max(1)).map_while(|row| {
            let (&[left, top, right, bottom, score, class], points) = row.split_first_chunk::<COLUMNS>()?;
            let corners = [left, top, right, bottom];
            (class >= 0.0).then_some(Self {
                corners,
                score,
                class: class as usize,
                points: points.as_chunks().0,
            })
        })
    }

    /// The left, top, right and bottom of the upright box around it, in the frame that `map` leads to.
    pub fn corners_in(&self, map: &Affine) -> [f32; 4] {
        let all = [[0, 1], [2, 1], [0, 3], [2, 3]].map(|corner| map.apply(corner.map(|n| self.corners[n])));
        std::array::from_fn(|n| {
            all.iter().map(|point| point[n % 2]).fold(f32::NAN, if n < 2 { f32::min } else { f32::max })
        })
    }
}
