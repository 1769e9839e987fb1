//! WGSL's tokens.

use std::ops::Range;

/// Stands for the `<` that opens a template list, as opposed to a comparison.
pub(super) const TEMPLATE_START: &str = "<…";
/// Stands for the `>` that closes one.
pub(super) const TEMPLATE_END: &str = "…>";

/// The operators of several marks, longest first.
const OPERATORS: [&str; 21] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "->", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=",
];

pub(super) struct Token<'a> {
    pub text: &'a str,
    /// Its bytes in the code.
    pub span: Range<usize>,
}

/// The tokens of `code`, with whole operators and with template lists told from comparisons.
pub(super) fn tokens(code: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token<'_>> = Vec::new();
    // Each `<` that may yet turn out to open a template list, with the brackets that are open around it.
    let mut candidates: Vec<(usize, usize)> = Vec::new();
    let mut depth = 0usize;
    for (start, piece) in pieces(code) {
        if tokens.last().is_some_and(|last| start < last.span.end) {
            continue;
        }
        if piece == ">"
            && let Some((opening, _)) = candidates.pop_if(|&mut (_, around)| around == depth)
        {
            tokens[opening].text = TEMPLATE_START;
            tokens.push(Token { text: TEMPLATE_END, span: start..start + 1 });
            continue;
        }
        let text =
            OPERATORS.into_iter().find(|&operator| code[start..].starts_with(operator)).unwrap_or(piece);
        match text {
            "<" if tokens.last().is_some_and(|last| is_name(last.text)) => {
                candidates.push((tokens.len(), depth))
            }
            "(" | "[" => depth += 1,
            ")" | "]" | "&&" | "||" => {
                candidates.truncate(candidates.partition_point(|&(_, around)| around < depth));
                depth = depth.saturating_sub(usize::from(matches!(text, ")" | "]")));
            }
            _ if matches!(text, ";" | "{" | ":") || is_assignment(text) => {
                (candidates, depth) = (Vec::new(), 0)
            }
            _ => {}
        }
        tokens.push(Token { text, span: start..start + text.len() });
    }
    tokens
}

/// Whether a token is an identifier or a keyword.
pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| is_word(c) && !c.is_ascii_digit()) && token != TEMPLATE_END
}

pub(super) fn is_assignment(token: &str) -> bool {
    token.ends_with('=') && !matches!(token, "==" | "!=" | "<=" | ">=")
}

fn is_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric() || !c.is_ascii() && !is_blank(c)
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200e}' | '\u{200f}')
}

/// Words, numbers and single marks with their offsets, without comments and white space.
pub(super) fn pieces(code: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = code;
    std::iter::from_fn(move || {
        rest = skip_blanks(rest);
        let first = rest.chars().next()?;
        let len = if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            number_len(rest)
        } else if is_word(first) {
            rest.find(|c| !is_word(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let (offset, piece) = (code.len() - rest.len(), &rest[..len]);
        rest = &rest[len..];
        Some((offset, piece))
    })
}

/// A sign belongs to a number only after the letter of its exponent, and `e` is a digit in hexadecimal.
fn number_len(text: &str) -> usize {
    let exponent = if text.starts_with("0x") || text.starts_with("0X") { ['p', 'P'] } else { ['e', 'E'] };
    let goes_on = |at: usize, c: char| {
        c == '.' || c.is_ascii_alphanumeric() || matches!(c, '+' | '-') && text[..at].ends_with(exponent)
    };
    text.char_indices().find(|&(at, c)| !goes_on(at, c)).map_or(text.len(), |(at, _)| at)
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
        } else if let Some(after) = rest.strip_prefix(|c: char| open_comments > 0 || is_blank(c)) {
            rest = after;
        } else {
            return rest;
        }
    }
}
