//! Reads the names of a model's classes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::model::{Model, Port};
use crate::output::inert;

/// The names of an output's classes.
#[derive(Clone)]
pub(super) struct Labels {
    names: BTreeMap<usize, String>,
    /// The classes of the outputs that it is for.
    classes: usize,
}

impl Labels {
    /// For each output, the names in the file if they are for as many classes, or else those in the model.
    pub(super) fn of_outputs(file: Option<&Path>, model: &Model) -> Result<Vec<Option<Self>>> {
        let ports = &model.outline.outputs;
        let given = file.map(|path| Self::read(path, Some(ports))).transpose()?;
        let of_output = |(n, port): (usize, &Port)| {
            let own = Self::in_order(model.metadata.labels(n).iter().map(|name| inert(name)));
            given.iter().chain([&own]).find(|labels| labels.classes == port.elements()).cloned()
        };
        Ok(ports.iter().enumerate().map(of_output).collect())
    }

    /// The names of a detector's classes. Its outputs need not show how many those are.
    pub(super) fn of_boxes(file: Option<&Path>, model: &Model) -> Result<Self> {
        let own = || Ok(Self::in_order(model.metadata.box_labels.iter().map(|name| inert(name))));
        file.map_or_else(own, |path| Self::read(path, None))
    }

    fn in_order(names: impl ExactSizeIterator<Item = String>) -> Self {
        Self { classes: names.len(), names: names.enumerate().collect() }
    }

    fn read(path: &Path, outputs: Option<&[Port]>) -> Result<Self> {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        // This follows a byte-order mark, as on the UTF-16 that PowerShell writes.
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!damaged, "{} is not Unicode text; save it as UTF-8", path.display());
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines: Vec<_> = text.trim_end().lines().map(str::trim).collect();
        let numbered: Option<Vec<_>> =
            lines.iter().filter(|line| !line.is_empty()).map(|line| split(line)).collect();
        let last = numbered.iter().flatten().map(|&(class, _)| class.saturating_add(1)).max();
        let own = || vec![last.unwrap_or(lines.len())];
        let sizes: Vec<_> = outputs.map_or_else(own, |ports| ports.iter().map(Port::elements).collect());
        let listed = || sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(" and ");
        let file = path.display();

        let one_a_class = sizes.contains(&lines.len());
        if let Some(numbered) = numbered.filter(|numbered| !numbered.is_empty()) {
            let names: BTreeMap<_, _> =
                numbered.iter().map(|&(class, name)| (class, name.to_owned())).collect();
            let last = names.keys().last().copied().unwrap_or(0);
            let fitting = sizes.iter().copied().filter(|&size| size > last).min();
            match fitting {
                Some(classes) if names.len() == numbered.len() => {
                    // A list that is one short may have left out a first class for the background.
                    if last + 1 < classes {
                        crate::warn(format_args!(
                            "{file} ends at class {last}, and the model's last is {}",
                            classes - 1
                        ));
                    }
                    return Ok(Self { names, classes });
                }
                // Names such as `5 euro` only look numbered.
                _ if one_a_class => crate::warn(format_args!(
                    "the numbers in {file} are not those of the classes, which start at 0, so its lines are taken in order"
                )),
                Some(_) => {
                    let twice = numbered
                        .iter()
                        .enumerate()
                        .find(|(n, line)| numbered[..*n].iter().any(|other| other.0 == line.0));
                    bail!("{file} names class {} twice", twice.map_or(0, |(_, line)| line.0));
                }
                None => bail!("{file} names class {last}, but the model has {}, counted from 0", listed()),
            }
        }
        // A list that is one short, as many for ImageNet are, would misname every class.
        ensure!(one_a_class, "{file} names {} classes, but the model has {}", lines.len(), listed());
        Ok(Self::in_order(lines.into_iter().map(str::to_owned)))
    }

    pub(super) fn name(&self, class: usize) -> Option<&str> {
        self.names.get(&class).map(String::as_str)
    }
}

/// The number and the name in `1 person`, `1:person`, `1,"person"`, `1. person` and the like.
fn split(line: &str) -> Option<(usize, &str)> {
    let (number, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
    // These marks may be part of a name, as in `1.5 litres` or `3-way`, unless a space follows.
    let spaced =
        rest.trim_start().strip_prefix(['.', ')', '-']).filter(|name| name.starts_with(char::is_whitespace));
    let marked = rest.trim_start().strip_prefix([':', ',', ';', '=', '|']).or(spaced);
    let name = marked.or(rest.strip_prefix(char::is_whitespace))?.trim();
    let unquoted = ['"', '\''].into_iter().find_map(|quote| name.strip_prefix(quote)?.strip_suffix(quote));
    Some((number.parse().ok()?, unquoted.unwrap_or(name)))
}
