//! Which variables may still be read, at each statement.

use rustc_hash::FxHashMap;

use crate::ir::{Kernel, Label, Stmt, StmtKind, Value};

/// A set of variables, as bits.
#[derive(Clone, Default, PartialEq)]
struct Bits(Vec<u64>);

impl Bits {
    fn union(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(mine, theirs)| *mine |= theirs);
    }
}

/// The variables that are live at some point.
#[derive(Clone, Copy)]
pub(super) struct Live<'a> {
    bits: &'a Bits,
    positions: &'a FxHashMap<Value, usize>,
}

impl Live<'_> {
    pub(super) fn contains(self, variable: Value) -> bool {
        self.positions.get(&variable).is_some_and(|at| self.bits.0[at / 64] >> (at % 64) & 1 != 0)
    }
}

/// Receives a statement, what is live after it, and for an `if` what is live at the start of each arm.
pub(super) type Visitor<'a> = dyn FnMut(&Stmt, Live<'_>, Option<[Live<'_>; 2]>) + 'a;

struct Liveness {
    /// The bit of each variable that is read anywhere.
    positions: FxHashMap<Value, usize>,
    /// What is live after each enclosing block and loop.
    exits: FxHashMap<Label, Bits>,
    /// What is live at the start of each loop, as far as is known.
    heads: FxHashMap<Label, Bits>,
    changed: bool,
}

/// Visits all statements backwards, a statement after those inside it.
pub(super) fn visit(kernel: &Kernel, visitor: &mut Visitor<'_>) {
    let mut positions = FxHashMap::default();
    crate::ir::walk(&kernel.body, &mut |stmt| {
        stmt.kind.operands(&mut |value| {
            if kernel.is_variable(value) {
                let next = positions.len();
                positions.entry(value).or_insert(next);
            }
        });
    });
    let none = Bits(vec![0; positions.len().div_ceil(64)]);
    let mut liveness =
        Liveness { positions, exits: FxHashMap::default(), heads: FxHashMap::default(), changed: true };
    // Each pass carries what is known one loop further in.
    while std::mem::take(&mut liveness.changed) {
        liveness.list(&kernel.body, &mut none.clone(), &mut |_, _, _| {});
    }
    liveness.list(&kernel.body, &mut none.clone(), visitor);
}

impl Liveness {
    /// Turns what is live after `list` into what is live before it.
    fn list(&mut self, list: &[Stmt], live: &mut Bits, visitor: &mut Visitor<'_>) {
        for stmt in list.iter().rev() {
            match &stmt.kind {
                StmtKind::If(_, then, otherwise) => {
                    let (mut first, mut second) = (live.clone(), live.clone());
                    self.list(otherwise, &mut second, visitor);
                    self.list(then, &mut first, visitor);
                    visitor(stmt, self.view(live), Some([self.view(&first), self.view(&second)]));
                    first.union(&second);
                    *live = first;
                }
                StmtKind::Block(label, body) | StmtKind::Loop(label, body) => {
                    self.exits.insert(*label, live.clone());
                    if matches!(stmt.kind, StmtKind::Loop(..)) {
                        let head = self.heads.entry(*label).or_insert_with(|| Bits(vec![0; live.0.len()]));
                        live.clone_from(head);
                        self.list(body, live, visitor);
                        self.changed |= self.heads.insert(*label, live.clone()).as_ref() != Some(live);
                    } else {
                        self.list(body, live, visitor);
                    }
                    let after = self.exits.remove(label).unwrap_or_default();
                    visitor(stmt, self.view(&after), None);
                }
                kind => {
                    visitor(stmt, self.view(live), None);
                    match kind {
                        StmtKind::Break(label) => live.clone_from(&self.exits[label]),
                        StmtKind::Set(variable, _) => self.mark(live, *variable, false),
                        _ => {}
                    }
                }
            }
            stmt.kind.operands(&mut |value| self.mark(live, value, true));
        }
    }

    fn mark(&self, live: &mut Bits, value: Value, is_live: bool) {
        if let Some(at) = self.positions.get(&value) {
            let word = &mut live.0[at / 64];
            *word = *word & !(1 << (at % 64)) | u64::from(is_live) << (at % 64);
        }
    }

    fn view<'a>(&'a self, bits: &'a Bits) -> Live<'a> {
        Live { bits, positions: &self.positions }
    }
}
