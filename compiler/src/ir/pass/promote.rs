//! Takes locals out of private memory, where lowering puts them all.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Builder, Kernel, MemoryId, Op, Space, StmtKind, Symbol, Type, walk};

/// The source name of the scalar at each offset of a private memory.
pub(crate) type Symbols = FxHashMap<(MemoryId, u32), Symbol>;

/// Gives each scalar a variable, in private memories that no dynamic index reaches. Bools that stay in
/// memory become the words 0 and 1.
pub(super) fn to_variables(kernel: &mut Kernel, symbols: &Symbols) {
    let mut movable: Vec<bool> = kernel.memories.iter().map(|m| m.space == Space::Private).collect();
    let mut types = FxHashMap::default();
    walk(&kernel.body, &mut |stmt| {
        let (StmtKind::Let(value, _) | StmtKind::Store(_, value)) = stmt.kind else { return };
        let Some(address) = stmt.kind.address() else { return };
        let ty = kernel[value].ty;
        // A large variable is zeroed in words, whatever its scalars are.
        let is_zeroing = ty == Type::Word && kernel.constant(value) == Some(0);
        movable[address.memory.0 as usize] &= address.terms.is_empty()
            && (is_zeroing || *types.entry((address.memory, address.offset)).or_insert(ty) == ty);
    });
    let mut variables = FxHashMap::default();
    Builder::rewrite(kernel, |b, kind| {
        let (value, address) = match &kind {
            StmtKind::Let(value, Op::Load(address)) | StmtKind::Store(address, value) => (*value, address),
            _ => return b.push(kind),
        };
        let (ty, loads) = (b.kernel[value].ty, matches!(kind, StmtKind::Let(..)));
        if movable[address.memory.0 as usize] {
            let place = (address.memory, address.offset);
            let own = types.get(&place).copied().unwrap_or(ty);
            let value = if own == ty { value } else { b.constant(own, 0) };
            let variable = *variables.entry(place).or_insert_with(|| {
                let variable = b.variable(own);
                b.kernel.values[variable.index()].symbol = symbols.get(&place).cloned();
                variable
            });
            b.push(if loads {
                StmtKind::Let(value, Op::Copy(variable))
            } else {
                StmtKind::Set(variable, value)
            });
        } else if ty != Type::Bool {
            b.push(kind);
        } else if loads {
            let (word, zero) = (b.op(Type::Word, Op::Load(address.clone())), b.word(0));
            b.push(StmtKind::Let(value, Op::Binary(Binary::Ne, word, zero)));
        } else {
            let (one, zero) = (b.word(1), b.word(0));
            let word = b.select(value, one, zero);
            b.push(StmtKind::Store(address.clone(), word));
        }
    });
}

/// Makes a shared table of each private memory whose every word is only ever given one constant.
pub(super) fn to_tables(kernel: &mut Kernel) {
    let mut tables: Vec<_> =
        kernel.memories.iter().map(|m| (m.space == Space::Private).then(FxHashMap::default)).collect();
    walk(&kernel.body, &mut |stmt| {
        let StmtKind::Store(address, value) = &stmt.kind else { return };
        let table = &mut tables[address.memory.0 as usize];
        if let Some(words) = table {
            let bits = kernel.constant(*value).filter(|_| address.terms.is_empty());
            if bits.is_none_or(|bits| *words.entry(address.offset).or_insert(bits) != bits) {
                *table = None;
            }
        }
    });
    for (memory, table) in kernel.memories.iter_mut().zip(tables) {
        let words = table.and_then(|t| (0..memory.size / 4).map(|i| t.get(&(i * 4)).copied()).collect());
        if let Some(words) = words {
            memory.space = Space::Constant(words);
        }
    }
    Builder::rewrite(kernel, |b, kind| match &kind {
        StmtKind::Store(address, _) if matches!(b.kernel[address.memory].space, Space::Constant(_)) => {}
        _ => b.push(kind),
    });
}
