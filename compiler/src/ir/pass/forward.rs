//! Lets a copy of a float variable name what was last put there, and changes nothing else.
//!
//! Unoptimised fixed point needs this much of value numbering: encodings are chosen for whole variables, so
//! without it `v = v + 1` in one branch would make every value that passes through `v` a computed one.

use rustc_hash::FxHashMap;

use super::effects::Effects;
use crate::ir::{Kernel, Op, Stmt, StmtKind, Type, Value, leaves};

struct Forwarding<'a> {
    kernel: &'a Kernel,
    holds: FxHashMap<Value, Option<Value>>,
    /// Earlier entries of `holds`, to put back at the end of a list.
    undo: Vec<(Value, Option<Value>)>,
}

pub(super) fn floats(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    Forwarding { kernel, holds: FxHashMap::default(), undo: Vec::new() }.list(&mut body);
    kernel.body = body;
}

impl Forwarding<'_> {
    fn hold(&mut self, variable: Value, value: Option<Value>) {
        self.undo.push((variable, self.holds.insert(variable, value).flatten()));
    }

    fn forget(&mut self, list: &[Stmt]) {
        Effects::of(self.kernel, list).variables.into_iter().for_each(|variable| self.hold(variable, None));
    }

    fn list(&mut self, list: &mut [Stmt]) {
        let mark = self.undo.len();
        for Stmt { kind, .. } in list {
            match kind {
                StmtKind::Let(_, Op::Copy(from)) => {
                    *from = self.holds.get(from).copied().flatten().unwrap_or(*from)
                }
                StmtKind::Set(variable, value) if self.kernel[*value].ty == Type::Float => {
                    self.hold(*variable, Some(*value).filter(|&value| !self.kernel.is_variable(value)));
                }
                StmtKind::Loop(_, body) => {
                    self.forget(body);
                    self.list(body);
                }
                StmtKind::Block(_, body) => {
                    self.list(body);
                    self.forget(body);
                }
                StmtKind::If(_, then, otherwise) => {
                    self.list(then);
                    self.list(otherwise);
                    [then, otherwise].into_iter().filter(|arm| !leaves(arm)).for_each(|arm| self.forget(arm));
                }
                _ => {}
            }
        }
        self.holds.extend(self.undo.drain(mark..).rev());
    }
}
