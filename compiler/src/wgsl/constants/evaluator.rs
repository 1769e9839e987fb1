//! The evaluator, and its conversions and constructors.

use std::rc::Rc;

use super::value::{Kind, Numeric, Shape, Type, Value};
use crate::value::{Number, Scalar};

/// Computes WGSL's operations on constants.
///
/// Each gives `None` if the types of its operands do not suit it. One that has a type but no value, as a division
/// by zero has, sets `fault` and gives some value of that type, since the types of unused operands still matter.
#[derive(Default)]
pub(super) struct Evaluator {
    pub fault: Option<String>,
}

impl Evaluator {
    /// Records the first fault, and gives a number to go on with.
    pub(super) fn fail(&mut self, why: impl Into<String>) -> Number {
        self.fault.get_or_insert_with(|| why.into());
        Number::Int(0)
    }

    /// Rounds `number` to a float, or checks that an integer holds it.
    pub(super) fn fit(&mut self, kind: Kind, number: Number) -> Number {
        if kind.is_float() {
            let rounded = kind.scalar.round(number.float());
            if rounded.is_finite() {
                return Number::Float(rounded);
            }
            self.fail(match number.float() {
                value if value.is_nan() => "the result is not a number".into(),
                value if value.is_infinite() => "the result is infinite".into(),
                value => format!("{value:?} does not fit {kind}"),
            });
            return Number::Float(0.0);
        }
        let value = number.int();
        if kind.scalar.range().contains(&value) {
            Number::Int(value)
        } else {
            self.fail(format!("{value} does not fit {kind}"))
        }
    }

    /// The result of arithmetic, in which concrete integers wrap around.
    pub(super) fn result(&mut self, kind: Kind, shape: Shape, numbers: Vec<Number>) -> Numeric {
        let mut settle = |number: Number| match kind.is_int() && !kind.is_abstract {
            true => Number::Int(kind.scalar.wrap(number.int())),
            false => self.fit(kind, number),
        };
        Numeric { kind, shape, numbers: numbers.into_iter().map(&mut settle).collect() }
    }

    /// Converts the scalars as `i32(e)` and its like do.
    pub(super) fn cast(&mut self, value: &Numeric, kind: Kind) -> Numeric {
        let mut cast = |&number: &Number| match number {
            _ if kind == Kind::BOOL => Number::from(number.float() != 0.0),
            Number::Float(float) if kind.is_int() => Number::Int(truncate(float, value.kind, kind)),
            Number::Int(int) if kind.is_int() && !value.kind.is_abstract => {
                Number::Int(kind.scalar.wrap(int))
            }
            _ => self.fit(kind, number),
        };
        Numeric { kind, shape: value.shape, numbers: value.numbers.iter().map(&mut cast).collect() }
    }

    /// Converts the scalars, if WGSL does that without being asked.
    pub(super) fn coerce(&mut self, value: &Numeric, kind: Kind) -> Option<Numeric> {
        value.kind.converts_to(kind).then(|| self.cast(value, kind))
    }

    /// Converts all of `values` to their common kind.
    pub(super) fn unify<const N: usize>(&mut self, values: [&Numeric; N]) -> Option<[Numeric; N]> {
        let kind = Kind::common(values.map(|value| value.kind))?;
        Some(values.map(|value| self.cast(value, kind)))
    }

    /// Converts a value, if WGSL does that without being asked.
    pub(super) fn convert(&mut self, value: &Value, ty: &Type) -> Option<Value> {
        let own = value.ty();
        if own == *ty {
            return Some(value.clone());
        }
        let kind = ty.kind().filter(|&kind| own.with_kind(kind) == *ty)?;
        Some(match (value, ty) {
            (Value::Numeric(value), _) => Value::Numeric(self.coerce(value, kind)?),
            (Value::Split(split, argument), _) => Value::Split(*split, self.coerce(argument, kind)?),
            (Value::Composite(_, parts), Type::Array(element, _)) if !parts.is_empty() => {
                let parts = parts.iter().map(|part| self.convert(part, element));
                Value::Composite(ty.clone(), parts.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// Gives abstract scalars the type that they take when nothing asks for another.
    pub(super) fn concretize(&mut self, value: &Value) -> Option<Value> {
        let ty = value.ty();
        self.convert(value, &ty.kind().map_or(ty.clone(), |kind| ty.with_kind(kind.concrete())))
    }

    /// `T(arguments)`, where the type is given in full.
    pub(super) fn construct(&mut self, ty: &Type, arguments: &[Value]) -> Option<Value> {
        let parts: Vec<&Type> = match ty {
            _ if arguments.is_empty() => return Some(ty.zero()),
            Type::Numeric(kind, shape) => return self.construct_numeric(*kind, *shape, arguments),
            Type::Array(element, len) if *len as usize == arguments.len() => vec![element; arguments.len()],
            Type::Struct(declared) if declared.members.len() == arguments.len() => {
                declared.members.iter().map(|(_, ty)| ty).collect()
            }
            _ => return None,
        };
        let parts = arguments.iter().zip(parts).map(|(argument, ty)| self.convert(argument, ty));
        Some(Value::Composite(ty.clone(), parts.collect::<Option<_>>()?))
    }

    fn construct_numeric(&mut self, kind: Kind, shape: Shape, arguments: &[Value]) -> Option<Value> {
        let arguments: Vec<&Numeric> = arguments.iter().map(Value::numeric).collect::<Option<_>>()?;
        let all_are = |part: Shape| arguments.iter().all(|argument| argument.shape == part);
        let is_allowed = match (shape, &arguments[..]) {
            (_, [whole]) if whole.shape == shape => return Some(Value::Numeric(self.cast(whole, kind))),
            (Shape::Matrix { rows, .. }, _) => all_are(Shape::Scalar) || all_are(Shape::Vector(rows)),
            _ => arguments.iter().all(|argument| !argument.shape.is_matrix()),
        };
        let mut numbers = Vec::new();
        for argument in arguments {
            numbers.extend(self.coerce(argument, kind)?.numbers);
        }
        if let (Shape::Vector(len), [only]) = (shape, &numbers[..]) {
            numbers = vec![*only; len];
        }
        (is_allowed && numbers.len() == shape.len()).then_some(Value::Numeric(Numeric {
            kind,
            shape,
            numbers,
        }))
    }

    /// `vec3(arguments)` and its like, which take their kind from the arguments.
    pub(super) fn infer_numeric(&mut self, shape: Shape, arguments: &[Value]) -> Option<Value> {
        let least = if shape.is_matrix() { Kind::ABSTRACT_FLOAT } else { Kind::ABSTRACT_INT };
        let mut kinds: Vec<Kind> =
            arguments.iter().map(|argument| argument.ty().kind()).collect::<Option<_>>()?;
        if kinds.is_empty() != shape.is_matrix() {
            kinds.push(least);
        }
        self.construct(&Type::Numeric(Kind::common(kinds)?, shape), arguments)
    }

    /// `array(arguments)`.
    pub(super) fn infer_array(&mut self, arguments: &[Value]) -> Option<Value> {
        let mut element = arguments.first()?.ty();
        if element.kind().is_some() {
            element = element.with_kind(Kind::common(arguments.iter().filter_map(|part| part.ty().kind()))?);
        }
        self.construct(&Type::Array(Rc::new(element), arguments.len().try_into().ok()?), arguments)
    }
}

/// Rounds toward zero, and stops at the last integer that both types hold.
fn truncate(value: f64, from: Kind, to: Kind) -> i128 {
    let digits =
        if from.scalar == (Scalar::Float { bits: 64 }) { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
    let (min, max) = to.scalar.range().into_inner();
    let lost = (i128::BITS - max.leading_zeros()).saturating_sub(digits);
    (value as i128).clamp(min, max >> lost << lost)
}
