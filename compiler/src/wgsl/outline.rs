//! The declarations outside functions, and an order in which each follows those that it names.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::tokens::{TEMPLATE_END, TEMPLATE_START, Token};

/// A declaration, a directive or an assertion.
pub(super) struct Declaration<'a> {
    /// Empty if it has none that WGSL knows.
    pub keyword: &'a str,
    /// Empty if it declares nothing.
    pub name: &'a str,
    /// The numbers of its tokens, from its first attribute on.
    pub tokens: Range<usize>,
}

pub(super) struct Outline<'a> {
    pub tokens: Vec<Token<'a>>,
    pub declarations: Vec<Declaration<'a>>,
    /// The number of the declaration of each name.
    pub names: FxHashMap<&'a str, usize>,
}

impl<'a> Outline<'a> {
    pub(super) fn new(tokens: Vec<Token<'a>>) -> Self {
        let (mut declarations, mut start, mut depth) = (Vec::new(), 0, 0);
        for (at, token) in tokens.iter().enumerate() {
            depth += i32::from(token.text == "{") - i32::from(token.text == "}");
            if depth == 0 && matches!(token.text, ";" | "}") {
                let (keyword, name) = keyword_and_name(&tokens[start..at]);
                declarations.push(Declaration { keyword, name, tokens: start..at + 1 });
                start = at + 1;
            }
        }
        let named = declarations.iter().enumerate().filter(|(_, declaration)| !declaration.name.is_empty());
        let names = named.map(|(number, declaration)| (declaration.name, number)).collect();
        Self { tokens, declarations, names }
    }

    /// The bytes of the code that a declaration takes.
    pub(super) fn span(&self, declaration: &Declaration<'_>) -> Range<usize> {
        self.tokens[declaration.tokens.start].span.start..self.tokens[declaration.tokens.end - 1].span.end
    }

    /// The numbers of the declarations. A circle among them is cut anywhere, and left for naga to refuse.
    pub(super) fn in_order(&self) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.declarations.len()]);
        // Declarations that are being read, each with the tokens that it has left.
        let mut open: Vec<(usize, Range<usize>)> = Vec::new();
        for first in 0..self.declarations.len() {
            let mut next = Some(first);
            loop {
                if let Some(number) = next.filter(|&number| !std::mem::replace(&mut seen[number], true)) {
                    open.push((number, self.declarations[number].tokens.clone()));
                }
                let Some((number, rest)) = open.last_mut() else { break };
                next = rest.find_map(|at| self.named_at(at));
                if next.is_none() {
                    order.push(*number);
                    open.pop();
                }
            }
        }
        order
    }

    /// The declaration that a token names, unless the token is a member's name or declares something itself.
    fn named_at(&self, at: usize) -> Option<usize> {
        let [before, token, after] =
            [at.wrapping_sub(1), at, at + 1].map(|at| self.tokens.get(at).map_or("", |token| token.text));
        let is_use =
            !matches!(before, "." | "@" | "let" | "var" | "const") && (after != ":" || before == "case");
        self.names.get(token).copied().filter(|_| is_use)
    }
}

fn keyword_and_name<'a>(tokens: &[Token<'a>]) -> (&'a str, &'a str) {
    let mut texts = tokens.iter().map(|token| token.text);
    while let Some(text) = texts.next() {
        match text {
            "enable" | "requires" | "const_assert" => return (text, ""),
            "alias" | "const" | "fn" | "override" | "struct" | "var" => {
                let name = match texts.next() {
                    Some(TEMPLATE_START) => texts.skip_while(|&text| text != TEMPLATE_END).nth(1),
                    name => name,
                };
                return (text, name.unwrap_or_default());
            }
            _ => {}
        }
    }
    ("", "")
}
