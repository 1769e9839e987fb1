//! Merges statements into those that use them: copies of variables, and products that are only added.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Kernel, Op, Stmt, StmtKind, Value};

pub(super) fn multiply_adds(kernel: &mut Kernel) {
    let mut uses = kernel.uses();
    fuse(&mut kernel.body, &mut uses);
}

fn fuse(list: &mut Vec<Stmt>, uses: &mut [u32]) {
    let mut products = FxHashMap::default();
    for stmt in list.iter_mut() {
        stmt.kind.lists_mut().for_each(|inner| fuse(inner, uses));
        let StmtKind::Let(value, op) = &mut stmt.kind else { continue };
        match *op {
            Op::Binary(Binary::FMul, a, b) if uses[value.index()] == 1 => _ = products.insert(*value, (a, b)),
            Op::Binary(Binary::FAdd, x, y) => {
                let fused = [(y, x), (x, y)].into_iter().find_map(|(p, c)| Some((p, *products.get(&p)?, c)));
                if let Some((product, (a, b), addend)) = fused {
                    *op = Op::MulAdd(a, b, addend);
                    uses[product.index()] = 0;
                }
            }
            _ => {}
        }
    }
    list.retain(
        |s| !matches!(s.kind, StmtKind::Let(v, Op::Binary(Binary::FMul, ..)) if uses[v.index()] == 0),
    );
}

/// Statements are numbered in order; these are the numbers that decide whether a copy is needed.
#[derive(Default)]
struct Spans {
    now: usize,
    /// For each copy: its variable, and where it is made and last needed.
    copies: FxHashMap<Value, (Value, usize, usize)>,
    /// Where each variable is set, in rising order.
    sets: FxHashMap<Value, Vec<usize>>,
    /// The start of each enclosing loop, and the copies from before it that it reads.
    loops: Vec<(usize, Vec<Value>)>,
}

/// Lets statements read a variable itself, where it cannot have changed since it was copied.
pub(super) fn copies(kernel: &mut Kernel) {
    let mut spans = Spans::default();
    spans.measure(kernel, &kernel.body);
    let unchanged = |variable, made, needed| {
        let sets = spans.sets.get(&variable).map_or(&[][..], Vec::as_slice);
        sets.get(sets.partition_point(|&set| set < made)).is_none_or(|&set| set >= needed)
    };
    let merged =
        spans.copies.iter().filter(|&(_, &(variable, made, needed))| unchanged(variable, made, needed));
    substitute(&mut kernel.body, &merged.map(|(&copy, &(variable, ..))| (copy, variable)).collect());
}

impl Spans {
    fn measure(&mut self, kernel: &Kernel, list: &[Stmt]) {
        for stmt in list {
            self.now += 1;
            stmt.kind.operands(&mut |value| {
                let Some((_, made, needed)) = self.copies.get_mut(&value) else { return };
                *needed = self.now;
                if let Some((_, reads)) = self.loops.iter_mut().find(|(start, _)| start > made) {
                    reads.push(value);
                }
            });
            match &stmt.kind {
                &StmtKind::Let(copy, Op::Copy(variable)) if kernel.is_variable(variable) => {
                    self.copies.insert(copy, (variable, self.now, self.now));
                }
                StmtKind::Set(variable, _) => self.sets.entry(*variable).or_default().push(self.now),
                StmtKind::Loop(_, body) => {
                    self.loops.push((self.now, Vec::new()));
                    self.measure(kernel, body);
                    self.now += 1;
                    for copy in self.loops.pop().into_iter().flat_map(|(_, reads)| reads) {
                        self.copies.entry(copy).and_modify(|(.., needed)| *needed = self.now);
                    }
                }
                kind => kind.lists().for_each(|inner| self.measure(kernel, inner)),
            }
        }
    }
}

fn substitute(list: &mut Vec<Stmt>, merged: &FxHashMap<Value, Value>) {
    list.retain_mut(|Stmt { kind, .. }| {
        kind.operands_mut(&mut |value| *value = merged.get(value).copied().unwrap_or(*value));
        kind.lists_mut().for_each(|inner| substitute(inner, merged));
        !matches!(kind, StmtKind::Let(copy, _) if merged.contains_key(copy))
    });
}
