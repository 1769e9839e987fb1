//! Checks a kernel against the IR's rules.
//!
//! Lowering takes SPIR-V's operand types on trust, so this is where an ill-typed module is caught.

use super::{
    Atomic, Binary, Def, Encoding, Kernel, Label, Op, Space, Stmt, StmtKind, Subgroup, Type, Unary, Value,
};

impl Kernel {
    /// The first statement that has a wrong type, or names a temporary or label that is out of scope.
    pub(crate) fn first_fault(&self) -> Option<&Stmt> {
        self.fault_in(&self.body, &mut vec![false; self.values.len()], &mut Vec::new())
    }

    fn fault_in<'a>(&self, list: &'a [Stmt], seen: &mut [bool], open: &mut Vec<Label>) -> Option<&'a Stmt> {
        for stmt in list {
            let mut sound = self.well_typed(&stmt.kind);
            stmt.kind.operands(&mut |v| sound &= self[v].def != Def::Temporary || seen[v.index()]);
            let depth = open.len();
            match stmt.kind {
                StmtKind::Let(value, _) => seen[value.index()] = true,
                StmtKind::Block(label, _) | StmtKind::Loop(label, _) => open.push(label),
                StmtKind::Break(label) => sound &= open.contains(&label),
                _ => {}
            }
            if !sound {
                return Some(stmt);
            }
            if let Some(fault) = stmt.kind.lists().find_map(|inner| self.fault_in(inner, seen, open)) {
                return Some(fault);
            }
            open.truncate(depth);
        }
        for stmt in list {
            if let StmtKind::Let(value, _) = stmt.kind {
                seen[value.index()] = false;
            }
        }
        None
    }

    fn well_typed(&self, kind: &StmtKind) -> bool {
        let ty = |value: &Value| self[*value].ty;
        let mut words = true;
        if let Some(address) = kind.address() {
            address.operands(&mut |v| words &= ty(&v) == Type::Word);
            let writes = !matches!(kind, StmtKind::Let(_, Op::Load(_) | Op::Atomic(Atomic::Load, _)));
            words &=
                !writes || !matches!(self[address.memory].space, Space::Uniform { .. } | Space::Constant(_));
        }
        words
            && match kind {
                StmtKind::Let(value, op) => self.gives(op, ty(value)),
                StmtKind::Set(to, from) => self.is_variable(*to) && ty(to) == ty(from),
                StmtKind::Store(address, value) => address.width == 4 || ty(value) == Type::Word,
                StmtKind::If(condition, ..) => ty(condition) == Type::Bool,
                _ => true,
            }
    }

    fn gives(&self, op: &Op, result: Type) -> bool {
        use Type::{Bool, Float, Word};
        let ty = |value: &Value| self[*value].ty;
        let carrier = |encoding: &Encoding| if *encoding == Encoding::NUMBER { Float } else { Word };
        match op {
            Op::Copy(a) => ty(a) == result,
            Op::Unary(op, a) => op.accepts(ty(a)) && op.result(ty(a)) == result,
            Op::Binary(op, a, b) => ty(a) == ty(b) && op.accepts(ty(a)) && op.result(ty(a)) == result,
            Op::Select(c, a, b) => ty(c) == Bool && ty(a) == result && ty(b) == result,
            Op::MulAdd(a, b, c) => [ty(a), ty(b), ty(c), result] == [Float; 4],
            Op::Recode(from, to, a) => ty(a) == carrier(from) && result == carrier(to),
            Op::Subgroup(Subgroup::Ballot(_, a)) => ty(a) == Bool && result == Word,
            Op::Subgroup(Subgroup::Shuffle(a, lane)) => ty(a) == result && result != Bool && ty(lane) == Word,
            Op::Subgroup(Subgroup::Combine(_, op, a)) => ty(a) == result && op.accepts(result),
            Op::Builtin(_) | Op::Size(_) => result == Word,
            Op::Load(address) => address.width == 4 || result == Word,
            Op::Atomic(_, address) => {
                let mut words = result == Word && address.width == 4;
                op.operands(&mut |v| words &= ty(&v) == Word);
                words
            }
        }
    }
}

impl Unary {
    fn accepts(self, ty: Type) -> bool {
        use Unary::*;
        match self {
            Not => ty != Type::Float,
            LeadingZeros | CountOnes | ReverseBits | HalfToSingle | SingleToHalf => ty == Type::Word,
            FromBits | SignedToFloat | UnsignedToFloat => ty == Type::Word,
            _ => ty == Type::Float,
        }
    }
}

impl Binary {
    fn accepts(self, ty: Type) -> bool {
        use Binary::*;
        match self {
            And | Or | Xor => ty != Type::Float,
            FAdd | FSub | FMul | FDiv | FRem | FMin | FMax | Pow | Atan2 | Hypot => ty == Type::Float,
            FEq | FNe | FLt | FLe => ty == Type::Float,
            _ => ty == Type::Word,
        }
    }
}
