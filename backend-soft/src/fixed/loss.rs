//! Tells a checker when an operation lost more than its rounding. Computing never calls this.

use super::convert::{F32_INFINITY, F32_SIGN};
use super::{Binary, Format, Unary};

/// How a result differs in kind from the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// The true result lies beyond the format's range, or is infinite.
    Saturated,
    /// The true result is not 0, but was rounded to it.
    Underflowed,
    /// There is no true result: an argument is outside the domain, or is a NaN.
    Undefined,
}

/// Judges an unclamped result. `nonzero` says that the true result cannot be 0.
fn judge(result: i64, nonzero: bool) -> Option<Loss> {
    match i32::try_from(result) {
        Err(_) => Some(Loss::Saturated),
        Ok(0) if nonzero => Some(Loss::Underflowed),
        Ok(_) => None,
    }
}

#[doc(hidden)]
impl Format {
    /// What an operation loses on this argument. A sine, cosine or tangent next to one of
    /// its roots has not underflowed.
    pub fn unary_loss(self, operation: Unary, a: i32) -> Option<Loss> {
        use Unary::*;
        let result = match operation {
            Sqrt | InverseSqrt | Log | Log2 if a < 0 => return Some(Loss::Undefined),
            Asin | Acos | Atanh if self.abs(a) > self.one() => return Some(Loss::Undefined),
            Acosh if a < self.one() => return Some(Loss::Undefined),
            Neg => -i64::from(a),
            Abs => i64::from(a).abs(),
            FromI32 => i64::from(a) << self.bits,
            _ => self.unclamped_unary(operation, a),
        };
        judge(result, matches!(operation, Exp | Exp2 | InverseSqrt))
    }

    /// What an operation loses on these arguments.
    pub fn binary_loss(self, operation: Binary, a: i32, b: i32) -> Option<Loss> {
        use Binary::*;
        match operation {
            Add => judge(i64::from(a) + i64::from(b), false),
            Sub => judge(i64::from(a) - i64::from(b), false),
            Mul => {
                judge((i64::from(a) * i64::from(b) + i64::from(self.half())) >> self.bits, a != 0 && b != 0)
            }
            Rem => (b == 0).then_some(Loss::Undefined),
            Div if a == 0 && b == 0 => Some(Loss::Undefined),
            Pow if a < 0 && self.fract(b) != 0 => Some(Loss::Undefined),
            Div | Pow | Atan2 | Hypot => judge(self.unclamped_binary(operation, a, b), a != 0),
        }
    }

    /// What [`from_f32_bits`](Self::from_f32_bits) loses on this encoding.
    pub fn f32_bits_loss(self, bits: u32) -> Option<Loss> {
        let magnitude = bits & !F32_SIGN;
        match self.from_f32_bits(bits) {
            0 if magnitude > F32_INFINITY => Some(Loss::Undefined),
            0 if magnitude != 0 => Some(Loss::Underflowed),
            i32::MAX => Some(Loss::Saturated),
            i32::MIN if bits != self.to_f32_bits(i32::MIN) => Some(Loss::Saturated),
            _ => None,
        }
    }
}
