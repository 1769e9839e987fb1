//! Refuses a source that is too long or too deeply nested for naga, before naga sees it.

use super::text::Text;
use super::tokens::{TEMPLATE_END, TEMPLATE_START, Token, pieces};
use crate::error::{Error, Result};
use crate::limits;

/// The most marks that one operator and the signs after it take in code that a person writes, as in `<<= -~`.
const MARKS_IN_A_ROW: usize = 5;

pub(super) fn check(text: &Text, tokens: &[Token<'_>]) -> Result<()> {
    check_declarations(text)?;
    check_chains(text)?;
    check_brackets(text, tokens)
}

/// naga's time grows with the square of their number, and of the length of each.
fn check_declarations(text: &Text) -> Result<()> {
    let (mut depth, mut count, mut len) = (0, 0, 0);
    for (offset, token) in pieces(&text.code) {
        depth += i32::from(token == "{") - i32::from(token == "}");
        if depth == 0 && matches!(token, "alias" | "const" | "fn" | "override" | "struct" | "var") {
            (count, len) = (count + 1, 0);
        }
        len += 1;
        let message = if count > limits::WGSL_DECLARATIONS {
            format!("there are more than {} declarations outside functions", limits::WGSL_DECLARATIONS)
        } else if len > limits::WGSL_TOKENS {
            format!("a function or other declaration is longer than {} tokens", limits::WGSL_TOKENS)
        } else {
            continue;
        };
        return Err(text.point(Error::new(message), offset..offset + token.len()));
    }
    Ok(())
}

/// naga recurses once for each operator of `a + a + ...` and each `else if`, and sets them no limit.
fn check_chains(text: &Text) -> Result<()> {
    // Operators so far in the expression, for each open bracket; and branches so far, for each open brace.
    let (mut operators, mut branches) = (vec![0], vec![0]);
    let (mut depth, mut previous, mut marks) = (0, "", 0);
    for (offset, token) in pieces(&text.code) {
        let restart = |counts: &mut Vec<usize>| counts.last_mut().map_or(0, std::mem::take);
        match token {
            "(" | "[" => operators.push(0),
            ")" | "]" if operators.len() > 1 => depth -= operators.pop().unwrap_or(0),
            "{" | "}" | ";" | "," => depth -= restart(&mut operators),
            "if" if previous != "else" => depth -= restart(&mut branches),
            _ => {}
        }
        marks = if is_mark(token) { marks + 1 } else { 0 };
        let counts = match token {
            "{" => {
                branches.push(0);
                None
            }
            "}" if branches.len() > 1 => {
                depth -= branches.pop().unwrap_or(0);
                None
            }
            "else" => branches.last_mut(),
            _ if token == "]" || marks == 1 || marks > MARKS_IN_A_ROW => operators.last_mut(),
            _ => None,
        };
        if let Some(count) = counts {
            *count += 1;
            depth += 1;
        }
        if depth > limits::WGSL_CHAIN {
            let message =
                format!("more than {} operators or `else if` branches are chained here", limits::WGSL_CHAIN);
            return Err(text.point(Error::new(message), offset..offset + token.len()));
        }
        previous = token;
    }
    Ok(())
}

/// Whether a piece is part of an operator.
fn is_mark(piece: &str) -> bool {
    piece.len() == 1
        && piece.starts_with(['+', '-', '*', '/', '%', '&', '|', '^', '!', '~', '.', '<', '>', '='])
}

fn check_brackets(text: &Text, tokens: &[Token<'_>]) -> Result<()> {
    let mut depth = 0usize;
    for token in tokens {
        match token.text {
            "(" | "[" | "{" | TEMPLATE_START => depth += 1,
            ")" | "]" | "}" | TEMPLATE_END => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits::WGSL_BRACKETS {
            let limit = limits::WGSL_BRACKETS;
            let message = format!("brackets and braces pass the limit on nesting, which is {limit}");
            return Err(text.point(Error::new(message), token.span.clone()));
        }
    }
    Ok(())
}
