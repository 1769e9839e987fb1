//! Unrolls short counted loops: their indices become offsets, and the arrays that they index, variables.

use rustc_hash::FxHashMap;

use super::effects::Effects;
use crate::ir::{Arithmetic, Builder, Kernel, Label, Op, Stmt, StmtKind, Value, walk};

/// Statements that unrolling may add to a kernel in one round.
pub(super) const GROWTH: usize = 2048;

/// Statements that one loop may unroll to. Fixed point is for the smallest memories.
fn limit(arithmetic: Arithmetic) -> usize {
    match arithmetic {
        Arithmetic::Float => 400,
        Arithmetic::Fixed => 80,
    }
}

/// Runs a loop's body on whatever is constant.
struct Trial<'a, F> {
    kernel: &'a Kernel,
    /// What is known before the loop.
    before: F,
    since: FxHashMap<Value, Option<u32>>,
}

impl<F: Fn(Value) -> Option<u32>> Trial<'_, F> {
    fn get(&self, value: Value) -> Option<u32> {
        self.since.get(&value).copied().unwrap_or_else(|| (self.before)(value))
    }

    fn evaluate(&self, op: &Op) -> Option<u32> {
        match *op {
            Op::Copy(a) => self.get(a),
            Op::Unary(op, a) => op.evaluate(self.get(a)?, self.kernel.arithmetic),
            Op::Binary(op, a, b) => op.evaluate(self.get(a)?, self.get(b)?, self.kernel.arithmetic),
            _ => None,
        }
    }

    /// Whether the list certainly ends in a break.
    fn leaves(&mut self, list: &[Stmt]) -> bool {
        list.iter().any(|stmt| {
            match &stmt.kind {
                StmtKind::Break(_) => return true,
                StmtKind::Let(value, op) => _ = self.since.insert(*value, self.evaluate(op)),
                StmtKind::Set(variable, value) => _ = self.since.insert(*variable, self.get(*value)),
                StmtKind::If(condition, then, otherwise) if self.get(*condition).is_some() => {
                    return self.leaves(if self.get(*condition) == Some(0) { otherwise } else { then });
                }
                _ => {
                    let changed = Effects::of(self.kernel, std::slice::from_ref(stmt)).variables;
                    self.since.extend(changed.into_iter().map(|variable| (variable, None)));
                }
            }
            false
        })
    }
}

/// How often the body of an innermost loop starts, if that is known and the copies fit the `room` left.
pub(super) fn copies(
    kernel: &Kernel,
    body: &[Stmt],
    room: &mut usize,
    before: impl Fn(Value) -> Option<u32>,
) -> Option<usize> {
    let (mut size, mut innermost) = (1, true);
    walk(body, &mut |stmt| {
        size += 1;
        innermost &= !matches!(stmt.kind, StmtKind::Loop(..));
    });
    // The last copy is usually no more than the test.
    let most = Some(limit(kernel.arithmetic).min(*room) / size).filter(|&most| most > 0 && innermost)? + 1;
    let mut trial = Trial { kernel, before, since: FxHashMap::default() };
    let copies = (1..=most).find(|_| trial.leaves(body))?;
    *room = room.saturating_sub(copies * size);
    Some(copies)
}

/// A block of copies of a loop's body, and then the loop, which numbering drops once it cannot be reached.
/// The copies share their temporaries, until numbering gives each its own.
pub(super) fn peel(b: &mut Builder, label: Label, body: Vec<Stmt>, copies: usize) -> StmtKind {
    let end = b.label();
    let mut list = Vec::new();
    for _ in 0..copies {
        let mut copy = body.clone();
        relabel(b, &mut copy, &mut FxHashMap::from_iter([(label, end)]));
        list.append(&mut copy);
    }
    list.push(Stmt { kind: StmtKind::Loop(label, body), origin: b.origin });
    StmtKind::Block(end, list)
}

fn relabel(b: &mut Builder, list: &mut [Stmt], new: &mut FxHashMap<Label, Label>) {
    for Stmt { kind, .. } in list {
        match kind {
            StmtKind::Block(label, _) => *label = *new.entry(*label).or_insert_with(|| b.label()),
            StmtKind::Break(label) => *label = new.get(label).copied().unwrap_or(*label),
            _ => {}
        }
        kind.lists_mut().for_each(|inner| relabel(b, inner, new));
    }
}
