//! The types and values of constant expressions.

use std::fmt;
use std::rc::Rc;

use crate::value::{Number, Scalar};

/// A scalar type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Kind {
    pub scalar: Scalar,
    /// The type of a literal with no suffix, which converts to whatever its use needs.
    pub is_abstract: bool,
}

impl Kind {
    pub(super) const BOOL: Self = Self { scalar: Scalar::Bool, is_abstract: false };
    pub(super) const I32: Self = Self::int(32, true);
    pub(super) const U32: Self = Self::int(32, false);
    pub(super) const F16: Self = Self::float(16);
    pub(super) const F32: Self = Self::float(32);
    pub(super) const ABSTRACT_INT: Self = Self { is_abstract: true, ..Self::int(64, true) };
    pub(super) const ABSTRACT_FLOAT: Self = Self { is_abstract: true, ..Self::float(64) };

    pub(super) const fn int(bits: u32, signed: bool) -> Self {
        Self { scalar: Scalar::Int { bits, signed }, is_abstract: false }
    }

    pub(super) const fn float(bits: u32) -> Self {
        Self { scalar: Scalar::Float { bits }, is_abstract: false }
    }

    pub(super) fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Int { .. })
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float { .. })
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self.scalar, Scalar::Int { signed: true, .. } | Scalar::Float { .. })
    }

    /// The type that it takes when nothing asks for another.
    pub(super) fn concrete(self) -> Self {
        match self {
            Self::ABSTRACT_INT => Self::I32,
            Self::ABSTRACT_FLOAT => Self::F32,
            _ => self,
        }
    }

    /// Whether it converts to `other` without being asked to.
    pub(super) fn converts_to(self, other: Self) -> bool {
        self == other
            || self == Self::ABSTRACT_INT && other != Self::BOOL
            || self == Self::ABSTRACT_FLOAT && other.is_float()
    }

    /// The one of `kinds` that all convert to.
    pub(super) fn common(kinds: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut kinds = kinds.into_iter();
        let first = kinds.next()?;
        kinds.try_fold(first, |a, b| if a.converts_to(b) { Some(b) } else { b.converts_to(a).then_some(a) })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ABSTRACT_INT => f.write_str("an abstract integer"),
            Self::ABSTRACT_FLOAT => f.write_str("an abstract float"),
            _ => self.scalar.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Scalar,
    Vector(usize),
    Matrix { columns: usize, rows: usize },
}

impl Shape {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Scalar => 1,
            Self::Vector(len) => len,
            Self::Matrix { columns, rows } => columns * rows,
        }
    }

    pub(super) fn is_matrix(self) -> bool {
        matches!(self, Self::Matrix { .. })
    }
}

/// A scalar, a vector, or a matrix in the order of its columns.
#[derive(Clone, Debug)]
pub(super) struct Numeric {
    pub kind: Kind,
    pub shape: Shape,
    pub numbers: Vec<Number>,
}

impl Numeric {
    pub(super) fn scalar(kind: Kind, number: Number) -> Self {
        Self { kind, shape: Shape::Scalar, numbers: vec![number] }
    }

    /// A component. A scalar stands for every component of a vector that it is combined with.
    pub(super) fn at(&self, index: usize) -> Number {
        self.numbers[index % self.numbers.len()]
    }

    pub(super) fn floats(&self) -> Vec<f64> {
        self.numbers.iter().map(|number| number.float()).collect()
    }
}

/// `frexp` or `modf`, whose results are structs that no program can name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Split {
    Frexp,
    Modf,
}

#[derive(Debug)]
pub(super) struct Struct {
    pub name: String,
    pub members: Vec<(String, Type)>,
}

/// Two structs are one type only if they are one declaration.
impl PartialEq for Struct {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    Numeric(Kind, Shape),
    /// The result of splitting an argument of this kind and shape.
    Split(Split, Kind, Shape),
    Array(Rc<Type>, u32),
    Struct(Rc<Struct>),
}

impl Type {
    /// The kind of all its scalars. A struct has none.
    pub(super) fn kind(&self) -> Option<Kind> {
        match self {
            Self::Numeric(kind, _) | Self::Split(_, kind, _) => Some(*kind),
            Self::Array(element, _) => element.kind(),
            Self::Struct(_) => None,
        }
    }

    pub(super) fn with_kind(&self, kind: Kind) -> Self {
        match self {
            Self::Numeric(_, shape) => Self::Numeric(kind, *shape),
            Self::Split(split, _, shape) => Self::Split(*split, kind, *shape),
            Self::Array(element, len) => Self::Array(Rc::new(element.with_kind(kind)), *len),
            Self::Struct(_) => self.clone(),
        }
    }

    /// Whether a `const` of this type can be declared to naga, which evaluates neither `frexp` nor `modf`.
    pub(super) fn is_declarable(&self) -> bool {
        match self {
            Self::Array(element, _) => element.is_declarable(),
            other => !matches!(other, Self::Split(..)),
        }
    }

    pub(super) fn zero(&self) -> Value {
        let zeros = |kind: Kind, shape: Shape| {
            let zero = if kind.is_float() { Number::Float(0.0) } else { Number::Int(0) };
            Numeric { kind, shape, numbers: vec![zero; shape.len()] }
        };
        match *self {
            Self::Numeric(kind, shape) => Value::Numeric(zeros(kind, shape)),
            Self::Split(split, kind, shape) => Value::Split(split, zeros(kind, shape)),
            _ => Value::Composite(self.clone(), Rc::new([])),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Numeric(Numeric),
    /// The result of `frexp` or `modf`, kept as the argument.
    Split(Split, Numeric),
    /// An array or a struct. Its zero value lists no parts, since it may have millions.
    Composite(Type, Rc<[Value]>),
}

impl Value {
    pub(super) fn ty(&self) -> Type {
        match self {
            Self::Numeric(value) => Type::Numeric(value.kind, value.shape),
            Self::Split(split, argument) => Type::Split(*split, argument.kind, argument.shape),
            Self::Composite(ty, _) => ty.clone(),
        }
    }

    pub(super) fn numeric(&self) -> Option<&Numeric> {
        if let Self::Numeric(value) = self { Some(value) } else { None }
    }

    /// Its value, if it is one integer.
    pub(super) fn integer(&self) -> Option<i128> {
        let value = self.numeric().filter(|value| value.shape == Shape::Scalar && value.kind.is_int())?;
        Some(value.at(0).int())
    }

    /// Its value, if it is one `bool`.
    pub(super) fn truth(&self) -> Option<bool> {
        let value =
            self.numeric().filter(|value| value.shape == Shape::Scalar && value.kind == Kind::BOOL)?;
        Some(value.at(0).int() != 0)
    }
}
