//! What `kernlet infer` prints.

use anyhow::Result;
use kernlet::Device;

use super::labels::Labels;
use crate::array::Array;
use crate::model::{Model, Port};

/// A line for each row of each output: its `top` classes if it is a list of scores, or else the range of its values.
pub(super) fn outputs(ports: &[Port], results: &[Array], labels: &[Option<Labels>], top: usize) -> String {
    let mut text = String::new();
    // The scores beside a detector's boxes are not those of classes, and lists of floats are as often coordinates.
    let is_head = |port: &Port| is_list(port) && port.shape.len() <= 2 && port.levels().is_some();
    let classifies = ports.len() == 1 || ports.iter().all(is_head);
    for (output, ((port, result), labels)) in ports.iter().zip(results).zip(labels).enumerate() {
        if top == 0 || port.elements() == 0 {
            continue;
        }
        let is_scores = labels.is_some()
            || is_list(port)
                && !names_something_else(port)
                && (classifies || holds_probabilities(port, result));
        let which = if ports.len() > 1 { format!(", output {output}") } else { String::new() };
        for (row, bytes) in result.bytes.chunks(port.bytes()).enumerate() {
            let values = reals(bytes, port);
            let line = if is_scores { classes(values, labels.as_ref(), top) } else { range(values, port) };
            text += &format!("input {row}{which}: {line}\n");
        }
    }
    text
}

/// Whether it holds real values along one axis.
pub(super) fn is_list(port: &Port) -> bool {
    (port.is_float() || port.levels().is_some())
        && port.shape.iter().filter(|&&extent| extent != 1).count() <= 1
}

fn names_something_else(port: &Port) -> bool {
    let name = port.name.to_lowercase();
    ["landmark", "keypoint", "contour", "boxes", "embedding"].iter().any(|word| name.contains(word))
}

/// Whether each row has several values, none negative, that add up to about 1.
fn holds_probabilities(port: &Port, result: &Array) -> bool {
    port.elements() > 1
        && result.bytes.chunks(port.bytes()).map(|bytes| reals(bytes, port)).all(|values| {
            values.clone().all(|value| value >= 0.0) && (values.sum::<f64>() - 1.0).abs() < 0.02
        })
}

pub(super) fn class(class: usize, score: f64, labels: Option<&Labels>) -> String {
    match labels.and_then(|labels| labels.name(class)) {
        Some(name) => format!("class {class} ({name}) {score:.4}"),
        None => format!("class {class} {score:.4}"),
    }
}

fn classes(scores: impl Iterator<Item = f64>, labels: Option<&Labels>, top: usize) -> String {
    let show = |&(number, score): &(usize, f64)| class(number, score, labels);
    let mut scores: Vec<_> = scores.enumerate().collect();
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    scores.iter().take(top).map(show).collect::<Vec<_>>().join(", ")
}

fn range(values: impl Iterator<Item = f64> + Clone, port: &Port) -> String {
    let [least, most] = [f64::min, f64::max].map(|pick| values.clone().fold(f64::NAN, pick));
    let digits = if port.is_float() || port.levels().is_some() { 4 } else { 0 };
    let nans = match values.filter(|value| value.is_nan()).count() {
        0 => String::new(),
        count => format!(", and {count} NaN"),
    };
    format!("{} {:?} from {least:.digits$} to {most:.digits$}{nans}", port.element, port.shape)
}

pub(super) fn reals(bytes: &[u8], port: &Port) -> impl Iterator<Item = f64> + Clone {
    let values = bytes.chunks(port.element.size()).map(|item| crate::array::value(port.element, item));
    values.map(|value| if port.levels().is_some() { port.real(value as i32).into() } else { value })
}

/// The least pool that the model runs in on this device, and where its weights are.
pub(super) fn memory(model: &Model, device: &Device) -> Result<String> {
    let (pool, weights) = (model.code.pool_bytes(device)?, model.outline.weight_bytes);
    let place = if device.is_software() { "outside it" } else { "in it" };
    Ok(format!(
        "memory: a pool of {pool} bytes on {}, with {weights} bytes of weights {place}\n",
        device.name()
    ))
}
