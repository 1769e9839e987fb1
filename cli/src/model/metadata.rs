//! What a model says of its classes and its pictures, and how a stored program keeps that in its notes.

use anyhow::{Context, Result};
use kernlet::tflite::{Declared, Description, Normalisation};
use serde_json::{Value, json};

#[derive(Default)]
pub(crate) struct Metadata {
    /// For each output.
    labels: Vec<Vec<String>>,
    /// The names of the classes that a detector gives the numbers of.
    pub box_labels: Vec<String>,
    /// For each input.
    normalisation: Vec<Vec<[f32; 2]>>,
}

impl Metadata {
    /// The names of an output's classes. There may be none, or more or fewer than it has elements.
    pub(crate) fn labels(&self, output: usize) -> &[String] {
        self.labels.get(output).map_or(&[], Vec::as_slice)
    }

    /// The mean and the deviation of an input's pixels: none, one for all channels, or one for each.
    pub(crate) fn normalisation(&self, input: usize) -> &[[f32; 2]] {
        self.normalisation.get(input).map_or(&[], Vec::as_slice)
    }

    pub(super) fn of(declared: &Description) -> Self {
        // A detector's labels name the numbers that an output holds, and not the places in it.
        let labels = |port: &Declared| {
            if port.metadata.labels_name_values { Vec::new() } else { port.metadata.labels.clone() }
        };
        let pairs = |Normalisation { mean, deviation, .. }: &Normalisation| {
            let pairs = mean.iter().cycle().zip(deviation.iter().cycle()).map(|(&a, &b)| [a, b]);
            pairs.take(mean.len().max(deviation.len())).collect()
        };
        let normalisation =
            |port: &Declared| port.metadata.normalisation.as_ref().map(pairs).unwrap_or_default();
        let boxes = declared.outputs.iter().find(|port| port.metadata.labels_name_values);
        Self {
            labels: declared.outputs.iter().map(labels).collect(),
            box_labels: boxes.map(|port| port.metadata.labels.clone()).unwrap_or_default(),
            normalisation: declared.inputs.iter().map(normalisation).collect(),
        }
    }

    pub(super) fn from_notes(notes: &str) -> Result<Self> {
        let parse = || {
            let mut notes: serde_json::Map<String, Value> = serde_json::from_str(notes)?;
            let mut list = |key| notes.remove(key).unwrap_or(json!([]));
            let (labels, box_labels) =
                (serde_json::from_value(list("labels"))?, serde_json::from_value(list("box_labels"))?);
            serde_json::from_value(list("normalisation")).map(|normalisation| Self {
                labels,
                box_labels,
                normalisation,
            })
        };
        if notes.is_empty() {
            Ok(Self::default())
        } else {
            parse().context("the program's notes are malformed")
        }
    }

    /// Empty if there is nothing to keep.
    pub(super) fn to_notes(&self) -> String {
        if self.labels.iter().chain([&self.box_labels]).all(Vec::is_empty)
            && self.normalisation.iter().all(Vec::is_empty)
        {
            return String::new();
        }
        json!({ "labels": self.labels, "box_labels": self.box_labels, "normalisation": self.normalisation })
            .to_string()
    }
}
