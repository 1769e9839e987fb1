//! What `kernlet infer` prints.

use std::time::Duration;

use anyhow::Result;
use kernlet::ops::int8::{Model, Port};
use kernlet::{Device, ElementType};

use super::labels::Labels;
use crate::array::Array;

/// A line for each row of each output, with its `top` classes and the real values of their scores.
pub(super) fn classes(model: &Model, results: &[Array], labels: Option<&Labels>, top: usize) -> String {
    let mut text = String::new();
    for (output, (port, result)) in model.outputs().iter().zip(results).enumerate().filter(|_| top > 0) {
        let show = |&(class, score): &(usize, f32)| match labels.and_then(|labels| labels.name(port, class)) {
            Some(name) => format!("class {class} ({name}) {score:.4}"),
            None => format!("class {class} {score:.4}"),
        };
        let which = if results.len() > 1 { format!(", output {output}") } else { String::new() };
        for (row, bytes) in result.bytes.chunks(port.elements() * port.element().size()).enumerate() {
            let mut scores: Vec<_> = reals(bytes, port).enumerate().collect();
            scores.sort_by(|a, b| b.1.total_cmp(&a.1));
            let best: Vec<_> = scores.iter().take(top).map(show).collect();
            text += &format!("input {row}{which}: {}\n", best.join(", "));
        }
    }
    text
}

fn reals(bytes: &[u8], port: &Port) -> impl Iterator<Item = f32> {
    let quantisation = port.quantisation();
    let real = move |level: i32| quantisation.scale * (level - quantisation.zero_point) as f32;
    bytes.chunks(port.element().size()).map(move |item| match *item {
        [a, b, c, d] => f32::from_le_bytes([a, b, c, d]),
        _ if port.element() == ElementType::I8 => real(item[0].cast_signed().into()),
        _ => real(item[0].into()),
    })
}

/// A table of the layers and their times.
pub(super) fn layers(model: &Model, times: &[Duration]) -> String {
    let line = |number: &str, name: &str, result: &str, macs: &str, time: &str| {
        format!("{number:>5}  {name:<16} {result:<18} {macs:>12} {time:>10}\n")
    };
    let micros = |time: &Duration| format!("{:.1}", time.as_secs_f64() * 1e6);
    let mut text = line("layer", "op", "result", "MACs", "µs");
    for (n, (layer, time)) in model.layers().iter().zip(times).enumerate() {
        let result = format!("{:?}", layer.result().shape());
        text += &line(&n.to_string(), layer.name(), &result, &layer.macs().to_string(), &micros(time));
    }
    let macs: u64 = model.layers().iter().map(|layer| layer.macs()).sum();
    text + &line("total", "", "", &macs.to_string(), &micros(&times.iter().sum()))
}

/// The least pool that the model runs in on this device, and where its weights are.
pub(super) fn memory(model: &Model, device: &Device) -> Result<String> {
    let (pool, weights) = (model.pool_bytes(device)?, model.weight_bytes());
    let place = if device.is_software() { "outside it" } else { "in it" };
    Ok(format!(
        "memory: a pool of {pool} bytes on {}, with {weights} bytes of weights {place}\n",
        device.name()
    ))
}
