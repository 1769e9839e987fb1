//! Scalar expressions, as a user writes them.

use std::ops;
use std::rc::Rc;

use crate::formula::Op;
use crate::scalar::{Binary, Reduction, Type, Unary};
use crate::{Element, Value, fixed_point};

/// Building and dropping an expression recurse through it.
const MAX_DEPTH: u32 = 1000;

/// One element of a [map](crate::Graph::map): a `bool`, `i32`, `u32` or `f32`.
///
/// Operators and methods take an expression, a reference to one, or a number. Both operands must have one type, but
/// an `i32` number suits a `u32` or `f32` operand. A mistake is reported by the map that is given the expression.
///
/// Integers behave as in WGSL, and alike on every device: they wrap around, `x / 0` is `x`, `x % 0` is 0, and a shift
/// count is taken modulo 32. Floats have WGSL's accuracy. A clone is the same expression, and is computed once.
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr(pub(crate) Result<Rc<Term>, Rc<str>>);

#[derive(Debug)]
pub(crate) struct Term {
    pub op: Op<Rc<Term>>,
    pub ty: Type,
    /// The number of the graph that it loads from, if it is a load.
    pub graph: Option<u32>,
    depth: u32,
}

macro_rules! unary_methods {
    ($($(#[$doc:meta])* $name:ident => $operation:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Self {
            self.unary($operation)
        }
    )*};
}

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $name:ident => $operation:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, other: impl Into<Self>) -> Self {
            self.binary(Binary::$operation, other.into())
        }
    )*};
}

impl Expr {
    /// The sum, product, least or greatest of `term` over every coordinate of a box with these extents.
    pub fn reduce(reduction: Reduction, extents: &[usize], term: impl FnOnce(&[Self]) -> Self) -> Self {
        let counters: Vec<Self> = extents.iter().map(|&extent| Self::counter(extent)).collect();
        counters.iter().rev().fold(term(&counters), |term, counter| {
            Self::build([counter, &term], |[counter, term]| match term.ty {
                Type::Bool => Err("a `bool` cannot be reduced".into()),
                ty => Ok((Op::Reduce(reduction, counter, term), ty)),
            })
        })
    }

    /// `yes` where this `bool` is true, and `no` elsewhere. Both are computed.
    pub fn select(&self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        let [yes, no] = Self::agree(yes.into(), no.into());
        Self::build([self, &yes, &no], |[condition, yes, no]| match (condition.ty, yes.ty, no.ty) {
            (Type::Bool, ty, other) if ty == other => Ok((Op::Select(condition, yes, no), ty)),
            (condition, yes, no) => Err(format!("a `{condition}` cannot select between `{yes}` and `{no}`")),
        })
    }

    /// `self.max(low).min(high)`.
    pub fn clamp(&self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// The logistic function of a float: `1 / (1 + e^-x)`.
    pub fn sigmoid(&self) -> Self {
        // This power is at most 1, so it fits fixed point too.
        let power = (-self.abs()).exp();
        self.lt(0).select(&power, 1) / (&power + 1)
    }

    /// `x × clamp(x + 3, 0, 6) / 6` of a float.
    pub fn hard_swish(&self) -> Self {
        self * (self + 3).clamp(0, 6) * (1.0 / 6.0)
    }

    /// Whether it is greater than `other`.
    pub fn gt(&self, other: impl Into<Self>) -> Self {
        other.into().lt(self)
    }

    /// Whether it is at least `other`.
    pub fn ge(&self, other: impl Into<Self>) -> Self {
        other.into().le(self)
    }

    /// Whether it differs from `other`.
    pub fn ne(&self, other: impl Into<Self>) -> Self {
        !self.eq(other)
    }

    binary_methods! {
        /// Whether it equals `other`.
        eq => Equal;
        /// Whether it is less than `other`.
        lt => Less;
        /// Whether it is at most `other`.
        le => LessOrEqual;
        /// The lesser of the two.
        min => Min;
        /// The greater of the two.
        max => Max;
        /// A float to the power `other`. As in WGSL, only a positive float is sure to have one.
        powf => Power;
        /// The angle of the point `(other, self)`.
        atan2 => Atan2;
        /// `self × other / 2^31` for two `i32`, with halves rounded up: the product of fixed-point fractions.
        high_product => HighProduct;
        /// `self / 2^other` for two `i32`, with halves rounded away from zero.
        rounding_shift => RoundingShift;
    }

    unary_methods! {
        /// The magnitude of an `i32` or a float.
        abs => Unary::Abs;
        /// How many of an integer's top bits are zero.
        leading_zeros => Unary::LeadingZeros;
        /// Rounds a float down.
        floor => Unary::Floor;
        /// Rounds a float up.
        ceil => Unary::Ceil;
        /// Rounds a float to the nearest whole number, and halves to the even one.
        round_ties_even => Unary::RoundTiesEven;
        /// A float's square root.
        sqrt => Unary::Sqrt;
        /// e to the power of a float.
        exp => Unary::Exp;
        /// A float's natural logarithm.
        ln => Unary::Ln;
        /// A float's sine.
        sin => Unary::Sin;
        /// A float's cosine.
        cos => Unary::Cos;
        /// A float's hyperbolic tangent.
        tanh => Unary::Tanh;
        /// Whether it is not zero.
        to_bool => Unary::Convert(Type::Bool);
        /// A `u32` keeps its bits. A float is rounded toward zero, and saturates.
        to_i32 => Unary::Convert(Type::I32);
        /// An `i32` keeps its bits. A float is rounded toward zero, and saturates.
        to_u32 => Unary::Convert(Type::U32);
        /// The nearest float.
        to_f32 => Unary::Convert(Type::F32);
        /// The `u32` that has the same bits.
        to_bits => Unary::Bitcast(Type::U32);
        /// The float that has the same bits.
        bits_to_f32 => Unary::Bitcast(Type::F32);
    }

    pub(crate) fn invalid(why: String) -> Self {
        Self(Err(why.into()))
    }

    /// A new variable, which runs from 0 up to `extent`.
    pub(crate) fn counter(extent: usize) -> Self {
        Self::build([], |[]| match i32::try_from(extent) {
            Ok(extent @ 1..) => Ok((Op::Counter(extent), Type::I32)),
            _ => Err(format!("a reduction has {extent} terms, but must have 1 to {}", i32::MAX)),
        })
    }

    /// `index` must be inside the tensor.
    pub(crate) fn load(value: Value, index: Self) -> Self {
        if let Element::Fixed(fraction_bits) = value.element() {
            return fixed_point::element::decode(&Self::load(value.raw(), index), fraction_bits);
        }
        Self(index.0.and_then(|index| {
            if index.ty != Type::I32 {
                return Err(format!("a coordinate is a `{}`, but must be an `i32`", index.ty).into());
            }
            let (ty, depth) = (value.element().ty(), index.depth + 1);
            Ok(Rc::new(Term {
                op: Op::Load(value.node, value.element(), index),
                ty,
                graph: Some(value.graph),
                depth,
            }))
        }))
    }

    fn literal(ty: Type, bits: u32) -> Self {
        Self::build([], |[]| Ok((Op::Literal(ty, bits), ty)))
    }

    fn build<const N: usize>(
        operands: [&Self; N],
        make: impl FnOnce([Rc<Term>; N]) -> Result<(Op<Rc<Term>>, Type), String>,
    ) -> Self {
        if let Some(invalid) = operands.into_iter().find(|operand| operand.0.is_err()) {
            return invalid.clone();
        }
        let operands = operands.map(|operand| operand.0.clone().expect("none is invalid"));
        let depth = operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0);
        match make(operands) {
            Ok(_) if depth > MAX_DEPTH => {
                Self::invalid(format!("an expression nests deeper than {MAX_DEPTH}"))
            }
            Ok((op, ty)) => Self(Ok(Rc::new(Term { op, ty, graph: None, depth }))),
            Err(why) => Self::invalid(why),
        }
    }

    /// Gives an `i32` number the type of the other operand.
    fn agree(a: Self, b: Self) -> [Self; 2] {
        let adapt = |own: &Self, other: &Self| match (own.0.as_deref(), other.0.as_deref()) {
            (Ok(&Term { op: Op::Literal(Type::I32, bits), .. }), Ok(other)) if other.ty != Type::Bool => {
                Self::literal(other.ty, Unary::Convert(other.ty).apply(Type::I32, bits))
            }
            _ => own.clone(),
        };
        [adapt(&a, &b), adapt(&b, &a)]
    }

    fn unary(&self, operation: Unary) -> Self {
        Self::build([self], |[x]| match operation.result(x.ty) {
            Some(ty) => Ok((Op::Unary(operation, x), ty)),
            None => Err(format!("{operation:?} does not take a `{}`", x.ty)),
        })
    }

    fn binary(&self, operation: Binary, other: Self) -> Self {
        let [a, b] = match (operation, self.0.as_deref(), other.0.as_deref()) {
            // A shift's count may be either kind of integer.
            (Binary::ShiftLeft | Binary::ShiftRight, Ok(x), Ok(count)) if count.ty.is_integer() => {
                [self.clone(), other.unary(Unary::Convert(x.ty))]
            }
            _ => Self::agree(self.clone(), other),
        };
        Self::build([&a, &b], |[a, b]| match operation.result(a.ty).filter(|_| a.ty == b.ty) {
            Some(ty) => Ok((Op::Binary(operation, a, b), ty)),
            None => Err(format!("{operation:?} does not take `{}` and `{}`", a.ty, b.ty)),
        })
    }
}

impl From<&Self> for Expr {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

impl From<bool> for Expr {
    fn from(truth: bool) -> Self {
        Self::literal(Type::Bool, truth.into())
    }
}

impl From<i32> for Expr {
    fn from(number: i32) -> Self {
        Self::literal(Type::I32, number as u32)
    }
}

impl From<u32> for Expr {
    fn from(number: u32) -> Self {
        Self::literal(Type::U32, number)
    }
}

impl From<f32> for Expr {
    fn from(number: f32) -> Self {
        Self::literal(Type::F32, number.to_bits())
    }
}

/// An `i32`, as coordinates are.
impl From<usize> for Expr {
    fn from(number: usize) -> Self {
        i32::try_from(number)
            .map_or_else(|_| Self::invalid(format!("{number} does not fit an `i32`")), Self::from)
    }
}

macro_rules! operators {
    ($receiver:ty) => {
        operators!($receiver, unary: Neg neg Negate, Not not Not);
        operators!($receiver, binary: Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide,
            Rem rem Remainder, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft,
            Shr shr ShiftRight);
    };
    ($receiver:ty, unary: $($trait:ident $method:ident $operation:ident),*) => {$(
        impl ops::$trait for $receiver {
            type Output = Expr;

            fn $method(self) -> Expr {
                self.unary(Unary::$operation)
            }
        }
    )*};
    ($receiver:ty, binary: $($trait:ident $method:ident $operation:ident),*) => {$(
        impl<T: Into<Expr>> ops::$trait<T> for $receiver {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Binary::$operation, other.into())
            }
        }
    )*};
}

operators!(Expr);
operators!(&Expr);
