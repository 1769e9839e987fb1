//! Takes a segmentation model's mask back to the frame.

use super::{check_numbers, float_key, is_real, real};
use crate::camera::{interpolate, is_inside, mapped};
use crate::{Element, Expr, Graph, Quantisation, Reduction, Result, Value};

/// Adds a mask of `[height, width]` bytes, whose `size` is a width and a height.
///
/// `map` has the six floats of an [`Affine`](crate::camera::Affine) that leads from the result to the model's `mask`. What
/// it leads outside is 0. The mask is `[1, height, width]`, or has a last axis of channels.
///
/// | The model gives | A byte is |
/// |---|---|
/// | Integers that are not quantised, in one channel | The nearest pixel's class |
/// | One channel of shares from 0 to 1 | The share, mixed bilinearly, from 0 to 255 |
/// | A score for each of up to 256 classes | The class whose mixed score is the greatest |
pub fn resize_mask(graph: &mut Graph, mask: Value, map: Value, size: [usize; 2]) -> Result<Value> {
    check_numbers(graph, "a mask", mask).and(graph.check_own(&map))?;
    let (height, width, channels) = match *mask.shape() {
        [1, height, width] => (height, width, 1),
        [1, height, width, channels @ ..=256] => (height, width, channels),
        _ => {
            return Err(graph.error(format!(
                "a mask is [1, height, width] with up to 256 channels, not {}",
                mask.outline()
            )));
        }
    };
    if !is_real(map) || map.len() != 6 {
        return Err(graph.error(format!("a mask's map is 6 floats, not {}", map.outline())));
    }
    let mask = mask.reshape(&[height, width, channels])?;
    graph.map(Element::U8, &[size[1], size[0]], |at| {
        let point = mapped(map, [&at[1], &at[0]]);
        let mixed =
            |channel: &Expr| interpolate([width, height], &point, |x, y| real(mask, &[y, x, channel]));
        let byte = if channels > 1 {
            // The class rides in the low byte of its score's key, so that one reduction finds both.
            let keyed = |n: &[Expr]| float_key(&mixed(&n[0])) & !255 | (-&n[0] + 255);
            -(Expr::reduce(Reduction::Max, &[channels], keyed) & 255) + 255
        } else if is_real(mask) || mask.quantisation() != Quantisation::NONE {
            (mixed(&0.into()) * 255).round_ties_even().to_i32()
        } else {
            mask.at(&[point[1].floor().to_i32(), point[0].floor().to_i32(), 0.into()])
        };
        is_inside(&point, [width, height]).select(byte.clamp(0, 255), 0)
    })
}
