//! Boxes that a model gives as offsets from anchors.

use super::{check_numbers, real};
use crate::{Element, Graph, Result, Value};

/// How the four offsets of a box relate to its anchor.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AnchorCoding {
    /// What each offset is divided by.
    pub scales: [f32; 4],
    /// Whether the last two are logarithms, as in SSD.
    pub has_log_sizes: bool,
}

impl AnchorCoding {
    /// With these fields.
    pub const fn new(scales: [f32; 4], has_log_sizes: bool) -> Self {
        Self { scales, has_log_sizes }
    }
}

/// Adds the two opposite corners of each box, as `[boxes, 4]` floats.
///
/// `anchors` is `[boxes, 4]`: a centre and a size. A row of `offsets` starts with the shift of the centre and the size,
/// both in units of the anchor's size. All three have their axes in the same order, whether x or y is first.
pub fn decode_anchors(
    graph: &mut Graph,
    offsets: Value,
    anchors: Value,
    coding: &AnchorCoding,
) -> Result<Value> {
    check_numbers(graph, "offsets", offsets).and(check_numbers(graph, "anchors", anchors))?;
    let (count, columns) = match (anchors.shape(), offsets.shape()) {
        (&[count, 4], &[.., columns @ (4..)]) if count * columns == offsets.len() => (count, columns),
        (anchors, offsets) => {
            return Err(
                graph.error(format!("anchors of shape {anchors:?} do not suit offsets of shape {offsets:?}"))
            );
        }
    };
    let (offsets, scales) = (offsets.reshape(&[count, columns])?, graph.constant_from(&[4], &coding.scales)?);
    let corners = graph.map(Element::F32, &[count, 2, 2], |at| {
        let [(shift, centre), (stretch, size)] = [0, 2].map(|first| {
            let column = &at[2] + first;
            (real(offsets, &[&at[0], &column]) / scales.at_index(&column), real(anchors, &[&at[0], &column]))
        });
        let stretch = if coding.has_log_sizes { stretch.exp() } else { stretch };
        let (centre, half) = (shift * &size + centre, stretch * 0.5 * size);
        at[1].eq(0).select(&centre - &half, centre + half)
    })?;
    corners.reshape(&[count, 4])
}
