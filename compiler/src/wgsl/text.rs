//! WGSL as text: its tokens, and the lines that byte offsets fall on.

use naga::Span;

use crate::error::{Error, Location, Result};
use crate::limits;

/// The text that naga sees.
pub(super) struct Text {
    pub file: String,
    pub code: String,
    /// The offset at which each line starts.
    starts: Vec<usize>,
    /// How many lines come from the file; the caller's definitions follow them.
    own_lines: usize,
}

impl Text {
    pub(super) fn new(file: &str, code: String, own_lines: usize) -> Self {
        let starts = std::iter::once(0).chain(code.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { file: file.into(), code, starts, own_lines }
    }

    /// The same file, edited without moving a line.
    pub(super) fn with_code(&self, code: String) -> Self {
        Self::new(&self.file, code, self.own_lines)
    }

    /// The line and the byte within it, both counted from 1.
    pub(super) fn line_and_column(&self, offset: usize) -> (u32, u32) {
        let line = self.starts.partition_point(|&start| start <= offset);
        (line as u32, (offset - self.starts[line - 1] + 1) as u32)
    }

    /// Makes `error` point at the start of `span`.
    pub(super) fn point(&self, error: Error, span: Span) -> Error {
        let Some(range) = span.to_range() else { return error };
        let (line, column) = self.line_and_column(range.start);
        let text = self.code[self.starts[line as usize - 1]..].lines().next().unwrap_or_default();
        if line as usize > self.own_lines && !text.is_empty() {
            return error.note(format!("in the definition `{text}`"));
        }
        error.at(Some(Location { file: self.file.clone(), line, column, text: Some(text.into()) }))
    }

    /// naga's time grows with the square of their number, and of the length of each.
    pub(super) fn check_declarations(&self) -> Result<()> {
        let (mut depth, mut count, mut len) = (0, 0, 0);
        for (offset, token) in tokens(&self.code) {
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
            return Err(self.point(Error::new(message), (offset..offset + token.len()).into()));
        }
        Ok(())
    }

    /// naga limits the nesting of brackets, but not of `a + a + ...` or `else if`, which it also recurses on.
    pub(super) fn check_chains(&self) -> Result<()> {
        // Operators so far in the expression, for each open bracket; and branches so far, for each open brace.
        let (mut operators, mut branches) = (vec![0], vec![0]);
        let (mut depth, mut previous) = (0, "");
        for (offset, token) in tokens(&self.code) {
            let restart = |counts: &mut Vec<usize>| counts.last_mut().map_or(0, std::mem::take);
            match token {
                "(" | "[" => operators.push(0),
                ")" | "]" if operators.len() > 1 => depth -= operators.pop().unwrap_or(0),
                "{" | "}" | ";" | "," => depth -= restart(&mut operators),
                "if" if previous != "else" => depth -= restart(&mut branches),
                _ => {}
            }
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
                // An operator may be spelt with several marks.
                _ if token == "]" || is_operator(token) && !is_operator(previous) => operators.last_mut(),
                _ => None,
            };
            if let Some(count) = counts {
                *count += 1;
                depth += 1;
            }
            if depth > limits::WGSL_CHAIN {
                let message = format!(
                    "more than {} operators or `else if` branches are chained here",
                    limits::WGSL_CHAIN
                );
                return Err(self.point(Error::new(message), (offset..offset + token.len()).into()));
            }
            previous = token;
        }
        Ok(())
    }
}

fn is_operator(token: &str) -> bool {
    token.starts_with(['+', '-', '*', '/', '%', '&', '|', '^', '!', '~', '.', '<', '>', '='])
}

fn is_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric() || !c.is_ascii() && !c.is_whitespace()
}

/// Words, numbers and single marks with their offsets, without comments and white space.
pub(super) fn tokens(code: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = code;
    std::iter::from_fn(move || {
        rest = skip_blanks(rest);
        let first = rest.chars().next()?;
        let goes_on = |c: char| is_word(c) || c == '.' && first.is_ascii_digit();
        let len =
            if is_word(first) { rest.find(|c| !goes_on(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let (offset, token) = (code.len() - rest.len(), &rest[..len]);
        rest = &rest[len..];
        Some((offset, token))
    })
}

fn skip_blanks(mut rest: &str) -> &str {
    let mut open_comments = 0usize;
    loop {
        if let Some(inside) = rest.strip_prefix("/*") {
            (rest, open_comments) = (inside, open_comments + 1);
        } else if open_comments > 0
            && let Some(after) = rest.strip_prefix("*/")
        {
            (rest, open_comments) = (after, open_comments - 1);
        } else if open_comments == 0 && rest.starts_with("//") {
            rest =
                rest.trim_start_matches(|c| !matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}'));
        } else if let Some(after) = rest.strip_prefix(|c: char| open_comments > 0 || c.is_whitespace()) {
            rest = after;
        } else {
            return rest;
        }
    }
}
