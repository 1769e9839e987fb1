//! Aligns nested structs as WGSL says.
//!
//! A member's `@align` raises the alignment of its struct, but naga forgets that once the struct is declared.
//! So each member that holds such a struct is given the attribute too, in the text.

use naga::proc::Layouter;
use naga::{Module, TypeInner};
use rustc_hash::FxHashMap;

use super::constants;
use super::text::Edit;
use super::tokens::pieces;
use crate::error::{Error, Result};

/// A struct member as it is written.
struct Member {
    /// Where its name starts.
    offset: usize,
    /// The argument of its `@align`.
    align: Option<u32>,
}

/// The attributes that `code` lacks. Its constants have been folded, and `module` is what naga made of it.
pub(super) fn missing(code: &str, module: &Module) -> Result<Vec<Edit>> {
    let structs = structs(code);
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
                    if written.align.is_none() && own > layouter[member.ty].alignment.round_up(1) {
                        missing.push(Edit {
                            span: written.offset..written.offset,
                            text: format!("@align({own}) "),
                        });
                    }
                    alignment = alignment.max(written.align.unwrap_or(own));
                }
            }
            _ => {}
        }
        alignments.push(alignment);
    }
    Ok(missing)
}

/// The members of each struct, by its name.
fn structs(code: &str) -> FxHashMap<&str, Vec<Member>> {
    let (mut structs, mut tokens) = (FxHashMap::default(), pieces(code));
    while let Some((_, name)) = tokens.find(|&(_, token)| token == "struct").and_then(|_| tokens.next()) {
        let (mut members, mut align, mut previous) = (Vec::new(), None, (0, ""));
        while let Some(token) = tokens.next().filter(|&(_, token)| token != "}") {
            match (previous.1, token.1) {
                ("@", "align") => {
                    align = tokens.nth(1).and_then(|(_, argument)| constants::integer(argument))
                }
                (_, ":") => members.push(Member { offset: previous.0, align: align.take() }),
                _ => {}
            }
            previous = token;
        }
        structs.insert(name, members);
    }
    structs
}
