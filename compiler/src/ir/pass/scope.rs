//! Turns temporaries that are used outside their scope into variables.
//!
//! SPIR-V lets a value be used wherever its definition dominates, such as after the loop that made it.

use crate::ir::{Builder, Def, Kernel, Stmt, StmtKind};

pub(crate) fn widen(kernel: &mut Kernel) {
    let mut escapes = vec![false; kernel.values.len()];
    find(&kernel.body, &mut vec![false; kernel.values.len()], &mut escapes);
    for (info, escapes) in kernel.values.iter_mut().zip(escapes) {
        if escapes && info.def == Def::Temporary {
            info.def = Def::Variable;
        }
    }
    Builder::rewrite(kernel, |b, kind| match kind {
        StmtKind::Let(value, op) if b.kernel.is_variable(value) => {
            let result = b.op(b.kernel[value].ty, op);
            b.push(StmtKind::Set(value, result));
        }
        kind => b.push(kind),
    });
}

fn find(list: &[Stmt], in_scope: &mut [bool], escapes: &mut [bool]) {
    for stmt in list {
        stmt.kind.operands(&mut |value| escapes[value.index()] |= !in_scope[value.index()]);
        stmt.kind.lists().for_each(|inner| find(inner, in_scope, escapes));
        if let StmtKind::Let(value, _) = stmt.kind {
            in_scope[value.index()] = true;
        }
    }
    for stmt in list {
        if let StmtKind::Let(value, _) = stmt.kind {
            in_scope[value.index()] = false;
        }
    }
}
