//! Prints the operations that touch no memory.

use super::printer::Printer;
use super::shape::{Order, Shape};
use super::text::Expr;
use crate::ir::{Binary, Builtin, Encoding, Op, Unary, Value};

/// How an operation is written.
#[derive(Clone, Copy)]
enum Spelling {
    Operator(&'static str),
    /// An operator for scalars, and a method for lanes.
    Comparison(&'static str, &'static str),
    Method(&'static str),
    /// A function of the arithmetic `F`, which lanes take one by one.
    Function(&'static str),
    /// A function of `F` that lanes have as a method.
    Either(&'static str),
}

fn unary(op: Unary, fixed: bool) -> Spelling {
    use Spelling::{Either, Function, Method, Operator};
    match op {
        Unary::Not => Operator("!"),
        Unary::LeadingZeros => Method("leading_zeros"),
        Unary::CountOnes => Method("count_ones"),
        Unary::ReverseBits => Method("reverse_bits"),
        Unary::HalfToSingle => Method("half_to_single"),
        Unary::SingleToHalf => Method("single_to_half"),
        Unary::ToBits => Function("to_bits"),
        Unary::FromBits => Function("from_bits"),
        Unary::FloatToSigned => Function("to_i32"),
        Unary::FloatToUnsigned => Function("to_u32"),
        Unary::SignedToFloat => Function("from_i32"),
        Unary::UnsignedToFloat => Function("from_u32"),
        Unary::FNeg if fixed => Function("neg"),
        Unary::FNeg => Operator("-"),
        Unary::FAbs => Function("abs"),
        Unary::Floor => Function("floor"),
        Unary::Ceil => Function("ceil"),
        Unary::Trunc => Function("trunc"),
        Unary::RoundEven => Function("round_even"),
        Unary::Sqrt => Function("sqrt"),
        Unary::InverseSqrt => Function("inverse_sqrt"),
        Unary::Exp => Function("exp"),
        Unary::Exp2 => Function("exp2"),
        Unary::Log => Function("log"),
        Unary::Log2 => Function("log2"),
        Unary::Sin => Either("sin"),
        Unary::Cos => Either("cos"),
        Unary::Tan => Either("tan"),
        Unary::Asin => Function("asin"),
        Unary::Acos => Function("acos"),
        Unary::Atan => Function("atan"),
        Unary::Sinh => Function("sinh"),
        Unary::Cosh => Function("cosh"),
        Unary::Tanh => Function("tanh"),
        Unary::Asinh => Function("asinh"),
        Unary::Acosh => Function("acosh"),
        Unary::Atanh => Function("atanh"),
    }
}

fn binary(op: Binary, fixed: bool) -> Spelling {
    use Spelling::{Comparison, Either, Function, Method, Operator};
    let arithmetic = |operator, name| if fixed { Function(name) } else { Operator(operator) };
    match op {
        Binary::Add => Method("wrapping_add"),
        Binary::Sub => Method("wrapping_sub"),
        Binary::Mul => Method("wrapping_mul"),
        Binary::UMulHigh => Method("mul_high"),
        Binary::UDiv => Method("udiv"),
        Binary::SDiv => Method("sdiv"),
        Binary::URem => Method("urem"),
        Binary::SRem => Method("srem"),
        Binary::And => Operator("&"),
        Binary::Or => Operator("|"),
        Binary::Xor => Operator("^"),
        Binary::Shl => Method("wrapping_shl"),
        Binary::UShr => Method("wrapping_shr"),
        Binary::SShr => Method("signed_shr"),
        Binary::UMin => Method("min"),
        Binary::UMax => Method("max"),
        Binary::SMin => Method("signed_min"),
        Binary::SMax => Method("signed_max"),
        Binary::UDot4 => Method("udot4"),
        Binary::SDot4 => Method("sdot4"),
        Binary::SLt => Method("signed_lt"),
        Binary::SLe => Method("signed_le"),
        Binary::FMin if fixed => binary(Binary::SMin, fixed),
        Binary::FMax if fixed => binary(Binary::SMax, fixed),
        Binary::FLt if fixed => binary(Binary::SLt, fixed),
        Binary::FLe if fixed => binary(Binary::SLe, fixed),
        Binary::Eq | Binary::FEq => Comparison("==", "eq"),
        Binary::Ne | Binary::FNe => Comparison("!=", "ne"),
        Binary::ULt | Binary::FLt => Comparison("<", "lt"),
        Binary::ULe | Binary::FLe => Comparison("<=", "le"),
        Binary::FAdd => arithmetic("+", "add"),
        Binary::FSub => arithmetic("-", "sub"),
        Binary::FMul => arithmetic("*", "mul"),
        Binary::FDiv => arithmetic("/", "div"),
        Binary::FRem => Function("rem"),
        Binary::FMin => Function("min"),
        Binary::FMax => Function("max"),
        Binary::Pow => Either("pow"),
        Binary::Atan2 => Function("atan2"),
        Binary::Hypot => Function("hypot"),
    }
}

/// Whether it is known only at dispatch if the bits of this encoding are fixed point.
pub(super) fn is_open(encoding: Encoding) -> bool {
    encoding != Encoding::NUMBER && encoding.0 & Encoding::IEEE.0 == 0
}

/// The variable that says so.
pub(super) fn encoding_name(encoding: Encoding) -> String {
    let slots: Vec<_> =
        (0..31).filter(|slot| encoding.0 >> slot & 1 != 0).map(|slot| slot.to_string()).collect();
    format!("slot{}_is_fixed", slots.join("and"))
}

impl Printer<'_> {
    /// The right-hand side of a `Let`, in the shape of its `result`.
    pub(super) fn operation(&self, result: Value, op: &Op) -> Expr {
        let (wide, fixed) = (self.shapes[result] == Shape::Vector, self.settings.fraction_bits.is_some());
        let operand = |value| if wide { self.lanes(value) } else { self.value(value) };
        match *op {
            Op::Copy(a) => operand(a),
            Op::Unary(op, a) => self.spell(unary(op, fixed), wide, &[operand(a)]),
            // The optimiser multiplies instead, if it sees the constant.
            Op::Binary(op @ (Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem), a, b)
                if wide && self.kernel.constant(b).is_some() =>
            {
                let each = self.scalar_binary(op, Expr::tight("n"), self.value(b));
                operand(a).method("map", [&format!("|n: u32| {each}")])
            }
            Op::Binary(op, a, b) => self.spell(binary(op, fixed), wide, &[a, b].map(operand)),
            Op::MulAdd(a, b, c) => self.spell(Spelling::Either("mul_add"), wide, &[a, b, c].map(operand)),
            Op::Select(condition, yes, no) => {
                let [test, yes, no] = [self.value(condition), operand(yes), operand(no)];
                match self.shapes[condition] {
                    Shape::Scalar => {
                        Expr::loose(format!("if {} {{ {} }} else {{ {} }}", test.bare, yes.bare, no.bare))
                    }
                    _ => test.method("select", [&yes.bare, &no.bare]),
                }
            }
            Op::Recode(from, to, a) => self.recode(from, to, operand(a), wide),
            Op::Subgroup(_) => unreachable!("{op:?} has become an exchange"),
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Size(memory) => Expr::tight(self.memory_name(memory)).method("bytes", []),
            Op::Load(ref address) => self.load(address, wide),
            Op::Atomic(atomic, ref address) => self.atomic(atomic, address, wide),
        }
    }

    pub(super) fn scalar_binary(&self, op: Binary, a: Expr, b: Expr) -> Expr {
        self.spell(binary(op, self.settings.fraction_bits.is_some()), false, &[a, b])
    }

    fn spell(&self, spelling: Spelling, wide: bool, operands: &[Expr]) -> Expr {
        let list = |from: usize| operands[from..].iter().map(|e| &*e.bare).collect::<Vec<_>>().join(", ");
        match (spelling, operands) {
            (Spelling::Operator(operator), [a]) => Expr::loose(format_args!("{operator}{a}")),
            (Spelling::Operator(operator), [a, b]) => Expr::loose(format_args!("{a} {operator} {b}")),
            (Spelling::Comparison(operator, _), [a, b]) if !wide => {
                Expr::loose(format_args!("{a} {operator} {b}"))
            }
            (Spelling::Function(name) | Spelling::Either(name), _) if !wide => {
                Expr::tight(format_args!("F::{name}({})", list(0)))
            }
            (Spelling::Either(name), _) if self.settings.fraction_bits.is_some() => {
                self.spell(Spelling::Function(name), wide, operands)
            }
            (Spelling::Function(name), [a]) => a.method("map", [&format!("F::{name}")]),
            (Spelling::Function(name), [a, b]) => a.method("zip", [&b.bare, &format!("F::{name}")]),
            (
                Spelling::Operator(name)
                | Spelling::Comparison(_, name)
                | Spelling::Method(name)
                | Spelling::Function(name)
                | Spelling::Either(name),
                _,
            ) => operands[0].method(name, [&list(1)]),
        }
    }

    fn recode(&self, from: Encoding, to: Encoding, bits: Expr, wide: bool) -> Expr {
        let [from, to] = [from, to].map(|encoding| match is_open(encoding) {
            true if self.proved.is_none() => Err(encoding_name(encoding)),
            open => Ok(open || encoding == Encoding::NUMBER),
        });
        let [decode, encode] = ["decode", "encode"]
            .map(|name| self.spell(Spelling::Function(name), wide, std::slice::from_ref(&bits)));
        let choice = |test: &str, yes: &Expr, no: &Expr| {
            Expr::loose(format_args!("if {test} {{ {} }} else {{ {} }}", yes.bare, no.bare))
        };
        match (from, to) {
            (Ok(false), Ok(true)) => decode,
            (Ok(true), Ok(false)) => encode,
            (Ok(_), Ok(_)) => bits,
            (Err(from), Ok(true)) => choice(&from, &bits, &decode),
            (Err(from), Ok(false)) => choice(&from, &encode, &bits),
            (Ok(true), Err(to)) => choice(&to, &bits, &encode),
            (Ok(false), Err(to)) => choice(&to, &decode, &bits),
            (Err(from), Err(to)) => {
                choice(&format!("{from} == {to}"), &bits, &choice(&from, &encode, &decode))
            }
        }
    }

    /// In terms of `group`, `grid` and the counters of the pass: `local`, and for rows `x`, `y` and `z`.
    fn builtin(&self, builtin: Builtin) -> Expr {
        let size = self.kernel.workgroup_size;
        let each = |what: String| Expr::tight(format_args!("ramp(local, 1).map(|n| {what})"));
        let first = |axis: usize| Expr::tight(format_args!("group[{axis}].wrapping_mul({})", size[axis]));
        let flat = |axis: usize| format!("n / {} % {}", size[..axis].iter().product::<u32>(), size[axis]);
        let (order, wide) = (self.batching.order, self.batching.order == Order::Flat);
        match builtin {
            Builtin::SubgroupSize => Expr::tight("work.subgroup_size()"),
            Builtin::SubgroupLane | Builtin::SubgroupId | Builtin::SubgroupCount => {
                unreachable!("only a driver has {builtin:?}")
            }
            Builtin::GroupCount(axis) => Expr::tight(format_args!("grid[{axis}]")),
            Builtin::GroupId(0) if order == Order::Merged && size[0] == 1 => Expr::loose("group[0] + local"),
            Builtin::GroupId(0) if order == Order::Merged => each(format!("group[0] + n / {}", size[0])),
            Builtin::LocalId(0) | Builtin::LocalIndex if order == Order::Merged => each(flat(0)),
            Builtin::GlobalId(0) if order == Order::Merged => first(0).method("wrapping_add", ["local"]),
            Builtin::GroupId(axis) => Expr::tight(format_args!("group[{axis}]")),
            Builtin::LocalIndex => Expr::tight("local"),
            Builtin::LocalId(axis) | Builtin::GlobalId(axis) => {
                let (axis, global) = (usize::from(axis), matches!(builtin, Builtin::GlobalId(_)));
                let counter = ["x", "y", "z"][axis];
                match (global, size[axis] == 1) {
                    (true, true) => Expr::tight(format_args!("group[{axis}]")),
                    (false, true) => Expr::tight("0u32"),
                    (true, _) if wide => each(first(axis).method("wrapping_add", [&flat(axis)]).bare),
                    (false, _) if wide => each(flat(axis)),
                    (true, _) => first(axis).method("wrapping_add", [counter]),
                    (false, _) => Expr::tight(counter),
                }
            }
        }
    }
}
