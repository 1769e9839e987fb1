//! The code that naga is given, and where each part of it stands in the author's source.

use std::cmp::Reverse;
use std::ops::Range;

use naga::Span;

use crate::error::{Error, Location};

/// Puts `text` in the place of some bytes of the code.
pub(super) struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

/// The bytes that an edit took, before and after it was made.
#[derive(Clone)]
struct Move {
    before: Range<usize>,
    after: Range<usize>,
}

#[derive(Clone)]
pub(super) struct Text {
    pub file: String,
    /// What errors and the debugger show.
    pub source: String,
    /// What naga sees.
    pub code: String,
    /// The rounds of edits that made the code from the source.
    rounds: Vec<Vec<Move>>,
    /// The offset at which each line of the source starts.
    starts: Vec<usize>,
    /// How many lines come from the file; the caller's definitions follow them.
    own_lines: usize,
}

impl Text {
    pub(super) fn new(file: &str, source: String, own_lines: usize) -> Self {
        let starts = std::iter::once(0).chain(source.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { file: file.into(), code: source.clone(), source, rounds: Vec::new(), starts, own_lines }
    }

    /// Changes the code. An edit that starts inside another is dropped.
    pub(super) fn edit(&mut self, mut edits: Vec<Edit>) {
        edits.sort_by_key(|edit| (edit.span.start, !edit.span.is_empty(), Reverse(edit.span.end)));
        let (mut code, mut copied, mut moves) = (String::new(), 0, Vec::new());
        for Edit { span, text } in edits {
            if span.start < copied {
                continue;
            }
            code.extend([&self.code[copied..span.start], &text]);
            copied = span.end;
            moves.push(Move { before: span, after: code.len() - text.len()..code.len() });
        }
        self.code = code + &self.code[copied..];
        self.rounds.push(moves);
    }

    /// The offset in the source of an offset in the code. All of an edit's text stands where the edit starts.
    fn origin(&self, offset: usize) -> usize {
        self.rounds.iter().rev().fold(offset, |offset, moves| {
            match moves[..moves.partition_point(|edit| edit.after.start <= offset)].last() {
                Some(edit) if offset < edit.after.end => edit.before.start,
                Some(edit) => edit.before.end + (offset - edit.after.end),
                None => offset,
            }
        })
    }

    /// The source's line, and the byte within it, for an offset in the code. Both are counted from 1.
    pub(super) fn line_and_column(&self, offset: usize) -> (u32, u32) {
        let offset = self.origin(offset);
        let line = self.starts.partition_point(|&start| start <= offset);
        (line as u32, (offset - self.starts[line - 1] + 1) as u32)
    }

    /// Makes `error` point at the start of `span` in the code.
    pub(super) fn point(&self, error: Error, span: impl Into<Span>) -> Error {
        let Some(range) = span.into().to_range() else { return error };
        let (line, column) = self.line_and_column(range.start);
        let text = self.source[self.starts[line as usize - 1]..].lines().next().unwrap_or_default();
        if line as usize > self.own_lines && !text.is_empty() {
            return error.note(format!("in the definition `{text}`"));
        }
        error.at(Some(Location { file: self.file.clone(), line, column, text: Some(text.into()) }))
    }
}
