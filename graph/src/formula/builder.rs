//! Builds a formula from an expression, or from parts of other formulas.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Formula, INDEX, Id, Op, needed};
use crate::Element;
use crate::expr::Term;
use crate::scalar::{Binary, Interval, Type, Unary};

pub(crate) struct Builder {
    pub(crate) ops: Vec<Op>,
    pub(crate) types: Vec<Type>,
    /// What is known of each integer and `bool`.
    pub(crate) intervals: Vec<Interval>,
    known: HashMap<Op, Id>,
}

impl Builder {
    /// For a map of `len` elements.
    pub(crate) fn new(len: usize) -> Self {
        let mut builder =
            Self { ops: Vec::new(), types: Vec::new(), intervals: Vec::new(), known: HashMap::new() };
        builder.intern(Op::Counter(len as i32));
        builder
    }

    /// Adds an operation as it is, unless it is there already. Each counter is a new one.
    pub(crate) fn intern(&mut self, op: Op) -> Id {
        if let Some(&id) = self.known.get(&op) {
            return id;
        }
        let ty = self.type_of(&op);
        self.intervals.push(self.interval_of(&op, ty));
        self.types.push(ty);
        if !matches!(op, Op::Counter(_)) {
            self.known.insert(op.clone(), self.ops.len());
        }
        self.ops.push(op);
        self.ops.len() - 1
    }

    fn type_of(&self, op: &Op) -> Type {
        let checked = "an `Expr` has checked its types";
        match *op {
            Op::Literal(ty, _) => ty,
            Op::Counter(_) | Op::Sum(..) | Op::Digit { .. } => Type::I32,
            Op::Load(_, element, _) => element.ty(),
            Op::Unary(operation, x) => operation.result(self.types[x]).expect(checked),
            Op::Binary(operation, a, _) => operation.result(self.types[a]).expect(checked),
            Op::Select(_, x, _) | Op::Reduce(_, _, x) => self.types[x],
        }
    }

    pub(crate) fn integer(&mut self, number: i32) -> Id {
        self.intern(Op::Literal(Type::I32, number as u32))
    }

    /// The bits of an operation that is a literal.
    pub(crate) fn literal(&self, id: Id) -> Option<u32> {
        if let Op::Literal(_, bits) = self.ops[id] { Some(bits) } else { None }
    }

    /// Adds an expression. `seen` has the terms that have been added, and `add` adds an operation of a new one.
    pub(crate) fn term(
        &mut self,
        term: &Rc<Term>,
        seen: &mut HashMap<*const Term, Id>,
        add: &mut dyn FnMut(&mut Self, &Term, Op) -> Id,
    ) -> Id {
        if let Some(&id) = seen.get(&Rc::as_ptr(term)) {
            return id;
        }
        let op = term.op.map(|operand| self.term(operand, seen, add));
        let id = add(self, term, op);
        seen.insert(Rc::as_ptr(term), id);
        id
    }

    /// Adds the part of `other` that `root` needs, for its element at `index`.
    ///
    /// `add` is given each operation's place in `other`, and the operation on the new operands.
    pub(crate) fn splice(
        &mut self,
        other: &Formula,
        (root, index): (Id, Id),
        mut add: impl FnMut(&mut Self, Id, Op) -> Id,
    ) -> Id {
        let mut ids = vec![index; root + 1];
        for (id, _) in
            needed(&other.ops, root).into_iter().enumerate().filter(|&(id, used)| used && id != INDEX)
        {
            ids[id] = add(self, id, other.ops[id].map(|&operand| ids[operand]));
        }
        ids[root]
    }

    /// What is left of a value when it has been stored as `element`, so that fusing changes no result.
    pub(crate) fn narrow(&mut self, x: Id, element: Element) -> Id {
        match element {
            Element::F16 if !matches!(self.ops[x], Op::Load(_, Element::F16, _)) => {
                self.add(Op::Unary(Unary::Half, x))
            }
            _ if self.intervals[x].is_within(element.interval()) => x,
            Element::U8 => {
                let mask = self.integer(u8::MAX.into());
                self.add(Op::Binary(Binary::And, x, mask))
            }
            _ => {
                let spare = self.integer(32 - 8 * element.size() as i32);
                let raised = self.add(Op::Binary(Binary::ShiftLeft, x, spare));
                self.add(Op::Binary(Binary::ShiftRight, raised, spare))
            }
        }
    }

    /// Drops what `root` does not need.
    pub(crate) fn finish(self, root: Id) -> Formula {
        let mut formula = Formula { ops: Vec::new(), types: Vec::new(), root: INDEX };
        let mut ids = vec![INDEX; root + 1];
        for (id, _) in
            needed(&self.ops, root).into_iter().enumerate().filter(|&(id, used)| used || id == INDEX)
        {
            ids[id] = formula.ops.len();
            formula.ops.push(self.ops[id].map(|&operand| ids[operand]));
            formula.types.push(self.types[id]);
        }
        Formula { root: ids[root], ..formula }
    }
}
