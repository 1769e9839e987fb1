//! Which variables may still be read, at each statement.

use rustc_hash::FxHashMap;

use crate::ir::{Kernel, Label, Stmt, StmtKind, Value};

/// A set of variables: its 64-bit words that are not zero, in order, each after its number.
///
/// Each branch copies one, so its size must follow what is live there and not the size of the kernel.
#[derive(Clone, Default, PartialEq)]
struct Bits(Vec<(usize, u64)>);

impl Bits {
    fn find(&self, word: usize) -> Result<usize, usize> {
        self.0.binary_search_by_key(&word, |entry| entry.0)
    }

    fn change(&mut self, word: usize, change: impl Fn(u64) -> u64) {
        match self.find(word) {
            Ok(at) if change(self.0[at].1) == 0 => _ = self.0.remove(at),
            Ok(at) => self.0[at].1 = change(self.0[at].1),
            Err(at) if change(0) != 0 => self.0.insert(at, (word, change(0))),
            Err(_) => {}
        }
    }

    fn union(&mut self, other: &Self) {
        for (at, &(word, theirs)) in other.0.iter().enumerate() {
            if self.0.get(at) != Some(&(word, theirs)) {
                self.change(word, |mine| mine | theirs);
            }
        }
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
        let is_set =
            |at: &usize| self.bits.find(at / 64).is_ok_and(|n| self.bits.0[n].1 >> (at % 64) & 1 != 0);
        self.positions.get(&variable).is_some_and(is_set)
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
    let mut liveness =
        Liveness { positions, exits: FxHashMap::default(), heads: FxHashMap::default(), changed: true };
    // Each pass carries what is known one loop further in.
    while std::mem::take(&mut liveness.changed) {
        liveness.list(&kernel.body, &mut Bits::default(), &mut |_, _, _| {});
    }
    liveness.list(&kernel.body, &mut Bits::default(), visitor);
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
                        live.clone_from(self.heads.entry(*label).or_default());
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
            live.change(at / 64, |word| word & !(1 << (at % 64)) | u64::from(is_live) << (at % 64));
        }
    }

    fn view<'a>(&'a self, bits: &'a Bits) -> Live<'a> {
        Live { bits, positions: &self.positions }
    }
}
