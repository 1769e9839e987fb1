//! The algebra of value numbering: constant folding, identities, and cheaper forms of an operation.

use super::number::Numbering;
use crate::ir::{Arithmetic, Binary, Builtin, Op, Space, Type, Unary, Value};

impl Numbering<'_> {
    /// An operation with the same result that is no dearer; a `Copy` if the value exists already.
    pub(super) fn fold(&mut self, ty: Type, op: Op) -> Op {
        let size = self.b.kernel.workgroup_size;
        let folded = match op {
            Op::Unary(op, a) => self.fold_unary(ty, op, a),
            Op::Binary(op, a, b) => return self.fold_binary(ty, op, a, b),
            Op::Select(condition, yes, no) => return self.fold_select(ty, condition, yes, no),
            Op::Builtin(Builtin::GlobalId(axis)) if size[usize::from(axis)] == 1 => {
                Some(Op::Builtin(Builtin::GroupId(axis)))
            }
            Op::Builtin(Builtin::LocalId(0)) if size[1..] == [1, 1] => Some(Op::Builtin(Builtin::LocalIndex)),
            Op::Load(ref address) if address.terms.is_empty() => match &self.b.kernel[address.memory].space {
                Space::Constant(words) => {
                    words.get(address.offset as usize / 4).copied().map(|bits| self.known(ty, bits))
                }
                _ => None,
            },
            _ => None,
        };
        folded.unwrap_or(op)
    }

    pub(super) fn with_word(&mut self, op: Binary, a: Value, b: u32) -> Value {
        let b = self.b.word(b);
        self.op(op.result(Type::Word), Op::Binary(op, a, b))
    }

    /// `(a, c)` if `value` is `a OP c` for a constant `c`.
    pub(super) fn constant_operand(&self, wanted: Binary, value: Value) -> Option<(Value, u32)> {
        match *self.definition(value)? {
            Op::Binary(op, a, b) if op == wanted => Some((a, self.b.kernel.constant(b)?)),
            _ => None,
        }
    }

    fn known(&mut self, ty: Type, bits: u32) -> Op {
        Op::Copy(self.b.constant(ty, bits))
    }

    fn fold_unary(&mut self, ty: Type, op: Unary, a: Value) -> Option<Op> {
        use {Binary::*, Unary::*};
        if let Some(bits) = self.b.kernel.constant(a).and_then(|a| op.evaluate(a, self.b.kernel.arithmetic)) {
            return Some(self.known(ty, bits));
        }
        Some(match (op, self.definition(a)?) {
            (Not, &Op::Unary(Not, x)) | (ToBits, &Op::Unary(FromBits, x)) => Op::Copy(x),
            // In fixed point the way through IEEE bits rounds.
            (FromBits, &Op::Unary(ToBits, x)) if self.b.kernel.arithmetic == Arithmetic::Float => Op::Copy(x),
            (Not, &Op::Binary(Eq, x, y)) => Op::Binary(Ne, x, y),
            (Not, &Op::Binary(Ne, x, y)) => Op::Binary(Eq, x, y),
            (Not, &Op::Binary(ULt, x, y)) => Op::Binary(ULe, y, x),
            (Not, &Op::Binary(ULe, x, y)) => Op::Binary(ULt, y, x),
            (Not, &Op::Binary(SLt, x, y)) => Op::Binary(SLe, y, x),
            (Not, &Op::Binary(SLe, x, y)) => Op::Binary(SLt, y, x),
            // Processors convert signed words faster.
            (UnsignedToFloat, _) if self.range(a).is_natural() => Op::Unary(SignedToFloat, a),
            _ => return None,
        })
    }

    fn fold_select(&mut self, ty: Type, condition: Value, mut yes: Value, mut no: Value) -> Op {
        if let Some(&Op::Unary(Unary::Not, inverse)) = self.definition(condition) {
            return self.fold_select(ty, inverse, no, yes);
        }
        if let Some(&Op::Select(inner, value, _)) = self.definition(yes)
            && inner == condition
        {
            yes = value;
        }
        if let Some(&Op::Select(inner, _, value)) = self.definition(no)
            && inner == condition
        {
            no = value;
        }
        let constant = |value| self.b.kernel.constant(value);
        match (constant(condition), ty) {
            (Some(bits), _) => Op::Copy(if bits != 0 { yes } else { no }),
            _ if yes == no => Op::Copy(yes),
            (_, Type::Bool) if constant(no) == Some(0) || no == condition => {
                self.fold_binary(ty, Binary::And, condition, yes)
            }
            (_, Type::Bool) if constant(yes) == Some(u32::MAX) || yes == condition => {
                self.fold_binary(ty, Binary::Or, condition, no)
            }
            _ => Op::Select(condition, yes, no),
        }
    }

    fn fold_binary(&mut self, ty: Type, mut op: Binary, mut a: Value, mut b: Value) -> Op {
        use Binary::*;
        let kernel = &self.b.kernel;
        if let (Some(x), Some(y)) = (kernel.constant(a), kernel.constant(b))
            && let Some(bits) = op.evaluate(x, y, kernel.arithmetic)
        {
            return self.known(ty, bits);
        }
        if op.commutes() && (kernel.constant(a).is_some(), a) > (kernel.constant(b).is_some(), b) {
            (a, b) = (b, a);
        }
        let (left, right) = (self.range(a), self.range(b));
        op = match op {
            SShr if left.is_natural() => UShr,
            _ if !left.is_natural() || !right.is_natural() => op,
            SDiv => UDiv,
            SRem => URem,
            SMin => UMin,
            SMax => UMax,
            SLt => ULt,
            SLe => ULe,
            _ => op,
        };
        let (below, above) = (self.is_below(a, b), self.is_below(b, a));
        let (at_most, at_least) =
            (below || a == b || left.high <= right.low, above || a == b || right.high <= left.low);
        match op {
            Sub | Xor if a == b => self.known(ty, 0),
            And | Or if a == b => Op::Copy(a),
            UMin if at_most => Op::Copy(a),
            UMax if at_least => Op::Copy(a),
            UMin | UMax if at_most || at_least => Op::Copy(b),
            URem if below => Op::Copy(a),
            Eq | Ne if a == b || below || above => Op::Copy(self.b.bool((a == b) == (op == Eq))),
            ULt if below || at_least => Op::Copy(self.b.bool(below)),
            ULe if at_most || above => Op::Copy(self.b.bool(at_most)),
            _ => match self.b.kernel.constant(b) {
                Some(bits) => self.fold_with_constant(ty, op, a, bits),
                None => self.move_constant_out(op, a, b),
            }
            .unwrap_or(Op::Binary(op, a, b)),
        }
    }

    fn fold_with_constant(&mut self, ty: Type, op: Binary, a: Value, c: u32) -> Option<Op> {
        use Binary::*;
        let (op, a, c) = match (op, c) {
            (Add | Sub | Or | Xor | Shl | UShr | SShr, 0) | (Mul, 1) | (UDiv | SDiv, 0 | 1) => {
                return Some(Op::Copy(a));
            }
            (Mul | And | URem | SRem, 0) | (Or, u32::MAX) => return Some(self.known(ty, c)),
            (Xor, u32::MAX) => return Some(self.fold(ty, Op::Unary(Unary::Not, a))),
            (And, _) if c & c.wrapping_add(1) == 0 && self.range(a).high <= c => return Some(Op::Copy(a)),
            // The inverse of a power of two is exact, and a product is far cheaper.
            (FDiv, _) if self.b.kernel.arithmetic == Arithmetic::Float && c << 9 == 0 => {
                let inverse = Some(f32::from_bits(c).recip()).filter(|inverse| inverse.is_normal())?;
                return Some(Op::Binary(FMul, a, self.b.float(inverse)));
            }
            (Sub, _) => (Add, a, c.wrapping_neg()),
            (UDiv, _) if c.is_power_of_two() => (UShr, a, c.ilog2()),
            (URem, _) if c.is_power_of_two() => (And, a, c - 1),
            (Shl | UShr | SShr, 32..) => (op, a, c % 32),
            (Add | Mul | And | Or | Xor, _) if ty == Type::Word => {
                let (inner, first) = self.constant_operand(op, a)?;
                (op, inner, op.evaluate(first, c, Arithmetic::Float)?)
            }
            _ => return None,
        };
        let c = self.b.word(c);
        Some(self.fold_binary(ty, op, a, c))
    }

    /// `(x + c) + y` as `(x + y) + c`: neighbouring indices then share their sum and differ by an offset.
    fn move_constant_out(&mut self, op: Binary, a: Value, b: Value) -> Option<Op> {
        let split = |value| self.constant_operand(Binary::Add, value).unwrap_or((value, 0));
        let ((x, first), (y, second)) = (split(a), split(b));
        // A subtracted constant stays where it is, since range analysis could not follow the wrap.
        let total =
            first.checked_add(second).filter(|total| op == Binary::Add && (1..1 << 31).contains(total))?;
        let sum = self.op(Type::Word, Op::Binary(Binary::Add, x, y));
        let total = self.b.word(total);
        Some(self.fold_binary(Type::Word, Binary::Add, sum, total))
    }
}
