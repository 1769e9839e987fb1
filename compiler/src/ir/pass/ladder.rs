//! Turns a long chain of `else if` into a flat list of `if`s that leave a block.
//!
//! Passes take time in proportion to the nesting, and so do a driver's compiler and Rust's.

use std::mem::{replace, take};

use super::flow::COMFORTABLE_DEPTH;
use crate::ir::{Kernel, Label, Stmt, StmtKind, leaves};

pub(super) fn flatten(kernel: &mut Kernel) {
    flatten_in(&mut kernel.body, &mut kernel.labels);
}

/// The `if` that ends the `else` of this one.
fn next_rung(stmt: &Stmt) -> Option<&Stmt> {
    let StmtKind::If(_, _, otherwise) = &stmt.kind else { return None };
    otherwise.last().filter(|last| matches!(last.kind, StmtKind::If(..)))
}

fn flatten_in(list: &mut [Stmt], labels: &mut u32) {
    for stmt in list {
        if std::iter::successors(Some(&*stmt), |rung| next_rung(rung)).nth(COMFORTABLE_DEPTH).is_some() {
            let label = Label(replace(labels, *labels + 1));
            let mut body =
                vec![Stmt { kind: replace(&mut stmt.kind, StmtKind::Break(label)), origin: stmt.origin }];
            while let Some(Stmt { kind: StmtKind::If(_, then, otherwise), origin }) = body.last_mut()
                && !otherwise.is_empty()
            {
                if !leaves(then) {
                    let origin = then.last().map_or(*origin, |last| last.origin);
                    then.push(Stmt { kind: StmtKind::Break(label), origin });
                }
                let rest = take(otherwise);
                body.extend(rest);
            }
            stmt.kind = StmtKind::Block(label, body);
        }
        stmt.kind.lists_mut().for_each(|inner| flatten_in(inner, labels));
    }
}
