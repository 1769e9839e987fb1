//! Evaluates constant and override expressions, and writes their values into the code before naga sees it.
//!
//! naga's own evaluator lacks many built-in functions, and misreads vectors that are made of other vectors. It is
//! right about literals and about constructors of literals, so those are all that it is left with.
//!
//! This is no front end. It follows scopes and reads expressions, knows nothing of values at run time, and
//! reports no mistakes: whatever it cannot evaluate stays in the code, for naga to accept or refuse.
//!
//! `declarations` and `expressions` read the code, `literal` reads and writes values, and the rest compute.
//!
//! The evaluator of the `wesl` crates lacks fifteen built-in functions, so it could not take this job.

mod bits;
mod builtins;
mod declarations;
mod evaluator;
mod expressions;
mod literal;
mod operators;
mod reader;
mod value;

use std::ops::Range;

use super::outline::{Declaration, Outline};
use super::text::Edit;
use crate::Options;
use crate::error::{Error, Result, quoted};
use crate::limits;
use crate::value::Number;
use reader::Reader;

/// An expression that WGSL gives no value, or an override that has none.
#[derive(Clone)]
pub(super) struct Fault {
    /// Its bytes in the source. It is empty if the source is not to blame.
    pub span: Range<usize>,
    pub message: String,
}

#[derive(Default)]
pub(super) struct Folded {
    pub edits: Vec<Edit>,
    /// Expressions that have no value. They stay in the code, since naga gives some of them one, such as the
    /// infinity that `bitcast` makes, and kernels rely on that.
    pub faults: Vec<Fault>,
    /// Why the overrides do not suit the entry point, if they do not.
    pub refusal: Option<Fault>,
}

pub(super) fn fold(outline: &Outline<'_>, options: &Options) -> Result<Folded> {
    let mut reader = Reader::new(outline, options);
    let is_definition = |number: &usize| !matches!(outline.declarations[*number].keyword, "fn" | "var");
    let (definitions, others): (Vec<usize>, Vec<usize>) =
        outline.in_order().into_iter().partition(is_definition);
    for number in definitions {
        reader.declaration(number, false);
    }
    if let Some(key) = options.values.keys().find(|key| !reader.overrides.iter().any(|known| known.is(key))) {
        let known = quoted(reader.overrides.iter().map(|known| known.name));
        let known = if known.is_empty() { "none" } else { &known };
        let message = format!("there is no override `{key}`; the kernel has {known}");
        reader.folded.refusal.get_or_insert(Fault { span: 0..0, message });
    }

    // Overrides get their values only in what the entry point reaches: elsewhere they need not have any.
    let mut is_read = vec![false; outline.declarations.len()];
    reader.reached = entry_point(outline, options).into_iter().collect();
    while let Some(number) = reader.reached.pop() {
        if !std::mem::replace(&mut is_read[number], true) {
            reader.declaration(number, true);
        }
    }
    for number in others.into_iter().filter(|&number| !is_read[number]) {
        reader.declaration(number, false);
    }
    if reader.written > limits::WGSL_FOLDED_BYTES {
        let limit = limits::WGSL_FOLDED_BYTES;
        return Err(Error::new(format!(
            "with its constants written out, the source is longer than {limit} bytes"
        )));
    }
    Ok(reader.folded)
}

/// The number of the entry point's declaration, if the options leave no doubt about it.
fn entry_point(outline: &Outline<'_>, options: &Options) -> Option<usize> {
    let is_chosen = |declaration: &Declaration<'_>| {
        let mut pairs = outline.tokens[declaration.tokens.clone()].windows(2);
        declaration.keyword == "fn"
            && options.entry.as_ref().is_none_or(|entry| entry == declaration.name)
            && pairs.any(|pair| pair[0].text == "@" && pair[1].text == "compute")
    };
    let mut chosen =
        (0..outline.declarations.len()).filter(|&number| is_chosen(&outline.declarations[number]));
    chosen.next().filter(|_| chosen.next().is_none())
}

/// The value of an integer literal.
pub(super) fn integer(token: &str) -> Option<u32> {
    let (_, Number::Int(value)) = literal::read(token)? else { return None };
    value.try_into().ok()
}
