//! Finds the bounds checks that can be made once, before a counted loop, for all of its rounds.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{encoding_name, is_open};
use super::printer::Printer;
use super::shape::Shape;
use super::text::Expr;
use crate::ir::{Address, Binary, Label, Op, Space, Stmt, StmtKind, Value, walk};

/// Statements in a loop that is worth printing twice.
const LARGEST: usize = 96;
/// Levels of operations in an index that is followed back to the counter.
const DEEPEST: u32 = 6;

pub(super) struct Counted {
    /// Computes how many rounds follow the first.
    pub rounds: String,
    /// If all of these hold, the `addresses` stay in range, and no load or store needs a conversion.
    pub tests: BTreeSet<String>,
    pub addresses: FxHashSet<Address>,
}

struct Loop<'a> {
    printer: &'a Printer<'a>,
    counter: Value,
    temporaries: FxHashMap<Value, &'a Op>,
    /// How many statements set each variable.
    variables: FxHashMap<Value, u32>,
}

impl Counted {
    /// For an innermost loop that starts by comparing a counter with a limit, and later adds a constant to it.
    pub(super) fn of(printer: &Printer<'_>, label: Label, body: &[Stmt]) -> Option<Self> {
        let (mut temporaries, mut variables) = (FxHashMap::default(), FxHashMap::default());
        let mut size = 0;
        walk(body, &mut |stmt| {
            size += if matches!(stmt.kind, StmtKind::Loop(..)) { LARGEST } else { 1 };
            match &stmt.kind {
                StmtKind::Let(value, op) => _ = temporaries.insert(*value, op),
                StmtKind::Set(variable, _) => *variables.entry(*variable).or_default() += 1,
                _ => {}
            }
        });
        let test = body
            .iter()
            .position(|stmt| !matches!(stmt.kind, StmtKind::Let(..)))
            .filter(|_| size < LARGEST)?;
        let StmtKind::If(condition, then, otherwise) = &body[test].kind else { return None };
        let (&Op::Binary(comparison, counter, limit), [], [Stmt { kind: StmtKind::Break(exit), .. }]) =
            (*temporaries.get(condition)?, &then[..], &otherwise[..])
        else {
            return None;
        };
        let found = Loop { printer, counter, temporaries, variables };
        if *exit != label || printer.shapes[*condition] != Shape::Scalar || !found.is_steady(limit) {
            return None;
        }
        let (end, step) = found.step(body)?;
        let (first, limit) = (printer.value(counter), printer.value(limit));
        let less_one = limit.method("wrapping_sub", ["1"]);
        // Flipping the sign bit orders signed words as unsigned ones.
        let rounds = match comparison {
            Binary::ULt => format!("later_rounds({first}, {less_one}, {step})"),
            Binary::ULe => format!("later_rounds({first}, {limit}, {step})"),
            Binary::SLt => format!("later_rounds({first} ^ 1 << 31, {less_one} ^ 1 << 31, {step})"),
            Binary::SLe => format!("later_rounds({first} ^ 1 << 31, {limit} ^ 1 << 31, {step})"),
            _ => return None,
        };
        let mut counted = Self { rounds, tests: BTreeSet::new(), addresses: FxHashSet::default() };
        walk(body.get(test..end)?, &mut |stmt| {
            if let Some((address, test)) = stmt.kind.address().and_then(|a| Some((a, found.test(a, step)?))) {
                counted.tests.insert(test);
                counted.addresses.insert(address.clone());
            }
        });
        // The same address outside those statements sees another value of the counter.
        for outside in [&body[..test], &body[end..]] {
            walk(outside, &mut |stmt| {
                _ = stmt.kind.address().map(|address| counted.addresses.remove(address))
            });
        }
        for op in found.temporaries.values() {
            if let Op::Recode(from, to, _) = **op {
                counted.tests.extend([from, to].into_iter().filter(|&e| is_open(e)).map(encoding_name));
            }
        }
        Some(counted).filter(|counted| !counted.addresses.is_empty())
    }
}

impl Loop<'_> {
    fn is_steady(&self, value: Value) -> bool {
        !self.temporaries.contains_key(&value) && !self.variables.contains_key(&value)
    }

    /// The position of the one statement that sets the counter, and the constant that it adds.
    fn step(&self, body: &[Stmt]) -> Option<(usize, u32)> {
        let (end, next) = body.iter().enumerate().find_map(|(at, stmt)| match stmt.kind {
            StmtKind::Set(variable, next) if variable == self.counter => Some((at, next)),
            _ => None,
        })?;
        match **self.temporaries.get(&next)? {
            Op::Binary(Binary::Add, from, step) if from == self.counter && self.variables[&from] == 1 => {
                Some((end, self.printer.kernel.constant(step)?))
            }
            _ => None,
        }
    }

    fn test(&self, address: &Address, step: u32) -> Option<String> {
        let (printer, term) = (self.printer, address.terms.first()?);
        let length = printer.value(term.length.filter(|&length| self.is_steady(length))?).bare;
        let lanes = match printer.shapes[term.index] {
            Shape::Scalar => 1,
            Shape::Linear(1) if printer.kernel[address.memory].space != Space::Private => {
                printer.batching.lanes
            }
            _ => return None,
        };
        let (index, first) = (self.affine(term.index, DEEPEST)?.bare, printer.value(self.counter));
        Some(format!(
            "stays_below({length}, {lanes}, [{first}, {first}.wrapping_add({step})].map(|n| {index}), rounds)"
        ))
    }

    /// A value in terms of the counter `n`, if it changes by the same amount in every round.
    fn affine(&self, value: Value, depth: u32) -> Option<Expr> {
        if value == self.counter {
            return Some(Expr::tight("n"));
        } else if self.is_steady(value) {
            return Some(self.printer.value(value));
        }
        let operand = |value| self.affine(value, depth.checked_sub(1)?);
        let (op, a, b) = match **self.temporaries.get(&value)? {
            Op::Copy(a) => return operand(a),
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => (op, a, b),
            Op::Binary(op @ Binary::Mul, a, b) if self.is_steady(a) || self.is_steady(b) => (op, a, b),
            Op::Binary(op @ Binary::Shl, a, b) if self.is_steady(b) => (op, a, b),
            _ => return None,
        };
        Some(self.printer.scalar_binary(op, operand(a)?, operand(b)?))
    }
}
