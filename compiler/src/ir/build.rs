//! Appending statements to a kernel.

use rustc_hash::FxHashMap;

use super::{Binary, Def, Kernel, Label, Op, Origin, Stmt, StmtKind, Symbol, Type, Unary, Value, ValueInfo};

/// A kernel and the list of statements that is being written for it.
pub(crate) struct Builder {
    pub(crate) kernel: Kernel,
    pub(crate) list: Vec<Stmt>,
    /// Given to each new statement.
    pub(crate) origin: Origin,
    /// Statements pushed so far, in all lists.
    pub(crate) pushed: usize,
    constants: FxHashMap<(Type, u32), Value>,
}

impl Kernel {
    pub(crate) fn add_value(&mut self, ty: Type, def: Def) -> Value {
        let uniform = matches!(def, Def::Const(_));
        self.values.push(ValueInfo { ty, def, uniform, symbol: None, encoding: None });
        Value(self.values.len() as u32 - 1)
    }

    /// Gives a temporary its first name.
    pub(crate) fn name(&mut self, value: Value, symbol: Option<Symbol>) {
        let info = &mut self.values[value.index()];
        if info.def == Def::Temporary && info.symbol.is_none() {
            info.symbol = symbol;
        }
    }

    pub(crate) fn is_variable(&self, value: Value) -> bool {
        self[value].def == Def::Variable
    }
}

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Builder {
    pub(crate) fn new(kernel: Kernel) -> Self {
        let values = (0..kernel.values.len() as u32).map(Value);
        let constants = values.filter_map(|v| Some(((kernel[v].ty, kernel.constant(v)?), v))).collect();
        Self { kernel, list: Vec::new(), origin: Origin::default(), pushed: 0, constants }
    }

    /// Replaces each statement that holds no others by whatever `replace` pushes for it.
    pub(crate) fn rewrite(kernel: &mut Kernel, mut replace: impl FnMut(&mut Self, StmtKind)) {
        let body = std::mem::take(&mut kernel.body);
        let mut builder = Self::new(std::mem::take(kernel));
        builder.kernel.body = builder.rewrite_list(body, &mut replace);
        *kernel = builder.kernel;
    }

    fn rewrite_list(&mut self, list: Vec<Stmt>, replace: &mut impl FnMut(&mut Self, StmtKind)) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.list);
        for mut stmt in list {
            if stmt.kind.lists().next().is_none() {
                self.origin = stmt.origin;
                replace(self, stmt.kind);
                continue;
            }
            for inner in stmt.kind.lists_mut() {
                *inner = self.rewrite_list(std::mem::take(inner), replace);
            }
            self.list.push(stmt);
        }
        std::mem::replace(&mut self.list, outer)
    }

    pub(crate) fn push(&mut self, kind: StmtKind) {
        self.pushed += 1;
        self.list.push(Stmt { kind, origin: self.origin });
    }

    pub(crate) fn label(&mut self) -> Label {
        self.kernel.labels += 1;
        Label(self.kernel.labels - 1)
    }

    pub(crate) fn variable(&mut self, ty: Type) -> Value {
        self.kernel.add_value(ty, Def::Variable)
    }

    pub(crate) fn constant(&mut self, ty: Type, bits: u32) -> Value {
        *self.constants.entry((ty, bits)).or_insert_with(|| self.kernel.add_value(ty, Def::Const(bits)))
    }

    pub(crate) fn word(&mut self, bits: u32) -> Value {
        self.constant(Type::Word, bits)
    }

    pub(crate) fn float(&mut self, number: f32) -> Value {
        self.constant(Type::Float, number.to_bits())
    }

    pub(crate) fn bool(&mut self, truth: bool) -> Value {
        self.constant(Type::Bool, if truth { u32::MAX } else { 0 })
    }

    pub(crate) fn op(&mut self, ty: Type, op: Op) -> Value {
        let value = self.kernel.add_value(ty, Def::Temporary);
        self.push(StmtKind::Let(value, op));
        value
    }

    pub(crate) fn copy(&mut self, a: Value) -> Value {
        self.op(self.kernel[a].ty, Op::Copy(a))
    }

    pub(crate) fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.op(op.result(self.kernel[a].ty), Op::Unary(op, a))
    }

    pub(crate) fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.op(op.result(self.kernel[a].ty), Op::Binary(op, a, b))
    }

    /// `a OP b` for a constant word `b`.
    pub(crate) fn with_word(&mut self, op: Binary, a: Value, b: u32) -> Value {
        let b = self.word(b);
        self.binary(op, a, b)
    }

    /// `a OP b` for a constant float `b`.
    pub(crate) fn with_float(&mut self, op: Binary, a: Value, b: f32) -> Value {
        let b = self.float(b);
        self.binary(op, a, b)
    }

    pub(crate) fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.op(self.kernel[yes].ty, Op::Select(condition, yes, no))
    }
}
