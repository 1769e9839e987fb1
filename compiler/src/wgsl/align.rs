//! Aligns nested structs as WGSL says.
//!
//! A member's `@align` raises the alignment of its struct, but naga forgets that once the struct is declared.
//! So each member that holds such a struct is given the attribute too, in the text.

use std::fmt::Write;

use naga::proc::Layouter;
use naga::{Module, TypeInner};
use rustc_hash::FxHashMap;

use super::text::{Text, tokens};
use crate::error::{Error, Result};

/// A struct member as it is written.
struct Member<'a> {
    /// Where its name starts.
    offset: usize,
    /// The argument of its `@align`.
    align: Option<&'a str>,
}

/// The text with the missing attributes, if any are missing. `text` has been parsed already.
pub(super) fn complete(text: &Text) -> Result<Option<Text>> {
    let structs = structs(&text.code);
    let mut arguments: Vec<&str> = structs.values().flatten().filter_map(|member| member.align).collect();
    if arguments.is_empty() {
        return Ok(None);
    }
    arguments.sort_unstable();
    arguments.dedup();
    // An argument is any constant expression. As the length of an array, naga evaluates it.
    let mut probed = format!("{}\nstruct kernlet_alignments {{", text.code);
    for (n, argument) in arguments.iter().enumerate() {
        let _ = write!(probed, "a{n}: array<u32, ({argument})>,");
    }
    let module = super::parse(&text.with_code(probed + "}"))?;
    let values: FxHashMap<&str, u32> = arguments.iter().copied().zip(probe_values(&module)).collect();

    let mut layouter = Layouter::default();
    layouter.update(module.to_ctx()).map_err(|error| Error::new(error.to_string()))?;
    let (mut alignments, mut missing) = (Vec::<u32>::new(), Vec::new());
    for (handle, ty) in module.types.iter() {
        let mut alignment = layouter[handle].alignment.round_up(1);
        match &ty.inner {
            TypeInner::Array { base, .. } => alignment = alignments[base.index()],
            TypeInner::Struct { members, .. } => {
                for (member, written) in members
                    .iter()
                    .zip(ty.name.as_deref().and_then(|name| structs.get(name)).into_iter().flatten())
                {
                    let own = alignments[member.ty.index()];
                    let given = written.align.and_then(|argument| values.get(argument).copied());
                    if given.is_none() && own > layouter[member.ty].alignment.round_up(1) {
                        missing.push((written.offset, own));
                    }
                    alignment = alignment.max(given.unwrap_or(own));
                }
            }
            _ => {}
        }
        alignments.push(alignment);
    }
    missing.sort_unstable();
    let (mut code, mut copied) = (String::new(), 0);
    for &(offset, alignment) in &missing {
        let _ = write!(code, "{}@align({alignment}) ", &text.code[copied..offset]);
        copied = offset;
    }
    Ok((!missing.is_empty()).then(|| text.with_code(code + &text.code[copied..])))
}

fn probe_values(module: &Module) -> Vec<u32> {
    let probe = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("kernlet_alignments"));
    let Some(TypeInner::Struct { members, .. }) = probe.map(|(_, ty)| &ty.inner) else { return Vec::new() };
    members.iter().map(|member| module.types[member.ty].inner.size(module.to_ctx()) / 4).collect()
}

/// The members of each struct, by its name.
fn structs(code: &str) -> FxHashMap<&str, Vec<Member<'_>>> {
    let (mut structs, mut tokens) = (FxHashMap::default(), tokens(code));
    while let Some((_, name)) = tokens.find(|&(_, token)| token == "struct").and_then(|_| tokens.next()) {
        let (mut members, mut align, mut previous) = (Vec::new(), None, (0, ""));
        while let Some(token) = tokens.next().filter(|&(_, token)| token != "}") {
            match (previous.1, token.1) {
                ("@", "align") => align = argument(code, &mut tokens),
                (_, ":") => members.push(Member { offset: previous.0, align: align.take() }),
                _ => {}
            }
            previous = token;
        }
        structs.insert(name, members);
    }
    structs
}

/// The text of the one argument in the brackets that come next, without a trailing comma.
fn argument<'a>(code: &'a str, tokens: &mut impl Iterator<Item = (usize, &'a str)>) -> Option<&'a str> {
    let start = tokens.next()?.0 + 1;
    let (mut depth, mut end) = (0, start);
    for (offset, token) in tokens {
        depth += i32::from(token == "(") - i32::from(token == ")");
        if depth < 0 {
            return Some(&code[start..end]);
        }
        if token != "," {
            end = offset + token.len();
        }
    }
    None
}
