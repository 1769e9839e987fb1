//! Bounds what a source grows to when its structs and constant arrays are written out.
//!
//! naga walks a struct, and copies a constant, at each use. Thirty declarations that each name the one before twice
//! would take it minutes and gigabytes, so they are measured on the text before it starts.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::text::Text;
use super::tokens::pieces;
use crate::error::{Error, Result};
use crate::limits::{WGSL_TOKENS, WGSL_WRITTEN_OUT};

struct Sizes<'a> {
    tokens: Vec<(usize, &'a str)>,
    /// The definitions outside functions that have not been measured yet.
    pending: FxHashMap<&'a str, Range<usize>>,
    /// Tokens that a name stands for; 0 unless it is a struct or has an array in it.
    globals: FxHashMap<&'a str, usize>,
    /// The same for the constants of the present function.
    locals: FxHashMap<&'a str, usize>,
}

pub(super) fn check(text: &Text) -> Result<()> {
    let (pending, globals, locals) = Default::default();
    let mut sizes = Sizes { tokens: pieces(&text.code).collect(), pending, globals, locals };
    let items = sizes.items();
    for (item, _) in items.iter().filter(|(item, depth)| item.len() > 1 && *depth == 0) {
        sizes.pending.insert(sizes.tokens[item.start + 1].1, item.clone());
    }
    let mut total = 0usize;
    for (item, depth) in items {
        if depth == 0 && !sizes.locals.is_empty() {
            sizes.locals = FxHashMap::default();
        }
        let (size, composite) = sizes.measure(item.clone(), depth > 0);
        if item.len() > 1 && depth > 0 {
            // The name may be in use again once this block ends, so the larger meaning counts.
            let known = sizes.locals.entry(sizes.tokens[item.start + 1].1).or_default();
            *known = (*known).max(if composite { size } else { 0 });
        }
        total = total.saturating_add(size);
        let (what, limit) = match (size > WGSL_TOKENS, total > WGSL_WRITTEN_OUT) {
            (true, _) => ("this", WGSL_TOKENS),
            (_, true) => ("the source", WGSL_WRITTEN_OUT),
            _ => continue,
        };
        let message = format!(
            "with the structs and arrays that it names written out, {what} is longer than {limit} tokens"
        );
        let (offset, token) = sizes.tokens[item.start];
        return Err(text.point(Error::new(message), offset..offset + token.len()));
    }
    Ok(())
}

impl Sizes<'_> {
    /// The source as whole definitions and single other tokens, each with the braces that are open around it.
    fn items(&self) -> Vec<(Range<usize>, i32)> {
        let (mut items, mut at, mut depth) = (Vec::new(), 0, 0);
        while let Some(&(_, token)) = self.tokens.get(at) {
            let until =
                |end| self.tokens[at..].iter().position(|&(_, token)| token == end).map(|len| at + len + 1);
            let end = match token {
                "struct" => until("}"),
                "alias" | "const" => until(";"),
                _ => Some(at + 1),
            };
            let Some(end) = end else { break };
            depth += i32::from(token == "{") - i32::from(token == "}");
            items.push((std::mem::replace(&mut at, end)..end, depth));
        }
        items
    }

    /// The written-out size of an item, and whether it is or has a struct or an array.
    fn measure(&mut self, item: Range<usize>, in_function: bool) -> (usize, bool) {
        let (mut size, mut composite) = (item.len(), false);
        for at in item {
            let [before, token, after] =
                [at.wrapping_sub(1), at, at + 1].map(|at| self.tokens.get(at).map_or("", |t| t.1));
            let is_use =
                !matches!(before, "." | "struct" | "alias" | "const") && (after != ":" || before == "case");
            let local = self.locals.get(token).copied().filter(|_| in_function).unwrap_or(0);
            let more = if is_use { local.max(self.global(token)) } else { 0 };
            size = size.saturating_add(more);
            composite |= more > 0 || matches!(token, "struct" | "array");
        }
        (size, composite)
    }

    /// A definition that names itself counts as nothing there, and naga refuses it.
    fn global(&mut self, name: &str) -> usize {
        if let Some((name, item)) = self.pending.remove_entry(name) {
            let (size, composite) = self.measure(item, false);
            self.globals.insert(name, if composite { size } else { 0 });
        }
        self.globals.get(name).copied().unwrap_or(0)
    }
}
