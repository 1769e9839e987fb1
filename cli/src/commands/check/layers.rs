//! What the checker found in each layer of a model, and how that reads.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kernlet::ElementType;
use kernlet::check::{Problem, Report, Severity};
use serde_json::{Value, json};

use crate::model::Outline;

/// The fraction bits that a device may have.
const FRACTION_BITS: RangeInclusive<u8> = 8..=24;

pub(super) struct Findings {
    /// The format that the model ran in, unless it ran in floats.
    fraction_bits: Option<u8>,
    layers: Vec<Layer>,
}

struct Layer {
    name: String,
    /// The least and the greatest finite value that it computed, or would have if none had saturated.
    range: Option<(f32, f32)>,
    saturates: bool,
    /// The first of each other kind of problem.
    others: BTreeMap<&'static str, (Severity, String)>,
}

impl Layer {
    fn cover(&mut self, value: f32) {
        let (low, high) = self.range.unwrap_or((value, value));
        self.range = Some((low.min(value), high.max(value)));
    }

    fn finest_format(&self) -> Option<u8> {
        let (low, high) = self.range.unwrap_or_default();
        FRACTION_BITS.clone().rfind(|&bits| fits(low, bits) && fits(high, bits))
    }
}

fn fits(value: f32, fraction_bits: u8) -> bool {
    let end = (1u32 << (31 - fraction_bits)) as f32;
    (-end..end).contains(&value)
}

fn name_of(bits: Option<u8>) -> String {
    bits.map_or("no format".into(), |bits| ElementType::Fixed(bits).to_string())
}

impl Findings {
    pub(super) fn new(outline: &Outline, fraction_bits: Option<u8>) -> Self {
        let layer = |name| Layer { name, range: None, saturates: false, others: BTreeMap::new() };
        Self { fraction_bits, layers: outline.steps.iter().map(|step| layer(step.name.clone())).collect() }
    }

    /// Adds the report of one dispatch of a step.
    pub(super) fn add(&mut self, step: usize, report: &Report) {
        let layer = &mut self.layers[step];
        let ends = report.ranges.iter().flat_map(|range| [range.low, range.high]);
        ends.filter(|value| value.is_finite()).for_each(|value| layer.cover(value));
        for finding in &report.findings {
            let (severity, message) = match finding.problem {
                // A model's kernels are generated, and some product in nearly every sum is too small to count.
                Problem::NoDebugData | Problem::Underflow { .. } => continue,
                Problem::Saturation { value, .. } if value.is_finite() => {
                    layer.saturates = true;
                    continue;
                }
                Problem::Saturation { .. } => {
                    (Severity::Warning, "an infinity becomes the end of the range".into())
                }
                _ => (finding.severity, finding.message()),
            };
            layer.others.entry(finding.problem.kind()).or_insert((severity, message));
        }
        // An infinity may have been the first of an instruction's values to saturate.
        layer.saturates |=
            layer.others.contains_key("saturation") && layer.finest_format() < self.fraction_bits;
    }

    /// Widens the ranges to those of a run in a wider format, where fewer layers spoil the next ones' inputs.
    pub(super) fn widen(&mut self, other: &Self) {
        for (layer, other) in self.layers.iter_mut().zip(&other.layers) {
            other.range.into_iter().flat_map(<[f32; 2]>::from).for_each(|value| layer.cover(value));
        }
    }

    pub(super) fn passed(&self) -> bool {
        let is_error = |(severity, _): &(Severity, String)| *severity == Severity::Error;
        !self.layers.iter().any(|layer| layer.saturates || layer.others.values().any(is_error))
    }

    pub(super) fn is_clean(&self) -> bool {
        self.layers.iter().all(|layer| !layer.saturates && layer.others.is_empty())
    }

    /// The most fraction bits that hold every layer's values.
    pub(super) fn finest_format(&self) -> Option<u8> {
        self.layers.iter().map(Layer::finest_format).min().flatten().filter(|_| self.fraction_bits.is_some())
    }

    /// A stored program has not been run in the format that it needs.
    pub(super) fn to_text(&self, is_stored: bool) -> String {
        let bits = self.finest_format();
        let (mut table, mut problems) = (String::new(), String::new());
        let width = self.layers.iter().map(|layer| layer.name.chars().count()).fold(2, usize::max).min(60);
        for (n, layer) in self.layers.iter().enumerate() {
            let (name, fit) = (&layer.name, name_of(layer.finest_format()));
            if let Some((low, high)) = layer.range {
                table += &format!("{n:>5}  {name:<width$} {low:>13?} {high:>13?}  {fit}\n");
                if layer.saturates {
                    problems += &format!(
                        "error: layer {n}, {name}, saturates in {}: it needs {low:?} to {high:?}, which {fit} holds\n",
                        name_of(self.fraction_bits)
                    );
                }
            }
            for (severity, message) in layer.others.values() {
                problems += &format!("{severity}: layer {n}, {name}: {message}\n");
            }
        }
        if !table.is_empty() {
            table.insert_str(
                0,
                &format!("layer  {:<width$} {:>13} {:>13}  finest format\n", "op", "least", "greatest"),
            );
        }
        let (name, saturates) = (name_of(bits), self.layers.iter().any(|layer| layer.saturates));
        let verdict = match bits {
            _ if self.fraction_bits.is_none() => format!("{} layers ran in floats", self.layers.len()),
            _ if table.is_empty() => "no layer computes in fixed point".into(),
            None => "no format holds every layer: scale the inputs or the weights down".into(),
            Some(_) if !saturates => {
                format!("no layer saturates; the finest format that holds them all is {name}")
            }
            Some(bits) if is_stored => {
                format!("compile the model with `--fraction-bits {bits}`, and check it again")
            }
            Some(bits) => format!("the whole model fits {name}: use `--fraction-bits {bits}`"),
        };
        format!("{table}{problems}{verdict}\n")
    }

    pub(super) fn to_json(&self) -> Value {
        let layer = |layer: &Layer| {
            let finding = |(kind, (severity, message)): (&&str, &(Severity, String))| json!({ "kind": kind, "severity": severity, "message": message });
            json!({
                "name": layer.name,
                "range": layer.range,
                "fraction_bits": layer.range.and(layer.finest_format()),
                "saturates": layer.saturates,
                "findings": layer.others.iter().map(finding).collect::<Vec<_>>(),
            })
        };
        let layers: Vec<_> = self.layers.iter().map(layer).collect();
        json!({ "passed": self.passed(), "fraction_bits": self.finest_format(), "layers": layers })
    }
}
