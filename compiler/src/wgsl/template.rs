//! Puts the caller's constants and type aliases into WGSL without moving a line.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::text::Text;
use super::tokens::pieces;
use crate::Options;
use crate::error::{Error, Result};

/// Replaces the values of declarations that the source has, and appends the others, as WGSL has no order.
pub(super) fn expand(source: &str, file: &str, options: &Options) -> Result<Text> {
    let constants = options.constants.iter().map(|(name, value)| (("const", &**name), value.to_string()));
    let aliases = options.aliases.iter().map(|(name, ty)| (("alias", &**name), ty.clone()));
    let mut pending: BTreeMap<_, _> = constants.chain(aliases).collect();
    let own_lines = source.split('\n').count();
    if pending.is_empty() {
        return Ok(Text::new(file, source.into(), own_lines));
    }
    pending.iter().try_for_each(|(&(_, name), value)| check(name, value))?;

    let names_f16 = |value: &String| pieces(value).any(|(_, token)| is_f16(token));
    let mut code = String::from(if pending.values().any(names_f16) { "enable f16; " } else { "" });
    let (mut tokens, mut copied, mut depth) = (pieces(source), 0, 0);
    let mut previous = "";
    while let Some((_, token)) = tokens.next() {
        depth += i32::from(token == "{") - i32::from(token == "}");
        if depth == 0
            && let Some(value) = pending.remove(&(previous, token))
            && let Some((equals, _)) = tokens.find(|&(_, token)| token == "=")
            && let Some((end, _)) = tokens.find(|&(_, token)| token == ";")
        {
            code.extend([&source[copied..=equals], " ", &value]);
            code.extend(source[equals..end].matches('\n'));
            copied = end;
        }
        previous = token;
    }
    code.push_str(&source[copied..]);
    for ((keyword, name), value) in pending {
        let _ = write!(code, "\n{keyword} {name} = {value};");
    }
    Ok(Text::new(file, code, own_lines))
}

fn is_f16(token: &str) -> bool {
    let typed = token.starts_with("vec")
        || token.starts_with("mat")
        || token.starts_with(|c: char| c.is_ascii_digit());
    token == "f16"
        || typed && token.strip_suffix('h').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit()))
}

/// A definition must stay one declaration on one line.
fn check(name: &str, value: &str) -> Result<()> {
    let is_name =
        name.chars().all(|c| c == '_' || c.is_alphanumeric()) && name.starts_with(|c: char| !c.is_numeric());
    if !is_name {
        return Err(Error::new(format!("`{name}` cannot be defined: it is not a WGSL name")));
    }
    if value.contains([';', '{', '}', '\n']) || value.contains("//") || value.contains("/*") {
        return Err(Error::new(format!(
            "the definition of `{name}` must be one expression or type, on one line"
        )));
    }
    Ok(())
}
