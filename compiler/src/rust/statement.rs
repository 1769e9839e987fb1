//! Prints the statements of a pass: real branches where all lanes agree, and masks where they may not.

use rustc_hash::FxHashSet;

use super::converge::{escapes, escapes_beyond};
use super::counted::Counted;
use super::printer::{Printer, Scope};
use super::shape::Shape;
use super::text::Expr;
use crate::ir::{Label, Op, Origin, Stmt, StmtKind, Value};

/// Characters of an expression that still reads well inside another.
const SHORT: usize = 56;

/// The statements in a list, without those in its loops.
pub(super) fn size(list: &[Stmt]) -> usize {
    let inner = |kind: &StmtKind| match kind {
        StmtKind::Loop(..) => 0,
        kind => kind.lists().map(|list| size(list)).sum(),
    };
    list.iter().map(|stmt| 1 + inner(&stmt.kind)).sum()
}

impl Printer<'_> {
    pub(super) fn list(&mut self, list: &[Stmt]) {
        let foldable = self.foldable(list);
        for Stmt { kind, origin } in list {
            if !matches!(kind, StmtKind::Let(..) | StmtKind::Block(..)) {
                self.quote(origin.line);
            }
            match kind {
                StmtKind::Let(value, op) => self.define(*value, op, foldable.contains(value), *origin),
                StmtKind::Set(variable, value) => self.set(*variable, *value),
                StmtKind::Store(address, value) => {
                    self.out.line(format_args!("{};", self.store(address, *value)))
                }
                StmtKind::If(condition, then, otherwise) if self.shapes[*condition] == Shape::Scalar => {
                    self.branch(*condition, &then[..], &otherwise[..], Self::list);
                }
                StmtKind::If(condition, then, otherwise) => self.diverge(*condition, then, otherwise),
                StmtKind::Block(label, body) => self.labelled(*label, body, None),
                StmtKind::Loop(label, body) => self.repeat(*label, body, *origin),
                StmtKind::Break(label) => self.leave(*label, *origin),
                StmtKind::Fence(ordered) if ordered.storage => self.out.line("fence();"),
                // A workgroup has one thread, and barriers lie between passes.
                StmtKind::Fence(_) | StmtKind::Barrier(_) | StmtKind::SubgroupBarrier => {}
            }
        }
    }

    /// The temporaries whose one reader follows in the same list, before any variable changes.
    fn foldable(&self, list: &[Stmt]) -> FxHashSet<Value> {
        let (mut waiting, mut foldable) = (FxHashSet::default(), FxHashSet::default());
        for Stmt { kind, .. } in list {
            let repeats = matches!(kind, StmtKind::Let(_, Op::Recode(..) | Op::Atomic(..)))
                || kind.address().is_some_and(|address| address.width < 4);
            kind.operands(&mut |value| {
                foldable.extend((waiting.remove(&value) && !repeats).then_some(value))
            });
            match kind {
                StmtKind::Let(_, Op::Load(_) | Op::Atomic(..)) | StmtKind::Store(..) => {}
                StmtKind::Let(value, _) if self.uses[value.index()] == 1 => _ = waiting.insert(*value),
                StmtKind::Let(..) => {}
                _ => waiting.clear(),
            }
        }
        foldable
    }

    fn define(&mut self, value: Value, op: &Op, foldable: bool, origin: Origin) {
        let expression = self.operation(value, op);
        let mut has_folded = false;
        op.operands(&mut |operand| has_folded |= self.inlined.contains_key(&operand));
        let named = self.kernel[value].symbol.is_some() && has_folded;
        if foldable && !named && expression.bare.len() <= SHORT {
            self.inlined.insert(value, expression);
            return;
        }
        self.inlined.remove(&value);
        self.quote(origin.line);
        let ty =
            if matches!(op, Op::Load(_)) { format!(": {}", self.rust_type(value)) } else { String::new() };
        self.out.line(format_args!("let {}{ty} = {};", self.name(value), expression.bare));
    }

    fn set(&mut self, variable: Value, value: Value) {
        let name = self.name(variable);
        let mut new =
            if self.shapes[variable] == Shape::Vector { self.lanes(value) } else { self.value(value) };
        if self.shapes.masked[variable.index()] && !self.scopes.is_empty() {
            new = self.active().method("select", [&new.bare, &name]);
        }
        self.out.line(format_args!("{name} = {};", new.bare));
    }

    /// An `if` on a scalar.
    pub(super) fn branch<T>(
        &mut self,
        condition: Value,
        then: &[T],
        otherwise: &[T],
        print: fn(&mut Self, &[T]),
    ) {
        let test = self.value(condition);
        if then.is_empty() {
            self.out.open(format_args!("if !{test}"));
        } else {
            self.out.open(format_args!("if {}", test.bare));
            print(self, then);
            if !otherwise.is_empty() {
                self.out.otherwise();
            }
        }
        print(self, otherwise);
        self.out.close();
    }

    /// Declares a mask: the active lanes, or those of them that meet a condition.
    fn mask(&mut self, condition: Option<&Expr>) -> String {
        self.masks += 1;
        let (name, active) = (format!("mask{}", self.masks), self.active());
        match condition {
            Some(condition) if self.all_are_active() => {
                self.out.line(format!("let mut {name} = {};", condition.bare))
            }
            Some(condition) => self.out.line(format_args!("let mut {name} = {active} & {condition};")),
            None => self.out.line(format_args!("let mut {name} = {active};")),
        }
        name
    }

    fn diverge(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) {
        let yes = self.value(condition);
        let no = Expr::loose(format_args!("!{yes}"));
        for (arm, other, taken, not_taken) in [(then, otherwise, &yes, &no), (otherwise, then, &no, &yes)] {
            if let [Stmt { kind: StmtKind::Break(label), .. }] = arm {
                self.retire(*label, &format!("{} & {taken}", self.active()));
                self.out.line(format_args!("{0} = {0} & {not_taken};", self.active()));
                self.leave_if_idle();
                return self.list(other);
            }
        }
        let arms = [(then, &yes), (otherwise, &no)].into_iter().filter(|(arm, _)| !arm.is_empty());
        let arms: Vec<_> = arms.map(|(arm, taken)| (arm, self.mask(Some(taken)))).collect();
        for (arm, mask) in arms {
            let exit = format!("'{mask}");
            self.out.open(format_args!("if {mask}.any()"));
            self.scopes.push(Scope { mask, exit: exit.clone(), label: None });
            if escapes(arm) {
                self.out.open(format_args!("{exit}:"));
                self.list(arm);
                self.out.close();
            } else {
                self.list(arm);
            }
            self.scopes.pop();
            self.out.close();
        }
        if escapes(then) || escapes(otherwise) {
            self.leave_if_idle();
        }
    }

    /// Takes lanes out of the scopes around the innermost, up to that of `label`.
    fn retire(&mut self, label: Label, lanes: &str) {
        let first = self.scopes.iter().position(|scope| scope.label == Some(label));
        let around = first.and_then(|first| self.scopes.get(first..self.scopes.len() - 1));
        for Scope { mask, .. } in around.unwrap_or_default() {
            self.out.line(format_args!("{mask} = {mask} & !({lanes});"));
        }
    }

    fn leave_if_idle(&mut self) {
        if let Some(Scope { mask, exit, .. }) = self.scopes.last() {
            self.out.line(format_args!("if !{mask}.any() {{ break {exit}; }}"));
        }
    }

    fn leave(&mut self, label: Label, origin: Origin) {
        if self.plan.fault == Some(label) {
            return self.out.line(format_args!("return Err(Stop::DivergentBarrier({}));", origin.line));
        }
        match self.scopes.last().filter(|_| self.shapes.divergent[label.0 as usize]) {
            Some(scope) => {
                let (mask, exit) = (scope.mask.clone(), scope.exit.clone());
                self.retire(label, &mask);
                self.out.line(format_args!("break {exit};"));
            }
            None => self.out.line(format_args!("break 'l{};", label.0)),
        }
    }

    /// A block, or a loop from a place in the source.
    fn labelled(&mut self, label: Label, body: &[Stmt], repeats: Option<Origin>) {
        let (divergent, exit) = (self.shapes.divergent[label.0 as usize], format!("'l{}", label.0));
        if divergent {
            let mask = self.mask(None);
            self.scopes.push(Scope { mask, exit: exit.clone(), label: Some(label) });
        }
        self.out.open(format_args!("{exit}:{}", if repeats.is_some() { " loop" } else { "" }));
        if let Some(origin) = repeats {
            self.count(size(body));
            // An endless loop may have no line of its own.
            let line =
                body.iter().fold(origin.line, |line, stmt| if line == 0 { stmt.origin.line } else { line });
            self.charge(size(body) + 1, line);
        }
        self.list(body);
        self.out.close();
        if divergent {
            self.scopes.pop();
            if escapes_beyond(body, label) {
                self.leave_if_idle();
            }
        }
    }

    /// A loop. If its indices can be checked before it starts, it gets a second copy that clamps none of them.
    fn repeat(&mut self, label: Label, body: &[Stmt], origin: Origin) {
        let Some(Counted { rounds, tests, addresses }) = Counted::of(self, label, body) else {
            return self.labelled(label, body, Some(origin));
        };
        self.out.line(format_args!("let rounds = {rounds};"));
        for (n, test) in tests.iter().enumerate() {
            self.out.line(format_args!("{} {test}", if n == 0 { "if" } else { "    &&" }));
        }
        self.out.open("");
        self.proved = Some(addresses);
        self.labelled(label, body, Some(origin));
        self.proved = None;
        self.out.otherwise();
        self.labelled(label, body, Some(origin));
        self.out.close();
    }

    /// Counts statements towards the end of the slice.
    pub(super) fn count(&mut self, statements: usize) {
        let cost = statements * (self.batching.lanes as usize).div_ceil(4);
        self.out.line(format_args!("spent = spent.wrapping_add({cost});"));
    }

    /// Counts a round of a loop against the step budget, if there is one.
    pub(super) fn charge(&mut self, statements: usize, line: u32) {
        if self.settings.step_budget {
            self.out.line(format_args!("budget.spend({statements}, {line})?;"));
        }
    }
}
