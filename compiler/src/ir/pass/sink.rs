//! Moves the constant that a variable starts with down to where it is first needed.
//!
//! SPIR-V gives it at the top of the function. Left there, each loop's counter would hold a register from the start
//! of the kernel, and a hundred loops in a row would need a hundred registers.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::ir::{Kernel, Stmt, StmtKind, Value, walk};

/// The statements that name a value, numbered as [`walk`] meets them.
#[derive(Clone, Default)]
struct Mentions {
    first: Option<usize>,
    /// From the second to the last.
    rest: Option<(usize, usize)>,
}

struct Sinker<'a> {
    kernel: &'a Kernel,
    mentions: Vec<Mentions>,
    /// Statements on their way down, by the first and the last that need them.
    falling: BTreeMap<(usize, usize, Value), Stmt>,
}

pub(super) fn run(kernel: &mut Kernel) {
    let (mut body, mut mentions) =
        (std::mem::take(&mut kernel.body), vec![Mentions::default(); kernel.values.len()]);
    let mut now = 0;
    walk(&body, &mut |stmt| {
        let mut note = |value: Value| match &mut mentions[value.index()] {
            Mentions { first: first @ None, .. } => *first = Some(now),
            Mentions { rest, .. } => rest.get_or_insert((now, now)).1 = now,
        };
        stmt.kind.operands(&mut note);
        if let StmtKind::Set(variable, _) = stmt.kind {
            note(variable);
        }
        now += 1;
    });
    Sinker { kernel, mentions, falling: BTreeMap::new() }.list(&mut body, 0..now);
    kernel.body = body;
}

impl Sinker<'_> {
    /// `span` holds the numbers of the statements in `list`.
    fn list(&mut self, list: &mut Vec<Stmt>, span: Range<usize>) {
        let mut next = span.start;
        for mut stmt in std::mem::take(list) {
            let at = next;
            next += 1;
            if let StmtKind::Set(variable, value) = stmt.kind
                && self.kernel.constant(value).is_some()
                && let Mentions { first, rest: Some((second, last)) } = self.mentions[variable.index()]
                && first == Some(at)
                && last < span.end
            {
                self.falling.insert((second, last, variable), stmt);
                continue;
            }
            let measure = |inner: &Vec<Stmt>| {
                let start = next;
                walk(inner, &mut |_| next += 1);
                start..next
            };
            let arms: Vec<_> = stmt.kind.lists().map(measure).collect();
            let repeats = matches!(stmt.kind, StmtKind::Loop(..));
            let lands = |(second, last, _): &(usize, usize, Value), _: &mut Stmt| {
                repeats || !arms.iter().any(|arm| arm.contains(second) && arm.contains(last))
            };
            list.extend(
                self.falling.extract_if((at, 0, Value(0))..(next, 0, Value(0)), lands).map(|(_, set)| set),
            );
            stmt.kind.lists_mut().zip(arms).for_each(|(inner, arm)| self.list(inner, arm));
            list.push(stmt);
        }
    }
}
