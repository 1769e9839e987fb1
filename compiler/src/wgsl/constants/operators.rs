//! Operators, indices and members.

use super::evaluator::Evaluator;
use super::value::{Kind, Numeric, Shape, Split, Type, Value};
use crate::value::Number;

impl Evaluator {
    pub(super) fn unary(&mut self, operator: &str, value: &Numeric) -> Option<Numeric> {
        let operation: fn(Number) -> Number = match operator {
            _ if value.shape.is_matrix() => return None,
            "-" if value.kind.is_float() => |x| Number::Float(-x.float()),
            "-" if value.kind.is_signed() => |x| Number::Int(-x.int()),
            "~" if value.kind.is_int() => |x| Number::Int(!x.int()),
            "!" if value.kind == Kind::BOOL => |x| Number::from(x.int() == 0),
            _ => return None,
        };
        Some(self.result(value.kind, value.shape, value.numbers.iter().copied().map(operation).collect()))
    }

    pub(super) fn binary(&mut self, operator: &str, left: &Numeric, right: &Numeric) -> Option<Numeric> {
        if matches!(operator, "<<" | ">>") {
            return self.shift(operator, left, right);
        }
        let [left, right] = self.unify([left, right])?;
        let kind = left.kind;
        let is_arithmetic = matches!(operator, "+" | "-" | "*" | "/" | "%");
        let shape = match (left.shape, right.shape, operator) {
            (Shape::Scalar, shape, "*") | (shape, Shape::Scalar, "*") => shape,
            (a, b, "*") if a.is_matrix() || b.is_matrix() => return self.product(&left, &right),
            (a, b, "+" | "-") if a == b => a,
            (a, b, _) if a == b && !a.is_matrix() => a,
            (Shape::Scalar, shape @ Shape::Vector(_), _) | (shape @ Shape::Vector(_), Shape::Scalar, _)
                if is_arithmetic =>
            {
                shape
            }
            _ => return None,
        };
        let is_comparison = matches!(operator, "==" | "!=" | "<" | "<=" | ">" | ">=");
        let is_allowed = match operator {
            "==" | "!=" => true,
            "&&" | "||" => kind == Kind::BOOL && shape == Shape::Scalar,
            "&" | "|" => !kind.is_float(),
            "^" => kind.is_int(),
            _ => kind != Kind::BOOL,
        };
        if !is_allowed {
            return None;
        }
        let numbers =
            (0..shape.len()).map(|n| self.combine(operator, kind, left.at(n), right.at(n))).collect();
        Some(self.result(if is_comparison { Kind::BOOL } else { kind }, shape, numbers))
    }

    /// An `f64` rounds these operations on narrower floats just as the narrower type would.
    fn combine(&mut self, operator: &str, kind: Kind, a: Number, b: Number) -> Number {
        match (operator, a, b) {
            ("==", ..) => Number::from(a == b),
            ("!=", ..) => Number::from(a != b),
            ("<", ..) => Number::from(a < b),
            ("<=", ..) => Number::from(a <= b),
            (">", ..) => Number::from(a > b),
            (">=", ..) => Number::from(a >= b),
            ("/" | "%", ..) if b.float() == 0.0 => self.fail("this divides by zero"),
            ("/" | "%", Number::Int(a), Number::Int(-1)) if a == *kind.scalar.range().start() => {
                self.fail(format!("{} does not fit {kind}", -a))
            }
            (_, Number::Int(a), Number::Int(b)) => Number::Int(match operator {
                "+" => a + b,
                "-" => a - b,
                "*" => a.wrapping_mul(b),
                "/" => a / b,
                "%" => a % b,
                "&" | "&&" => a & b,
                "|" | "||" => a | b,
                _ => a ^ b,
            }),
            _ => Number::Float(match (operator, a.float(), b.float()) {
                ("+", a, b) => a + b,
                ("-", a, b) => a - b,
                ("*", a, b) => a * b,
                ("/", a, b) => a / b,
                (_, a, b) => a % b,
            }),
        }
    }

    fn shift(&mut self, operator: &str, value: &Numeric, counts: &Numeric) -> Option<Numeric> {
        let (kind, bits) = (value.kind, value.kind.scalar.bits());
        let counts =
            self.coerce(counts, Kind::U32).filter(|counts| kind.is_int() && counts.shape == value.shape)?;
        let mut shift = |n: usize| match (value.at(n).int(), counts.at(n).int()) {
            (_, count) if count >= bits.into() && !kind.is_abstract => {
                self.fail(format!("{kind} cannot be shifted by {count} bits"))
            }
            (x, count) if operator == ">>" => Number::Int(x >> count.min(bits.into())),
            (x, count) if kind.scalar.range().contains(&(x << count.min(bits.into()))) => {
                Number::Int(x << count.min(bits.into()))
            }
            (x, count) => self.fail(format!("{x} << {count} does not fit {kind}")),
        };
        Some(Numeric { kind, shape: value.shape, numbers: (0..value.shape.len()).map(&mut shift).collect() })
    }

    /// The product of two matrices, or of one and a vector.
    fn product(&mut self, left: &Numeric, right: &Numeric) -> Option<Numeric> {
        let (inner, rows) = match left.shape {
            Shape::Matrix { columns, rows } => (columns, rows),
            other => (other.len(), 1),
        };
        let shape = match right.shape {
            Shape::Matrix { columns, rows: len } if len == inner && rows == 1 => Shape::Vector(columns),
            Shape::Matrix { columns, rows: len } if len == inner => Shape::Matrix { columns, rows },
            Shape::Vector(len) if len == inner => Shape::Vector(rows),
            _ => return None,
        };
        let (a, b) = (left.floats(), right.floats());
        let element = |n: usize| (0..inner).map(|k| a[k * rows + n % rows] * b[n / rows * inner + k]).sum();
        Some(self.result(left.kind, shape, (0..shape.len()).map(element).map(Number::Float).collect()))
    }

    pub(super) fn index(&mut self, base: &Value, index: i128) -> Option<Value> {
        let (len, element) = match base.ty() {
            Type::Numeric(kind, Shape::Vector(len)) => (len, Type::Numeric(kind, Shape::Scalar)),
            Type::Numeric(kind, Shape::Matrix { columns, rows }) => {
                (columns, Type::Numeric(kind, Shape::Vector(rows)))
            }
            Type::Array(element, len) => (len as usize, (*element).clone()),
            _ => return None,
        };
        let Some(index) = usize::try_from(index).ok().filter(|&index| index < len) else {
            self.fail(format!("the index {index} is outside 0 to {}", len - 1));
            return Some(element.zero());
        };
        Some(match (base, &element) {
            (Value::Numeric(value), &Type::Numeric(kind, shape)) => {
                let numbers = value.numbers[index * shape.len()..][..shape.len()].to_vec();
                Value::Numeric(Numeric { kind, shape, numbers })
            }
            (Value::Composite(_, parts), _) if !parts.is_empty() => parts[index].clone(),
            _ => element.zero(),
        })
    }

    /// A member of a struct, or a swizzle of a vector.
    pub(super) fn member(&mut self, base: &Value, name: &str) -> Option<Value> {
        match base {
            Value::Numeric(vector) => swizzle(vector, name).map(Value::Numeric),
            Value::Split(split, argument) => self.split(*split, argument, name).map(Value::Numeric),
            Value::Composite(Type::Struct(declared), parts) => {
                let index = declared.members.iter().position(|(member, _)| member == name)?;
                Some(parts.get(index).cloned().unwrap_or_else(|| declared.members[index].1.zero()))
            }
            Value::Composite(..) => None,
        }
    }

    fn split(&mut self, split: Split, argument: &Numeric, member: &str) -> Option<Numeric> {
        let exponent = if argument.kind.is_abstract { Kind::ABSTRACT_INT } else { Kind::I32 };
        let (kind, part): (Kind, fn(f64) -> Number) = match (split, member) {
            (Split::Frexp, "fract") => (argument.kind, |x| Number::Float(libm::frexp(x).0)),
            (Split::Frexp, "exp") => (exponent, |x| Number::Int(libm::frexp(x).1.into())),
            (Split::Modf, "fract") => (argument.kind, |x| Number::Float(x.fract())),
            (Split::Modf, "whole") => (argument.kind, |x| Number::Float(x.trunc())),
            _ => return None,
        };
        Some(self.result(kind, argument.shape, argument.floats().into_iter().map(part).collect()))
    }
}

fn swizzle(vector: &Numeric, letters: &str) -> Option<Numeric> {
    let Shape::Vector(len) = vector.shape else { return None };
    let pick = |names: &str| -> Option<Vec<Number>> {
        letters.chars().map(|letter| Some(vector.at(names[..len].find(letter)?))).collect()
    };
    let numbers = pick("xyzw").or_else(|| pick("rgba"))?;
    let shape = match numbers.len() {
        1 => Shape::Scalar,
        len @ 2..=4 => Shape::Vector(len),
        _ => return None,
    };
    Some(Numeric { kind: vector.kind, shape, numbers })
}
