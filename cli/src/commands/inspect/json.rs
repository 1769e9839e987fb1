//! What `kernlet inspect` prints for a script.

use kernlet::tflite::Declared;
use serde_json::{Value, json};

use super::Findings;
use crate::model::{Model, Port};

pub(super) fn object(Findings { declared, board, imported, missing }: &Findings<'_>) -> Value {
    let as_declared = |ports: &[Declared]| -> Value {
        ports
            .iter()
            .map(|port| json!({ "name": port.name, "type": port.element, "shape": port.shape }))
            .collect()
    };
    let mut object = json!({
        "signatures": declared.signatures,
        "inputs": as_declared(&declared.inputs),
        "outputs": as_declared(&declared.outputs),
        "supported": missing.is_empty(),
        "missing": missing,
        "board": board.map(|board| board.name),
    });
    if let Some((Model { outline, metadata, .. }, pool)) = imported {
        let inputs = outline.inputs.iter().enumerate();
        let outputs = outline.outputs.iter().enumerate();
        let steps = outline.steps.iter();
        object["inputs"] =
            inputs.map(|(n, p)| port(p, "normalisation", json!(metadata.normalisation(n)))).collect();
        object["outputs"] = outputs.map(|(n, p)| port(p, "labels", json!(metadata.labels(n)))).collect();
        object["steps"] =
            steps.map(|step| json!({ "name": step.name, "shape": step.shape, "macs": step.macs })).collect();
        object["macs"] = outline.macs().into();
        object["pool_bytes"] = (*pool).into();
        object["weight_bytes"] = outline.weight_bytes.into();
    }
    object
}

fn port(port: &Port, key: &str, metadata: Value) -> Value {
    json!({
        "name": port.name,
        "type": port.element.to_string(),
        "shape": port.shape,
        "scale": port.quantisation.scale,
        "zero_point": port.quantisation.zero_point,
        key: metadata,
    })
}
