//! The scalar operations: the types that each takes, and its value. A scalar is held as its 32 bits.

use std::fmt;

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Bool,
    I32,
    U32,
    F32,
}

impl Type {
    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::U32)
    }

    /// All its values. Nothing is ever known of a float.
    pub(crate) fn interval(self) -> Interval {
        match self {
            Self::Bool => Interval::new(0, 1),
            Self::I32 => Interval::new(i32::MIN, i32::MAX),
            Self::U32 | Self::F32 => Interval::new(u32::MIN, u32::MAX),
        }
    }

    /// The integer that has these bits.
    pub(crate) fn integer(self, bits: u32) -> i64 {
        if self == Self::I32 { (bits as i32).into() } else { bits.into() }
    }
}

/// WGSL's name for it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "bool",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::F32 => "f32",
        })
    }
}

/// The least and the greatest value that an integer may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub min: i64,
    pub max: i64,
}

impl Interval {
    pub(crate) fn new(min: impl Into<i64>, max: impl Into<i64>) -> Self {
        Self { min: min.into(), max: max.into() }
    }

    pub(crate) fn is_within(self, other: Self) -> bool {
        other.min <= self.min && self.max <= other.max
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Negate,
    Not,
    Abs,
    LeadingZeros,
    Floor,
    Ceil,
    RoundTiesEven,
    Sqrt,
    Exp,
    Ln,
    Sin,
    Cos,
    Tanh,
    /// Rounds to the nearest `f16`.
    Half,
    Convert(Type),
    Bitcast(Type),
}

impl Unary {
    /// The type of the result, if it takes an operand of type `ty`.
    pub(crate) fn result(self, ty: Type) -> Option<Type> {
        let takes = match self {
            Self::Convert(to) => return Some(to),
            Self::Bitcast(to) => return (ty != Type::Bool).then_some(to),
            Self::Negate | Self::Abs => matches!(ty, Type::I32 | Type::F32),
            Self::Not => ty != Type::F32,
            Self::LeadingZeros => ty.is_integer(),
            _ => ty == Type::F32,
        };
        takes.then_some(ty)
    }

    pub(crate) fn apply(self, ty: Type, bits: u32) -> u32 {
        let x = f32::from_bits(bits);
        let float = match (self, ty) {
            (Self::Negate, Type::I32) => return bits.wrapping_neg(),
            (Self::Abs, Type::I32) => return (bits as i32).unsigned_abs(),
            (Self::Not, Type::Bool) => return bits ^ 1,
            (Self::Not, _) => return !bits,
            (Self::LeadingZeros, _) => return bits.leading_zeros(),
            (Self::Convert(Type::Bool), Type::F32) => return (x != 0.0).into(),
            (Self::Convert(Type::Bool), _) => return (bits != 0).into(),
            // As in WGSL, these stop at the last integer that a float holds.
            (Self::Convert(Type::I32), Type::F32) => return (x as i32).min(0x7fff_ff80) as u32,
            (Self::Convert(Type::U32), Type::F32) => return (x as u32).min(0xffff_ff00),
            (Self::Convert(Type::F32), Type::Bool | Type::I32 | Type::U32) => ty.integer(bits) as f32,
            (Self::Convert(_) | Self::Bitcast(_), _) => return bits,
            (Self::Negate, _) => -x,
            (Self::Abs, _) => x.abs(),
            (Self::Floor, _) => x.floor(),
            (Self::Ceil, _) => x.ceil(),
            (Self::RoundTiesEven, _) => x.round_ties_even(),
            (Self::Sqrt, _) => x.sqrt(),
            (Self::Exp, _) => x.exp(),
            (Self::Ln, _) => x.ln(),
            (Self::Sin, _) => x.sin(),
            (Self::Cos, _) => x.cos(),
            (Self::Tanh, _) => x.tanh(),
            (Self::Half, _) => f16::from_f32(x).to_f32(),
        };
        float.to_bits()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    Less,
    LessOrEqual,
    Power,
    Atan2,
    HighProduct,
    RoundingShift,
}

impl Binary {
    /// The type of the result, if it takes two operands of type `ty`.
    pub(crate) fn result(self, ty: Type) -> Option<Type> {
        let takes = match self {
            Self::Equal => return Some(Type::Bool),
            Self::Less | Self::LessOrEqual => return (ty != Type::Bool).then_some(Type::Bool),
            Self::And | Self::Or | Self::Xor => ty != Type::F32,
            Self::ShiftLeft | Self::ShiftRight => ty.is_integer(),
            Self::Power | Self::Atan2 => ty == Type::F32,
            Self::HighProduct | Self::RoundingShift => ty == Type::I32,
            _ => ty != Type::Bool,
        };
        takes.then_some(ty)
    }

    pub(crate) fn apply(self, ty: Type, a: u32, b: u32) -> u32 {
        if ty == Type::F32 {
            return self.apply_to_floats(f32::from_bits(a), f32::from_bits(b));
        }
        let (a, b) = (ty.integer(a), ty.integer(b));
        (match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a.checked_div(b).unwrap_or(a),
            Self::Remainder => a.checked_rem(b).unwrap_or(0),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a << (b & 31),
            Self::ShiftRight => a >> (b & 31),
            Self::Equal => (a == b).into(),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
            Self::HighProduct => (a * b + (1 << 30)) >> 31,
            Self::RoundingShift => ((a.abs() + ((1 << (b & 31)) >> 1)) >> (b & 31)) * a.signum(),
            Self::Power | Self::Atan2 => unreachable!("`result` takes only floats for these"),
        }) as u32
    }

    fn apply_to_floats(self, a: f32, b: f32) -> u32 {
        let float = match self {
            Self::Equal => return (a == b).into(),
            Self::Less => return (a < b).into(),
            Self::LessOrEqual => return (a <= b).into(),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Power => a.powf(b),
            Self::Atan2 => a.atan2(b),
            _ => unreachable!("`result` takes no floats for these"),
        };
        float.to_bits()
    }
}

/// How [`Expr::reduce`](crate::Expr::reduce) combines its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum. Floats may be added in any order.
    Sum,
    /// Their product.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

impl Reduction {
    pub(crate) fn step(self) -> Binary {
        match self {
            Self::Sum => Binary::Add,
            Self::Product => Binary::Multiply,
            Self::Min => Binary::Min,
            Self::Max => Binary::Max,
        }
    }

    /// The bits of the term that changes nothing.
    pub(crate) fn identity(self, ty: Type) -> u32 {
        let (float, integer) = match self {
            Self::Sum => (0.0, 0),
            Self::Product => (1.0, 1),
            Self::Min => (f32::INFINITY, ty.interval().max),
            Self::Max => (f32::NEG_INFINITY, ty.interval().min),
        };
        if ty == Type::F32 { float.to_bits() } else { integer as u32 }
    }
}
