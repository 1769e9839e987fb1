//! Simplifies control flow: needless blocks and breaks go, and small `if`s become selects.

use std::mem::take;

use crate::ir::{Binary, Builder, Kernel, Label, Op, Space, Stmt, StmtKind, Unary, leaves, walk};

/// Breaks are traded for nested `if`s only while the nesting stays below this.
pub(super) const COMFORTABLE_DEPTH: usize = 24;
/// Statements in both arms of an `if` that cost less to run always than to branch around.
const SELECT_BUDGET: usize = 8;

pub(super) fn simplify(kernel: &mut Kernel) {
    kernel.body = simplify_list(take(&mut kernel.body), 0, &mut vec![0; kernel.labels as usize]);
}

/// `breaks` counts, for each label, the breaks to it in what has been simplified so far.
fn simplify_list(list: Vec<Stmt>, depth: usize, breaks: &mut [usize]) -> Vec<Stmt> {
    let mut out = Vec::with_capacity(list.len());
    for mut stmt in list {
        for inner in stmt.kind.lists_mut() {
            *inner = simplify_list(take(inner), depth + 1, breaks);
        }
        match &mut stmt.kind {
            StmtKind::If(_, then, otherwise) if then.is_empty() && otherwise.is_empty() => {}
            StmtKind::If(_, then, otherwise)
                if last_break(then).is_some_and(|l| Some(l) == last_break(otherwise)) =>
            {
                discard(then.pop().as_slice(), breaks);
                let shared = otherwise.pop();
                out.push(stmt);
                out.extend(shared);
            }
            // What follows an exit needs no `else`, and its values are then in scope for longer.
            StmtKind::If(_, then, otherwise) => {
                let rest = match (leaves(then), leaves(otherwise)) {
                    (true, true) if then.len() > otherwise.len() => take(then),
                    (true, _) => take(otherwise),
                    (false, true) => take(then),
                    (false, false) => Vec::new(),
                };
                out.push(stmt);
                out.extend(rest);
            }
            StmtKind::Block(label, body) => {
                let room = COMFORTABLE_DEPTH.saturating_sub(depth + breaks[label.0 as usize]);
                let nest = room > 0 && height(body) < room;
                drop_final_breaks(body, *label, nest, breaks);
                if breaks[label.0 as usize] == 0 { out.append(body) } else { out.push(stmt) }
            }
            // A loop that always leaves runs once.
            StmtKind::Loop(label, body) if leaves(body) => {
                out.push(Stmt { kind: StmtKind::Block(*label, take(body)), origin: stmt.origin });
            }
            StmtKind::Break(label) => {
                breaks[label.0 as usize] += 1;
                out.push(stmt);
            }
            _ => out.push(stmt),
        }
        if leaves(&out) {
            break;
        }
    }
    out
}

fn last_break(list: &[Stmt]) -> Option<Label> {
    match list.last()?.kind {
        StmtKind::Break(label) => Some(label),
        _ => None,
    }
}

fn height(list: &[Stmt]) -> usize {
    list.iter().flat_map(|stmt| stmt.kind.lists()).map(|inner| height(inner) + 1).max().unwrap_or(0)
}

fn discard(list: &[Stmt], breaks: &mut [usize]) {
    walk(list, &mut |stmt| {
        if let StmtKind::Break(label) = stmt.kind {
            breaks[label.0 as usize] -= 1;
        }
    });
}

/// Removes breaks to `label`, given that it lies right after `list`. With `nest`, the statements that a
/// conditional break skips move into the other arm.
fn drop_final_breaks(list: &mut Vec<Stmt>, label: Label, nest: bool, breaks: &mut [usize]) {
    let exits = |arm: &[Stmt]| last_break(arm) == Some(label);
    if exits(list) {
        discard(list.pop().as_slice(), breaks);
    }
    if breaks[label.0 as usize] == 0 {
        return;
    }
    let early = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::If(_, a, b) if exits(a) != exits(b));
    if nest && let Some(at) = list.iter().position(early) {
        let rest = list.split_off(at + 1);
        if let StmtKind::If(_, then, otherwise) = &mut list[at].kind {
            let arm = if exits(then) { otherwise } else { then };
            if leaves(arm) { discard(&rest, breaks) } else { arm.extend(rest) }
        }
    }
    match list.last_mut().map(|stmt| &mut stmt.kind) {
        Some(StmtKind::If(_, then, otherwise)) => {
            drop_final_breaks(then, label, nest, breaks);
            drop_final_breaks(otherwise, label, nest, breaks);
        }
        Some(StmtKind::Block(inner, body) | StmtKind::Loop(inner, body)) => {
            retarget(body, label, *inner, breaks)
        }
        _ => {}
    }
}

fn retarget(list: &mut [Stmt], from: Label, to: Label, breaks: &mut [usize]) {
    for stmt in list {
        match &mut stmt.kind {
            StmtKind::Break(label) if *label == from => {
                *label = to;
                breaks[from.0 as usize] -= 1;
                breaks[to.0 as usize] += 1;
            }
            kind => kind.lists_mut().for_each(|inner| retarget(inner, from, to, breaks)),
        }
    }
}

/// Replaces each small `if` that only computes and sets variables by selects.
pub(super) fn to_selects(kernel: &mut Kernel) {
    let body = take(&mut kernel.body);
    let mut b = Builder::new(take(kernel));
    b.kernel.body = select_in(&mut b, body);
    *kernel = b.kernel;
}

fn select_in(b: &mut Builder, list: Vec<Stmt>) -> Vec<Stmt> {
    let outer = take(&mut b.list);
    for mut stmt in list {
        for inner in stmt.kind.lists_mut() {
            *inner = select_in(b, take(inner));
        }
        match stmt.kind {
            StmtKind::If(condition, then, otherwise)
                if then.len() + otherwise.len() <= SELECT_BUDGET
                    && !b.kernel.is_variable(condition)
                    && then.iter().chain(&otherwise).all(|stmt| is_cheap(&b.kernel, stmt)) =>
            {
                for (taken, arm) in [(true, then), (false, otherwise)] {
                    for Stmt { mut kind, origin } in arm {
                        b.origin = origin;
                        if let StmtKind::Set(variable, new) = &mut kind {
                            let (yes, no) = if taken { (*new, *variable) } else { (*variable, *new) };
                            *new = b.select(condition, yes, no);
                        }
                        b.push(kind);
                    }
                }
            }
            _ => b.list.push(stmt),
        }
    }
    std::mem::replace(&mut b.list, outer)
}

fn is_cheap(kernel: &Kernel, stmt: &Stmt) -> bool {
    use Binary::*;
    match &stmt.kind {
        StmtKind::Set(..) | StmtKind::Let(_, Op::Copy(_) | Op::Select(..) | Op::Builtin(_)) => true,
        StmtKind::Let(_, Op::Load(address)) => {
            address.terms.is_empty() && matches!(kernel[address.memory].space, Space::Uniform { .. })
        }
        StmtKind::Let(_, Op::Unary(op, _)) => matches!(op, Unary::Not | Unary::FNeg | Unary::FAbs),
        StmtKind::Let(_, Op::Binary(op, ..)) => {
            !matches!(op, UDiv | SDiv | URem | SRem | FDiv | FRem | Pow | Atan2 | Hypot)
        }
        _ => false,
    }
}
