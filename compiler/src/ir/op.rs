//! The primitive operations, and what each means on every input.

use super::{Address, MemoryId, Type, Value};

/// The right-hand side of a `Let`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The operand's present value.
    Copy(Value),
    /// See [`Unary`].
    Unary(Unary, Value),
    /// See [`Binary`].
    Binary(Binary, Value, Value),
    /// The second operand if the first is true, else the third. Any type.
    Select(Value, Value, Value),
    /// `a × b + c` on floats, fused or not. Never in fixed point.
    MulAdd(Value, Value, Value),
    /// Fixed point only: converts a float's bits from the first encoding to the second.
    ///
    /// A copy if both mean the same in this dispatch. IEEE to fixed rounds to nearest, saturates, and
    /// makes NaN 0; fixed to IEEE rounds to nearest. [`Encoding::NUMBER`] goes with [`Type::Float`], and
    /// every other with [`Type::Word`].
    Recode(Encoding, Encoding, Value),
    /// A word that identifies the invocation.
    Builtin(Builtin),
    /// The bytes bound to a memory that ends in a run-time array.
    Size(MemoryId),
    /// The raw bits at an address, as a word or a float.
    Load(Address),
    /// One indivisible, relaxed access to a word, giving its old value. Runs even if that is unused.
    Atomic(Atomic, Address),
    /// Its result depends on which invocations of the subgroup are active, so no pass moves it or shares it.
    Subgroup(Subgroup),
}

/// What the active invocations of a subgroup learn of each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subgroup {
    /// One of four words, with a bit for each lane that is active and whose condition is true.
    Ballot(u8, Value),
    /// The word or float that the lane named by the second operand holds. Unspecified if that is not active.
    Shuffle(Value, Value),
    /// Combines the words or floats of active lanes. Only in a kernel whose subgroups are a driver's.
    Combine(Lanes, Binary, Value),
}

/// The lanes whose values a reduction or a scan combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lanes {
    All,
    /// Those up to the invocation's own.
    Inclusive,
    /// Those before it.
    Exclusive,
}

/// Whether a float's bits are fixed point or IEEE, which for a binding is known only at dispatch.
///
/// Bit `n` stands for slot `n`. The bits are fixed point if *all* named slots are bound to tensors of the
/// fixed-point element type. Bit 31 names no slot and so forces IEEE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Encoding(pub u32);

impl Encoding {
    /// Always fixed point: what arithmetic takes and gives.
    pub(crate) const NUMBER: Self = Self(0);
    /// Always IEEE.
    pub(crate) const IEEE: Self = Self(1 << 31);
}

/// An invocation's position. The number is an axis, 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Builtin {
    /// Its position in the workgroup, flattened with x fastest.
    LocalIndex,
    /// Its position in the workgroup.
    LocalId(u8),
    /// `GroupId × workgroup size + LocalId`.
    GlobalId(u8),
    /// The workgroup's position in the grid.
    GroupId(u8),
    /// The grid's size in workgroups.
    GroupCount(u8),
    /// The lanes in a subgroup: a power of two, at most 128.
    SubgroupSize,
    /// The invocation's lane. Only in a kernel whose subgroups are a driver's, as are the next two.
    SubgroupLane,
    /// Its subgroup's position in the workgroup.
    SubgroupId,
    /// The subgroups in a workgroup.
    SubgroupCount,
}

/// What an atomic access leaves in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Atomic {
    /// The old value: nothing is written.
    Load,
    /// The operand. Atomic stores are this too.
    Exchange(Value),
    /// The second operand if the old value equals the first. Never fails spuriously.
    CompareExchange(Value, Value),
    /// `old OP operand`, for `Add`, `And`, `Or`, `Xor`, `UMin`, `UMax`, `SMin` or `SMax`.
    Update(Binary, Value),
}

/// Operations on one value. Float functions have WGSL's accuracy, and its freedom outside their domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// Inverts every bit of a word or bool.
    Not,
    /// Zeros above the highest set bit; 32 for 0.
    LeadingZeros,
    /// The number of set bits.
    CountOnes,
    /// Bit `n` moves to `31 - n`.
    ReverseBits,
    /// Word to word, in either arithmetic: the IEEE half in the low 16 bits, as an IEEE single. Exact.
    HalfToSingle,
    /// Word to word, in either arithmetic: an IEEE single as a zero-extended half. Ties go to even, and
    /// overflow to infinity.
    SingleToHalf,
    /// A float's bits as a word. Never in fixed point, which has [`Op::Recode`].
    ToBits,
    /// A word's bits as a float. Never in fixed point.
    FromBits,
    /// Float to signed word, towards zero, clamped to `-2^31 ..= 2^31 - 128` as WGSL does. NaN gives 0.
    FloatToSigned,
    /// Float to unsigned word, towards zero, clamped to `0 ..= 2^32 - 256` as WGSL does. NaN gives 0.
    FloatToUnsigned,
    /// The float nearest to a signed word.
    SignedToFloat,
    /// The float nearest to an unsigned word.
    UnsignedToFloat,
    /// `-x`.
    FNeg,
    /// `|x|`.
    FAbs,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds towards zero.
    Trunc,
    /// Rounds to nearest, ties to even.
    RoundEven,
    /// `√x`.
    Sqrt,
    /// `1 / √x`.
    InverseSqrt,
    /// `e^x`.
    Exp,
    /// `2^x`.
    Exp2,
    /// The natural logarithm.
    Log,
    /// The logarithm to base 2.
    Log2,
    /// The sine, of radians.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// The inverse sine.
    Asin,
    /// The inverse cosine.
    Acos,
    /// The inverse tangent.
    Atan,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The hyperbolic tangent; ±1 for large arguments, never NaN.
    Tanh,
    /// The inverse hyperbolic sine.
    Asinh,
    /// The inverse hyperbolic cosine.
    Acosh,
    /// The inverse hyperbolic tangent.
    Atanh,
}

/// Operations on two values of one type. Integer arithmetic wraps; `U` is unsigned and `S` signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// The low word of `a × b`.
    Mul,
    /// The high word of `a × b`.
    UMulHigh,
    /// `a / b`; `a` if `b` is 0.
    UDiv,
    /// `a / b` towards zero; `a` if `b` is 0 or the quotient overflows.
    SDiv,
    /// `a % b`; 0 if `b` is 0.
    URem,
    /// `a % b` with the sign of `a`; 0 if `b` is 0 or the quotient overflows.
    SRem,
    /// Bitwise and, of words or bools.
    And,
    /// Bitwise or, of words or bools.
    Or,
    /// Bitwise exclusive or, of words or bools.
    Xor,
    /// `a << (b % 32)`.
    Shl,
    /// `a >> (b % 32)`, filling with zeros.
    UShr,
    /// `a >> (b % 32)`, filling with the sign.
    SShr,
    /// The lesser.
    UMin,
    /// The greater.
    UMax,
    /// The lesser.
    SMin,
    /// The greater.
    SMax,
    /// The sum of the products of four pairs of unsigned bytes.
    UDot4,
    /// The sum of the products of four pairs of signed bytes.
    SDot4,
    /// `a == b`, of words.
    Eq,
    /// `a != b`, of words.
    Ne,
    /// `a < b`.
    ULt,
    /// `a <= b`.
    ULe,
    /// `a < b`.
    SLt,
    /// `a <= b`.
    SLe,
    /// `a + b`.
    FAdd,
    /// `a - b`.
    FSub,
    /// `a × b`.
    FMul,
    /// `a / b`.
    FDiv,
    /// `a - b × trunc(a / b)`, or the exact remainder, which has the sign of `a`.
    FRem,
    /// The lesser; either operand if one is NaN.
    FMin,
    /// The greater; either operand if one is NaN.
    FMax,
    /// `a` to the power `b`.
    Pow,
    /// The angle of the point with y = `a` and x = `b`.
    Atan2,
    /// `√(a² + b²)` with no overflow or underflow on the way. Only in fixed point.
    Hypot,
    /// `a == b`; false if either is NaN.
    FEq,
    /// `a != b`; true if either is NaN.
    FNe,
    /// `a < b`; false if either is NaN.
    FLt,
    /// `a <= b`; false if either is NaN.
    FLe,
}

impl Unary {
    /// The result's type, given the operand's.
    pub(crate) fn result(self, operand: Type) -> Type {
        use Unary::*;
        match self {
            Not => operand,
            LeadingZeros | CountOnes | ReverseBits | HalfToSingle | SingleToHalf | ToBits => Type::Word,
            FloatToSigned | FloatToUnsigned => Type::Word,
            _ => Type::Float,
        }
    }
}

impl Binary {
    /// The result's type, given the operands'.
    pub(crate) fn result(self, operands: Type) -> Type {
        use Binary::*;
        match self {
            Eq | Ne | ULt | ULe | SLt | SLe | FEq | FNe | FLt | FLe => Type::Bool,
            _ => operands,
        }
    }

    /// Whether the operands may be swapped.
    pub(crate) fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | UMulHigh | And | Or | Xor | UMin | UMax | SMin | SMax | UDot4 | SDot4)
            || matches!(self, Eq | Ne | FAdd | FMul | FEq | FNe)
    }
}
