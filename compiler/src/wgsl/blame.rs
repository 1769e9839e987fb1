//! Finds the declaration that naga panics on.

use super::outline::Outline;
use super::text::{Edit, Text};
use super::tokens::tokens;
use crate::error::Error;

/// The error for such a panic. `panics` tries a text that has only some of the declarations.
pub(super) fn error(text: &Text, panics: impl Fn(Text) -> bool) -> Error {
    let outline = Outline::new(tokens(&text.code));
    let order: Vec<_> = outline.in_order().into_iter().map(|number| &outline.declarations[number]).collect();
    // Each declaration follows those that it names, so any number of the first ones make a module.
    let passes_with = |&count: &usize| {
        let dropped = order[count..].iter().filter(|declaration| declaration.keyword != "enable");
        let mut part = text.clone();
        part.edit(
            dropped
                .map(|declaration| Edit { span: outline.span(declaration), text: String::new() })
                .collect(),
        );
        !panics(part)
    };
    let counts: Vec<usize> = (1..=order.len()).collect();
    let error = match order.get(counts.partition_point(passes_with)) {
        Some(culprit) => {
            let name = if culprit.name.is_empty() { culprit.keyword } else { culprit.name };
            text.point(
                Error::new(format!("naga, which reads WGSL for Kernlet, failed on `{name}`")),
                outline.span(culprit),
            )
        }
        None => Error::new(format!("naga, which reads WGSL for Kernlet, failed on {}", text.file)),
    };
    error.note("the fault is naga's, and the same code written another way may compile")
}
