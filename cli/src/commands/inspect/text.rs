//! What `kernlet inspect` prints for a person.

use kernlet::ops::int8::Quantisation;
use kernlet::tflite::Declared;

use super::Findings;
use crate::model::{Model, Port, has_gpu};
use crate::output::inert;

pub(super) fn report(Findings { declared, board, imported, missing }: &Findings<'_>) -> String {
    let mut text = String::new();
    if !declared.signatures.is_empty() {
        text += &format!("signatures: {}\n", inert(&declared.signatures.join(", ")));
    }
    let [inputs, outputs] = match imported {
        Some((model, _)) => ports(model),
        None => [&declared.inputs, &declared.outputs].map(|ports| ports.iter().map(as_declared).collect()),
    };
    for (kind, lines) in [("input", inputs), ("output", outputs)] {
        text.extend(lines.iter().enumerate().map(|(n, line)| format!("{kind} {n}: {line}\n")));
    }
    text += if missing.is_empty() { "supported: yes\n" } else { "supported: no\n" };
    text.extend(missing.iter().map(|reason| format!("  {}\n", inert(reason))));
    if let Some((Model { outline, .. }, pool)) = imported {
        let (name, weights) = (board.map_or("Software", |board| board.name), outline.weight_bytes);
        let place = if board.is_some_and(has_gpu) { "in it" } else { "outside it" };
        text += &outline.table(None);
        text +=
            &format!("memory: a pool of {pool} bytes on {name}, with {weights} bytes of weights {place}\n");
    }
    text
}

fn ports(Model { outline, metadata, .. }: &Model) -> [Vec<String>; 2] {
    let input = |(n, port)| match metadata.normalisation(n) {
        [] => as_imported(port),
        pairs => format!("{}, pixels normalised by {pairs:?}", as_imported(port)),
    };
    let output = |(n, port)| match metadata.labels(n).len() {
        0 => as_imported(port),
        count => format!("{}, {count} labels", as_imported(port)),
    };
    [
        outline.inputs.iter().enumerate().map(input).collect(),
        outline.outputs.iter().enumerate().map(output).collect(),
    ]
}

fn as_imported(port: &Port) -> String {
    let text = format!("{} {:?}{}", port.element, port.shape, quoted(&port.name));
    match port.quantisation {
        Quantisation::NONE => text,
        Quantisation { scale, zero_point, .. } => format!("{text}, scale {scale}, zero point {zero_point}"),
    }
}

fn as_declared(port: &Declared) -> String {
    format!("{} {:?}{}", port.element, port.shape, quoted(&inert(&port.name)))
}

fn quoted(name: &str) -> String {
    if name.is_empty() { String::new() } else { format!(" `{name}`") }
}
