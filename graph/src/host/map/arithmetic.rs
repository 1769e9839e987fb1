//! The operations of the interpreter that make each scalar operation. A `bool` is a word of ones or of zeros.

use kernlet_cpu::map::Operation::{self, *};

use super::lower::Lowering;
use super::plan::{Kind, Value};
use crate::Element;
use crate::formula::Id;
use crate::scalar::{Binary, Type, Unary};

const SIGN: u32 = 1 << 31;
const TRUE: u32 = u32::MAX;

/// Whether its two inputs may change places.
pub(super) fn commutes(operation: Operation) -> bool {
    matches!(operation, Add | Multiply | Min | Max | And | Or | Xor | Equal | HighProduct)
        || matches!(operation, AddF32 | MultiplyF32 | MinF32 | MaxF32 | EqualF32)
}

/// It compares integers as signed ones.
pub(super) fn operation_for(operation: Binary, ty: Type) -> Operation {
    let [signed, unsigned, float] = match operation {
        Binary::Add => [Add, Add, AddF32],
        Binary::Subtract => [Subtract, Subtract, SubtractF32],
        Binary::Multiply => [Multiply, Multiply, MultiplyF32],
        Binary::Divide => [Divide, DivideU32, DivideF32],
        Binary::Remainder => [Remainder, RemainderU32, RemainderF32],
        Binary::Min => [Min, MinU32, MinF32],
        Binary::Max => [Max, MaxU32, MaxF32],
        Binary::Equal => [Equal, Equal, EqualF32],
        Binary::Less => [Less, Less, LessF32],
        Binary::LessOrEqual => [LessOrEqual, LessOrEqual, LessOrEqualF32],
        Binary::ShiftRight => [ShiftRight, ShiftRightU32, ShiftRight],
        Binary::ShiftLeft => [ShiftLeft; 3],
        Binary::And => [And; 3],
        Binary::Or => [Or; 3],
        Binary::Xor => [Xor; 3],
        Binary::Power => [Power; 3],
        Binary::Atan2 => [Atan2; 3],
        Binary::HighProduct => [HighProduct; 3],
        Binary::RoundingShift => [RoundingShift; 3],
    };
    match ty {
        Type::Bool | Type::I32 => signed,
        Type::U32 => unsigned,
        Type::F32 => float,
    }
}

/// What turns an element into a word, and what turns a word into it.
fn conversions(element: Element) -> Option<[Operation; 2]> {
    match element {
        Element::I8 => Some([WidenI8, NarrowI8]),
        Element::U8 | Element::Bool => Some([WidenU8, NarrowI8]),
        Element::I16 => Some([WidenI16, NarrowI16]),
        Element::F16 => Some([WidenF16, NarrowF16]),
        Element::I64 => Some([FromI64, ToI64]),
        Element::I32 | Element::U32 | Element::F32 | Element::Fixed(_) => None,
    }
}

impl Lowering<'_> {
    /// An operation on a value and a literal.
    pub(super) fn with(&mut self, operation: Operation, x: Value, bits: u32) -> Value {
        let literal = self.literal(bits);
        self.compute(operation, &[x, literal])
    }

    pub(super) fn widen(&mut self, stored: Value, element: Element) -> Value {
        let word = conversions(element).map_or(stored, |[widen, _]| self.compute(widen, &[stored]));
        if element == Element::Bool { self.is_not_zero(Equal, word) } else { word }
    }

    /// A value as it is stored. One that has only been moved is never widened.
    pub(super) fn narrow(&mut self, id: Id, element: Element) -> Value {
        if let Some(bits) = self.piece.builder.literal(id).filter(|_| element.size() <= 4) {
            let mut bytes = Vec::new();
            element.store(&mut bytes, bits);
            return self.literal(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
        }
        let mut word = self.value(id);
        if element == Element::Bool {
            word = self.with(And, word, 1);
        }
        let Some([widen, narrow]) = conversions(element) else { return word };
        let node = &self.plan.nodes[word];
        if node.kind == Kind::Compute(widen, 0) && element != Element::I64 {
            node.inputs[0]
        } else {
            self.compute(narrow, &[word])
        }
    }

    fn is_not_zero(&mut self, equal: Operation, x: Value) -> Value {
        let is_zero = self.with(equal, x, 0);
        self.with(Xor, is_zero, TRUE)
    }

    pub(super) fn unary(&mut self, operation: Unary, id: Id) -> Value {
        let (ty, x) = (self.piece.builder.types[id], self.value(id));
        let operation = match (operation, ty) {
            (Unary::Negate, Type::F32) => return self.with(Xor, x, SIGN),
            (Unary::Negate, _) => return self.with(Multiply, x, -1i32 as u32),
            (Unary::Abs, Type::F32) => return self.with(And, x, !SIGN),
            (Unary::Not, _) => return self.with(Xor, x, TRUE),
            (Unary::Half, _) => {
                let half = self.compute(NarrowF16, &[x]);
                return self.compute(WidenF16, &[half]);
            }
            (Unary::Convert(to), _) if to == ty => return x,
            (Unary::Convert(Type::Bool), _) => return self.is_not_zero(operation_for(Binary::Equal, ty), x),
            (Unary::Convert(to), Type::Bool) => return self.with(And, x, Unary::Convert(to).apply(ty, 1)),
            (Unary::Convert(Type::F32), Type::I32) => ToF32,
            (Unary::Convert(Type::F32), _) => U32ToF32,
            (Unary::Convert(Type::I32), Type::F32) => ToI32,
            (Unary::Convert(_), Type::F32) => ToU32,
            (Unary::Convert(_) | Unary::Bitcast(_), _) => return x,
            (Unary::Abs, _) => Abs,
            (Unary::LeadingZeros, _) => LeadingZeros,
            (Unary::Floor, _) => Floor,
            (Unary::Ceil, _) => Ceil,
            (Unary::RoundTiesEven, _) => Round,
            (Unary::Sqrt, _) => Sqrt,
            (Unary::Exp, _) => Exp,
            (Unary::Ln, _) => Ln,
            (Unary::Sin, _) => Sin,
            (Unary::Cos, _) => Cos,
            (Unary::Tanh, _) => Tanh,
        };
        self.compute(operation, &[x])
    }

    pub(super) fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Value {
        let builder = &self.piece.builder;
        let (ty, mut inputs) = (builder.types[a], [a, b].map(|id| self.value(id)));
        let operation = match operation_for(operation, ty) {
            HighProduct if [a, b].iter().all(|&id| builder.intervals[id].min == i64::from(i32::MIN)) => {
                WrappingHighProduct
            }
            operation @ (Less | LessOrEqual) if ty == Type::U32 => {
                inputs = inputs.map(|x| self.with(Xor, x, SIGN));
                operation
            }
            operation => operation,
        };
        self.compute(operation, &inputs)
    }

    /// `x / unit % base`.
    pub(super) fn digit(&mut self, id: Id, unit: i32, base: i32) -> Value {
        let (x, most) = (self.value(id), self.piece.builder.intervals[id].max / i64::from(unit));
        let quotient = match unit as u32 {
            1 => x,
            unit if unit.is_power_of_two() => self.with(ShiftRight, x, unit.ilog2()),
            unit => self.with(Divide, x, unit),
        };
        match base as u32 {
            _ if most < base.into() => quotient,
            base if base.is_power_of_two() => self.with(And, quotient, base - 1),
            base => self.with(Remainder, quotient, base),
        }
    }
}
