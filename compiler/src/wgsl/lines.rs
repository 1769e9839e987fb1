//! Carries source lines and the names of `let` values through naga's writer.
//!
//! The writer gives a whole statement one line, names no values, and counts lines from the top of the file
//! for each statement. So it gets a stand-in file of one line, in which a statement's column is its number
//! in a table kept here.

use naga::{Block, Expression, Function, Handle, Range, Span, Statement};
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Op, Word};
use rustc_hash::FxHashMap;

use super::text::Text;
use super::tokens::pieces;
use crate::source::{Position, SourceFile};
use crate::spirv::{InstructionExt, Loaded};

#[derive(PartialEq)]
struct Mark {
    /// Line and column.
    place: (u32, u32),
    /// The name of the last value that the statement computes.
    name: Option<String>,
}

pub(super) struct Lines {
    marks: Vec<Mark>,
}

impl Lines {
    /// Rewrites the spans of the module's statements, after which they no longer point into `text`.
    pub(super) fn mark(module: &mut naga::Module, text: &Text) -> Self {
        let mut lines = Self { marks: Vec::new() };
        let entry_points = module.entry_points.iter_mut().map(|entry| &mut entry.function);
        for function in module.functions.iter_mut().map(|(_, function)| function).chain(entry_points) {
            let mut body = std::mem::take(&mut function.body);
            lines.mark_block(&mut body, function, text);
            function.body = body;
        }
        lines
    }

    fn mark_block(&mut self, block: &mut Block, function: &Function, text: &Text) {
        let place = |span: Span| span.to_range().map(|range| text.line_and_column(range.start));
        let name = |handle: Handle<Expression>| function.named_expressions.get(&handle).cloned();
        // The load of a local has no span, and belongs to whatever uses it next.
        let mut next = None;
        let mut users: Vec<_> = block.span_iter().map(|(_, &span)| span).collect();
        for span in users.iter_mut().rev() {
            next = Some(*span).filter(Span::is_defined).or(next);
            *span = next.unwrap_or_default();
        }
        for ((mut statement, span), user) in std::mem::take(block).span_into_iter().zip(users) {
            let user = place(user);
            match &mut statement {
                Statement::Emit(range) => {
                    let place = |handle| place(function.expressions.get_span(handle));
                    let line = |handle| place(handle).map(|(line, _)| line);
                    let handles: Vec<_> = range.clone().collect();
                    // A named expression stands alone, so that if it yields no value, no other takes its name.
                    for run in handles.chunk_by(|&a, &b| line(a) == line(b) && name(a).or(name(b)).is_none())
                    {
                        let (first, last) = (run[0], run[run.len() - 1]);
                        let later = handles
                            .iter()
                            .filter(|&&handle| handle >= last)
                            .find_map(|&handle| place(handle));
                        let marker = self.push(later.or(user.filter(|_| name(last).is_none())), name(last));
                        block.push(Statement::Emit(Range::new_from_bounds(first, last)), marker);
                    }
                    continue;
                }
                other => super::inner_blocks(other)
                    .into_iter()
                    .for_each(|inner| self.mark_block(inner, function, text)),
            }
            let result = match statement {
                Statement::Call { result, .. } | Statement::Atomic { result, .. } => result,
                Statement::SubgroupBallot { result, .. }
                | Statement::SubgroupGather { result, .. }
                | Statement::SubgroupCollectiveOperation { result, .. }
                | Statement::WorkGroupUniformLoad { result, .. } => Some(result),
                _ => None,
            };
            let marker = self.push(place(span), result.and_then(name));
            // The writer gives a `return` no line, so an empty statement before it brings one.
            if matches!(statement, Statement::Return { .. }) && span.is_defined() {
                block.push(Statement::Emit(Range::from_index_range(0..0, &function.expressions)), marker);
            }
            block.push(statement, marker);
        }
    }

    fn push(&mut self, place: Option<(u32, u32)>, name: Option<String>) -> Span {
        let last = self.marks.last();
        let mark = Mark { place: place.or(last.map(|last| last.place)).unwrap_or((1, 1)), name };
        if last != Some(&mark) {
            self.marks.push(mark);
        }
        Span::new(self.marks.len() as u32 - 1, self.marks.len() as u32)
    }

    pub(super) fn stand_in(&self) -> String {
        " ".repeat(self.marks.len())
    }

    /// Puts the true positions, names and text into what the writer made of `module`.
    pub(super) fn restore(&self, loaded: &mut Loaded, module: &naga::Module, entry: &str, text: Text) {
        let file = loaded.sources.files.first().map_or(0, |file| file.id);
        let dr::Module { functions, debug_names, entry_points, types_global_values, .. } = &mut loaded.module;
        let at = |offset| {
            let (line, column) = text.line_and_column(offset);
            Position { file, line, column }
        };
        let spans: FxHashMap<_, _> = (module.global_variables.iter())
            .filter_map(|(handle, variable)| {
                Some((variable.name.as_deref()?, module.global_variables.get_span(handle).to_range()?))
            })
            .collect();
        let names: FxHashMap<Word, &Operand> =
            debug_names.iter().map(|name| (name.arg(0), &name.operands[1])).collect();
        for variable in types_global_values.iter().filter(|global| global.op() == Op::Variable) {
            if let Some(Operand::LiteralString(name)) = names.get(&variable.id()) {
                loaded.declared.extend(spans.get(&**name).map(|span| (variable.id(), at(span.start))));
            }
        }
        let size = workgroup_size_offset(&text.code, entry);
        loaded
            .declared
            .extend(entry_points.first().zip(size).map(|(entry, offset)| (entry.arg(1), at(offset))));

        for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
            for run in block.instructions.chunk_by_mut(|_, next| next.op() != Op::Line) {
                let Some(mark) = Position::of(&run[0]).and_then(|at| self.marks.get(at.column as usize - 1))
                else {
                    continue;
                };
                run[0].operands = vec![Operand::IdRef(file), mark.place.0.into(), mark.place.1.into()];
                if let (Some(name), Some(value)) =
                    (&mark.name, run.iter().rev().find_map(|code| code.result_id))
                {
                    debug_names.push(Instruction::new(
                        Op::Name,
                        None,
                        None,
                        vec![Operand::IdRef(value), name.clone().into()],
                    ));
                }
            }
        }
        loaded.sources.files = vec![SourceFile { id: file, name: text.file, text: Some(text.source) }];
    }
}

/// The offset of the `@workgroup_size` before `fn entry`; naga keeps no span for it.
fn workgroup_size_offset(code: &str, entry: &str) -> Option<usize> {
    let (mut found, mut previous) = (None, (0, ""));
    for token in pieces(code) {
        match (previous.1, token.1) {
            ("@", "workgroup_size") => found = Some(previous.0),
            ("fn", name) if name == entry => break,
            _ => {}
        }
        previous = token;
    }
    found
}
