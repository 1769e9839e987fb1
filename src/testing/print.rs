//! Writes arrays as NumPy's `print` does with its default options.

use super::number::Number;
use crate::backend::Backend;
use crate::{DeviceError, Element, ElementType, Tensor};

/// An array with more elements than this shows only the ends of each axis.
const THRESHOLD: usize = 1000;
/// The items at each of those ends.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;
/// The most digits after the point.
const PRECISION: usize = 8;

/// Reads a tensor, and writes it as [`format_array`] does.
pub fn format_tensor<B: Backend, T: Element>(
    device: &kernlet_core::Device<B>,
    tensor: Tensor<T>,
) -> Result<String, DeviceError> {
    format_array(&device.to_vec(tensor)?, tensor.shape())
}

/// Writes an array as NumPy prints it: in aligned rows, and without the middle if it has over 1,000 elements.
///
/// ```
/// let text = kernlet::testing::format_array(&[1.0f32, 2.5, -3.0, 40.0], &[2, 2])?;
/// assert_eq!(text, "[[ 1.   2.5]\n [-3.  40. ]]");
/// # Ok::<(), kernlet::DeviceError>(())
/// ```
pub fn format_array<T: Element>(data: &[T], shape: &[usize]) -> Result<String, DeviceError> {
    let expected = shape.iter().fold(1usize, |all, &axis| all.saturating_mul(axis));
    match data {
        _ if data.len() != expected => {
            return Err(DeviceError::LengthMismatch { given: data.len(), expected });
        }
        [] => return Ok("[]".into()),
        [only] if shape.is_empty() => return Ok(Number::of(only).to_string()),
        _ => {}
    }
    // For each axis the indices that are shown, with none for the gap.
    let shown = |&len: &usize| -> Vec<_> {
        match data.len() > THRESHOLD && len > 2 * EDGE {
            true => (0..EDGE).map(Some).chain([None]).chain((len - EDGE..len).map(Some)).collect(),
            false => (0..len).map(Some).collect(),
        }
    };
    let axes: Vec<_> = shape.iter().map(shown).collect();
    let offsets = axes.iter().zip(shape).fold(vec![0], |offsets, (axis, len)| {
        offsets
            .iter()
            .flat_map(|offset| axis.iter().flatten().map(move |index| offset * len + index))
            .collect()
    });
    let numbers: Vec<_> = offsets.into_iter().map(|offset| Number::of(&data[offset])).collect();
    let words = match numbers[0] {
        Number::Int(_) => numbers.iter().map(Number::to_string).collect(),
        Number::Float(..) => floats(&numbers, T::TYPE),
    };
    let width = words.iter().map(String::len).max().unwrap_or(0);
    let mut text = String::new();
    block(&axes, 1, &mut words.iter().map(|word| format!("{word:>width$}")), &mut text);
    Ok(text)
}

/// Floats in one notation, padded on the right so that their points line up.
fn floats(numbers: &[Number], element: ElementType) -> Vec<String> {
    let sizes = numbers.iter().map(|number| number.shortest().abs()).filter(|size| size.is_normal());
    let (least, most) =
        sizes.fold((f64::INFINITY, 0f64), |(least, most), size| (least.min(size), most.max(size)));
    let large = match element {
        ElementType::F16 => 1e3,
        ElementType::F32 => 1e6,
        _ => 1e8,
    };
    let scientific = most >= large || least < 1e-4 || most / least > 1e3;
    let write = |number: f64, digits: Option<usize>| {
        let text = match (scientific, digits) {
            (true, Some(digits)) => format!("{number:.digits$e}"),
            (true, None) => format!("{number:e}"),
            (false, Some(digits)) => format!("{number:.digits$}"),
            (false, None) => format!("{number}"),
        };
        let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        (whole.to_owned(), fraction.to_owned(), exponent.parse::<i32>().unwrap_or(0))
    };
    let briefest = |number: &Number| match write(number.shortest(), None) {
        (_, fraction, _) if fraction.len() > PRECISION => {
            let (whole, fraction, exponent) = write(number.real(), Some(PRECISION));
            (whole, fraction.trim_end_matches('0').to_owned(), exponent)
        }
        parts => parts,
    };
    let finite = numbers.iter().filter(|number| number.real().is_finite()).map(briefest);
    let (digits, places) = finite.fold((0, 2), |(digits, places), (_, fraction, exponent)| {
        (fraction.len().max(digits), exponent.abs().to_string().len().max(places))
    });
    let word = |number: &Number| match number.real() {
        real if !real.is_finite() => real.to_string().to_lowercase(),
        real if scientific => {
            let (whole, fraction, exponent) = write(real, Some(digits));
            format!("{whole}.{fraction}e{exponent:+0width$}", width = places + 1)
        }
        _ => {
            let (whole, fraction, _) = briefest(number);
            format!("{whole}.{fraction:digits$}")
        }
    };
    numbers.iter().map(word).collect()
}

/// Writes the part of an array that is `depth` brackets deep.
fn block(
    axes: &[Vec<Option<usize>>],
    depth: usize,
    words: &mut dyn Iterator<Item = String>,
    text: &mut String,
) {
    let Some((axis, inner)) = axes.split_first() else { return };
    let (indent, mut column) = (" ".repeat(depth), depth);
    text.push('[');
    for (n, index) in axis.iter().enumerate() {
        if inner.is_empty() {
            let word = index.and_then(|_| words.next()).unwrap_or("...".into());
            // Every bracket that may close on this line has its place kept.
            if n > 0 && column + 1 + word.len() > LINE_WIDTH - depth {
                text.truncate(text.trim_end().len());
                (*text, column) = (format!("{text}\n{indent}"), depth);
            } else if n > 0 {
                text.push(' ');
                column += 1;
            }
            *text += &word;
            column += word.len();
            continue;
        }
        if n > 0 {
            *text += &("\n".repeat(inner.len()) + &indent);
        }
        match index {
            Some(_) => block(inner, depth + 1, words, text),
            None => *text += "...",
        }
    }
    text.push(']');
}
