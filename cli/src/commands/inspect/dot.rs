//! A model's steps as a Graphviz picture.

use std::collections::{BTreeSet, HashMap};

use crate::model::{Outline, Port};

/// A node for each port and step, and an edge from whatever last wrote a place to whatever reads it.
pub(super) fn picture(outline: &Outline) -> String {
    let mut text = String::from("digraph model {\n  node [shape=box];\n");
    let port_node = |kind: &str, n: usize, port: &Port| {
        let label =
            label(&format!("{kind} {n} {}", port.name), &format!("{} {:?}", port.element, port.shape));
        format!("  {kind}{n} [label={label}, shape=ellipse];\n")
    };
    // A place that is read before this run writes it holds state, from its last writer in the run before.
    let steps = || outline.steps.iter().enumerate();
    let mut writers: HashMap<_, _> = steps()
        .flat_map(|(n, step)| {
            step.writes.iter().map(move |&place| (place, (format!("step{n}"), " [style=dashed]")))
        })
        .collect();
    let edge = |writers: &HashMap<usize, (String, &str)>, place: usize, to: String| {
        writers.get(&place).map(|(from, style)| format!("  {from} -> {to}{style};\n"))
    };
    for (n, port) in outline.inputs.iter().enumerate() {
        text += &port_node("input", n, port);
        writers.insert(port.place, (format!("input{n}"), ""));
    }
    for (n, step) in steps() {
        let macs = if step.macs == 0 { String::new() } else { format!(", {} MACs", step.macs) };
        let label = label(&format!("{n}: {}", step.name), &format!("{:?}{macs}", step.shape));
        text += &format!("  step{n} [label={label}];\n");
        text.extend(
            BTreeSet::from_iter(&step.reads)
                .into_iter()
                .filter_map(|&place| edge(&writers, place, format!("step{n}"))),
        );
        writers.extend(step.writes.iter().map(|&place| (place, (format!("step{n}"), ""))));
    }
    for (n, port) in outline.outputs.iter().enumerate() {
        text += &port_node("output", n, port);
        text.extend(edge(&writers, port.place, format!("output{n}")));
    }
    text + "}\n"
}

/// Two lines, quoted.
fn label(name: &str, detail: &str) -> String {
    format!(r#""{}\n{detail}""#, name.trim_end().replace('\\', r"\\").replace('"', r#"\""#))
}
