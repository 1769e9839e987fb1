//! Removes what cannot affect a kernel's results. Loops always stay: an endless one must be reported.

use super::live;
use crate::ir::{Builder, Def, Kernel, MemoryId, Op, Space, Stmt, StmtKind, Value, walk};

pub(super) fn remove(kernel: &mut Kernel) {
    remove_unneeded(kernel);
    let mut overwritten = Vec::new();
    live::visit(kernel, &mut |stmt, after, _| {
        if let StmtKind::Set(variable, _) = stmt.kind {
            overwritten.push(!after.contains(variable));
        }
    });
    Builder::rewrite(kernel, |b, kind| {
        if !matches!(kind, StmtKind::Set(..)) || overwritten.pop() != Some(true) {
            b.push(kind);
        }
    });
    remove_unneeded(kernel);
}

/// What a statement exists to write, if nothing else can observe it: a value, or after them all a memory.
fn product(kernel: &Kernel, values: usize, kind: &StmtKind) -> Option<usize> {
    match kind {
        StmtKind::Let(_, Op::Atomic(..)) => None,
        StmtKind::Let(value, _) | StmtKind::Set(value, _) => Some(value.index()),
        StmtKind::Store(address, _) if kernel[address.memory].space == Space::Private => {
            Some(values + address.memory.0 as usize)
        }
        _ => None,
    }
}

fn remove_unneeded(kernel: &mut Kernel) {
    let values = kernel.values.len();
    let mut producers: Vec<Vec<&Stmt>> = vec![Vec::new(); values + kernel.memories.len()];
    let mut pending = Vec::new();
    walk(&kernel.body, &mut |stmt| match product(kernel, values, &stmt.kind) {
        Some(product) => producers[product].push(stmt),
        None => pending.push(stmt),
    });
    let mut needed = vec![false; producers.len()];
    while let Some(stmt) = pending.pop() {
        let mut need = |product: usize| {
            needed[product] = true;
            pending.append(&mut producers[product]);
        };
        stmt.kind.operands(&mut |value| need(value.index()));
        if let Some(address) = stmt.kind.address() {
            need(values + address.memory.0 as usize);
        }
    }
    Builder::rewrite(kernel, |b, kind| {
        if product(&b.kernel, values, &kind).is_none_or(|product| needed[product]) {
            b.push(kind);
        }
    });
}

/// Renumbers values in order of appearance, and drops those and the local memories that nothing names.
pub(super) fn compact(kernel: &mut Kernel) {
    let mut used: Vec<bool> = kernel
        .memories
        .iter()
        .map(|m| matches!(m.space, Space::Storage { .. } | Space::Uniform { .. }))
        .collect();
    walk(&kernel.body, &mut |stmt| {
        stmt.kind.address().into_iter().for_each(|a| used[a.memory.0 as usize] = true)
    });
    let mut next = 0..;
    let memories: Vec<_> =
        used.iter().map(|&used| if used { next.next().map(MemoryId) } else { None }).collect();
    let mut keep = used.into_iter();
    kernel.memories.retain(|_| keep.next() == Some(true));

    let old = std::mem::take(&mut kernel.values);
    let mut numbers = vec![None; old.len()];
    let mut renumber = |value: &mut Value| {
        *value = *numbers[value.index()].get_or_insert_with(|| {
            let mut info = old[value.index()].clone();
            info.uniform = matches!(info.def, Def::Const(_));
            kernel.values.push(info);
            Value(kernel.values.len() as u32 - 1)
        });
    };
    rename(&mut kernel.body, &mut renumber, &|memory| {
        *memory = memories[memory.0 as usize].unwrap_or(*memory)
    });
}

fn rename(list: &mut [Stmt], value: &mut impl FnMut(&mut Value), memory: &impl Fn(&mut MemoryId)) {
    for Stmt { kind, .. } in list {
        kind.operands_mut(value);
        if let StmtKind::Let(target, _) | StmtKind::Set(target, _) = kind {
            value(target);
        }
        if let StmtKind::Let(_, Op::Size(id)) = kind {
            memory(id);
        }
        kind.address_mut().into_iter().for_each(|address| memory(&mut address.memory));
        kind.lists_mut().for_each(|inner| rename(inner, value, memory));
    }
}
